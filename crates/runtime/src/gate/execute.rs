//! Runs an admitted call, in the foreground or the background, and then its hooks.

use std::time::Instant;

use serde_json::{Value, json};
use subagent_catalog::framed;
use subagent_format::HookEvent;
use subagent_model::{Block, ToolCall};
use subagent_policy::Action;
use subagent_tools::{Background, Output, Prepared, Work};
use tokio::time::timeout;

use super::Gate;
use super::admit::{Admitted, as_call};
use crate::Event;

impl Gate {
    pub(super) async fn execute(&self, admitted: Admitted) -> Output {
        let Admitted { call, prepared, is_plumbing } = admitted;
        let Prepared { action, subject, work, background, keeps_own_deadline, .. } = prepared;
        self.run.emit(Event::CallStarted { call: &call, subject: &subject });
        let (started, deadline) = (Instant::now(), self.run.supervisor.limits.tool_timeout);
        let outcome = match background {
            Some(background) => Ok(self.detach(work, &background)),
            None if keeps_own_deadline => work.await,
            None => timeout(deadline, work).await.unwrap_or_else(|_| {
                Err(format!("Stopped after {deadline:.0?}, the limit for one call."))
            }),
        };
        let mut output = outcome.unwrap_or_else(Output::error);
        if let Some(notice) = &output.notice {
            self.run.notice(&format!("`{}` ran `{subject:.80}`. {notice}", self.run.info.name));
        }
        if matches!(
            action,
            Action::Write(_) | Action::Shell { .. } | Action::External { is_read_only: false }
        ) {
            self.run.supervisor.files_may_have_changed();
        }
        match &action {
            _ if output.is_error => {}
            Action::Read(file) | Action::Write(file) => {
                self.turn.lock().touched.push(file.for_rules()[1].to_owned())
            }
            Action::Skill(_) => {
                output =
                    Output::text(self.run_inline_commands(&Block::join_text(&output.content)).await)
            }
            _ => {}
        }
        if !is_plumbing {
            self.after(&call, &action, &mut output, started).await;
        }
        output
    }

    /// It runs until it ends, is stopped, or its agent has answered.
    fn detach(&self, work: Work, background: &Background) -> Output {
        let id = format!("b{:08x}", fastrand::u32(..));
        let (run, stop) = (self.run.clone(), self.run.cancellation().child_token());
        run.family.enrol_command(id.clone(), stop.clone());
        let text = format!(
            "It runs in the background as task {id}, until you give your answer. You will be told if it ends. Read {} for its output.",
            background.output_file.display()
        );
        let details = self.workspace.details(
            || json!({"stdout": "", "stderr": "", "interrupted": false, "backgroundTaskId": id}),
        );
        self.run.family.spawn(async move {
            if let Some(outcome) = stop.run_until_cancelled(work).await {
                let output = outcome.unwrap_or_else(Output::error);
                let status = if output.is_error { "failed" } else { "completed" };
                run.family.take_command(&id);
                run.tally(|tally| tally.files_changed.extend(output.changed_files));
                run.supervisor.files_may_have_changed();
                run.family.post(framed(
                    "task-notification",
                    &[("id", &id), ("status", status)],
                    &Block::join_text(&output.content),
                ));
            }
        });
        Output { details, ..Output::text(text) }
    }

    async fn after(&self, call: &ToolCall, action: &Action, output: &mut Output, started: Instant) {
        let (event, duration_ms) = (
            if output.is_error { HookEvent::PostToolUseFailure } else { HookEvent::PostToolUse },
            started.elapsed().as_millis() as u64,
        );
        let more = || match (&output.details, Block::join_text(&output.content)) {
            (_, text) if output.is_error => {
                json!({"error": text, "is_interrupt": false, "duration_ms": duration_ms})
            }
            (Value::Null, text) => {
                json!({"tool_response": {"content": text}, "duration_ms": duration_ms})
            }
            (details, _) => json!({"tool_response": details, "duration_ms": duration_ms}),
        };
        let outcome = self.hooks.fire_for_call(event, &as_call(call, action), &call.id, more).await;
        if let Some(replacement) = &outcome.updated_output {
            let text = replacement.as_str().map_or_else(|| replacement.to_string(), str::to_owned);
            output.content = Output::text(self.workspace.bounded(&text)).content;
            output.details = replacement.clone();
        }
        self.note(outcome.feedback(), outcome.halt);
    }
}
