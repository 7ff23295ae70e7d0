//! What the user, or a delegating call, asks for on top of an agent's file.

use serde::{Deserialize, Serialize};
use subagent_format::{Effort, Mode};

/// The flags that shape a run. Transcripts store them under these names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flags {
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub mode: Option<Mode>,
    /// The built-in tools that exist in this run.
    pub tools: Option<String>,
    pub max_turns: Option<u32>,
    pub timeout: Option<std::time::Duration>,
    /// For the whole session.
    pub max_budget_usd: Option<f64>,
    pub json_schema: Option<serde_json::Value>,
    pub fallback_models: Vec<String>,
    pub system_prompt: Option<String>,
    pub append_system_prompt: Option<String>,
    /// The model of the run that is being resumed, which only `model` overrides.
    pub resumed_model: Option<String>,
}

/// The optional inputs of an `Agent` call.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub worktree: bool,
    pub model: Option<String>,
    pub effort: Option<Effort>,
}
