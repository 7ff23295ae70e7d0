//! Runs Claude Code subagent files.
//!
//! Open a [`Catalog`] for a working directory, start a [`Session`] on it, and either run one agent
//! by name or give the main agent a prompt. The runtime never prints: an [`Observer`] gets its
//! events, and an [`Approver`] its questions.

mod agent_loop;
mod approval;
mod briefing;
mod closing;
mod compaction;
mod context;
mod delegator;
mod equipment;
mod event;
mod family;
mod gate;
mod git;
mod history;
mod hooks;
mod kit;
mod launch;
mod main_agent;
mod mentions;
mod opening;
mod preview;
mod report;
mod roster;
mod run;
mod servers;
mod session;
mod stored;
mod supervisor;
mod text_call;
mod thinker;
mod toolbox;
mod tools;
pub mod transcript;
mod worktree;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use approval::{Answer, Approval, Approver};
pub use event::{Event, Observer, RunInfo};
pub use kit::ContextPart;
pub use main_agent::{Interrupter, MainAgent};
pub use preview::{Preview, Routing};
pub use report::{Denial, Report, Status};
pub use session::{Options, Session};
pub use stored::{StoredSession, TOP_ID};
pub use subagent_catalog::{Catalog, Host, Sources};
pub use subagent_plan::{Flags, Refusal};
pub use worktree::KeptWorktree;

/// No lock here is held across a step that could leave its value half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
