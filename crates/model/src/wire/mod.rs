//! What the two wire formats have in common.

mod anthropic;
mod openai;

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};
use subagent_format::CacheTtl;

use crate::{
    Block, ErrorKind, Message, Model, ModelError, Preamble, Reply, Role, Stop, ToolCall, Usage,
    WireFormat,
};

pub(crate) trait Wire: Sync {
    /// The request body up to where the first message of the history goes.
    fn head(&self, model: &Model, preamble: &Preamble, max_output: u64) -> Vec<u8>;
    fn encode(&self, message: &Message, out: &mut Vec<u8>);
    /// An encoded user message with a prompt-cache mark, in a format that has such marks.
    fn with_cache_mark(&self, encoded: &Bytes, ttl: Option<CacheTtl>) -> Option<[Bytes; 2]>;
    fn decoder(&self) -> Box<dyn Decoder>;
}

pub(crate) trait Decoder: Send {
    /// Takes the data of one event, and says whether it was the last.
    fn feed(&mut self, data: &str, on_text: &mut dyn FnMut(&str)) -> Result<bool, ModelError>;
    fn finish(self: Box<Self>) -> Result<Reply, ModelError>;
}

pub(crate) fn of(model: &Model) -> &'static dyn Wire {
    match model.provider.format {
        WireFormat::Anthropic => &anthropic::Anthropic,
        WireFormat::OpenAi => &openai::OpenAi,
    }
}

fn write_json(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(out, value).expect("JSON with string keys always serialises");
}

/// Serialises `request`, whose last key is `messages`, and leaves that list open.
fn open_ended(request: &impl Serialize) -> Vec<u8> {
    let mut head = Vec::new();
    write_json(&mut head, request);
    head.truncate(head.len() - "]}".len());
    head
}

fn garbled(error: serde_json::Error) -> ModelError {
    ModelError::new(
        ErrorKind::Server,
        format!("the stream has an event that is not understood: {error}"),
    )
}

fn cut_short() -> ModelError {
    ModelError::new(ErrorKind::Server, "the stream ended before the reply did")
}

fn tool_call(id: String, name: String, arguments: &str) -> Block {
    let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
    let (input, fault) = match serde_json::from_str::<Value>(arguments) {
        Ok(input) if input.is_object() => (input, None),
        Ok(_) => (json!({}), Some("its input is not a JSON object".to_owned())),
        Err(error) => (json!({}), Some(format!("its input is not valid JSON: {error}"))),
    };
    Block::ToolUse(ToolCall { id, name, input, fault })
}

/// Puts a reply into a state that any server accepts back.
fn assemble(id: String, mut content: Vec<Block>, stop: Stop, usage: Usage) -> Reply {
    if let (Stop::MaxTokens, Some(Block::ToolUse(last))) = (stop, content.last_mut()) {
        last.fault = Some("it was cut off at the output limit; send less in one call".to_owned());
    }
    content.retain(|block| block.as_text().is_none_or(|text| !text.trim().is_empty()));
    let mut ids = std::collections::HashSet::new();
    for block in &mut content {
        if let Block::ToolUse(call) = block
            && (call.id.is_empty() || !ids.insert(call.id.clone()))
        {
            call.id = format!("call_{:016x}", fastrand::u64(..));
        }
    }
    Reply { id, message: Message { role: Role::Assistant, content }, stop, usage }
}
