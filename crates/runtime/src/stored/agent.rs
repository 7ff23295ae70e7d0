//! What one stored agent did, summed up from its transcript.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::PathBuf;

use serde::Serialize;
use subagent_model::{Block, Usage, estimate_tokens};

use super::StoredSession;
use crate::transcript::{self, Record, Start, path_of};
use crate::{KeptWorktree, Status};

/// Times are in milliseconds since 1970.
#[derive(Debug, Default, Serialize)]
pub struct StoredAgent {
    pub id: String,
    pub name: String,
    pub parent_id: Option<String>,
    pub call_id: Option<String>,
    pub description: String,
    pub model: String,
    /// `None` while it runs, or if its process was killed.
    pub status: Option<Status>,
    pub error: Option<String>,
    pub answer: String,
    pub started_at: u64,
    pub ended_at: u64,
    pub turns: u32,
    pub usage: Usage,
    pub steps: Vec<Step>,
    pub files_changed: BTreeSet<PathBuf>,
    pub worktree: Option<KeptWorktree>,
    /// An estimate of what it read and wrote, less its answer: what its parent was spared.
    pub tokens_kept_out: u64,
}

/// One tool call.
#[derive(Debug, Default, Serialize)]
pub struct Step {
    pub id: String,
    pub tool: String,
    pub subject: String,
    pub started_at: u64,
    pub ended_at: Option<u64>,
    pub is_error: bool,
    /// Why it was denied.
    pub denial: Option<String>,
}

#[derive(Default)]
struct Reader {
    agent: StoredAgent,
    /// Where in `steps` each call without a result is.
    open_steps: HashMap<String, usize>,
    /// Of replies that no report has counted yet. A report also counts summaries and prompt hooks.
    unreported: Usage,
    tokens: u64,
}

impl StoredSession {
    pub fn agent(&self, id: &str) -> io::Result<StoredAgent> {
        let (mut reader, path) = (Reader::default(), path_of(&self.folder, id));
        transcript::read(&path, |record| reader.take(record))
            .map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
        let Reader { mut agent, unreported, tokens, .. } = reader;
        agent.id = id.to_owned();
        agent.usage += unreported;
        if agent.parent_id.is_some() {
            agent.tokens_kept_out = tokens.saturating_sub(estimate_tokens(&agent.answer));
        }
        Ok(agent)
    }
}

impl Reader {
    fn take(&mut self, record: Record) {
        let agent = &mut self.agent;
        match record {
            Record::Start(Start { at, agent: name, parent_id, call_id, description, .. }) => {
                agent.name = name.unwrap_or_else(|| "main".to_owned());
                (agent.started_at, agent.ended_at) = (at, at);
                (agent.parent_id, agent.call_id, agent.description) =
                    (parent_id, call_id, description);
            }
            Record::Preamble { model, .. } => agent.model = model,
            Record::Worktree(kept) => agent.worktree = Some(kept),
            Record::Input { .. } | Record::Batch { .. } => {
                (agent.status, agent.error) = (None, None)
            }
            Record::Reply { at, message, usage, .. } => {
                (agent.ended_at, agent.turns, agent.status) = (at, agent.turns + 1, None);
                self.unreported += usage;
                self.tokens += estimate_tokens(&message.text());
                for call in message.calls() {
                    self.tokens += estimate_tokens(&call.input.to_string());
                    self.open_steps.insert(call.id.clone(), agent.steps.len());
                    agent.steps.push(Step {
                        id: call.id.clone(),
                        tool: call.name.clone(),
                        started_at: at,
                        ..Step::default()
                    });
                }
            }
            Record::Call { at, id, subject } => {
                if let Some(&index) = self.open_steps.get(&*id) {
                    (agent.steps[index].started_at, agent.steps[index].subject) =
                        (at, subject.into_owned());
                }
            }
            Record::Result { at, result, files_changed, denial } => {
                agent.ended_at = at;
                agent.files_changed.extend(files_changed);
                self.tokens += result
                    .content
                    .iter()
                    .filter_map(Block::as_text)
                    .map(estimate_tokens)
                    .sum::<u64>();
                let Some(index) = self.open_steps.remove(&result.tool_use_id) else { return };
                let step = &mut agent.steps[index];
                (step.ended_at, step.is_error) = (Some(at), result.is_error);
                if let Some(denial) = denial {
                    (step.subject, step.denial) = (denial.subject, Some(denial.reason));
                }
            }
            Record::End { at, report } => {
                let report = report.into_owned();
                // After a kill, the report of the resumed agent lacks the replies from before.
                let (replies, reported) =
                    (std::mem::take(&mut self.unreported), report.own_usage());
                agent.usage += std::cmp::max_by_key(replies, reported, Usage::total_tokens);
                agent.files_changed.extend(report.files_changed);
                (agent.ended_at, agent.status, agent.error) =
                    (at, Some(report.status), report.error);
                (agent.answer, agent.worktree) = (report.text, report.worktree);
            }
            Record::Flags(_)
            | Record::Inherited { .. }
            | Record::Delegated(_)
            | Record::Compacted { .. } => {}
        }
    }
}
