//! Decides everything about a run before it starts, and does no I/O.
//!
//! A [`Plan`] is a plain value. The runtime executes it and `explain` prints it, so the two cannot
//! disagree.

mod flags;
mod mode;
mod model;
mod plan;
mod planner;
mod pool;

pub use flags::{Flags, Overrides};
pub use plan::{Decided, InstructionScope, Plan, Refusal};
pub use planner::Planner;
