//! The stored record of one agent: append-only JSON Lines.

use std::borrow::Cow;
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use subagent_model::{Block, Message, Stop, ToolResult, ToolSpec, Usage};

pub use crate::family::Child;
pub use crate::stored::KeptFlags;
use crate::supervisor::Supervisor;
use crate::{Batch, Denial, KeptWorktree, Report};

pub const FORMAT_VERSION: u32 = 1;

/// One line. `at` is in milliseconds since 1970.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record<'a> {
    Start(Start),
    Worktree(KeptWorktree),
    /// In the top transcript, whenever they change.
    Flags(Box<KeptFlags>),
    /// A batch was started or continued. Its tasks have transcripts of their own.
    Batch {
        batch: Batch,
    },
    /// The model, system prompt and tools as sent from here on.
    Preamble {
        model: String,
        system: Cow<'a, str>,
        tools: Cow<'a, [Arc<ToolSpec>]>,
    },
    /// The history that a fork starts from.
    Inherited {
        messages: Vec<Arc<Message>>,
    },
    /// What the agent was told, other than results.
    Input {
        content: Vec<Block>,
        is_standing: bool,
        /// The children whose reports these are.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        delivers: Vec<String>,
    },
    Reply {
        at: u64,
        message: Arc<Message>,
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
        result: ToolResult,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        files_changed: Vec<PathBuf>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        denial: Option<Denial>,
    },
    /// A child was started or continued, and owes a report.
    Delegated(Child),
    /// The history restarts from `content`.
    Compacted {
        at: u64,
        tokens_before: u64,
        content: Vec<Block>,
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
    /// The run's model, so that resuming sends the history to no other provider.
    pub run_model: String,
}

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}

pub fn path_of(session_folder: &Path, agent_id: &str) -> PathBuf {
    session_folder.join(format!("{agent_id}.jsonl"))
}

/// Hands over each record, and returns the length of the whole lines. A torn last line is passed
/// over; any other damage is an error.
pub fn read(path: &Path, mut each: impl FnMut(Record<'static>)) -> io::Result<u64> {
    let mut reader = BufReader::with_capacity(256 << 10, subagent_disk::open_regular(path)?.0);
    let (mut line, mut length) = (Vec::new(), 0);
    for number in 1.. {
        line.clear();
        if reader.read_until(b'\n', &mut line)? == 0 || !line.ends_with(b"\n") {
            break;
        }
        if number == 1
            && serde_json::from_slice::<serde_json::Value>(&line)
                .is_ok_and(|first| first["start"]["version"].as_u64() > Some(FORMAT_VERSION.into()))
        {
            return Err(io::Error::other("it was written by a newer subagent; upgrade"));
        }
        each(
            serde_json::from_slice(&line)
                .map_err(|error| io::Error::other(format!("line {number} is damaged: {error}")))?,
        );
        length += line.len() as u64;
    }
    Ok(length)
}

pub(crate) struct Transcript {
    pub path: PathBuf,
    supervisor: Arc<Supervisor>,
    file: Mutex<State>,
}

enum State {
    /// A run that is refused before it starts leaves no file.
    Unopened,
    Open(File),
    /// It was released, or a write failed; a record with a gap would resume wrongly.
    Closed,
}

impl Transcript {
    pub fn new(agent_id: &str, supervisor: Arc<Supervisor>) -> Transcript {
        Transcript {
            path: path_of(&supervisor.folder, agent_id),
            supervisor,
            file: Mutex::new(State::Unopened),
        }
    }

    fn open_locked(&self) -> io::Result<File> {
        let file = subagent_disk::append_private(&self.path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                Err(io::Error::other("another subagent process is running it"))
            }
            // Some network file systems have no locks.
            _ => Ok(file),
        }
    }

    /// Locks a stored transcript, reads it, and readies it to be added to.
    pub fn reopen(&self) -> io::Result<Vec<Record<'static>>> {
        let file = self.open_locked()?;
        let mut records = Vec::new();
        file.set_len(read(&self.path, |record| records.push(record))?)?;
        *self.file.lock() = State::Open(file);
        Ok(records)
    }

    /// Lets go of the file and its lock.
    pub fn release(&self) {
        *self.file.lock() = State::Closed;
    }

    pub fn write(&self, record: &Record) {
        let mut state = self.file.lock();
        let mut append = || {
            if let (State::Unopened, Record::Start(_)) = (&*state, record) {
                *state = State::Open(self.open_locked()?);
            }
            let State::Open(file) = &mut *state else { return Ok(()) };
            let mut line = serde_json::to_vec(record)?;
            line.push(b'\n');
            file.write_all(&line)
        };
        if let Err(error) = append() {
            *state = State::Closed;
            self.supervisor.events.notice(&format!(
                "transcripts cannot be saved in {}: {error}. The run goes on, but cannot be resumed \
                 past this point; free some space, or set XDG_STATE_HOME to a folder that you can write",
                self.supervisor.folder.display()
            ));
        }
    }
}
