//! Has the model summarise a history that has grown too long.

use std::sync::Arc;

use subagent_model::{Block, Conversation, ErrorKind, Message, Preamble, Role};

use crate::Status;
use crate::report::Ending;
use crate::thinker::Line;

const REQUEST: &str = "\
Your context is nearly full, and will be replaced by the task and a summary. Write that summary now, \
and call no tool. Cover what you have done and found, with exact paths, names and values; the files \
that you changed; what failed or was denied; the IDs of agents and commands that are still running; \
and what remains to do.";
const MAX_ATTEMPTS: u32 = 4;

pub(crate) fn as_input(summary: &str) -> String {
    format!(
        "You have already worked on this. Your earlier turns were replaced by your own summary:\n\n{summary}\n\nCarry on from there."
    )
}

pub(crate) async fn summarise(
    line: &Line,
    history: &Conversation,
    window: u64,
) -> Result<String, Ending> {
    // The history itself is cached, so asking at its end is cheapest. If that does not fit, the
    // model gets ever shorter extracts.
    let mut bytes = window.min(history.tokens()) as usize * 4;
    for attempt in 0..MAX_ATTEMPTS {
        let mut conversation = history.clone();
        let mut content = vec![Block::text(REQUEST)];
        if attempt > 0 {
            bytes /= 2;
            conversation =
                Conversation::new(history.model().clone(), Arc::new(Preamble::default()));
            content.insert(0, Block::text(extract(history, bytes)));
        }
        conversation.push(Arc::new(Message::user(content)));
        match line.aside(&conversation).await {
            Ok(reply) if reply.message.calls().next().is_none() && !reply.message.is_blank() => {
                return Ok(reply.message.text());
            }
            Err(ending) if ending.model_error != Some(ErrorKind::ContextFull) => {
                return Err(ending);
            }
            _ => {}
        }
    }
    Err(Ending::because(
        Status::Failed,
        "its context is full, and the model could not summarise it",
    ))
}

/// The history as text, with the longest parts cut first until it fits in about `bytes`.
fn extract(history: &Conversation, bytes: usize) -> String {
    let describe = |role: Role, block: &Block| match block {
        Block::Text { text } => {
            Some(format!("[{}] {text}", if role == Role::User { "to you" } else { "you" }))
        }
        Block::ToolUse(call) => Some(format!("[you called {}] {}", call.name, call.input)),
        Block::ToolResult(result) => {
            Some(format!("[result] {}", Block::join_text(&result.content)))
        }
        Block::Image { .. } | Block::Opaque(_) => None,
    };
    let parts: Vec<_> = history
        .messages()
        .flat_map(|message| {
            message.content.iter().filter_map(|block| describe(message.role, block))
        })
        .collect();
    let mut longest = bytes;
    while longest > 1 && parts.iter().map(|part| part.len().min(longest)).sum::<usize>() > bytes {
        longest = longest * 3 / 4;
    }
    parts
        .iter()
        .map(|part| &part[..part.floor_char_boundary(longest)])
        .collect::<Vec<_>>()
        .join("\n")
}
