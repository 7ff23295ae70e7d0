//! One agent as it was found, with its place and its problems.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use subagent_format::{Definition, Hook, Key, Keyword, MemoryScope, Mode, Parsed, Severity};

use crate::settings::has_guard;
use crate::{Grant, Host, Plugin};

/// Highest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Managed,
    Cli,
    Project,
    User,
    Plugin,
    BuiltIn,
}

impl Scope {
    pub fn label(self) -> &'static str {
        match self {
            Scope::Managed => "managed",
            Scope::Cli => "cli",
            Scope::Project => "project",
            Scope::User => "user",
            Scope::Plugin => "plugin",
            Scope::BuiltIn => "built-in",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Agent {
    /// The name to call it by, which for a plugin's agent starts with the plugin's.
    pub name: String,
    pub scope: Scope,
    pub path: Option<PathBuf>,
    pub plugin: Option<Arc<Plugin>>,
    pub definition: Definition,
    /// Warnings and blockers.
    pub findings: Vec<Finding>,
    key_lines: Vec<(Key, usize)>,
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub severity: Severity,
    pub line: usize,
    pub message: String,
}

/// A file in an agents folder that defines no agent.
#[derive(Debug, Clone)]
pub struct Skipped {
    pub path: PathBuf,
    pub scope: Scope,
    pub reason: String,
    /// Its `name`, or failing that its file name.
    pub likely_name: String,
}

impl Agent {
    pub(crate) fn new(
        name: String,
        scope: Scope,
        path: Option<&Path>,
        text: &str,
        parsed: Parsed,
    ) -> Agent {
        let frontmatter = &text[..parsed.body_span.start];
        let line_ends: Vec<usize> = frontmatter.match_indices('\n').map(|(at, _)| at).collect();
        let line_of = |offset: usize| line_ends.partition_point(|end| *end < offset) + 1;
        let problems = parsed
            .problems
            .into_iter()
            .filter(|p| matches!(p.severity, Severity::Warning | Severity::Blocker));
        Agent {
            name,
            scope,
            path: path.map(Path::to_owned),
            plugin: None,
            definition: parsed.definition,
            findings: problems
                .map(|p| Finding {
                    severity: p.severity,
                    line: line_of(p.span.start),
                    message: p.message,
                })
                .collect(),
            key_lines: parsed
                .fields
                .iter()
                .filter_map(|field| Some((field.key?, line_of(field.key_span.start))))
                .collect(),
        }
    }

    /// Its file, or what stands for one.
    pub fn place(&self, host: &Host) -> String {
        match (&self.path, self.scope) {
            (Some(path), _) => host.show(path),
            (None, Scope::Cli) => format!("`{}` in --agents", self.name),
            (None, _) => format!("the built-in `{}`", self.name),
        }
    }

    pub fn place_at(&self, host: &Host, line: usize) -> String {
        if self.path.is_some() { format!("{}:{line}", self.place(host)) } else { self.place(host) }
    }

    pub fn line_of(&self, key: Key) -> Option<usize> {
        self.key_lines.iter().rfind(|(written, _)| *written == key).map(|(_, line)| *line)
    }

    pub fn place_of(&self, host: &Host, key: Key) -> String {
        self.line_of(key).map_or_else(|| self.place(host), |line| self.place_at(host, line))
    }

    /// Its findings of one severity, each with its place.
    pub fn messages(&self, host: &Host, severity: Severity) -> impl Iterator<Item = String> {
        let findings = self.findings.iter().filter(move |finding| finding.severity == severity);
        findings.map(move |finding| {
            format!("{}: {}", self.place_at(host, finding.line), finding.message)
        })
    }

    pub fn has_guard(&self) -> bool {
        has_guard(&self.definition.hooks)
    }

    /// What it may have only in a trusted project.
    pub fn grant(&self) -> Option<Grant> {
        let path = self.path.as_deref().filter(|_| self.scope == Scope::Project)?;
        let agent = &self.definition;
        let servers = agent
            .mcp_servers
            .iter()
            .filter_map(|server| Some((server.name.clone(), server.inline.clone()?)));
        Grant::of(
            path,
            [
                ("hooks", agent.hooks.iter().map(hook_as_json).collect()),
                ("mcpServers", servers.map(|(name, config)| json!({name: config})).collect()),
                (
                    "permissionMode",
                    json!(
                        agent.permission_mode.filter(|mode| *mode > Mode::Default).map(Mode::word)
                    ),
                ),
                (
                    "memory",
                    json!(
                        agent
                            .memory
                            .filter(|scope| *scope == MemoryScope::User)
                            .map(MemoryScope::word)
                    ),
                ),
                ("model", json!(agent.model.as_ref().filter(|model| model.contains('/')))),
            ],
        )
    }
}

/// Leaves out what is not set, so that a digest outlives the addition of new fields.
fn hook_as_json(hook: &Hook) -> Value {
    let mut shown = json!({"event": hook.event.word(), "matcher": hook.matcher});
    if let (Value::Object(shown), Value::Object(handler)) = (&mut shown, json!(hook.handler)) {
        shown.extend(handler);
        shown.retain(|_, value| ![Value::Null, json!(false), json!([]), json!({})].contains(value));
    }
    shown
}
