//! Runs Claude Code subagent files.
//!
//! Open a [`Catalog`] for a working directory, start a [`Session`] on it, and either run one agent
//! by name or give the main agent a prompt. The runtime never prints: an [`Observer`] gets its
//! events, and an [`Approver`] its questions.
//!
//! ```no_run
//! use subagent_runtime::{Catalog, Host, Options, Session, Sources, Status};
//!
//! # async fn review() -> Result<(), Box<dyn std::error::Error>> {
//! let catalog = Catalog::open(Host::of_this_process(".")?, Sources::default())?;
//! let session = Session::start(catalog, Options::default()).await?;
//! let report = session.run("code-reviewer", "Review the last commit.").await?;
//! session.close().await;
//! assert_eq!(report.status, Status::Completed, "{:?}", report.error);
//! # Ok(())
//! # }
//! ```
//!
//! It needs a Tokio runtime with I/O and time enabled. To add a tool, implement [`tool::Tool`] and
//! put it in [`Options::tools`], as `examples/custom_tool.rs` does.

mod agent_loop;
mod approval;
mod batch;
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

pub use approval::{Answer, Approval, Approver};
pub use batch::{Batch, Item, ItemList, ItemResult, Shard};
pub use event::{Event, Observer, RunInfo};
pub use kit::ContextPart;
pub use main_agent::{Interrupter, MainAgent};
pub use preview::{Preview, Routing};
pub use report::{Denial, Report, Status};
pub use session::{Options, Session};
pub use stored::{Step, StoredAgent, StoredSession, TOP_ID};
pub use subagent_catalog::{Catalog, Host, Sources};
pub use subagent_plan::{Flags, Refusal};
pub use supervisor::Spending;
pub use worktree::KeptWorktree;

/// What a tool of your own is made of.
pub mod tool {
    pub use subagent_model::{ToolCall, ToolSpec};
    pub use subagent_policy::Action;
    pub use subagent_tools::{Output, Prepared, Tool, Workspace, parse_input, spec};
}
