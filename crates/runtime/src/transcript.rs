//! The stored record of one agent: append-only JSON Lines.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use subagent_model::{Block, Message, Stop, ToolResult, ToolSpec, Usage};

use crate::run::Run;
use crate::{Denial, Report, lock};

pub const FORMAT_VERSION: u32 = 1;

/// One line. `at` is in milliseconds since 1970.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record<'a> {
    Start(Start),
    /// The model, system prompt and tools as sent from here on.
    Preamble {
        model: String,
        system: Cow<'a, str>,
        tools: Cow<'a, [Arc<ToolSpec>]>,
    },
    /// What the agent was told, other than results.
    Input {
        content: Cow<'a, [Block]>,
    },
    Reply {
        at: u64,
        message: Cow<'a, Message>,
        stop: Stop,
        usage: Usage,
    },
    /// Written before a call runs.
    Call {
        at: u64,
        id: Cow<'a, str>,
        subject: Cow<'a, str>,
    },
    Result {
        at: u64,
        result: Cow<'a, ToolResult>,
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        files_changed: BTreeSet<PathBuf>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        denial: Option<Denial>,
    },
    End {
        at: u64,
        report: Cow<'a, Report>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Start {
    pub version: u32,
    pub at: u64,
    pub id: String,
    /// `None` for the default main agent.
    pub agent: Option<String>,
    pub depth: u32,
    pub parent_id: Option<String>,
    pub call_id: Option<String>,
    pub description: String,
    pub cwd: String,
}

pub(crate) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}

pub fn path_of(session_folder: &Path, agent_id: &str) -> PathBuf {
    session_folder.join(format!("{agent_id}.jsonl"))
}

pub(crate) struct Transcript {
    pub path: PathBuf,
    run: Arc<Run>,
    /// `None` after a failed write, since a record with a gap would resume wrongly.
    file: Mutex<Option<File>>,
}

impl Transcript {
    pub fn open(path: PathBuf, run: Arc<Run>) -> Transcript {
        let opened = subagent_disk::append_private(&path);
        let transcript = Transcript { path, run, file: Mutex::default() };
        *lock(&transcript.file) = opened.map_err(|error| transcript.report(&error)).ok();
        transcript
    }

    pub fn write(&self, record: &Record) {
        let mut file = lock(&self.file);
        let Some(open) = file.as_mut() else { return };
        let written = serde_json::to_vec(record).map_err(io::Error::from).and_then(|mut line| {
            line.push(b'\n');
            open.write_all(&line)
        });
        if let Err(error) = written {
            *file = None;
            self.report(&error);
        }
    }

    fn report(&self, error: &io::Error) {
        let folder = self.path.parent().unwrap_or(&self.path).display();
        self.run.notice(&format!(
            "transcripts cannot be saved in {folder}: {error}. The run goes on, but cannot be resumed \
             past this point; free some space, or set XDG_STATE_HOME to a folder that you can write"
        ));
    }
}
