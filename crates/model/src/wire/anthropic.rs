//! Anthropic's Messages API.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use subagent_format::{CacheTtl, Keyword};

use super::{Decoder, Wire, assemble, cut_short, garbled, open_ended, tool_call, write_json};
use crate::{Block, ErrorKind, Message, Model, ModelError, Preamble, Reply, Stop, ToolSpec, Usage};

pub(super) struct Anthropic;

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    max_tokens: u64,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<Value>,
    messages: [(); 0],
}

#[derive(Serialize)]
#[serde(untagged)]
enum Tool<'a> {
    Ours(&'a ToolSpec),
    Server(&'a Value),
}

fn cache_mark(ttl: Option<CacheTtl>) -> Value {
    match ttl {
        Some(CacheTtl::OneHour) => json!({"type": "ephemeral", "ttl": "1h"}),
        _ => json!({"type": "ephemeral"}),
    }
}

impl Wire for Anthropic {
    fn head(&self, model: &Model, preamble: &Preamble, max_output: u64) -> Vec<u8> {
        let ours = preamble.tools.iter().map(|tool| Tool::Ours(tool));
        let effort = preamble.effort.and_then(|wanted| model.facts.effort(wanted));
        open_ended(&Request {
            model: &model.id,
            max_tokens: max_output,
            stream: true,
            output_config: effort.map(|effort| json!({"effort": effort.word()})),
            tools: ours.chain(preamble.server_tools.iter().map(Tool::Server)).collect(),
            system: (!preamble.system.is_empty()).then(|| {
                json!([{"type": "text", "text": preamble.system, "cache_control": cache_mark(preamble.cache_ttl)}])
            }),
            messages: [],
        })
    }

    fn encode(&self, message: &Message, out: &mut Vec<u8>) {
        write_json(out, message);
    }

    fn with_cache_mark(&self, encoded: &Bytes, ttl: Option<CacheTtl>) -> Option<[Bytes; 2]> {
        // These close the last block, the content list and the message.
        const CLOSERS: &str = "}]}";
        let open = encoded.strip_suffix(CLOSERS.as_bytes())?;
        let mark = format!(",\"cache_control\":{}{CLOSERS}", cache_mark(ttl));
        Some([encoded.slice(..open.len()), mark.into()])
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Stream>::default()
    }
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    index: usize,
    message: Value,
    content_block: Value,
    delta: Delta,
    usage: Value,
    error: Value,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Delta {
    text: Option<String>,
    thinking: Option<String>,
    partial_json: Option<String>,
    signature: Option<String>,
    stop_reason: Option<String>,
}

/// A block as it started, and the text, thinking or JSON that has come for it since.
#[derive(Default)]
struct OpenBlock {
    start: Value,
    streamed: String,
    signature: String,
}

#[derive(Default)]
struct Stream {
    id: String,
    /// By index, since llama.cpp starts one block before it stops the last.
    blocks: BTreeMap<usize, OpenBlock>,
    stop_reason: String,
    usage: Usage,
    is_complete: bool,
}

impl Stream {
    /// Counts are cumulative, and a later event may leave any of them out.
    fn count(&mut self, usage: &Value) {
        let totals = &mut self.usage;
        for (total, count) in [
            (&mut totals.input_tokens, &usage["input_tokens"]),
            (&mut totals.cache_creation_input_tokens, &usage["cache_creation_input_tokens"]),
            (&mut totals.cache_read_input_tokens, &usage["cache_read_input_tokens"]),
            (&mut totals.output_tokens, &usage["output_tokens"]),
            (&mut totals.web_search_requests, &usage["server_tool_use"]["web_search_requests"]),
        ] {
            *total = count.as_u64().unwrap_or(*total);
        }
    }
}

impl Decoder for Stream {
    fn feed(&mut self, data: &str, on_text: &mut dyn FnMut(&str)) -> Result<bool, ModelError> {
        let Event { kind, index, message, content_block, delta, usage, error } =
            serde_json::from_str(data).map_err(garbled)?;
        match kind.as_str() {
            "message_start" => {
                self.id = message["id"].as_str().unwrap_or_default().to_owned();
                self.count(&message["usage"]);
            }
            "content_block_start" if content_block.is_object() => {
                self.blocks.entry(index).or_default().start = content_block;
            }
            "content_block_delta" => {
                let block = self.blocks.get_mut(&index).ok_or_else(cut_short)?;
                delta.text.as_deref().map(on_text);
                block.streamed.extend(delta.text.or(delta.thinking).or(delta.partial_json));
                block.signature.extend(delta.signature);
            }
            "message_delta" => {
                self.stop_reason = delta.stop_reason.unwrap_or_default();
                self.count(&usage);
            }
            "message_stop" => self.is_complete = true,
            _ if !error.is_null() => return Err(ModelError::from_body(None, &error)),
            _ => {}
        }
        Ok(self.is_complete)
    }

    fn finish(self: Box<Self>) -> Result<Reply, ModelError> {
        let stop = match self.stop_reason.as_str() {
            _ if !self.is_complete => return Err(cut_short()),
            "schema_enforcement_failed" => {
                return Err(ModelError::new(ErrorKind::Server, "the server withdrew its reply"));
            }
            "tool_use" => Stop::ToolUse,
            "max_tokens" | "model_context_window_exceeded" => Stop::MaxTokens,
            "pause_turn" => Stop::PauseTurn,
            "refusal" => Stop::Refusal,
            _ => Stop::EndTurn,
        };
        let content = self.blocks.into_values().filter_map(|block| block.close(stop)).collect();
        Ok(assemble(self.id, content, stop, self.usage))
    }
}

impl OpenBlock {
    fn close(self, stop: Stop) -> Option<Block> {
        let OpenBlock { mut start, streamed, signature } = self;
        let field = |name: &str| start[name].as_str().unwrap_or_default().to_owned();
        Some(match field("type").as_str() {
            "text" => Block::text(field("text") + &streamed),
            "tool_use" if streamed.is_empty() && start["input"].is_object() => {
                tool_call(field("id"), field("name"), &start["input"].to_string())
            }
            "tool_use" => tool_call(field("id"), field("name"), &streamed),
            "thinking" => {
                let (thinking, signature) =
                    (field("thinking") + &streamed, field("signature") + &signature);
                // Thinking that was cut off has no signature, and would be refused.
                if signature.is_empty() && stop == Stop::MaxTokens {
                    return None;
                }
                (start["thinking"], start["signature"]) = (thinking.into(), signature.into());
                Block::Opaque(start)
            }
            _ => {
                if let Ok(input) = serde_json::from_str(&streamed) {
                    start["input"] = input;
                }
                Block::Opaque(start)
            }
        })
    }
}
