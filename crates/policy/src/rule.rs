//! One `Tool(scope)` entry, ready to be matched against calls.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use subagent_format::{Effect, Keyword, Tool, ToolEntry, ToolName, fold};

use crate::path_pattern::{Anchors, PathPattern};
use crate::{Action, Call, Target};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// An entry of `tools`, or an allow rule.
    Grant,
    /// An entry of `disallowedTools`, or a deny or ask rule.
    Restrict,
}

#[derive(Debug, Clone)]
pub struct Rule {
    pub entry: ToolEntry,
    /// The file or flag that holds it.
    pub source: Arc<str>,
    intent: Intent,
    paths: Option<Arc<PathPattern>>,
}

impl Rule {
    pub fn new(
        entry: ToolEntry,
        intent: Intent,
        source: Arc<str>,
        anchors: &Anchors,
    ) -> Result<Rule, String> {
        let mut rule = Rule { entry, source, intent, paths: None };
        if rule.scope() == Some("") {
            return Err(format!("{rule} has an empty scope"));
        }
        if rule.is_for(Tool::WebFetch) && rule.scope().is_some_and(|scope| scope.contains('/')) {
            return Err(format!(
                "{rule} must name a host alone, as in WebFetch(domain:example.com)"
            ));
        }
        if let (Some(scope), Some(Effect::ReadsFiles | Effect::WritesFiles)) =
            (rule.scope(), rule.effect())
        {
            let paths = PathPattern::new(scope, intent, anchors)
                .map_err(|why| format!("{rule} is not a path pattern: {why}"))?;
            rule.paths = Some(Arc::new(paths));
        }
        Ok(rule)
    }

    pub fn scope(&self) -> Option<&str> {
        self.entry.scope.as_deref()
    }

    pub fn is_for(&self, tool: Tool) -> bool {
        self.entry.name == ToolName::Builtin(tool)
    }

    pub(crate) fn effect(&self) -> Option<Effect> {
        match self.entry.name {
            ToolName::Builtin(tool) => Some(tool.effect()),
            _ => None,
        }
    }

    /// Whether the rule is about this tool, whatever its scope.
    pub fn names(&self, tool: &str) -> bool {
        let restricts = self.intent == Intent::Restrict;
        match &self.entry.name {
            ToolName::All => true,
            ToolName::Builtin(Tool::Edit) if restricts && tool == Tool::NotebookEdit.word() => true,
            ToolName::Builtin(builtin) => builtin.word() == tool,
            ToolName::Mcp(pattern) => {
                let (pattern, tool) = (pattern.to_lowercase(), tool.to_lowercase());
                let is_server = !pattern["mcp__".len()..].contains("__");
                wildcard(&pattern, &tool)
                    || (is_server && wildcard(&format!("{pattern}__*"), &tool))
            }
            ToolName::Wildcard(pattern) => restricts && wildcard(pattern, tool),
            ToolName::Unknown(name) => name == tool,
            ToolName::ClaudeCodeOnly(_) => false,
        }
    }

    /// Whether the rule takes in every call of this tool.
    pub(crate) fn names_whole(&self, tool: &str) -> bool {
        self.scope().is_none() && self.names(tool)
    }

    pub(crate) fn roots(&self) -> &[std::path::PathBuf] {
        self.paths.as_ref().map_or(&[], |paths| &paths.roots)
    }

    pub(crate) fn has_path(&self, path: &Path) -> bool {
        self.paths.as_ref().is_some_and(|paths| paths.matches(path))
    }

    /// A grant must take in both a link and what it points to; a restriction, either.
    pub(crate) fn has_target(&self, target: &Target) -> bool {
        let [written, real] = target.for_rules();
        match self.intent {
            Intent::Grant => self.has_path(real) && (written == real || self.has_path(written)),
            Intent::Restrict => self.has_path(real) || (written != real && self.has_path(written)),
        }
    }

    /// Whether the rule could be about any tool of this MCP server.
    pub fn names_part_of(&self, server: &str) -> bool {
        match &self.entry.name {
            ToolName::Mcp(pattern) => {
                let (pattern, prefix) =
                    (pattern.to_lowercase(), format!("mcp__{server}__").to_lowercase());
                let fixed = pattern.split('*').next().unwrap_or_default();
                format!("{fixed}__").starts_with(&prefix)
                    || (pattern.contains('*') && prefix.starts_with(fixed))
            }
            name => *name == ToolName::All,
        }
    }

    /// For a hook's `if`: a shell line counts where any part of it might match.
    pub fn may_apply(&self, call: &Call) -> bool {
        self.covers(call)
            || match call.action {
                Action::Shell { script, .. } => {
                    crate::commands::restriction(std::slice::from_ref(self), script).is_some()
                }
                _ => false,
            }
    }

    /// Whether the rule takes in this call. Shell lines are matched part by part, elsewhere.
    pub fn covers(&self, call: &Call) -> bool {
        if !self.names(call.tool) {
            return false;
        }
        let Some(scope) = self.scope() else { return true };
        let restricts = self.intent == Intent::Restrict;
        (restricts && has_parameter(scope, call.input))
            || match call.action {
                Action::Read(target) | Action::Search(target) | Action::Write(target) => {
                    self.has_target(target)
                }
                Action::Delegate(name) => scope.split(',').any(|listed| {
                    let short = name.rsplit(':').next().filter(|_| restricts);
                    let listed = fold(listed.trim());
                    wildcard(&listed, &fold(name)) || short.is_some_and(|s| listed == fold(s))
                }),
                Action::Shell { .. } => false,
                Action::Skill(name) => {
                    wildcard(scope.trim_end_matches(" *").trim_end_matches(":*"), name)
                }
                Action::Fetch { host, .. } => has_host(scope, host),
                // A scope on a tool that takes none cannot be honoured, so it errs on the safe side.
                Action::External { .. } | Action::Internal => restricts && !scope.contains(':'),
            }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ({})", self.entry.written, self.source)
    }
}

/// `domain:*.example.com` is any subdomain; any other `*` stays within one label.
fn has_host(scope: &str, host: &str) -> bool {
    let pattern =
        scope.strip_prefix("domain:").unwrap_or(scope).trim().trim_end_matches('.').to_lowercase();
    let (mut patterns, mut labels) = (pattern.rsplit('.').peekable(), host.rsplit('.'));
    while let Some(pattern) = patterns.next() {
        match labels.next() {
            Some(_) if pattern == "*" && patterns.peek().is_none() => return true,
            Some(label) if wildcard(pattern, label) => {}
            _ => return false,
        }
    }
    labels.next().is_none()
}

/// `Agent(model:opus)`: a scope that names one of the call's inputs.
fn has_parameter(scope: &str, input: &Value) -> bool {
    let Some((name, pattern)) = scope.split_once(':') else { return false };
    match input.get(name.trim()).filter(|_| name != "command") {
        Some(Value::String(text)) => wildcard(pattern.trim(), text),
        Some(value @ (Value::Bool(_) | Value::Number(_))) => {
            wildcard(pattern.trim(), &value.to_string())
        }
        _ => false,
    }
}

/// Matches `text` against a pattern in which `*` is any text.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, piece| Some(text.split_once(piece)?.1))
        })
        .is_some()
}
