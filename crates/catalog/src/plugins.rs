//! Plugins: those given with `--plugin-dir`, and those that Claude Code has installed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::files::read_json;
use crate::{Error, HookSource, Host, Settings, Sources};

#[derive(Debug)]
pub struct Plugin {
    pub name: String,
    pub root: PathBuf,
    /// What the `${CLAUDE_…}` names in its files stand for.
    pub variables: [(&'static str, String); 3],
    pub(crate) manifest: Value,
}

#[derive(Deserialize)]
struct Installed {
    #[serde(default)]
    plugins: BTreeMap<String, Value>,
}

impl Plugin {
    /// `id` is `name@marketplace` for an installed plugin.
    pub fn open(root: &Path, id: Option<&str>, host: &Host) -> Result<Plugin, Error> {
        let manifest: Value =
            read_json(&root.join(".claude-plugin/plugin.json"))?.unwrap_or_default();
        let folder_name = root.file_name().unwrap_or_default().to_string_lossy();
        let name = manifest["name"]
            .as_str()
            .or(id.and_then(|id| id.split('@').next()))
            .unwrap_or(&folder_name);
        let data_name =
            id.unwrap_or(name).replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let variables = [
            ("CLAUDE_PLUGIN_ROOT", root.to_owned()),
            ("CLAUDE_PLUGIN_DATA", plugins_folder(host).join("data").join(data_name)),
            ("CLAUDE_PROJECT_DIR", host.project.clone()),
        ];
        let variables = variables.map(|(name, path)| (name, path.display().to_string()));
        Ok(Plugin { name: name.to_owned(), root: root.to_owned(), variables, manifest })
    }

    pub fn expand(&self, text: &str) -> String {
        with_variables(text, &self.variables)
    }

    /// The JSON of a default file and of whatever the manifest adds under `key`, each with its place.
    pub(crate) fn documents(
        &self,
        key: &str,
        default: &str,
        host: &Host,
    ) -> Result<Vec<(String, Value)>, Error> {
        let mut paths = self.declared_paths(key).unwrap_or_default();
        let default = self.root.join(default);
        if !paths.contains(&default) {
            paths.push(default);
        }
        let mut documents = Vec::new();
        for path in paths {
            documents.extend(read_json::<Value>(&path)?.map(|json| (host.show(&path), json)));
        }
        let inline = self.manifest.get(key).filter(|value| value.is_object());
        documents.extend(
            inline.map(|json| (format!("the manifest of plugin {}", self.name), json.clone())),
        );
        // A file wraps its content in the key; a manifest's value may or may not.
        Ok(documents
            .into_iter()
            .map(|(place, json)| (place, json.get(key).cloned().unwrap_or(json)))
            .collect())
    }

    pub(crate) fn server_name(&self, written: &str) -> String {
        format!("plugin_{}_{written}", self.name)
    }

    /// As they stand in the names of their tools.
    pub fn server_names(&self, host: &Host) -> Vec<String> {
        let documents = self.documents("mcpServers", ".mcp.json", host).unwrap_or_default();
        let names = documents
            .iter()
            .filter_map(|(_, json)| json.as_object())
            .flat_map(|servers| servers.keys());
        names.map(|name| crate::McpServer::name_for(&self.server_name(name))).collect()
    }

    pub(crate) fn hooks(
        self: &Arc<Self>,
        host: &Host,
        notices: &mut Vec<String>,
    ) -> Result<Vec<HookSource>, Error> {
        let read = |(place, json): (String, Value)| {
            Ok(HookSource {
                plugin: Some(self.clone()),
                ..HookSource::read(&json, &place, notices)?
            })
        };
        self.documents("hooks", "hooks/hooks.json", host)?.into_iter().map(read).collect()
    }

    /// The paths that the manifest lists under `key`, as far as they stay inside the plugin.
    pub(crate) fn declared_paths(&self, key: &str) -> Option<Vec<PathBuf>> {
        let value = self.manifest.get(key)?;
        let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let paths = listed
            .iter()
            .filter_map(Value::as_str)
            .map(|path| subagent_disk::resolve(&self.root.join(path)));
        Some(paths.filter(|path| path.starts_with(&self.root)).collect())
    }
}

/// Fills in each `${NAME}` of these, and leaves any other as it is.
pub fn with_variables(text: &str, variables: &[(&str, impl AsRef<str>)]) -> String {
    variables.iter().fold(text.to_owned(), |text, (name, value)| {
        text.replace(&format!("${{{name}}}"), value.as_ref())
    })
}

fn plugins_folder(host: &Host) -> PathBuf {
    let own =
        host.variables.get("CLAUDE_CODE_PLUGIN_CACHE_DIR").filter(|folder| !folder.is_empty());
    own.map_or_else(|| host.claude_dir.join("plugins"), |folder| host.expand(&host.cwd, folder))
}

pub(crate) fn load(
    host: &Host,
    sources: &Sources,
    plugin_dirs: &[PathBuf],
    settings: &Settings,
    notices: &mut Vec<String>,
) -> Result<Vec<Arc<Plugin>>, Error> {
    let mut plugins = plugin_dirs
        .iter()
        .map(|root| Plugin::open(root, None, host))
        .collect::<Result<Vec<_>, _>>()?;
    let records = plugins_folder(host).join("installed_plugins.json");
    let installed = if sources.bare { None } else { read_json::<Installed>(&records)? };
    for (id, installs) in installed.iter().flat_map(|installed| &installed.plugins) {
        let is_enabled = settings.enabled_plugins.get(id).copied();
        let installs = installs.as_array().map_or(std::slice::from_ref(installs), Vec::as_slice);
        let project_of = |install: &Value| {
            install["projectPath"].as_str().map(|path| host.expand(&host.cwd, path))
        };
        let here = installs.iter().filter(|install| {
            project_of(install).is_none_or(|project| host.cwd.starts_with(project))
        });
        let root = here
            .max_by_key(|install| project_of(install))
            .and_then(|install| install["installPath"].as_str());
        let Some(root) = root.filter(|_| is_enabled != Some(false)) else { continue };
        let root = host.expand(&host.claude_dir, root);
        match Plugin::open(&root, Some(id), host) {
            Ok(_) if !root.is_dir() => notices.push(format!(
                "plugin {id} is not loaded: {} is gone; reinstall it",
                host.show(&root)
            )),
            Ok(plugin) if is_enabled.is_none() && plugin.manifest["defaultEnabled"] == false => {}
            Ok(plugin) if plugins.iter().any(|earlier| earlier.name == plugin.name) => {}
            Ok(plugin) => plugins.push(plugin),
            Err(error) => notices.push(format!("plugin {id} is not loaded: {error}")),
        }
    }
    Ok(plugins.into_iter().map(Arc::new).collect())
}
