//! What the real servers reject.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::request::items;
use crate::{Format, Request};

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

/// Binds a reply's thinking to the model, the preamble and the first `length` messages.
pub(crate) fn signature(request: &Request, length: usize) -> String {
    let mut hasher = DefaultHasher::new();
    let preamble = ["model", "system", "tools"].map(|key| &request.body[key]);
    for part in preamble.into_iter().chain(&request.messages()[..length]) {
        hash_without_cache_marks(part, &mut hasher);
    }
    format!("signed-{:x}", hasher.finish())
}

fn hash_without_cache_marks(value: &Value, hasher: &mut DefaultHasher) {
    match value {
        Value::Object(fields) => {
            for (name, value) in fields.iter().filter(|(name, _)| *name != "cache_control") {
                name.hash(hasher);
                hash_without_cache_marks(value, hasher);
            }
        }
        Value::Array(values) => {
            values.iter().for_each(|value| hash_without_cache_marks(value, hasher))
        }
        scalar => scalar.hash(hasher),
    }
}

pub(crate) fn check(request: &Request) -> Result<(), String> {
    let (body, messages) = (&request.body, request.messages());
    require!(
        !request.model().is_empty() && body["stream"] == true,
        "model and stream are required"
    );
    require!(
        messages.last().is_some_and(|last| last["role"] != "assistant"),
        "the history must end on the user's side"
    );
    require!(body.get("tools").is_none_or(|tools| !items(tools).is_empty()), "tools is empty");
    let mut names = HashSet::new();
    for name in request.tools() {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        require!(
            is_plain && name.len() <= 64 && names.insert(name),
            "bad or repeated tool name {name}"
        );
    }
    for tool in items(&body["tools"]).iter().filter(|tool| tool["name"] != "web_search") {
        let schema = tool.get("input_schema").unwrap_or(&tool["function"]["parameters"]);
        let combines =
            ["allOf", "anyOf", "oneOf"].iter().any(|keyword| schema.get(keyword).is_some());
        require!(
            schema["type"] == "object" && !combines,
            "a tool's schema must be a plain object: {tool}"
        );
    }
    // Only the newest signature is checked: it covers all the earlier ones.
    if let Some(index) = messages.iter().rposition(|message| message["role"] == "assistant") {
        let thinking = items(&messages[index]["content"])
            .iter()
            .chain(items(&messages[index]["reasoning_details"]));
        for signed in thinking.filter_map(|block| block["signature"].as_str()) {
            require!(
                signed == signature(request, index),
                "the history before message {index} has changed"
            );
        }
    }
    match request.format {
        Format::Anthropic => check_anthropic(request),
        Format::OpenAi => check_openai(messages),
    }
}

fn check_anthropic(request: &Request) -> Result<(), String> {
    require!(request.headers.contains_key("anthropic-version"), "anthropic-version is missing");
    require!(
        request.body["max_tokens"].as_u64().is_some_and(|limit| limit > 0),
        "max_tokens is required"
    );
    require!(request.messages()[0]["role"] == "user", "the first message must be the user's");
    let mut marks = items(&request.body["system"])
        .iter()
        .filter(|block| block.get("cache_control").is_some())
        .count();
    let mut unanswered: Vec<&Value> = Vec::new();
    for message in request.messages() {
        let blocks = items(&message["content"]);
        require!(!blocks.is_empty(), "a message is empty");
        for block in blocks {
            marks += usize::from(block.get("cache_control").is_some());
            for text in items(&block["content"])
                .iter()
                .chain([block])
                .filter_map(|part| part["text"].as_str())
            {
                require!(!text.trim().is_empty(), "a text block is empty");
            }
        }
        let answers = blocks.iter().take_while(|block| block["type"] == "tool_result");
        let answers: Vec<_> = answers.map(|block| &block["tool_use_id"]).collect();
        require!(answers == unanswered, "calls {unanswered:?} are answered by {answers:?}");
        require!(
            blocks[answers.len()..].iter().all(|block| block["type"] != "tool_result"),
            "results must come first"
        );
        let calls = blocks.iter().filter(|block| block["type"] == "tool_use");
        require!(
            calls.clone().all(|call| call["input"].is_object()),
            "a call's input must be an object"
        );
        unanswered = calls.map(|call| &call["id"]).collect();
    }
    require!(marks <= 4, "{marks} cache marks");
    Ok(())
}

fn check_openai(messages: &[Value]) -> Result<(), String> {
    let mut unanswered: Vec<&Value> = Vec::new();
    for message in messages {
        if message["role"] == "tool" {
            let at = unanswered.iter().position(|id| **id == message["tool_call_id"]);
            unanswered.remove(at.ok_or("a tool message answers no call")?);
            require!(message["content"].is_string(), "a tool message holds only text");
            continue;
        }
        require!(unanswered.is_empty(), "calls {unanswered:?} are not answered");
        let calls = items(&message["tool_calls"]);
        require!(
            calls.iter().all(|call| call["function"]["arguments"].is_string()),
            "arguments must be a string"
        );
        unanswered = calls.iter().map(|call| &call["id"]).collect();
    }
    require!(unanswered.is_empty(), "calls {unanswered:?} are not answered");
    Ok(())
}
