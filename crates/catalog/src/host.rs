//! The machine that a run is on. Nothing else reads the process's environment.

use std::path::{Path, PathBuf};

use subagent_disk::resolve;
use subagent_model::Variables;
use subagent_policy::{Anchors, typed_path};

use crate::Error;

const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// All paths are absolute, with links resolved.
#[derive(Clone)]
pub struct Host {
    pub cwd: PathBuf,
    pub home: PathBuf,
    /// The root of the repository, or `cwd` outside one.
    pub project: PathBuf,
    pub is_repository: bool,
    /// `~/.claude`, or `CLAUDE_CONFIG_DIR`.
    pub claude_dir: PathBuf,
    pub config_dir: PathBuf,
    pub state_dir: PathBuf,
    pub cache_dir: PathBuf,
    /// Highest first.
    pub managed_dirs: Vec<PathBuf>,
    pub variables: Variables,
}

impl Host {
    /// This process's variables, in this folder.
    pub fn of_this_process(cwd: impl AsRef<Path>) -> Result<Host, Error> {
        Host::new(cwd.as_ref(), Host::process_variables())
    }

    pub fn process_variables() -> Variables {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    pub fn new(cwd: &Path, variables: Variables) -> Result<Host, Error> {
        let cwd = cwd
            .canonicalize()
            .map_err(|error| Error::at(format!("cannot work in {}", cwd.display()), error))?;
        let path_in = |name: &str| {
            variables
                .get(name)
                .filter(|value| !value.is_empty())
                .map(|value| resolve(&cwd.join(value)))
        };
        let home = path_in("HOME").ok_or_else(|| {
            Error(
                "HOME is not set; set it to a folder that can hold settings and transcripts".into(),
            )
        })?;
        let ours = |variable: &str, default: &str| {
            let base = variables.get(variable).map(PathBuf::from).filter(|path| path.is_absolute());
            resolve(&base.unwrap_or_else(|| home.join(default)).join("subagent"))
        };
        // A dotfiles repository at home does not make all of home one project.
        let below_home = cwd.ancestors().take_while(|folder| !home.starts_with(folder));
        let repository = below_home.into_iter().find(|folder| folder.join(".git").exists());
        Ok(Host {
            project: repository.unwrap_or(&cwd).to_owned(),
            is_repository: repository.is_some(),
            claude_dir: path_in("CLAUDE_CONFIG_DIR")
                .unwrap_or_else(|| resolve(&home.join(".claude"))),
            config_dir: ours("XDG_CONFIG_HOME", ".config"),
            state_dir: ours("XDG_STATE_HOME", ".local/state"),
            cache_dir: ours("XDG_CACHE_HOME", ".cache"),
            managed_dirs: [PathBuf::from(MANAGED_FOLDER)]
                .into_iter()
                .chain(path_in("SUBAGENT_MANAGED_DIR"))
                .collect(),
            cwd,
            home,
            variables,
        })
    }

    /// Anchors for rules written in a place where a leading `/` means `slash`.
    pub fn anchors<'a>(&'a self, slash: &'a Path) -> Anchors<'a> {
        Anchors { cwd: &self.cwd, project: &self.project, home: &self.home, slash, resolve }
    }

    /// A path as the user typed it, where `~/` is home.
    pub fn expand(&self, base: &Path, path: &str) -> PathBuf {
        resolve(&typed_path(path, base, &self.home))
    }

    /// The folder that a flag names.
    pub fn flag_folder(&self, typed: &Path) -> PathBuf {
        self.expand(&self.cwd, &typed.to_string_lossy())
    }

    /// The shortest way to write a path for the user.
    pub fn show(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.cwd), path.strip_prefix(&self.home)) {
            (Ok(relative), _) if path != self.cwd => relative.display().to_string(),
            (_, Ok(relative)) => Path::new("~").join(relative).display().to_string(),
            _ => path.display().to_string(),
        }
    }
}
