//! What one confined command may see, worked out from the agent's policy.

use std::path::{Path, PathBuf};

use subagent_disk::resolve;
use subagent_policy::Policy;

use crate::Variables;
use crate::toolchains::{CACHES, FOLDER_VARIABLES, PLAIN_VARIABLES, SYSTEM, TOOLCHAINS};

/// Each hidden path is a mount or a rule of its own.
const MAX_HIDDEN: usize = 2000;

#[derive(Debug, Default)]
pub struct View {
    pub(crate) cwd: PathBuf,
    pub(crate) home: PathBuf,
    /// The project and the other working directories, none inside another.
    pub(crate) projects: Vec<PathBuf>,
    /// Git's folders, which are read-only even in a scratch layer.
    pub(crate) git: Vec<PathBuf>,
    /// As they are named; some are links.
    pub(crate) read_only: Vec<PathBuf>,
    pub(crate) caches: Vec<PathBuf>,
    /// `sandbox.filesystem.allowWrite`: really written to.
    pub(crate) writable: Vec<PathBuf>,
    /// Read-only even inside those.
    pub(crate) frozen: Vec<PathBuf>,
    pub(crate) hidden: Vec<PathBuf>,
    pub(crate) variables: Variables,
}

impl View {
    pub fn of(policy: &Policy, variables: &Variables) -> Result<View, String> {
        let (places, settings) = (&policy.places, &policy.rules.sandbox);
        let home = &places.home;
        let is_narrower_than_home = |path: &PathBuf| {
            path.is_absolute() && path.exists() && !home.starts_with(resolve(path))
        };
        let projects = outermost(
            places
                .working
                .iter()
                .chain([&places.project])
                .filter(|path| is_narrower_than_home(path))
                .cloned(),
        );
        let git: Vec<_> = projects
            .iter()
            .chain([&places.project])
            .flat_map(|project| git_folders(project))
            .collect();

        let cargo = variables.get("CARGO_HOME").map_or_else(|| home.join(".cargo"), PathBuf::from);
        let on_path = variables.get("PATH").into_iter().flat_map(std::env::split_paths);
        // Other checkouts would each need their own search for denied files.
        let readable = places
            .readable
            .iter()
            .filter(|folder| !folder.join(".git").exists() && !places.is_other_checkout(folder));
        let outside = (SYSTEM.iter().map(PathBuf::from))
            .chain(TOOLCHAINS.iter().map(|name| home.join(name)))
            .chain(["bin", "config.toml"].map(|name| cargo.join(name)))
            .chain(
                FOLDER_VARIABLES.iter().filter_map(|name| variables.get(*name)).map(PathBuf::from),
            )
            .chain(on_path)
            .chain(readable.cloned());
        let outside = outside
            .filter(is_narrower_than_home)
            .chain(settings.allow_read.iter().filter(|path| path.exists()).cloned());
        let is_in_project =
            |path: &PathBuf| projects.iter().any(|project| path.starts_with(project));
        let caches = CACHES
            .iter()
            .map(|name| home.join(name))
            .chain(["registry", "git"].map(|name| cargo.join(name)));

        let writable: Vec<_> =
            settings.allow_write.iter().filter(|path| path.exists()).cloned().collect();
        let frozen = settings
            .deny_write
            .iter()
            .chain(&places.protected)
            .filter(|path| path.exists() && writable.iter().any(|open| path.starts_with(open)));
        let is_passed = |name: &str| {
            PLAIN_VARIABLES.contains(&name)
                || FOLDER_VARIABLES.contains(&name)
                || name.starts_with("LC_")
        };
        let offline = [
            ("CARGO_NET_OFFLINE", "true"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("npm_config_update_notifier", "false"),
            ("UV_OFFLINE", "1"),
        ];
        let passed = variables
            .iter()
            .filter(|(name, _)| is_passed(name))
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let mut view = View {
            cwd: places.cwd.clone(),
            home: home.clone(),
            read_only: outermost(outside.filter(|path| !is_in_project(path))),
            caches: caches.filter(|cache| cache.is_dir() && !is_in_project(cache)).collect(),
            frozen: frozen.cloned().collect(),
            variables: passed
                .chain(offline)
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
            git: outermost(git),
            hidden: Vec::new(),
            projects,
            writable,
        };
        view.hidden = view.denied_paths(policy);
        if view.hidden.len() > MAX_HIDDEN {
            return Err(format!(
                "Read rules deny {} separate paths, and the sandbox can hide {MAX_HIDDEN}",
                view.hidden.len()
            ));
        }
        Ok(view)
    }

    pub(crate) fn visible(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.projects, &self.git, &self.read_only, &self.caches, &self.writable]
            .into_iter()
            .flatten()
    }

    /// What is in view although a Read rule denies it, or would ask.
    fn denied_paths(&self, policy: &Policy) -> Vec<PathBuf> {
        let is_visible = |path: &PathBuf| {
            self.visible().any(|shown| path.starts_with(shown) || shown.starts_with(path))
        };
        let credentials = [
            ".cargo/credentials.toml",
            ".cargo/credentials",
            ".git-credentials",
            ".ssh",
            ".aws",
            ".gnupg",
            ".netrc",
            ".npmrc",
            ".claude.json",
            ".claude/.credentials.json",
        ];
        let listed = credentials
            .iter()
            .map(|name| self.home.join(name))
            .chain(policy.rules.sandbox.deny_read.iter().cloned());
        let mut denied: Vec<_> = listed
            .filter(|path| is_visible(path) && path.exists())
            .map(|path| resolve(&path))
            .collect();

        // Only below where a rule can match is there anything to search for.
        let overlap = |root: &PathBuf| -> Vec<PathBuf> {
            let within = |shown: &PathBuf| match root.starts_with(shown) {
                true => Some(root.clone()),
                false => (shown.starts_with(root) && !is_installed_software(shown))
                    .then(|| shown.clone()),
            };
            self.visible().filter_map(within).collect()
        };
        let mut unsearched = outermost(policy.restricted_read_roots().iter().flat_map(overlap));
        while let Some(path) = unsearched.pop() {
            let Ok(metadata) = path.symlink_metadata() else { continue };
            if policy.hides_from_shell(&path) {
                denied.push(resolve(&path));
            } else if metadata.is_dir() {
                unsearched.extend(
                    path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()),
                );
            }
        }
        outermost(denied.into_iter().filter(|path| path.exists() && is_visible(path)))
    }
}

/// Too large to search before each command for a rule as wide as `Read(//**/*.pem)`.
fn is_installed_software(folder: &Path) -> bool {
    !folder.ends_with("etc") && SYSTEM.iter().any(|system| folder == Path::new(system))
}

/// Without those that lie inside another.
fn outermost(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut paths: Vec<_> = paths.into_iter().collect();
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}

/// `.git`, and where a worktree's `.git` file leads, provided that it really is git's folder.
fn git_folders(project: &Path) -> Vec<PathBuf> {
    let entry = project.join(".git");
    let line_of = |file: &Path| {
        Some(String::from_utf8(subagent_disk::read(file, 1 << 20).ok()?).ok()?.trim().to_owned())
    };
    let own = line_of(&entry)
        .and_then(|line| Some(project.join(line.strip_prefix("gitdir: ")?)))
        .unwrap_or(entry.clone());
    let common = resolve(
        &line_of(&own.join("commondir")).map_or(own.clone(), |relative| own.join(relative)),
    );
    let is_genuine = common.join("objects").is_dir() && common.join("HEAD").is_file();
    is_genuine
        .then_some(common)
        .into_iter()
        .chain((entry.is_file() && !entry.is_symlink()).then_some(entry))
        .collect()
}
