//! Which MCP servers are configured, and how each is reached.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::files::{json_or_file, parse_json, read_json};
use crate::{Catalog, Error, Grant, Plugin, SettingSource};

/// Each server's configuration, by name.
type Entries = Map<String, Value>;

#[derive(Debug, Clone)]
pub struct McpServer {
    /// As it stands in the names of its tools.
    pub name: String,
    pub place: String,
    /// Its entry, with variables expanded.
    pub config: Value,
}

#[derive(Default)]
pub struct McpServers {
    pub by_name: BTreeMap<String, McpServer>,
    pub notices: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ServerFile {
    mcp_servers: Entries,
    projects: BTreeMap<PathBuf, ServerFile>,
    disabled_mcp_servers: Vec<String>,
}

impl McpServer {
    pub fn name_for(written: &str) -> String {
        written.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
    }
}

impl Catalog {
    /// Where two places define one name, the later one below wins whole.
    pub fn mcp_servers(&self) -> Result<McpServers, Error> {
        let (host, mut found) = (&self.host, McpServers::default());
        let add = |found: &mut McpServers,
                   entries: &Entries,
                   place: &str,
                   plugin: Option<&Arc<Plugin>>| {
            for (name, entry) in entries {
                let name = plugin.map_or_else(|| name.clone(), |plugin| plugin.server_name(name));
                let server = self.mcp_server(&name, entry, place, plugin, &mut found.notices);
                found.by_name.insert(server.name.clone(), server);
            }
        };
        if !self.sources.strict_mcp {
            for plugin in &self.plugins {
                for (place, json) in plugin.documents("mcpServers", ".mcp.json", host)? {
                    add(&mut found, json.as_object().unwrap_or(&Map::new()), &place, Some(plugin));
                }
            }
            let is_moved =
                host.variables.get("CLAUDE_CONFIG_DIR").is_some_and(|folder| !folder.is_empty());
            let path = if is_moved { &host.claude_dir } else { &host.home }.join(".claude.json");
            let user = if self.sources.discovers(SettingSource::User) {
                read_json::<ServerFile>(&path)?
            } else {
                None
            };
            let user = user.unwrap_or_default();
            add(&mut found, &user.mcp_servers, &host.show(&path), None);
            for (path, mut entries) in self.project_server_files()? {
                match grant_of(&path, &entries).filter(|grant| !self.trust.accepts(grant)) {
                    Some(grant) => found.notices.push(grant.left_out(host)),
                    None => {
                        entries
                            .retain(|name, _| !self.settings.disabled_mcp_servers.contains(name));
                        add(&mut found, &entries, &host.show(&path), None);
                    }
                }
            }
            for local in [&host.project, &host.cwd]
                .into_iter()
                .filter_map(|folder| user.projects.get(folder))
            {
                add(&mut found, &local.mcp_servers, &host.show(&path), None);
                local
                    .disabled_mcp_servers
                    .iter()
                    .for_each(|name| _ = found.by_name.remove(&McpServer::name_for(name)));
            }
        }
        for value in &self.sources.mcp_configs {
            let (text, path) = json_or_file("--mcp-config", value, &host.cwd)?;
            let place = path.map_or("--mcp-config".to_owned(), |path| host.show(&path));
            let json: Value = parse_json(&text, &place)?;
            let entries = json["mcpServers"].as_object();
            add(
                &mut found,
                entries.ok_or_else(|| {
                    Error::at(&place, r#"expected {"mcpServers": {"NAME": {…}}}"#)
                })?,
                &place,
                None,
            );
        }
        Ok(found)
    }

    /// The names of all configured servers, whether or not the project is trusted.
    pub fn mcp_server_names(&self) -> std::collections::HashSet<String> {
        let in_project = self
            .project_server_files()
            .unwrap_or_default()
            .into_iter()
            .flat_map(|(_, entries)| entries);
        let in_project = in_project.map(|(name, _)| McpServer::name_for(&name));
        self.mcp_servers().unwrap_or_default().by_name.into_keys().chain(in_project).collect()
    }

    /// One entry, with `${VAR}` and `${VAR:-default}` expanded in its strings.
    pub fn mcp_server(
        &self,
        name: &str,
        entry: &Value,
        place: &str,
        plugin: Option<&Arc<Plugin>>,
        notices: &mut Vec<String>,
    ) -> McpServer {
        let project = self.project_dir().to_string_lossy();
        let mut value_of = |expression: &str| {
            let (variable, default) = expression
                .split_once(":-")
                .map_or((expression, None), |(variable, default)| (variable, Some(default)));
            let of_plugin = plugin
                .and_then(|plugin| plugin.variables.iter().find(|(known, _)| *known == variable));
            let value = of_plugin
                .map(|(_, value)| value)
                .or(self.variables.get(variable))
                .map(String::as_str);
            let value = value
                .filter(|value| !value.is_empty() || default.is_none())
                .or((variable == "CLAUDE_PROJECT_DIR").then_some(&project))
                .or(default);
            value.map(str::to_owned).unwrap_or_else(|| {
                notices.push(format!(
                    "{place}: MCP server `{name}` uses ${{{variable}}}, which is not set"
                ));
                format!("${{{expression}}}")
            })
        };
        let mut config = entry.clone();
        expand_strings(&mut config, &mut value_of);
        McpServer { name: McpServer::name_for(name), place: place.to_owned(), config }
    }

    fn project_server_files(&self) -> Result<Vec<(PathBuf, Entries)>, Error> {
        let folders = self
            .project
            .within_root()
            .rev()
            .filter(|_| self.sources.discovers(SettingSource::Project));
        let mut files = Vec::new();
        for path in folders.map(|folder| folder.join(".mcp.json")) {
            files.extend(read_json::<ServerFile>(&path)?.map(|file| (path, file.mcp_servers)));
        }
        Ok(files)
    }

    /// A broken file grants nothing, and the run that needs it says what is wrong.
    pub(crate) fn project_server_grants(&self) -> Vec<Grant> {
        let files = self.project_server_files().unwrap_or_default();
        files.iter().filter_map(|(path, entries)| grant_of(path, entries)).collect()
    }
}

fn grant_of(path: &std::path::Path, entries: &Entries) -> Option<Grant> {
    Grant::of(path, [("mcpServers", entries.clone().into())])
}

fn expand_strings(value: &mut Value, value_of: &mut dyn FnMut(&str) -> String) {
    match value {
        Value::String(text) => {
            let mut pieces = text.split("${");
            let mut expanded = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                expanded += &piece
                    .split_once('}')
                    .map_or_else(|| format!("${{{piece}"), |(name, rest)| value_of(name) + rest);
            }
            *text = expanded;
        }
        Value::Array(items) => items.iter_mut().for_each(|item| expand_strings(item, value_of)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| expand_strings(field, value_of))
        }
        _ => {}
    }
}
