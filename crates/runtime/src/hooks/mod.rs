//! Runs an agent's hooks, with Claude Code's input, exit codes and output.

mod handlers;
mod outcome;

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::{Value, json};
use subagent_format::{HookEvent, Keyword};
use subagent_plan::{Plan, PlannedHook, Planner};
use subagent_policy::Call;
use subagent_tools::WorkspaceSetup;

pub(crate) use self::outcome::{Outcome, Permission};
use crate::run::Run;
use crate::thinker::Line;

pub(crate) struct Hooks {
    pub plan: Arc<Plan>,
    pub line: Line,
    pub planner: Arc<Planner>,
    pub setup: Arc<WorkspaceSetup>,
}

impl Hooks {
    fn run(&self) -> &Arc<Run> {
        &self.line.run
    }

    pub fn has(&self, event: HookEvent) -> bool {
        self.plan.hooks.iter().any(|hook| hook.event == event)
    }

    pub fn is_subagent(&self) -> bool {
        self.plan.depth > 0
    }

    pub fn agent_name(&self) -> &str {
        self.plan.name()
    }

    /// `subject` is what matchers are compared with. `input` is built only if a hook wants it.
    pub async fn fire(
        self: &Arc<Self>,
        event: HookEvent,
        subject: Option<&str>,
        input: impl FnOnce() -> Value,
    ) -> Outcome {
        self.fire_matching(event, |hook| hook.applies(subject, None), input).await
    }

    /// For the tool events. `more` adds to the tool's name, input and ID.
    pub async fn fire_for_call(
        self: &Arc<Self>,
        event: HookEvent,
        call: &Call<'_>,
        id: &str,
        more: impl FnOnce() -> Value,
    ) -> Outcome {
        let input = || {
            let mut tool_input = call.input.clone();
            // A guard script compares absolute paths.
            for key in ["file_path", "notebook_path", "path"]
                .into_iter()
                .filter(|_| !call.tool.starts_with("mcp__"))
            {
                if let Some(path) = call.input[key].as_str() {
                    let places = &self.plan.policy.places;
                    tool_input[key] =
                        places.target(&places.cwd, path).written.to_string_lossy().into();
                }
            }
            merged(
                json!({"tool_name": call.tool, "tool_input": tool_input, "tool_use_id": id}),
                more(),
            )
        };
        self.fire_matching(event, |hook| hook.applies(Some(call.tool), Some(call)), input).await
    }

    async fn fire_matching(
        self: &Arc<Self>,
        event: HookEvent,
        applies: impl Fn(&PlannedHook) -> bool,
        input: impl FnOnce() -> Value,
    ) -> Outcome {
        let due = self.plan.hooks.iter().filter(|hook| hook.event == event && applies(hook));
        let (detached, awaited): (Vec<_>, Vec<_>) =
            due.partition(|hook| hook.handler.is_async || hook.handler.async_rewake);
        let mut outcome = Outcome::default();
        if detached.is_empty() && awaited.is_empty() {
            return outcome;
        }
        let input: Arc<str> = merged(self.common_input(event), input()).to_string().into();
        detached.into_iter().for_each(|hook| self.detach(hook.clone(), input.clone()));
        let answers = join_all(awaited.iter().map(|hook| self.call_handler(hook, &input))).await;
        for (hook, answer) in awaited.into_iter().zip(answers) {
            outcome.take_in(hook, answer, self.run());
        }
        if event != HookEvent::PreToolUse {
            self.run().supervisor.files_may_have_changed();
        }
        outcome
    }

    /// An `async` hook decides nothing. With `asyncRewake`, its objection reaches the model later.
    fn detach(self: &Arc<Self>, hook: Arc<PlannedHook>, input: Arc<str>) {
        let (hooks, supervisor) = (self.clone(), &self.run().supervisor);
        supervisor.detached.spawn(supervisor.closing.clone().run_until_cancelled_owned(
            async move {
                let mut outcome = Outcome::default();
                outcome.take_in(&hook, hooks.call_handler(&hook, &input).await, hooks.run());
                if let Some(why) = outcome.block.filter(|_| hook.handler.async_rewake) {
                    hooks.run().family.post(outcome::framed_context(&why));
                }
            },
        ));
    }

    fn common_input(&self, event: HookEvent) -> Value {
        let (run, plan) = (self.run(), &self.plan);
        let top = std::iter::successors(Some(run), |run| run.parent.as_ref()).last().unwrap_or(run);
        let mut input = json!({
            "session_id": run.supervisor.session_id,
            "transcript_path": top.transcript.path.to_string_lossy(),
            "cwd": plan.policy.places.cwd.to_string_lossy(),
            "permission_mode": plan.policy.mode.word(),
            "model": plan.model.value.id,
            "hook_event_name": event.word(),
        });
        if plan.agent.is_some() || self.is_subagent() {
            input["agent_type"] = plan.name().into();
        }
        if self.is_subagent() {
            input["agent_id"] = run.info.id.as_str().into();
        }
        if event == HookEvent::SubagentStop {
            input["agent_transcript_path"] = run.transcript.path.to_string_lossy().into();
        }
        if let Some(effort) = plan.effort {
            input["effort"] = json!({"level": effort.word()});
        }
        input
    }
}

fn merged(mut base: Value, more: Value) -> Value {
    if let (Value::Object(base), Value::Object(more)) = (&mut base, more) {
        base.extend(more);
    }
    base
}
