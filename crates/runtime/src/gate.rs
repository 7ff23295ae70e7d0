//! The one way from a model's call to a tool.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use subagent_format::{Mode, ToolName};
use subagent_model::{Message, ToolCall, ToolResult};
use subagent_policy::{Action, Call, Question, Verdict};
use subagent_tools::{Output, Prepared, Workspace};
use tokio::time::timeout;

use crate::approval::Approvals;
use crate::history::History;
use crate::roster::Roster;
use crate::run::Run;
use crate::toolbox::Toolbox;
use crate::{Answer, Approval, Denial, Event, lock};

pub(crate) struct Gate {
    pub tools: Toolbox,
    pub workspace: Arc<Workspace>,
    pub run: Arc<Run>,
    pub approvals: Arc<Approvals>,
    pub roster: Arc<Roster>,
    /// The files that calls have read or changed since this was last taken.
    pub touched: Mutex<Vec<PathBuf>>,
}

/// Why a call does not run.
enum Stopped {
    /// The model can mend it.
    Mistake(String),
    Denied(Box<Denial>),
}

fn denied(call: &ToolCall, subject: &str, reason: String, lacked_approval: bool) -> Stopped {
    Stopped::Denied(Box::new(Denial {
        tool: call.name.clone(),
        call_id: call.id.clone(),
        input: call.input.clone(),
        subject: subject.to_owned(),
        reason,
        lacked_approval,
    }))
}

impl Gate {
    /// Runs neighbouring calls together where none of them changes anything itself.
    pub async fn answer_all(&self, reply: &Message, history: &History) {
        let calls: Vec<_> = reply.calls().collect();
        let overlaps = |call: &ToolCall| {
            self.tools.get(&call.name).is_none_or(|offered| offered.tool.runs_in_parallel())
        };
        for batch in calls.chunk_by(|first, second| overlaps(first) && overlaps(second)) {
            self.run.take_slot().await;
            join_all(batch.iter().map(|call| self.answer(call, history))).await;
        }
    }

    async fn answer(&self, call: &ToolCall, history: &History) {
        let (mut output, denial) = match self.admit(call).await {
            Ok(prepared) => (self.execute(call, prepared, history).await, None),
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
        let result = ToolResult {
            tool_use_id: call.id.clone(),
            content: std::mem::take(&mut output.content),
            is_error: output.is_error,
        };
        self.run.emit(Event::CallFinished { result: &result, details: &output.details });
        history.call_finished(result, &output, denial);
    }

    async fn admit(&self, call: &ToolCall) -> Result<Prepared, Stopped> {
        let offered = self.tools.get(&call.name).ok_or_else(|| self.not_offered(call))?;
        if let Some(fault) = &call.fault {
            return Err(Stopped::Mistake(format!("Not run: {fault}.")));
        }
        let prepared = offered.tool.prepare(call, &self.workspace).map_err(Stopped::Mistake)?;
        if offered.is_plumbing {
            return Ok(prepared);
        }
        match self.workspace.policy.judge(&Call {
            tool: &call.name,
            input: &call.input,
            action: &prepared.action,
        }) {
            Verdict::Allow => {}
            Verdict::Ask(question) => self.ask(call, &prepared.subject, &question).await?,
            Verdict::Deny(why) => return Err(denied(call, &prepared.subject, why, false)),
        }
        Ok(prepared)
    }

    fn not_offered(&self, call: &ToolCall) -> Stopped {
        let name = &call.name;
        let is_tool = matches!(ToolName::resolve(name), ToolName::Builtin(_) | ToolName::Mcp(_));
        let is_misspelt =
            self.tools.names().iter().any(|offered| offered.eq_ignore_ascii_case(name));
        match self.workspace.policy.pool.exclusion(name).filter(|_| is_tool && !is_misspelt) {
            Some(why) => denied(call, "", format!("{name} is {why}"), false),
            None if self.is_agent(name) => Stopped::Mistake(format!(
                "`{name}` is an agent, not a tool. Call the Agent tool, with subagent_type \"{name}\" and the task as prompt."
            )),
            None => Stopped::Mistake(format!(
                "There is no tool `{name:.100}`. {}",
                self.tools.alternatives(name)
            )),
        }
    }

    pub fn is_agent(&self, name: &str) -> bool {
        self.tools.get("Agent").is_some() && self.roster.has(name)
    }

    async fn ask(
        &self,
        call: &ToolCall,
        subject: &str,
        question: &Question,
    ) -> Result<(), Stopped> {
        let approval = Approval { run: &self.run.info, call, subject, question };
        let answer = if self.workspace.policy.mode == Mode::DontAsk {
            None
        } else {
            self.approvals.ask(approval).await
        };
        match answer {
            Some(Answer::Once | Answer::Always) => Ok(()),
            Some(Answer::No) => Err(denied(call, subject, "the user said no".to_owned(), false)),
            None => {
                let remedy =
                    question.flag().map(|flag| format!("; the user can allow it with {flag}"));
                let reason = format!(
                    "{}, and nobody can be asked{}",
                    question.why,
                    remedy.unwrap_or_default()
                );
                Err(denied(call, subject, reason, true))
            }
        }
    }

    async fn execute(&self, call: &ToolCall, prepared: Prepared, history: &History) -> Output {
        let Prepared { action, subject, work } = prepared;
        history.call_started(call, &subject);
        self.run.emit(Event::CallStarted { call, subject: &subject });
        let deadline = self.run.supervisor.limits.tool_timeout;
        let outcome = match action {
            // These keep their own deadlines.
            Action::Shell(_) | Action::Delegate(_) => work.await,
            _ => timeout(deadline, work).await.unwrap_or_else(|_| {
                Err(format!("Stopped after {deadline:.0?}, the limit for one call."))
            }),
        };
        if matches!(action, Action::Write(_) | Action::Shell(_)) {
            self.run.supervisor.files_may_have_changed();
        }
        if let (Action::Read(file) | Action::Write(file), Ok(_)) = (action, &outcome) {
            lock(&self.touched).push(file.real);
        }
        outcome.unwrap_or_else(Output::error)
    }
}
