//! Decides whether a reply is the agent's answer.

use serde_json::Value;
use subagent_model::{Message, Stop};

use crate::Status;
use crate::gate::Gate;
use crate::report::Ending;

const MAX_CONTINUATIONS: u32 = 3;
/// With more prose than this around it, a call written as text is an example in an answer.
const MAX_PROSE_AROUND_A_CALL: usize = 300;

pub(crate) enum Next {
    RunCalls,
    Tell(String),
    Finish,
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
}

impl Closing {
    pub fn take_text(&mut self) -> String {
        std::mem::take(&mut self.text)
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
            // The main agent has not started an agent that the user named, so we will.
            _ if !gate.run.mentioned().is_empty() => Ok(Next::Finish),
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
            _ => match call_written_as_text(&text, gate) {
                None => Ok(Next::Finish),
                Some(_) if std::mem::replace(&mut self.was_told_how_to_call, true) => failed(
                    "the model writes its tool calls as text; use a model and a chat template that support tools",
                ),
                Some(name) => Ok(Next::Tell(format!(
                    "That was text, so nothing ran. Make a real call to the {name} tool, with no code fence and no words around it."
                ))),
            },
        }
    }
}

/// The tool that the model meant to call, where its reply is little more than the call.
fn call_written_as_text(text: &str, gate: &Gate) -> Option<String> {
    let tool_for = |name: &str| match gate.tools.get(name) {
        Some(_) => Some(name.to_owned()),
        None => gate.is_agent(name).then(|| "Agent".to_owned()),
    };
    let mut near_start =
        text.match_indices(['{', '<']).take_while(|(at, _)| *at <= MAX_PROSE_AROUND_A_CALL);
    near_start.find_map(|(at, _)| {
        if let Some(rest) =
            ["<function=", "<invoke name=\""].iter().find_map(|tag| text[at..].strip_prefix(tag))
        {
            return tool_for(rest.split(['>', '"']).next()?);
        }
        let mut values = serde_json::Deserializer::from_str(&text[at..]).into_iter::<Value>();
        let call = values.next()?.ok()?;
        let has_input =
            ["arguments", "parameters", "input"].iter().any(|key| call.get(key).is_some());
        let after = text[at + values.byte_offset()..].split('{').next().unwrap_or_default();
        match call["name"].as_str().filter(|_| has_input) {
            _ if at + after.len() > MAX_PROSE_AROUND_A_CALL => None,
            Some(name) => tool_for(name),
            None => call["subagent_type"].as_str().and_then(tool_for),
        }
    })
}
