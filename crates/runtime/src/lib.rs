//! Runs Claude Code subagent files.
//!
//! Open a [`Catalog`] for a working directory, start a [`Session`] on it, and either run one agent
//! by name or give the main agent a prompt. The runtime never prints: an [`Observer`] gets its
//! events, and an [`Approver`] its questions.

mod agent_loop;
mod approval;
mod briefing;
mod closing;
mod context;
mod delegation;
mod event;
mod gate;
mod git;
mod history;
mod launch;
mod main_agent;
mod mentions;
mod report;
mod roster;
mod run;
mod session;
mod supervisor;
mod toolbox;
pub mod transcript;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use approval::{Answer, Approval, Approver};
pub use event::{Event, Observer, RunInfo};
pub use main_agent::MainAgent;
pub use report::{Denial, Report, Status};
pub use session::{Options, Session};
pub use subagent_catalog::{Catalog, Host, Sources};
pub use subagent_plan::{Flags, Refusal};

/// No lock here is held across a step that could leave its value half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
