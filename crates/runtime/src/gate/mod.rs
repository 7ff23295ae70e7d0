//! The one way from a call to a tool: admit it, run it, and report it.

mod admit;
mod confine;
mod execute;
mod skills;

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::json;
use subagent_format::HookEvent;
use subagent_model::{Block, Conversation, Message, ToolCall, ToolResult};
use subagent_plan::FORK;
use subagent_tools::{Output, Workspace};

use self::admit::Stopped;
use crate::approval::Approvals;
use crate::history::History;
use crate::hooks::Hooks;
use crate::report::Ending;
use crate::roster::Roster;
use crate::run::Run;
use crate::toolbox::Toolbox;
use crate::{Denial, Event};

pub(crate) struct Gate {
    pub tools: Toolbox,
    pub workspace: Arc<Workspace>,
    pub run: Arc<Run>,
    pub hooks: Arc<Hooks>,
    pub approvals: Arc<Approvals>,
    pub roster: Arc<Roster>,
    /// The history as it stood at the last call for a fork. The `Agent` tool reads it.
    pub fork_point: Arc<Mutex<Option<Conversation>>>,
    pub turn: Mutex<Turn>,
}

/// What the calls of one turn leave behind besides their results.
#[derive(Default)]
pub(crate) struct Turn {
    /// The files that were read or changed.
    pub touched: Vec<PathBuf>,
    /// From hooks, for the model.
    feedback: Vec<String>,
    halt: Option<String>,
}

impl Gate {
    /// Runs neighbouring calls together where none of them changes anything itself. Returns what
    /// hooks have to tell the model.
    pub async fn answer_all(
        &self,
        reply: &Message,
        history: &History,
    ) -> Result<Vec<String>, Ending> {
        let calls: Vec<_> = reply.calls().collect();
        if calls.iter().any(|call| call.input["subagent_type"] == FORK) {
            *self.fork_point.lock() = Some(history.conversation.clone());
        }
        let overlaps = |call: &ToolCall| {
            self.tools.get(&call.name).is_none_or(|offered| offered.tool.runs_in_parallel())
        };
        let mut answered = Vec::new();
        for batch in calls.chunk_by(|first, second| overlaps(first) && overlaps(second)) {
            self.run.take_slot().await;
            let entries = join_all(batch.iter().map(|call| self.answer(call, history))).await;
            answered.extend(entries.into_iter().flatten());
            if let Some(why) = self.turn.lock().halt.take() {
                return Err(Ending::by_hook(&why));
            }
        }
        let mut after = self
            .hooks
            .fire(HookEvent::PostToolBatch, None, || json!({"tool_calls": answered}))
            .await;
        after.halt = after.halt.or(after.block.take());
        let mut feedback = std::mem::take(&mut self.turn.lock().feedback);
        feedback.extend(after.halted()?.context);
        Ok(feedback)
    }

    /// Returns the call's entry for a `PostToolBatch` hook, if there is such a hook.
    async fn answer(&self, call: &ToolCall, history: &History) -> Option<serde_json::Value> {
        let (mut output, denial) =
            self.call(call, |subject| history.call_started(call, subject)).await;
        let entry = self.hooks.has(HookEvent::PostToolBatch).then(|| {
            json!({"tool_name": call.name, "tool_input": call.input, "tool_use_id": call.id, "tool_response": Block::join_text(&output.content)})
        });
        let result = ToolResult {
            tool_use_id: call.id.clone(),
            content: std::mem::take(&mut output.content),
            is_error: output.is_error,
        };
        self.run.emit(Event::CallFinished { result: &result, details: &output.details });
        history.call_finished(result, &output, denial);
        entry
    }

    /// `on_start` is told just before the call runs, if it does.
    async fn call(&self, call: &ToolCall, on_start: impl FnOnce(&str)) -> (Output, Option<Denial>) {
        let (output, denial) = match self.admit(call).await {
            Ok(admitted) => {
                on_start(&admitted.prepared.subject);
                (self.execute(admitted).await, None)
            }
            Err(Stopped::Mistake(why)) => (Output::error(why), None),
            Err(Stopped::Denied(denial)) => {
                self.run.emit(Event::Denied(&denial));
                let text = format!(
                    "Denied: {}. Do not try to get round this; if you need it, say so in your answer.",
                    denial.reason
                );
                (Output::error(text), Some(*denial))
            }
        };
        self.run.tally(|tally| {
            tally.tool_calls += 1;
            tally.tool_errors += u32::from(output.is_error);
            tally.files_changed.extend(output.changed_files.iter().cloned());
            tally.denials.extend(denial.clone());
        });
        (output, denial)
    }

    fn note(&self, feedback: Vec<String>, halt: Option<String>) {
        let mut turn = self.turn.lock();
        turn.feedback.extend(feedback);
        turn.halt = turn.halt.take().or(halt);
    }

    pub fn is_agent(&self, name: &str) -> bool {
        self.tools.get("Agent").is_some() && self.roster.has(name)
    }
}
