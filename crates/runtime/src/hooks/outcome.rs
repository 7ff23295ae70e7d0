//! What the hooks of one event decided together.

use serde_json::Value;
use subagent_catalog::framed;
use subagent_format::HookEvent;
use subagent_plan::PlannedHook;

use super::handlers::Answer;
use crate::report::Ending;
use crate::run::Run;

const MAX_TEXT_BYTES: usize = 10_000;

/// The stricter is the greater.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Permission {
    Allow,
    Ask(String),
}

#[derive(Default)]
pub(crate) struct Outcome {
    /// The objection: a denial, feedback, or the reason to go on, as the event has it.
    pub block: Option<String>,
    /// `continue: false`, with its reason.
    pub halt: Option<String>,
    pub permission: Option<Permission>,
    pub updated_input: Option<Value>,
    pub updated_output: Option<Value>,
    /// For the model, each already framed.
    pub context: Vec<String>,
}

fn clipped(text: &str) -> &str {
    let text = text.trim();
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

pub(super) fn framed_context(text: &str) -> String {
    framed("hook-context", &[], clipped(text))
}

impl Outcome {
    /// Ends the agent if a hook said to.
    pub fn halted(self) -> Result<Outcome, Ending> {
        self.halt.as_deref().map(Ending::by_hook).map_or(Ok(self), Err)
    }

    /// The context, and then the objection, as messages for the model.
    pub fn feedback(&self) -> Vec<String> {
        self.context.iter().cloned().chain(self.block.as_deref().map(framed_context)).collect()
    }

    fn object(&mut self, why: &str) {
        let why = Some(clipped(why)).filter(|why| !why.is_empty()).unwrap_or("no reason was given");
        self.block = Some(
            self.block.take().map_or_else(|| why.to_owned(), |earlier| format!("{earlier}\n{why}")),
        );
    }

    pub(super) fn take_in(
        &mut self,
        hook: &PlannedHook,
        answer: Result<Answer, String>,
        run: &Run,
    ) {
        let (event, place) = (hook.event, &hook.place);
        let fails_closed = hook.handler.on_failure.as_deref() == Some("block")
            && !matches!(event, HookEvent::Stop | HookEvent::SubagentStop);
        let mut failed = |why: &str, blocks: bool| {
            let message = format!("the {event} hook of {place} failed: {why:.1000}");
            run.notice(&message);
            if blocks {
                self.object(&message);
            }
        };
        let answer = match answer {
            Ok(answer) => answer,
            Err(why) => return failed(&why, fails_closed || event == HookEvent::PreToolUse),
        };
        let json = Some(answer.stdout.trim())
            .filter(|text| text.starts_with('{'))
            .map(serde_json::from_str::<Value>);
        match (answer.code, &json) {
            (2, _) => {}
            (0, Some(Err(error))) if event == HookEvent::PreToolUse => {
                failed(&format!("its output is not valid JSON: {error}"), true)
            }
            (0, _) => {}
            (code, json) if fails_closed || !matches!(json, Some(Ok(_))) => {
                failed(&format!("exit code {code}. {}", answer.stderr.trim()), fails_closed)
            }
            _ => {}
        }
        let had_block = self.block.clone();
        match &json {
            Some(Ok(json)) => self.take_json(json, run),
            _ if answer.code == 0
                && matches!(event, HookEvent::SessionStart | HookEvent::UserPromptSubmit)
                && !answer.stdout.trim().is_empty() =>
            {
                self.context.push(framed_context(&answer.stdout));
            }
            _ => {}
        }
        match event {
            _ if answer.code != 2 || self.block != had_block => {}
            HookEvent::PermissionRequest | HookEvent::PermissionDenied | HookEvent::StopFailure => {
            }
            HookEvent::SessionStart
            | HookEvent::SessionEnd
            | HookEvent::SubagentStart
            | HookEvent::PostCompact => {
                run.notice(&format!(
                    "the {event} hook of {place} says: {}",
                    clipped(&answer.stderr)
                ));
            }
            _ => self.object(&answer.stderr),
        }
    }

    fn take_json(&mut self, json: &Value, run: &Run) {
        fn text(value: &Value) -> &str {
            value.as_str().unwrap_or_default()
        }
        let specific = &json["hookSpecificOutput"];
        let request = &specific["decision"];
        if json["continue"] == false || request["interrupt"] == true {
            self.halt = Some(
                clipped(json["stopReason"].as_str().unwrap_or("no reason was given")).to_owned(),
            );
        }
        if let Some(message) = json["systemMessage"].as_str() {
            run.notice(clipped(message));
        }
        self.context.extend(
            specific["additionalContext"]
                .as_str()
                .filter(|text| !text.trim().is_empty())
                .map(framed_context),
        );
        for (decision, reason) in [
            (&json["decision"], &json["reason"]),
            (&specific["permissionDecision"], &specific["permissionDecisionReason"]),
            (&request["behavior"], &request["message"]),
        ] {
            let permission = match text(decision) {
                "" => None,
                "approve" | "allow" => Some(Permission::Allow),
                "ask" => Some(Permission::Ask(clipped(text(reason)).to_owned())),
                "block" | "deny" => {
                    self.object(text(reason));
                    None
                }
                other => {
                    self.object(&format!("a hook decided `{other}`, which is not supported"));
                    None
                }
            };
            self.permission = self.permission.take().max(permission);
        }
        let input = [&specific["updatedInput"], &request["updatedInput"]]
            .into_iter()
            .find(|input| input.is_object());
        self.updated_input = input.cloned().or(self.updated_input.take());
        let output = specific.get("updatedToolOutput").or(specific.get("updatedMCPToolOutput"));
        self.updated_output = output.cloned().or(self.updated_output.take());
    }
}
