//! The tools that an agent has at all, before any question of approval.

use std::sync::Arc;

use subagent_format::{Keyword, Tool};

use crate::{Action, Call, Rule};

/// One `tools` list.
#[derive(Debug, Clone)]
pub struct ToolList {
    pub rules: Vec<Rule>,
    /// Whose list it is, for messages.
    pub source: Arc<str>,
    /// `--tools` chooses among the built-in tools and leaves the others alone.
    pub builtins_only: bool,
}

impl ToolList {
    pub(crate) fn leaves_alone(&self, tool: &str) -> bool {
        self.builtins_only && Tool::from_word(tool).is_none()
    }

    fn offers(&self, tool: &str) -> bool {
        self.leaves_alone(tool) || self.rules.iter().any(|rule| rule.names(tool))
    }

    pub(crate) fn offers_whole(&self, tool: &str) -> bool {
        self.leaves_alone(tool) || self.rules.iter().any(|rule| rule.names_whole(tool))
    }

    /// The `Read(…)` entries, if the list lets Read see only those paths.
    pub(crate) fn read_scopes(&self) -> Option<impl Iterator<Item = &Rule>> {
        let read = Tool::Read.word();
        let is_scoped = self.offers(read) && !self.offers_whole(read);
        is_scoped.then(|| self.rules.iter().filter(|rule| rule.is_for(Tool::Read)))
    }

    pub(crate) fn admits(&self, call: &Call) -> bool {
        self.leaves_alone(call.tool) || self.rules.iter().any(|rule| rule.covers(call))
    }

    pub(crate) fn out_of_scope(&self, tool: &str, what: &str) -> String {
        let scopes = self.rules.iter().filter(|rule| rule.names(tool));
        let scopes: Vec<_> = scopes.map(|rule| rule.entry.written.as_str()).collect();
        format!("{what} is outside `{}` ({})", scopes.join(", "), self.source)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Pool {
    /// A call must be on every list: the run's, those of ancestors that cut it, and its own.
    pub lists: Vec<Arc<ToolList>>,
    /// Deny rules and every `disallowedTools` from the main agent down.
    pub denials: Vec<Rule>,
}

impl Pool {
    /// Why the tool is not in the pool, if it is not.
    pub fn exclusion(&self, tool: &str) -> Option<String> {
        if let Some(denial) = self.denials.iter().find(|rule| rule.names_whole(tool)) {
            return Some(format!("denied by {denial}"));
        }
        let list = self.lists.iter().rfind(|list| !list.offers(tool))?;
        Some(format!("not among the tools of {}", list.source))
    }

    pub fn offers(&self, tool: &str) -> bool {
        !self.denials.iter().any(|rule| rule.names_whole(tool))
            && self.lists.iter().all(|list| list.offers(tool))
    }

    /// Whether no list puts a scope on the tool.
    pub fn offers_unscoped(&self, tool: Tool) -> bool {
        self.offers(tool.word()) && self.lists.iter().all(|list| list.offers_whole(tool.word()))
    }

    /// An observer has no tool that changes the project.
    pub fn is_observer(&self) -> bool {
        !self.offers(Tool::Write.word()) && !self.offers(Tool::Edit.word())
    }

    pub fn admits(&self, call: &Call) -> bool {
        !self.denials.iter().any(|rule| rule.covers(call))
            && self.lists.iter().all(|list| list.admits(call))
    }

    /// Why a call is outside the pool. Searches and shell lines are checked piece by piece later.
    pub(crate) fn refusal(&self, call: &Call) -> Option<String> {
        if let Some(why) = self.exclusion(call.tool) {
            return Some(format!("{} is {why}", call.tool));
        }
        if let Some(denial) = self.denials.iter().find(|rule| rule.covers(call)) {
            return Some(format!("denied by {denial}"));
        }
        if matches!(call.action, Action::Search(_) | Action::Shell(_)) {
            return None;
        }
        let list = self.lists.iter().find(|list| !list.admits(call))?;
        Some(list.out_of_scope(call.tool, "this call"))
    }
}
