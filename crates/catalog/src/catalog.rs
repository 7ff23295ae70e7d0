//! Ties the sources of configuration together for one working directory.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use subagent_model::Variables;

use crate::discovery::command_line_agents;
use crate::files::is_inline_json;
use crate::{Agent, Config, Error, Grant, Host, Plugin, SettingSource, Settings, Trust, plugins};

/// The flags that say where to look. Transcripts store them under these names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sources {
    pub agents: Option<String>,
    pub add_dirs: Vec<PathBuf>,
    pub plugin_dirs: Vec<PathBuf>,
    pub settings: Vec<String>,
    pub setting_sources: Option<Vec<SettingSource>>,
    pub allowed_tools: Vec<String>,
    pub disallowed_tools: Vec<String>,
    pub mcp_configs: Vec<String>,
    /// Use only the servers of `mcp_configs`.
    pub strict_mcp: bool,
    /// Discover nothing but managed files and settings; other flags still work.
    pub bare: bool,
    /// Trust the project for this run.
    pub trust: bool,
    /// Take the project's configuration from this other, trusted checkout.
    pub config_from: Option<PathBuf>,
}

impl Sources {
    pub(crate) fn reads(&self, source: SettingSource) -> bool {
        self.setting_sources.as_ref().is_none_or(|sources| sources.contains(&source))
    }

    pub(crate) fn discovers(&self, source: SettingSource) -> bool {
        !self.bare && self.reads(source)
    }
}

/// The folders that hold the project's configuration: the checkout's own, or `--config-from`'s.
pub(crate) struct ProjectFolders {
    pub root: PathBuf,
    /// From the working directory upwards. Outside a repository this goes on above `root`.
    pub nearest_first: Vec<PathBuf>,
    checkout: PathBuf,
}

impl ProjectFolders {
    fn new(host: &Host, config_from: Option<PathBuf>) -> ProjectFolders {
        let is_bounded = host.is_repository || config_from.is_some();
        let root = config_from.unwrap_or_else(|| host.project.clone());
        let start: PathBuf = root
            .iter()
            .chain(host.cwd.strip_prefix(&host.project).unwrap_or(Path::new("")))
            .collect();
        let folders = start.ancestors().take_while(|folder| {
            **folder != host.home && (!is_bounded || folder.starts_with(&root))
        });
        let nearest_first = folders
            .filter(|folder| folder.join(".claude") != host.claude_dir)
            .map(Path::to_owned)
            .collect();
        ProjectFolders { root, nearest_first, checkout: host.project.clone() }
    }

    pub fn within_root(&self) -> impl DoubleEndedIterator<Item = &PathBuf> {
        self.nearest_first.iter().filter(|folder| folder.starts_with(&self.root))
    }

    /// The same place in the checkout that is being worked on.
    pub fn in_checkout(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.root)
            .map_or(path.to_owned(), |rest| self.checkout.iter().chain(rest).collect())
    }
}

pub struct Catalog {
    pub host: Host,
    pub settings: Settings,
    pub config: Config,
    pub trust: Trust,
    /// The environment, with the settings' `env` over it.
    pub variables: Variables,
    pub plugins: Vec<Arc<Plugin>>,
    pub add_dirs: Vec<PathBuf>,
    pub notices: Vec<String>,
    pub sources: Sources,
    pub(crate) project: ProjectFolders,
    project_dir: PathBuf,
    pub(crate) command_line_agents: Vec<Arc<Agent>>,
}

impl Catalog {
    pub fn open(host: Host, sources: Sources) -> Result<Catalog, Error> {
        Catalog::open_trusting(host, sources, None)
    }

    /// This configuration, trusted no further than it is, for work in a copy of the project.
    pub fn for_copy(&self, copy: Host) -> Result<Catalog, Error> {
        let plugin_dirs =
            self.sources.plugin_dirs.iter().map(|folder| self.host.flag_folder(folder)).collect();
        // A file that git ignores is not in the copy.
        let file = |value: &String| {
            if is_inline_json(value) || copy.cwd.join(value).exists() {
                value.clone()
            } else {
                self.host.cwd.join(value).display().to_string()
            }
        };
        let sources = Sources {
            agents: self.sources.agents.as_ref().map(file),
            settings: self.sources.settings.iter().map(file).collect(),
            mcp_configs: self.sources.mcp_configs.iter().map(file).collect(),
            config_from: Some(self.project.root.clone()),
            add_dirs: Vec::new(),
            plugin_dirs,
            ..self.sources.clone()
        };
        let is_own_config = self.sources.config_from.is_none();
        let project_dir = if is_own_config { &copy.project } else { &self.project_dir }.clone();
        Ok(Catalog {
            project_dir,
            ..Catalog::open_trusting(copy, sources, Some(self.trust.clone()))?
        })
    }

    fn open_trusting(host: Host, sources: Sources, trust: Option<Trust>) -> Result<Catalog, Error> {
        let folders = |flag: &str, paths: &[PathBuf]| -> Result<Vec<PathBuf>, Error> {
            let folder = |path: &PathBuf| {
                let folder = host.flag_folder(path);
                if folder.is_dir() {
                    Ok(folder)
                } else {
                    Err(Error::at(flag, format!("{} is not a folder", path.display())))
                }
            };
            paths.iter().map(folder).collect()
        };
        let add_dirs = folders("--add-dir", &sources.add_dirs)?;
        let plugin_dirs = folders("--plugin-dir", &sources.plugin_dirs)?;
        let config_from = folders("--config-from", sources.config_from.as_slice())?.pop();
        let trusted_now =
            if sources.trust { Some(PathBuf::from("/")) } else { config_from.clone() };
        let trust = trust.map_or_else(|| Trust::load(&host, trusted_now), Ok)?;
        let project = ProjectFolders::new(&host, config_from);
        let mut settings = Settings::load(&host, &sources, &project, &trust)?;
        let mut notices = std::mem::take(&mut settings.notices);
        let mut variables = host.variables.clone();
        variables.extend(settings.env.clone());
        let plugins = plugins::load(&host, &sources, &plugin_dirs, &settings, &mut notices)?;
        if sources.bare {
            settings.hooks.retain(|source| source.is_managed || source.is_from_flag);
        }
        for plugin in &plugins {
            settings.hooks.extend(plugin.hooks(&host, &mut notices)?);
        }
        Ok(Catalog {
            config: Config::load(&host, &variables)?,
            project_dir: project.root.clone(),
            plugins,
            command_line_agents: command_line_agents(&host, sources.agents.as_deref())?,
            host,
            settings,
            trust,
            variables,
            add_dirs,
            notices,
            sources,
            project,
        })
    }

    /// The root of the checkout that the project's configuration comes from.
    pub fn config_root(&self) -> &Path {
        &self.project.root
    }

    /// What `CLAUDE_PROJECT_DIR` names: that root, or the copy that stands in for it.
    pub fn project_dir(&self) -> &Path {
        &self.project_dir
    }

    /// A file of the configuration, as it is called in the checkout that an agent works on. Shown
    /// another checkout's path, a model goes and works there.
    pub fn show_to_agent(&self, path: &Path) -> String {
        self.host.show(&self.project.in_checkout(path))
    }

    /// Whether one of Claude Code's on/off variables is on.
    pub fn is_switched_on(&self, variable: &str) -> bool {
        self.variables.get(variable).is_some_and(|value| ["1", "true"].contains(&value.as_str()))
    }

    /// Everything in the project that needs trust, whether or not it has it.
    pub fn grants(&self) -> Vec<Grant> {
        let agents = self.agents(None);
        let of_agents =
            agents.listed().flat_map(|listed| listed.shadows.iter().chain([&listed.agent]));
        let of_servers = self.project_server_grants();
        self.settings
            .grants
            .iter()
            .cloned()
            .chain(of_servers)
            .chain(of_agents.filter_map(|agent| agent.grant()))
            .collect()
    }
}
