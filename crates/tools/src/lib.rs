//! The tools that an agent can call, under Claude Code's names and input fields.
//!
//! A [`Tool`] first says what a call would do. Only after the gate has judged that does it run.

mod bash;
mod capture;
pub mod descendants;
mod edit;
mod glob;
mod grep;
mod input;
pub mod mcp;
mod notebook;
mod process;
mod read;
mod schema;
mod text_file;
mod todo;
mod tool;
mod walk;
mod web_fetch;
mod workspace;
mod write;

use std::sync::Arc;

pub use capture::Capture;
pub use input::parse_input;
pub use process::{Environment, Finished, Process};
pub use schema::is_plain_object;
pub use tool::{Background, Output, Prepared, Tool, Work, spec};
pub use workspace::{Workspace, WorkspaceSetup};

/// The tools that need nothing of the runtime.
pub fn built_in() -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(read::Read),
        Arc::new(glob::Glob),
        Arc::new(grep::Grep),
        Arc::new(write::Write),
        Arc::new(edit::Edit),
        Arc::new(notebook::NotebookEdit),
        Arc::new(bash::Bash),
        Arc::new(web_fetch::WebFetch::default()),
        Arc::new(todo::TodoWrite),
    ]
}
