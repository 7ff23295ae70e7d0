//! Scans the scopes for agent files, highest first.

use std::collections::HashSet;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};
use subagent_disk::Stamp;
use subagent_format::{
    Key, MAX_FILE_BYTES, Parsed, ProblemKind, Severity, decode, line_and_column, parse, parse_json,
};

use crate::agents::Loaded;
use crate::files::{self, json_or_file, markdown_files};
use crate::{
    Agent, Agents, Catalog, Error, Finding, Host, Listed, Plugin, Scope, SettingSource, Skipped,
};

const GENERAL_PURPOSE: &str = include_str!("built_in/general-purpose.md");
const EXPLORE_AND_PLAN: [&str; 2] =
    [include_str!("built_in/explore.md"), include_str!("built_in/plan.md")];

/// A folder of agent files, or one file that a plugin's manifest lists.
pub struct AgentTree {
    pub root: PathBuf,
    pub scope: Scope,
    pub plugin: Option<Arc<Plugin>>,
}

impl Catalog {
    /// Every place that may hold agent files, highest first.
    pub fn agent_trees(&self) -> Vec<AgentTree> {
        let tree = |scope, folder: &PathBuf| AgentTree {
            root: folder.join(".claude/agents"),
            scope,
            plugin: None,
        };
        let mut trees: Vec<_> =
            self.host.managed_dirs.iter().map(|folder| tree(Scope::Managed, folder)).collect();
        if self.sources.discovers(SettingSource::Project) {
            trees.extend(
                self.project.nearest_first.iter().map(|folder| tree(Scope::Project, folder)),
            );
        }
        trees.extend(self.add_dirs.iter().map(|folder| tree(Scope::Project, folder)));
        if self.sources.discovers(SettingSource::User) {
            trees.push(AgentTree {
                root: self.host.claude_dir.join("agents"),
                scope: Scope::User,
                plugin: None,
            });
        }
        trees.extend(self.plugins.iter().flat_map(AgentTree::of_plugin));
        let mut seen = HashSet::new();
        trees.retain(|tree| seen.insert(tree.root.clone()));
        trees
    }

    /// The agents as they are on disk now. Files unchanged since `earlier` are not read again.
    pub fn agents(&self, earlier: Option<&Agents>) -> Agents {
        let mut agents = Agents::default();
        let mut groups = vec![self.command_line_agents.clone(), self.built_in_agents()];
        for tree in self.agent_trees() {
            let (paths, faults) = markdown_files(&tree.root);
            agents.skipped.extend(
                faults.into_iter().map(|(path, reason)| skipped(&path, tree.scope, None, reason)),
            );
            let mut group = Vec::new();
            for path in paths {
                let known = earlier.and_then(|earlier| earlier.files.get(&path));
                let stamp = Stamp::of(&path);
                let loaded = match known {
                    Some((then, loaded)) if *then == stamp => loaded.clone(),
                    _ => tree.load(&path),
                };
                match &loaded {
                    Ok(agent) => group.push(agent.clone()),
                    Err(skipped) => agents.skipped.push(skipped.clone()),
                }
                agents.files.insert(path, (stamp, loaded));
            }
            groups.push(group);
        }
        groups.sort_by_key(|group| group.first().map(|agent| agent.scope));
        for group in groups {
            let mut won_here = HashSet::new();
            // Within a tree, the last path wins.
            for agent in group.into_iter().rev() {
                match agents.by_name.entry(agent.name.clone()) {
                    Entry::Vacant(vacant) => {
                        won_here.insert(agent.name.clone());
                        vacant.insert(Listed { agent, shadows: Vec::new(), duplicates: 0 });
                    }
                    Entry::Occupied(mut winner) => {
                        winner.get_mut().duplicates += usize::from(won_here.contains(&agent.name));
                        winner.get_mut().shadows.push(agent);
                    }
                }
            }
        }
        agents
    }

    fn built_in_agents(&self) -> Vec<Arc<Agent>> {
        let mut texts = Vec::new();
        if !self.is_switched_on("CLAUDE_AGENT_SDK_DISABLE_BUILTIN_AGENTS") {
            texts.push(GENERAL_PURPOSE);
            if !self.is_switched_on("CLAUDE_CODE_DISABLE_EXPLORE_PLAN_AGENTS") {
                texts.extend(EXPLORE_AND_PLAN);
            }
        }
        let agent = |text: &str| {
            let parsed = parse(text);
            let name = parsed.definition.name.clone().unwrap_or_default();
            Arc::new(Agent::new(name, Scope::BuiltIn, None, text, parsed))
        };
        texts.into_iter().map(agent).collect()
    }
}

impl AgentTree {
    pub fn of_plugin(plugin: &Arc<Plugin>) -> Vec<AgentTree> {
        let roots =
            plugin.declared_paths("agents").unwrap_or_else(|| vec![plugin.root.join("agents")]);
        roots
            .into_iter()
            .map(|root| AgentTree { root, scope: Scope::Plugin, plugin: Some(plugin.clone()) })
            .collect()
    }

    fn load(&self, path: &Path) -> Loaded {
        let bytes = subagent_disk::read(path, MAX_FILE_BYTES)
            .map_err(|error| skipped(path, self.scope, None, format!("cannot be read: {error}")))?;
        let text = decode(&bytes);
        let mut parsed = parse(&text);
        let mut agent = Agent::new(
            self.name_of(path, &text, &mut parsed)?,
            self.scope,
            Some(path),
            &text,
            parsed,
        );
        if let Some(plugin) = &self.plugin {
            adopt(&mut agent, plugin);
        }
        Ok(Arc::new(agent))
    }

    /// The name that a parsed file of this tree loads under. Problems that do not apply here are removed.
    pub fn name_of(&self, path: &Path, text: &str, parsed: &mut Parsed) -> Result<String, Skipped> {
        let name = match &self.plugin {
            Some(plugin) => Some(self.name_in_plugin(plugin, path, text, parsed)),
            None => parsed.definition.name.clone(),
        };
        match parsed.problems.iter().find(|problem| problem.severity == Severity::Fatal) {
            Some(fatal) => Err(skipped(
                path,
                self.scope,
                name,
                format!("line {}: {}", line_and_column(text, fatal.span.start).0, fatal.message),
            )),
            None => Ok(name.unwrap_or_default()),
        }
    }

    /// A plugin's file needs no `name`, nor any frontmatter, and its name may hold a colon.
    fn name_in_plugin(
        &self,
        plugin: &Plugin,
        path: &Path,
        text: &str,
        parsed: &mut Parsed,
    ) -> String {
        let written = parsed
            .field(Key::Name)
            .map(|field| text[field.value_span.clone()].trim_matches(['"', '\'']));
        let with_colon = written.filter(|name| {
            name.len() <= 256 && name.chars().all(|c| c.is_alphanumeric() || ":-_".contains(c))
        });
        parsed.problems.retain(|problem| match problem.kind {
            ProblemKind::BadName => with_colon.is_none(),
            kind => kind != ProblemKind::MissingName && kind != ProblemKind::NoFrontmatter,
        });
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let folders =
            path.strip_prefix(&self.root).ok().and_then(Path::parent).unwrap_or(Path::new(""));
        let folders: String =
            folders.iter().map(|folder| format!("{}:", folder.to_string_lossy())).collect();
        let name = parsed.definition.name.as_deref().or(with_colon).unwrap_or(&stem);
        format!("{}:{folders}{name}", plugin.name).replace(char::is_control, "_")
    }
}

/// Applies what is different for a plugin's agents.
fn adopt(agent: &mut Agent, plugin: &Arc<Plugin>) {
    for key in Key::LOST_IN_PLUGINS {
        if let Some(line) = agent.line_of(key) {
            let message = format!(
                "`{key}` is ignored in a plugin's agent; copy the file to .claude/agents to use it"
            );
            agent.findings.push(Finding { severity: Severity::Warning, line, message });
        }
    }
    let definition = &mut agent.definition;
    definition.hooks.clear();
    definition.mcp_servers.clear();
    definition.permission_mode = None;
    definition.initial_prompt = None;
    if definition.body.contains("${CLAUDE_") {
        definition.body = plugin.expand(&definition.body);
    }
    agent.plugin = Some(plugin.clone());
}

fn skipped(path: &Path, scope: Scope, name: Option<String>, reason: String) -> Skipped {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let likely_name =
        name.unwrap_or_else(|| file_name.split('.').next().unwrap_or_default().to_owned());
    Skipped { path: path.to_owned(), scope, reason, likely_name }
}

pub(crate) fn command_line_agents(
    host: &Host,
    value: Option<&str>,
) -> Result<Vec<Arc<Agent>>, Error> {
    const FLAG: &str = "--agents";
    const SHAPE: &str = r#"The shape is {"NAME": {"description": "…", "prompt": "…"}}"#;
    let Some(value) = value else { return Ok(Vec::new()) };
    let (text, path) = json_or_file(FLAG, value, &host.cwd)?;
    let place = path.map_or(FLAG.to_owned(), |path| host.show(&path));
    let objects: Map<String, Value> =
        files::parse_json(&text, &place).map_err(|error| Error(format!("{error}. {SHAPE}")))?;
    let agent = |(name, object): (&String, &Value)| {
        let object =
            object.as_object().filter(|object| object.get("prompt").is_some_and(Value::is_string));
        let object = object
            .ok_or_else(|| Error::at(&place, format!("`{name}` has no `prompt`. {SHAPE}")))?;
        let parsed = parse_json(name, object);
        match parsed.problems.iter().find(|problem| problem.severity >= Severity::Blocker) {
            Some(problem) => Err(Error::at(&place, format!("in `{name}`, {}", problem.message))),
            None if parsed.definition.name.is_none() => {
                Err(Error::at(&place, format!("a name is empty. {SHAPE}")))
            }
            None => Ok(Arc::new(Agent::new(name.clone(), Scope::Cli, None, "", parsed))),
        }
    };
    objects.iter().map(agent).collect()
}
