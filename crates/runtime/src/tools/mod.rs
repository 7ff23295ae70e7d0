//! The tools that need the runtime. They are ordinary tools that hold a handle to it.

mod agent;
mod find_agents;
mod send_message;
mod skill;
mod structured_output;
mod task_stop;
mod web_search;

pub(crate) use agent::AgentTool;
pub(crate) use find_agents::FindAgents;
pub(crate) use send_message::SendMessage;
pub(crate) use skill::SkillTool;
pub(crate) use structured_output::{STRUCTURED_OUTPUT, StructuredOutput};
pub(crate) use task_stop::TaskStop;
pub(crate) use web_search::WebSearch;
