//! The tools that an agent has at all, before any question of approval.

use std::path::PathBuf;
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
    /// The run's `--tools`, and the lists of ancestors that cut this agent.
    pub inherited: Vec<Arc<ToolList>>,
    /// The agent's own `tools`.
    pub own: Option<Arc<ToolList>>,
    /// Deny rules and every `disallowedTools` from the main agent down.
    pub denials: Vec<Rule>,
    /// Its own inline MCP servers, which no ancestor's list could name.
    pub private_servers: Vec<String>,
    /// Its memory folder, which Read, Write and Edit reach whatever the lists say.
    pub memory: Option<Memory>,
}

#[derive(Debug, Clone)]
pub struct Memory {
    pub folder: PathBuf,
    pub is_writable: bool,
}

impl Pool {
    /// A call must be on every one of these.
    pub(crate) fn lists(&self, tool: &str) -> impl DoubleEndedIterator<Item = &Arc<ToolList>> {
        let server_of = |server: &String| {
            tool.strip_prefix("mcp__")?.strip_prefix(server.as_str())?.strip_prefix("__")
        };
        let is_private = self.private_servers.iter().any(|server| server_of(server).is_some());
        self.inherited.iter().filter(move |_| !is_private).chain(&self.own)
    }

    /// Why the tool is not in the pool, if it is not.
    pub fn exclusion(&self, tool: &str) -> Option<String> {
        if let Some(denial) = self.denials.iter().find(|rule| rule.names_whole(tool)) {
            return Some(format!("denied by {denial}"));
        }
        let list = self.lists(tool).rfind(|list| !list.offers(tool))?;
        Some(format!("not among the tools of {}", list.source))
    }

    /// Whether the tool is in the pool for work on the project, memory aside.
    pub fn offers(&self, tool: &str) -> bool {
        !self.denials.iter().any(|rule| rule.names_whole(tool))
            && self.lists(tool).all(|list| list.offers(tool))
    }

    pub fn offers_for_memory(&self, tool: &str) -> bool {
        let is_needed = |memory: &Memory| {
            tool == "Read" || (memory.is_writable && ["Write", "Edit"].contains(&tool))
        };
        self.memory.as_ref().is_some_and(is_needed)
            && !self.denials.iter().any(|rule| rule.names_whole(tool))
            && self.inherited.iter().all(|list| !list.builtins_only || list.offers(tool))
    }

    /// Whether no list puts a scope on the tool.
    pub fn offers_unscoped(&self, tool: Tool) -> bool {
        self.offers(tool.word())
            && self.lists(tool.word()).all(|list| list.offers_whole(tool.word()))
    }

    /// Whether any tool of this MCP server could be in the pool, so that it is worth starting.
    pub fn may_use_server(&self, server: &str) -> bool {
        // Only a rule about the whole server matches a tool of this name.
        let any_tool = format!("mcp__{server}__\0");
        !self.denials.iter().any(|rule| rule.names_whole(&any_tool))
            && self.lists(&any_tool).all(|list| {
                list.builtins_only || list.rules.iter().any(|rule| rule.names_part_of(server))
            })
    }

    /// An observer has no tool that changes the project.
    pub fn is_observer(&self) -> bool {
        !self.offers(Tool::Write.word()) && !self.offers(Tool::Edit.word())
    }

    pub fn admits(&self, call: &Call) -> bool {
        !self.denials.iter().any(|rule| rule.covers(call))
            && self.lists(call.tool).all(|list| list.admits(call))
    }

    /// Why a call is outside the pool. Searches and shell lines are checked piece by piece later.
    pub(crate) fn refusal(&self, call: &Call) -> Option<String> {
        if let Some(why) = self.exclusion(call.tool) {
            let only = if self.offers_for_memory(call.tool) {
                ", except in its own memory folder"
            } else {
                ""
            };
            return Some(format!("{} is {why}{only}", call.tool));
        }
        if let Some(denial) = self.denials.iter().find(|rule| rule.covers(call)) {
            return Some(format!("denied by {denial}"));
        }
        if matches!(call.action, Action::Search(_) | Action::Shell { .. }) {
            return None;
        }
        let list = self.lists(call.tool).find(|list| !list.admits(call))?;
        Some(list.out_of_scope(call.tool, "this call"))
    }
}
