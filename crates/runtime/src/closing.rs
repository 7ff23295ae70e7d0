//! Decides whether a reply is the agent's answer.

use std::sync::Arc;

use serde_json::{Value, json};
use subagent_format::HookEvent;
use subagent_model::{Message, Stop};
use subagent_plan::OutputSchema;

use crate::Status;
use crate::gate::Gate;
use crate::hooks::Hooks;
use crate::report::Ending;
use crate::text_call::call_written_as_text;
use crate::tools::STRUCTURED_OUTPUT;

const MAX_CONTINUATIONS: u32 = 3;
const MAX_OBJECTIONS: u32 = 8;
const MAX_SCHEMA_RETRIES: u32 = 5;

pub(crate) enum Next {
    RunCalls,
    Tell(String),
    Finish,
    /// The main agent has not started an agent that the user named, so the runtime will.
    HandOver,
}

#[derive(Default)]
pub(crate) struct Closing {
    /// The answer so far, or the last thing that the agent said.
    text: String,
    /// The last reply was cut off, so the next one carries on its text.
    is_cut: bool,
    continuations: u32,
    was_empty: bool,
    was_told_how_to_call: bool,
    /// How often Stop hooks have sent it back to work.
    objections: u32,
    schema_misses: u32,
}

impl Closing {
    pub fn into_text(self) -> String {
        self.text
    }

    /// Takes up the answer that a resumed agent had already given.
    pub fn recall(&mut self, reply: &Message) {
        self.text = reply.text();
    }

    /// What the Stop hooks want done before the agent may finish.
    pub async fn stop_hooks(&mut self, hooks: &Arc<Hooks>) -> Result<Vec<String>, Ending> {
        let (event, subject) = if hooks.is_subagent() {
            (HookEvent::SubagentStop, Some(hooks.agent_name()))
        } else {
            (HookEvent::Stop, None)
        };
        let input = || json!({"stop_hook_active": self.objections > 0, "last_assistant_message": self.text});
        let feedback = hooks.fire(event, subject, input).await.halted()?.feedback();
        self.objections += u32::from(!feedback.is_empty());
        if self.objections > MAX_OBJECTIONS {
            hooks.line.run.notice(&format!(
                "a {event} hook kept `{}` going {MAX_OBJECTIONS} times, and was then overruled",
                hooks.agent_name()
            ));
            return Ok(Vec::new());
        }
        Ok(feedback)
    }

    /// Whether the calls of this reply gave the answer, as a `StructuredOutput` call does.
    pub fn after_calls(&mut self, reply: &Message, gate: &Gate) -> Result<bool, Ending> {
        if !reply.calls().any(|call| call.name == STRUCTURED_OUTPUT) {
            return Ok(false);
        }
        match gate.run.tally(|tally| tally.structured.clone()) {
            Some(answer) => {
                self.text = answer.to_string();
                Ok(true)
            }
            None => self.missed_schema(gate).map(|()| false),
        }
    }

    fn missed_schema(&mut self, gate: &Gate) -> Result<(), Ending> {
        self.schema_misses += 1;
        if self.schema_misses <= MAX_SCHEMA_RETRIES {
            return Ok(());
        }
        gate.run.tally(|tally| tally.missed_schema = true);
        Err(Ending::because(
            Status::Failed,
            format!("{} answers in a row did not fit the output schema", self.schema_misses),
        ))
    }

    /// An answer in text is taken if it is JSON that fits.
    fn against_schema(&mut self, schema: &OutputSchema, gate: &Gate) -> Result<Next, Ending> {
        let json = self.text.trim().trim_start_matches("```json").trim_matches('`');
        let answer = serde_json::from_str::<Value>(json).map_err(|_| "it is not JSON".to_owned());
        match answer.and_then(|answer| schema.check(&answer).map(|()| answer)) {
            Ok(answer) => {
                self.text = answer.to_string();
                gate.run.tally(|tally| tally.structured = Some(answer));
                Ok(Next::Finish)
            }
            Err(why) => {
                self.missed_schema(gate)?;
                Ok(Next::Tell(format!(
                    "That is not the answer in the required shape: {why}. Call {STRUCTURED_OUTPUT}."
                )))
            }
        }
    }

    pub fn after(&mut self, reply: &Message, stop: Stop, gate: &Gate) -> Result<Next, Ending> {
        let failed = |why: &str| Err(Ending::because(Status::Failed, why));
        let text = reply.text();
        if std::mem::take(&mut self.is_cut) {
            self.text.push_str(&text);
        } else if !text.is_empty() {
            self.text.clone_from(&text);
        }
        let was_empty = std::mem::replace(&mut self.was_empty, reply.is_blank());
        self.continuations = if stop == Stop::MaxTokens { self.continuations + 1 } else { 0 };
        match stop {
            Stop::Refusal => failed("the model refused to go on"),
            Stop::MaxTokens if self.continuations > MAX_CONTINUATIONS => {
                failed("its replies kept being cut off at the output limit")
            }
            _ if reply.calls().next().is_some() => Ok(Next::RunCalls),
            _ if !gate.run.mentioned().is_empty() => Ok(Next::HandOver),
            Stop::MaxTokens | Stop::PauseTurn => {
                self.is_cut = !text.is_empty();
                Ok(Next::Tell(
                    "Your reply was cut off. Continue from exactly where it stopped.".to_owned(),
                ))
            }

            _ if reply.is_blank() && was_empty => {
                failed("the model gave two empty replies in a row")
            }
            _ if reply.is_blank() => Ok(Next::Tell(
                "Your reply was empty. Call one of your tools, or give your answer.".to_owned(),
            )),
            _ => self.after_text(&text, gate),
        }
    }

    /// A whole reply with no call is the answer, unless it was meant as a call or misses the schema.
    fn after_text(&mut self, text: &str, gate: &Gate) -> Result<Next, Ending> {
        match (call_written_as_text(text, gate), &gate.hooks.plan.limits.output_schema) {
            (None, None) => Ok(Next::Finish),
            (None, Some(schema)) => self.against_schema(schema, gate),
            (Some(_), _) if self.was_told_how_to_call => Err(Ending::because(
                Status::Failed,
                "the model writes its tool calls as text; use a model and a chat template that support tools",
            )),
            (Some(name), _) => {
                self.was_told_how_to_call = true;
                Ok(Next::Tell(format!(
                    "That was text, so nothing ran. Make a real call to the {name} tool, with no code fence and no words around it."
                )))
            }
        }
    }
}
