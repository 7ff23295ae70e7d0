//! What one agent's tools work in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use subagent_disk::Stamp;
use subagent_policy::{Policy, Target};
use subagent_sandbox::{Layer, Sandbox};

use crate::{Capture, Environment};

/// About 25,000 tokens.
const MAX_RESULT_BYTES: usize = 100_000;

/// What the agents of a run share.
pub struct WorkspaceSetup {
    pub environment: Environment,
    /// Where output that is too long for a result is saved.
    pub output_folder: PathBuf,
    pub tool_timeout: Duration,
    pub bash_timeout: Duration,
    pub bash_max_timeout: Duration,
    pub sandbox: OnceLock<Result<Arc<Sandbox>, String>>,
}

impl WorkspaceSetup {
    /// The script that SessionStart hooks may write, and that every shell reads first.
    pub fn env_file(&self) -> PathBuf {
        self.output_folder.join("env.sh")
    }
}

pub struct Workspace {
    pub policy: Arc<Policy>,
    pub setup: Arc<WorkspaceSetup>,
    pub max_result_bytes: usize,
    wants_details: bool,
    /// How each file stood when this agent last read or wrote it.
    seen: Mutex<HashMap<PathBuf, Stamp>>,
    /// Holds what its confined commands have built, for as long as the agent lives.
    pub(crate) layer: Mutex<Option<Layer>>,
}

impl Workspace {
    pub fn new(
        policy: Arc<Policy>,
        setup: Arc<WorkspaceSetup>,
        window: Option<u64>,
        wants_details: bool,
    ) -> Workspace {
        // At four bytes a token, this is a quarter of the window.
        let max_result_bytes = window
            .map_or(MAX_RESULT_BYTES, |tokens| MAX_RESULT_BYTES.min(tokens as usize).max(1000));
        Workspace {
            policy,
            setup,
            max_result_bytes,
            wants_details,
            seen: Mutex::default(),
            layer: Mutex::default(),
        }
    }

    pub fn cwd(&self) -> &Path {
        &self.policy.places.cwd
    }

    pub fn target(&self, path: &str) -> Target {
        self.policy.places.target(self.cwd(), path)
    }

    pub fn show(&self, path: &Path) -> String {
        self.policy.places.show(path)
    }

    /// Found by trying, at the first command that needs it. The error says what to install.
    pub fn sandbox(&self) -> Result<Arc<Sandbox>, String> {
        let WorkspaceSetup { environment, output_folder, sandbox, .. } = &*self.setup;
        sandbox
            .get_or_init(|| {
                Sandbox::detect(
                    &environment.0,
                    &self.policy.places.project,
                    &output_folder.with_file_name("scratch"),
                )
                .map(Arc::new)
            })
            .clone()
    }

    /// `text` cut to the size of a result, with the whole of it saved where the model can read it.
    pub fn bounded(&self, text: &str) -> String {
        let mut capture = Capture::new(self.max_result_bytes, Some(&self.setup.output_folder));
        capture.push(text.as_bytes());
        capture.finish()
    }

    /// Builds a result's details only where something will read them.
    pub fn details(&self, build: impl FnOnce() -> Value) -> Value {
        if self.wants_details { build() } else { Value::Null }
    }

    pub fn remember(&self, path: &Path, stamp: Stamp) {
        self.seen.lock().insert(path.to_owned(), stamp);
    }

    /// The agent's memory folder, if the path is in it.
    pub(crate) fn memory_around(&self, path: &Path) -> Option<&Path> {
        self.policy
            .pool
            .memory
            .as_ref()
            .map(|memory| memory.folder.as_path())
            .filter(|folder| path.starts_with(folder))
    }

    pub(crate) fn last_seen(&self, path: &Path) -> Option<Stamp> {
        self.seen.lock().get(path).copied()
    }
}
