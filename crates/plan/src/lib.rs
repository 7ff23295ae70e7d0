//! Decides everything about a run before it starts, and does no I/O.
//!
//! A [`Plan`] is a plain value. The runtime executes it and `explain` prints it, so the two cannot
//! disagree.

mod extras;
mod flags;
mod hooks;
mod limits;
mod mode;
mod model;
mod plan;
mod planner;
mod pool;

pub use flags::{Flags, Overrides};
pub use hooks::PlannedHook;
pub use limits::{OutputSchema, RunLimits};
pub use plan::{Decided, FORK, InstructionScope, Plan, Refusal};
pub use planner::Planner;
