//! Past sessions, as they lie in the state folder.

mod agent;
mod flags;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use subagent_catalog::Host;
use subagent_plan::Refusal;

pub use self::agent::{Step, StoredAgent};
pub use self::flags::KeptFlags;
use crate::transcript::{Record, Start, path_of};
use crate::{Batch, Flags, KeptWorktree, Report, Sources};

/// The ID of the agent that the user started.
pub const TOP_ID: &str = "main";

#[derive(Debug, Clone)]
pub struct StoredSession {
    pub id: String,
    pub folder: PathBuf,
}

pub(crate) fn runs_folder(host: &Host) -> PathBuf {
    host.state_dir.join("runs")
}

impl StoredSession {
    /// Newest first, since an ID starts with its time.
    pub fn all(host: &Host) -> Vec<StoredSession> {
        let entries = fs::read_dir(runs_folder(host)).into_iter().flatten().flatten();
        let mut sessions: Vec<_> = entries
            .filter_map(|entry| {
                Some(StoredSession {
                    id: entry.file_name().into_string().ok()?,
                    folder: entry.path(),
                })
            })
            .collect();
        sessions.sort_unstable_by(|a, b| b.id.cmp(&a.id));
        sessions
    }

    /// By its whole ID, or by either end of it.
    pub fn find(host: &Host, id: &str) -> Result<StoredSession, Refusal> {
        let mut matches = StoredSession::all(host);
        matches.retain(|session| session.id.ends_with(id) || session.id.starts_with(id));
        match <[_; 1]>::try_from(matches) {
            Ok([session]) => Ok(session),
            Err(none) if none.is_empty() => {
                Err(Refusal(format!("there is no run `{id}`; `subagent runs` lists them")))
            }
            Err(several) => {
                Err(Refusal(format!("`{id}` fits {} runs; give more of the ID", several.len())))
            }
        }
    }

    /// The newest one that was started in the working directory.
    pub fn latest_here(host: &Host) -> Result<StoredSession, Refusal> {
        let is_here = |session: &StoredSession| {
            session.start_of(TOP_ID).is_some_and(|start| Path::new(&start.cwd) == host.cwd)
        };
        let latest = StoredSession::all(host).into_iter().find(is_here);
        latest.ok_or_else(|| {
            Refusal(format!(
                "no run was started in {}, so there is none to continue",
                host.cwd.display()
            ))
        })
    }

    /// The end of the ID, which is the random part.
    pub fn short_id(id: &str) -> &str {
        &id[id.floor_char_boundary(id.len().saturating_sub(8))..]
    }

    /// The agents that have a transcript, in no order.
    pub fn agent_ids(&self) -> impl Iterator<Item = String> + use<> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| {
            Some(entry.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned())
        })
    }

    /// Reads no further than the caller asks.
    fn records(&self, agent_id: &str) -> impl Iterator<Item = Record<'static>> + use<> {
        let lines =
            File::open(path_of(&self.folder, agent_id)).map(|file| BufReader::new(file).lines());
        lines.into_iter().flatten().map_while(|line| serde_json::from_str(&line.ok()?).ok())
    }

    pub fn start_of(&self, agent_id: &str) -> Option<Start> {
        match self.records(agent_id).next()? {
            Record::Start(start) => Some(start),
            _ => None,
        }
    }

    pub(crate) fn was_given_task(&self, agent_id: &str) -> bool {
        self.records(agent_id).any(|record| matches!(record, Record::Input { .. }))
    }

    pub fn batch(&self) -> Option<Batch> {
        match self.records(TOP_ID).nth(1)? {
            Record::Batch { batch } => Some(batch),
            _ => None,
        }
    }

    /// The flags to resume it with: today's, over its model and all the limits that it had.
    pub fn flags_to_resume(
        &self,
        flags: Flags,
        sources: Sources,
    ) -> Result<(Flags, Sources), Refusal> {
        let mut kept = KeptFlags::default();
        let path = path_of(&self.folder, TOP_ID);
        // Looking at the start of each line is much quicker than parsing a long transcript twice.
        let lines = File::open(&path).into_iter().flat_map(|file| {
            BufReader::with_capacity(256 << 10, file).lines().map_while(Result::ok)
        });
        for line in lines.filter(|line| line.starts_with(r#"{"flags":"#)) {
            if let Ok(Record::Flags(later)) = serde_json::from_str(&line) {
                kept = *later;
            }
        }
        let resumed_model = self.start_of(TOP_ID).map(|start| start.run_model);
        kept.beneath(Flags { resumed_model, ..flags }, sources)
    }

    /// The worktrees of its agents that are still on disk.
    pub fn worktrees(&self) -> Vec<KeptWorktree> {
        // An isolated agent's second record names its worktree.
        let made = self.agent_ids().filter_map(|id| match self.records(&id).nth(1)? {
            Record::Worktree(kept) => Some(kept),
            _ => None,
        });
        made.filter(|kept| kept.path.exists()).collect()
    }

    pub fn last_written(&self) -> Option<SystemTime> {
        let paths =
            self.agent_ids().map(|id| path_of(&self.folder, &id)).chain([self.folder.clone()]);
        paths.filter_map(|path| path.metadata().ok()?.modified().ok()).max()
    }

    /// The agent's report, if its transcript ends with one. Only the last line is read.
    pub fn report_of(&self, agent_id: &str) -> Option<Report> {
        let mut file = File::open(path_of(&self.folder, agent_id)).ok()?;
        let length = file.metadata().ok()?.len();
        let mut size = 4096;
        loop {
            let mut tail = Vec::new();
            file.seek(SeekFrom::Start(length.saturating_sub(size)))
                .and_then(|_| file.read_to_end(&mut tail))
                .ok()?;
            if let Some(newline) = tail.strip_suffix(b"\n")?.iter().rposition(|byte| *byte == b'\n')
            {
                let Record::End { report, .. } = serde_json::from_slice(&tail[newline..]).ok()?
                else {
                    return None;
                };
                return Some(report.into_owned());
            }
            size = Some(size * 8).filter(|_| size < length)?;
        }
    }

    /// Whether some process holds that agent's transcript.
    pub fn is_running(&self, agent_id: &str) -> bool {
        File::open(path_of(&self.folder, agent_id))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
    }
}
