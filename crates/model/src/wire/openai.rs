//! OpenAI's Chat Completions API, as OpenAI, llama.cpp, Ollama, vLLM and OpenRouter speak it.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use subagent_format::{CacheTtl, Keyword};

use super::{Decoder, Wire, assemble, cut_short, garbled, open_ended, tool_call, write_json};
use crate::{Block, Message, Model, ModelError, Preamble, Reply, Role, Stop, ToolCall, Usage};

/// The `type` of the opaque block that holds a reply's reasoning fields.
const REASONING: &str = "chat_reasoning";

pub(super) struct OpenAi;

impl Wire for OpenAi {
    fn head(&self, model: &Model, preamble: &Preamble, _max_output: u64) -> Vec<u8> {
        let mut request =
            json!({"model": model.id, "stream": true, "stream_options": {"include_usage": true}});
        if let Some(effort) = preamble.effort.and_then(|wanted| model.facts.effort(wanted)) {
            request["reasoning_effort"] = effort.word().into();
        }
        if let Some(temperature) = model.facts.temperature {
            request["temperature"] = temperature.into();
        }
        if !preamble.tools.is_empty() {
            let tools = preamble.tools.iter().map(|tool| {
                let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.input_schema});
                json!({"type": "function", "function": function})
            });
            request["tools"] = tools.collect();
        }
        let system = (!preamble.system.is_empty())
            .then(|| json!({"role": "system", "content": preamble.system}));
        request["messages"] = system.into_iter().collect();
        open_ended(&request)
    }

    fn encode(&self, message: &Message, out: &mut Vec<u8>) {
        let messages = match message.role {
            Role::Assistant => vec![assistant_message(message)],
            Role::User => user_messages(message),
        };
        for (index, message) in messages.iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            write_json(out, message);
        }
    }

    fn with_cache_mark(&self, _: &Bytes, _: Option<CacheTtl>) -> Option<[Bytes; 2]> {
        None
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Stream>::default()
    }
}

fn assistant_message(message: &Message) -> Value {
    let mut encoded = json!({"role": "assistant", "content": message.text()});
    let call = |call: &ToolCall| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.input.to_string()}});
    if message.calls().next().is_some() {
        encoded["tool_calls"] = message.calls().map(call).collect();
    }
    for block in &message.content {
        if let Block::Opaque(Value::Object(fields)) = block
            && fields.get("type").is_some_and(|kind| kind == REASONING)
        {
            for (name, value) in fields.iter().filter(|(name, _)| *name != "type") {
                encoded[name] = value.clone();
            }
        }
    }
    encoded
}

/// One `tool` message for each result. Those carry only text, so images follow as the user's.
fn user_messages(message: &Message) -> Vec<Value> {
    let image = |block: &Block| match block {
        Block::Image { source } => {
            let url = format!("data:{};base64,{}", source.media_type, source.data);
            Some(json!({"type": "image_url", "image_url": {"url": url}}))
        }
        _ => None,
    };
    let mut messages = Vec::new();
    let mut parts: Vec<Value> = message.content.iter().filter_map(image).collect();
    for block in &message.content {
        if let Block::ToolResult(result) = block {
            let text = Block::join_text(&result.content);
            let text = if result.is_error { format!("Error: {text}") } else { text };
            messages
                .push(json!({"role": "tool", "tool_call_id": result.tool_use_id, "content": text}));
            parts.extend(result.content.iter().filter_map(image));
        }
    }
    let text = message.text();
    if !parts.is_empty() {
        parts.extend((!text.is_empty()).then(|| json!({"type": "text", "text": text})));
        messages.push(json!({"role": "user", "content": parts}));
    } else if !text.is_empty() || messages.is_empty() {
        messages.push(json!({"role": "user", "content": text}));
    }
    messages
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Chunk {
    id: Option<String>,
    choices: Option<Vec<Choice>>,
    usage: Value,
    error: Value,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Delta {
    content: Option<String>,
    refusal: Option<String>,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Value>>,
}

#[derive(Default)]
struct OpenCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
}

#[derive(Default)]
struct Stream {
    id: String,
    text: String,
    reasoning: Map<String, Value>,
    reasoning_details: Vec<Value>,
    calls: Vec<OpenCall>,
    finish_reason: Option<String>,
    is_refusal: bool,
    is_done: bool,
    usage: Usage,
}

impl Stream {
    fn add_to_call(&mut self, part: &Value) {
        let (index, function) = (part["index"].as_u64(), &part["function"]);
        let (id, name) = (
            part["id"].as_str().unwrap_or_default(),
            function["name"].as_str().unwrap_or_default(),
        );
        // Some servers give every call index 0, or none; a new ID or name then starts a new call.
        let continues = |call: &OpenCall| match id {
            "" => name.is_empty() || call.name.is_empty(),
            id => id == call.id || name.is_empty(),
        };
        let open = self
            .calls
            .iter()
            .rposition(|call| call.index == index)
            .filter(|at| continues(&self.calls[*at]));
        let at = open.unwrap_or_else(|| {
            self.calls.push(OpenCall { index, id: id.to_owned(), ..OpenCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        if call.name.is_empty() {
            call.name = name.to_owned();
        }
        match &function["arguments"] {
            Value::String(piece) => call.arguments.push_str(piece),
            Value::Null => {}
            whole => call.arguments = whole.to_string(),
        }
    }

    fn add_reasoning(&mut self, field: &str, piece: Option<String>) {
        if let Some(piece) = piece.filter(|piece| !piece.is_empty())
            && let Value::String(text) = self.reasoning.entry(field).or_insert_with(|| "".into())
        {
            text.push_str(&piece);
        }
    }
}

impl Decoder for Stream {
    fn feed(&mut self, data: &str, on_text: &mut dyn FnMut(&str)) -> Result<bool, ModelError> {
        if data.trim() == "[DONE]" {
            self.is_done = true;
            return Ok(true);
        }
        let Chunk { id, choices, usage, error } = serde_json::from_str(data).map_err(garbled)?;
        if !error.is_null() {
            return Err(ModelError::from_body(None, &error));
        }
        if self.id.is_empty() {
            self.id = id.unwrap_or_default();
        }
        if let Some(prompt) = usage["prompt_tokens"].as_u64() {
            let cached = usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0);
            self.usage = Usage {
                input_tokens: prompt.saturating_sub(cached),
                cache_read_input_tokens: cached,
                output_tokens: usage["completion_tokens"].as_u64().unwrap_or(0),
                cost_usd: usage["cost"].as_f64(),
                ..Usage::default()
            };
        }
        let Some(choice) = choices.into_iter().flatten().next() else { return Ok(false) };
        let delta = choice.delta.unwrap_or_default();
        self.is_refusal |= delta.refusal.as_ref().is_some_and(|text| !text.is_empty());
        for text in delta.content.iter().chain(&delta.refusal).filter(|text| !text.is_empty()) {
            on_text(text);
            self.text.push_str(text);
        }
        self.add_reasoning("reasoning", delta.reasoning);
        self.add_reasoning("reasoning_content", delta.reasoning_content);
        self.reasoning_details.extend(delta.reasoning_details.into_iter().flatten());
        delta.tool_calls.iter().flatten().for_each(|part| self.add_to_call(part));
        self.finish_reason =
            choice.finish_reason.filter(|reason| !reason.is_empty()).or(self.finish_reason.take());
        Ok(false)
    }

    fn finish(mut self: Box<Self>) -> Result<Reply, ModelError> {
        let stop = match self.finish_reason.as_deref() {
            None if !self.is_done => return Err(cut_short()),
            Some("error") => return Err(cut_short()),
            Some("length") => Stop::MaxTokens,
            Some("content_filter") => Stop::Refusal,
            _ if self.is_refusal => Stop::Refusal,
            _ if self.calls.is_empty() => Stop::EndTurn,
            _ => Stop::ToolUse,
        };
        if !self.reasoning_details.is_empty() {
            self.reasoning.insert("reasoning_details".to_owned(), self.reasoning_details.into());
        }
        let mut content = Vec::new();
        if !self.reasoning.is_empty() {
            self.reasoning.insert("type".to_owned(), REASONING.into());
            content.push(Block::Opaque(self.reasoning.into()));
        }
        // A server with no reasoning parser leaves the model's thinking at the start of the text.
        let thought = self
            .text
            .trim_start()
            .strip_prefix("<think>")
            .and_then(|text| text.split_once("</think>"));
        content.push(Block::text(
            thought.map_or(self.text.as_str(), |(_, answer)| answer.trim_start()),
        ));
        content.extend(
            self.calls.into_iter().map(|call| tool_call(call.id, call.name, &call.arguments)),
        );
        Ok(assemble(self.id, content, stop, self.usage))
    }
}
