//! Skills and commands: instructions that an agent loads by name.

mod arguments;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use subagent_disk::resolve;
use subagent_format::{Document, MAX_FILE_BYTES, decode, parse_document, read_bool, read_names};
use subagent_policy::Target;

use crate::{Catalog, Host, Plugin, SettingSource, framed, markdown_files, with_variables};

const BRIEF_BYTES: usize = 300;
const LISTING_BYTES: usize = 12_000;
/// Keys that would change permissions or the model in Claude Code. Here a skill is only text.
const KEYS_WITHOUT_EFFECT: [&str; 6] =
    ["allowed-tools", "disallowed-tools", "hooks", "model", "effort", "context"];

#[derive(Debug)]
pub struct Skill {
    pub name: String,
    pub file: Target,
    plugin: Option<Arc<Plugin>>,
    document: Document,
}

#[derive(Default)]
pub struct Skills {
    pub by_name: BTreeMap<String, Arc<Skill>>,
    pub notices: Vec<String>,
}

impl Skill {
    /// False for a skill that only the user may start.
    pub fn is_for_models(&self) -> bool {
        self.document
            .keys
            .get("disable-model-invocation")
            .is_none_or(|value| read_bool(value) != Ok(true))
    }

    pub fn folder(&self) -> &Path {
        self.file.real.parent().unwrap_or(&self.file.real)
    }

    pub fn keys_without_effect(&self) -> Vec<&'static str> {
        KEYS_WITHOUT_EFFECT
            .into_iter()
            .filter(|key| self.document.keys.contains_key(*key))
            .collect()
    }

    fn description(&self) -> String {
        let key = |name: &str| self.document.keys.get(name).and_then(|value| value.as_str());
        let description = key("description").or(self.document.body.split("\n\n").next());
        let words: Vec<_> = description
            .into_iter()
            .chain(key("when_to_use"))
            .flat_map(str::split_whitespace)
            .collect();
        words.join(" ")
    }

    /// Its body, with the arguments and `variables` filled in.
    pub fn text(&self, arguments: &str, variables: &[(&str, &str)]) -> Result<String, String> {
        let folder = self.folder().to_string_lossy();
        let of_plugin = self
            .plugin
            .iter()
            .flat_map(|plugin| &plugin.variables)
            .map(|(name, value)| (*name, value.as_str()));
        let variables: Vec<_> = of_plugin
            .chain(variables.iter().copied())
            .chain([("CLAUDE_SKILL_DIR", &*folder)])
            .collect();
        let names = self.document.keys.get("arguments").and_then(|names| read_names(names).ok());
        arguments::fill(
            &with_variables(&self.document.body, &variables),
            arguments,
            &names.unwrap_or_default(),
        )
    }
}

impl Skills {
    pub fn of_plugin(plugin: &Arc<Plugin>, host: &Host) -> Skills {
        Skills::load(
            &[Home { folder: plugin.root.clone(), boundary: None, plugin: Some(plugin) }],
            host,
        )
    }

    fn load(homes: &[Home], host: &Host) -> Skills {
        let mut skills = Skills::default();
        for home in homes {
            for path in home.files() {
                match home.load(&path) {
                    Ok(skill) => {
                        _ = skills.by_name.entry(skill.name.clone()).or_insert(Arc::new(skill))
                    }
                    Err(why) => skills
                        .notices
                        .push(format!("the skill {} is left out: {why}", host.show(&path))),
                }
            }
        }
        skills
    }

    /// Within a plugin, its own skills answer to their short names.
    pub fn find(&self, name: &str, plugin: Option<&Plugin>) -> Option<&Arc<Skill>> {
        let name = name.trim().trim_start_matches('/');
        let own = plugin.and_then(|plugin| self.by_name.get(&format!("{}:{name}", plugin.name)));
        own.or_else(|| self.by_name.get(name))
    }

    /// What a model with the Skill tool is told. Past the budget, skills are only named.
    pub fn listing(&self, is_offered: impl Fn(&Skill) -> bool) -> Option<String> {
        let mut text = String::new();
        for skill in
            self.by_name.values().filter(|skill| skill.is_for_models() && is_offered(skill))
        {
            let description =
                if text.len() < LISTING_BYTES { skill.description() } else { String::new() };
            text += &format!(
                "- {}: {}\n",
                skill.name,
                &description[..description.floor_char_boundary(BRIEF_BYTES)]
            );
        }
        (!text.is_empty()).then(|| framed("skills", &[], &text))
    }
}

/// A folder that holds `skills` and `commands`.
struct Home<'a> {
    folder: PathBuf,
    /// A project's skills must resolve inside this.
    boundary: Option<&'a Path>,
    plugin: Option<&'a Arc<Plugin>>,
}

impl Catalog {
    /// Unlike agents, the user's skills beat the project's.
    pub fn skills(&self) -> Skills {
        let own = |folder: PathBuf| Home { folder, boundary: None, plugin: None };
        let mut homes: Vec<_> =
            self.host.managed_dirs.iter().map(|folder| own(folder.join(".claude"))).collect();
        homes.extend(
            self.sources.discovers(SettingSource::User).then(|| own(self.host.claude_dir.clone())),
        );
        let project =
            self.project.within_root().filter(|_| self.sources.discovers(SettingSource::Project));
        homes.extend(project.map(|folder| Home {
            boundary: Some(&self.project.root),
            ..own(folder.join(".claude"))
        }));
        homes.extend(
            self.add_dirs
                .iter()
                .map(|folder| Home { boundary: Some(folder), ..own(folder.join(".claude")) }),
        );
        homes.extend(
            self.plugins
                .iter()
                .map(|plugin| Home { plugin: Some(plugin), ..own(plugin.root.clone()) }),
        );

        Skills::load(&homes, &self.host)
    }
}

impl Home<'_> {
    /// Skills first, since a command of the same name loses.
    fn files(&self) -> Vec<PathBuf> {
        let declared = |key| self.plugin.and_then(|plugin| plugin.declared_paths(key));
        let mut files = Vec::new();
        for folder in
            [self.folder.join("skills")].into_iter().chain(declared("skills").unwrap_or_default())
        {
            let children = std::fs::read_dir(&folder)
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path());
            files.extend(
                children
                    .chain([folder.clone()])
                    .map(|folder| folder.join("SKILL.md"))
                    .filter(|file| file.exists()),
            );
        }
        files.sort();
        let commands = declared("commands").unwrap_or_else(|| vec![self.folder.join("commands")]);
        let is_inside = |folder: &&PathBuf| {
            self.boundary.is_none_or(|boundary| resolve(folder).starts_with(boundary))
        };
        files.extend(commands.iter().filter(is_inside).flat_map(|folder| markdown_files(folder).0));
        files
    }

    fn load(&self, path: &Path) -> Result<Skill, String> {
        let file = Target::new(path, resolve);
        if self.boundary.is_some_and(|boundary| !file.real.starts_with(boundary)) {
            return Err("it leads outside the project".to_owned());
        }
        let document = parse_document(&decode(
            &subagent_disk::read(path, MAX_FILE_BYTES).map_err(|error| error.to_string())?,
        ));
        let own_name = if path.ends_with("SKILL.md") {
            path.parent().and_then(Path::file_name)
        } else {
            path.file_stem()
        };
        let own_name = own_name.unwrap_or_default().to_string_lossy();
        let name = document.keys.get("name").and_then(|name| name.as_str()).unwrap_or(&own_name);
        let name =
            self.plugin.map_or_else(|| name.to_owned(), |plugin| format!("{}:{name}", plugin.name));
        Ok(Skill { name, file, plugin: self.plugin.cloned(), document })
    }
}
