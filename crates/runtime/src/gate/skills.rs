//! A skill's inline commands, which are the agent's own Bash calls.

use serde_json::json;
use subagent_model::{Block, ToolCall};

use super::Gate;

impl Gate {
    /// Replaces each `` !`command` `` with its output, or with the reason that it did not run.
    pub async fn run_inline_commands(&self, mut text: &str) -> String {
        let mut filled = String::new();
        while let Some((before, rest)) = text.split_once("!`") {
            filled.push_str(before);
            let starts_word = filled.chars().next_back().is_none_or(char::is_whitespace);
            match rest.split_once('`').filter(|(command, _)| {
                starts_word && !command.trim().is_empty() && !command.contains('\n')
            }) {
                Some((command, after)) => {
                    let id = format!("skill_{:012x}", fastrand::u64(..1 << 48));
                    let call = ToolCall {
                        id,
                        name: "Bash".to_owned(),
                        input: json!({"command": command}),
                        fault: None,
                    };
                    filled.push_str(&Block::join_text(&self.call_boxed(&call).await.content));
                    text = after;
                }
                None => {
                    filled.push_str("!`");
                    text = rest;
                }
            }
        }
        filled + text
    }

    /// A call can load a skill, which makes calls, so the cycle needs a box.
    fn call_boxed<'a>(
        &'a self,
        call: &'a ToolCall,
    ) -> futures_util::future::BoxFuture<'a, subagent_tools::Output> {
        Box::pin(async { self.call(call, |_| {}).await.0 })
    }
}
