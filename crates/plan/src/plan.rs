//! Every decision about one agent's run.

use std::sync::Arc;

use subagent_catalog::{Agent, McpServer};
use subagent_format::{CacheTtl, Definition, Effort};
use subagent_model::Model;
use subagent_policy::{Policy, ToolList};

use crate::{PlannedHook, RunLimits};

/// The name that asks for a copy of the calling agent.
pub const FORK: &str = "fork";

/// A value with the file, line or flag that decided it.
#[derive(Debug, Clone)]
pub struct Decided<T> {
    pub value: T,
    pub source: String,
}

impl<T> Decided<T> {
    pub fn by(source: impl Into<String>, value: T) -> Decided<T> {
        Decided { value, source: source.into() }
    }
}

/// Why an agent will not start.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InstructionScope {
    All,
    ManagedOnly,
    None,
}

#[derive(Debug, Clone)]
pub struct Plan {
    /// `None` for the default main agent.
    pub agent: Option<Arc<Agent>>,
    /// 0 for the main agent.
    pub depth: u32,
    /// The system prompt, before the lines about the environment.
    pub prompt: String,
    pub model: Decided<Model>,
    pub effort: Option<Effort>,
    pub cache_ttl: Option<CacheTtl>,
    pub policy: Arc<Policy>,
    /// Who stated the mode. While nobody has, a trusted file may loosen it.
    pub mode_source: Option<String>,
    pub limits: RunLimits,
    /// Tried in order if the model is unavailable. An agent that pins its model has none.
    pub fallbacks: Vec<Model>,
    pub hooks: Vec<Arc<PlannedHook>>,
    pub private_servers: Vec<McpServer>,
    /// It gets a worktree of its own.
    pub is_isolated: bool,
    /// It starts from a copy of its parent's history.
    pub is_fork: bool,
    pub instructions: InstructionScope,
    pub has_git_snapshot: bool,
    pub notices: Vec<String>,

    /// The model of the main agent, which files inherit.
    pub(crate) main_model: Model,
}

impl Plan {
    pub fn name(&self) -> &str {
        if self.is_fork { FORK } else { self.agent.as_ref().map_or("main", |agent| &agent.name) }
    }

    /// The agent's own `tools`, if it has that key.
    pub fn own_tools(&self) -> Option<&ToolList> {
        self.policy.pool.own.as_deref()
    }

    pub fn with_policy(self, change: impl FnOnce(Policy) -> Policy) -> Plan {
        Plan { policy: Arc::new(change(Policy::clone(&self.policy))), ..self }
    }

    pub fn definition(&self) -> Option<&Definition> {
        self.agent.as_ref().map(|agent| &agent.definition)
    }
}
