//! What the user, or a delegating call, asks for on top of an agent's file.

use subagent_format::{Effort, Mode};

/// The flags that shape a run.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub mode: Option<Mode>,
    /// The built-in tools that exist in this run.
    pub tools: Option<String>,
    pub max_turns: Option<u32>,
}

/// The optional inputs of an `Agent` call.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub model: Option<String>,
    pub effort: Option<Effort>,
}
