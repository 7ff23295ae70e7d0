//! The interface between the gate and a tool.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use subagent_model::{Block, ToolCall, ToolSpec};
use subagent_policy::{Action, Confinement};
use subagent_sandbox::Sandbox;

use crate::Workspace;

pub trait Tool: Send + Sync {
    /// The name, description and input schema that the model is sent.
    fn spec(&self) -> ToolSpec;

    /// The name that rules and hooks know it by, where the one in its spec had to be shortened.
    fn full_name(&self) -> Option<&str> {
        None
    }

    /// Whether a call can overlap with others in its turn.
    fn runs_in_parallel(&self) -> bool {
        false
    }

    /// Checks the input and says what the call would do. It must change nothing.
    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String>;
}

/// A spec whose input is an object with these properties.
pub fn spec(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    let input_schema = json!({"type": "object", "properties": properties, "required": required});
    ToolSpec { name: name.to_owned(), description: description.to_owned(), input_schema }
}

pub type Work = BoxFuture<'static, Result<Output, String>>;
pub type ConfinedWork = Box<dyn FnOnce(Arc<Sandbox>, Confinement) -> Work + Send>;

/// A call that is ready to run. Dropping its future stops it.
pub struct Prepared {
    pub action: Action,
    /// What the call is about, in a few words for the user.
    pub subject: String,
    pub work: Work,
    /// For a command: the same work, in the sandbox.
    pub confined: Option<ConfinedWork>,
    /// Set where the work should go on while the agent takes further turns.
    pub background: Option<Background>,
    /// The gate stops any other work at its own deadline.
    pub keeps_own_deadline: bool,
}

pub struct Background {
    /// Where the output appears as it comes.
    pub output_file: PathBuf,
}

impl Prepared {
    pub fn new(
        action: Action,
        subject: impl Into<String>,
        work: impl Future<Output = Result<Output, String>> + Send + 'static,
    ) -> Prepared {
        Prepared {
            action,
            subject: subject.into(),
            work: Box::pin(work),
            confined: None,
            background: None,
            keeps_own_deadline: false,
        }
    }

    /// For work that blocks. Its flag is raised when nobody waits for the result any more.
    pub(crate) fn blocking(
        action: Action,
        subject: impl Into<String>,
        work: impl FnOnce(&AtomicBool) -> Result<Output, String> + Send + 'static,
    ) -> Prepared {
        struct RaiseOnDrop(Arc<AtomicBool>);
        impl Drop for RaiseOnDrop {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        Prepared::new(action, subject, async {
            let abandoned = RaiseOnDrop(Arc::default());
            let flag = abandoned.0.clone();
            tokio::task::spawn_blocking(move || work(&flag))
                .await
                .map_err(|error| error.to_string())?
        })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Output {
    pub content: Vec<Block>,
    pub is_error: bool,
    pub changed_files: Vec<PathBuf>,
    /// Something that the user should hear of too.
    pub notice: Option<String>,
    /// The result as a JSON object, for hooks and `stream-json`.
    pub details: Value,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Output {
        let text = text.into();
        // Servers refuse an empty text block.
        let text = if text.trim().is_empty() { "(no output)".to_owned() } else { text };
        Output { content: vec![Block::text(text)], ..Output::default() }
    }

    pub fn error(text: impl Into<String>) -> Output {
        Output { is_error: true, ..Output::text(text) }
    }
}
