//! `SendMessage`: steers a running child, continues a finished one, or tells the parent something.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use subagent_catalog::framed;
use subagent_model::{ToolCall, ToolSpec};
use subagent_policy::Action;
use subagent_tools::{Output, Prepared, Tool, Workspace, parse_input, spec};

use super::agent::output_of;
use crate::delegator::Delegator;

pub(crate) struct SendMessage(pub Delegator);

#[derive(Deserialize)]
struct Input {
    to: String,
    message: String,
}

impl Tool for SendMessage {
    fn spec(&self) -> ToolSpec {
        spec(
            "SendMessage",
            "Steer an agent that you started, by its id. One that has finished continues, with its history.",
            json!({"to": {"type": "string"}, "message": {"type": "string"}}),
            &["to", "message"],
        )
    }

    fn runs_in_parallel(&self) -> bool {
        true
    }

    fn prepare(&self, call: &ToolCall, _: &Arc<Workspace>) -> Result<Prepared, String> {
        let input: Input = parse_input(self, call)?;
        if input.message.trim().is_empty() {
            return Err("message is empty.".to_owned());
        }
        let prepared = Prepared::new(
            Action::Internal,
            input.to.clone(),
            send(self.0.clone(), input, call.id.clone()),
        );
        Ok(Prepared { keeps_own_deadline: true, ..prepared })
    }
}

async fn send(
    sender: Delegator,
    Input { to, message }: Input,
    call_id: String,
) -> Result<Output, String> {
    let (run, family) = (&sender.run, &sender.run.family);
    let letter =
        framed("agent-message", &[("from", &run.info.name), ("id", &run.info.id)], &message);
    let sent = || Ok(Output::text("Sent. It will be read before that agent's next turn."));
    loop {
        match (family.child(&to), &run.parent) {
            (Some((_, Some(running))), _) if running.family.post(letter.clone()) => return sent(),
            // It has answered, and is about to report.
            (Some((child, Some(_))), _) => family.wait_for_child(&child.id).await,
            (Some((child, None)), _) => {
                return Ok(output_of(
                    sender.continue_with(child, message.clone(), &call_id).await?,
                    &message,
                    &sender.workspace,
                ));
            }
            (None, Some(parent))
                if (to == "main" || to == parent.info.id) && parent.family.post(letter.clone()) =>
            {
                return sent();
            }
            (None, _) => return Err(format!("You have started no agent `{to:.100}`.")),
        }
    }
}
