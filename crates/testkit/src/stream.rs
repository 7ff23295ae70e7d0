//! A step as server-sent events, in small deltas as real servers send them.

use serde_json::{Value, json};

use crate::{Format, Step};

const OUTPUT_TOKENS: u64 = 10;

fn pieces(text: &str) -> Vec<String> {
    let chars: Vec<char> = text.chars().collect();
    chars.chunks(chars.len().div_ceil(4).max(1)).map(String::from_iter).collect()
}

pub(crate) fn event(format: Format, data: &Value) -> String {
    match format {
        Format::Anthropic => {
            format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or_default())
        }
        Format::OpenAi => format!("data: {data}\n\n"),
    }
}

/// `serial` makes the IDs unique.
pub(crate) fn events(format: Format, step: &Step, signature: &str, serial: usize) -> Vec<String> {
    match format {
        Format::Anthropic => {
            anthropic(step, signature, serial).iter().map(|data| event(format, data)).collect()
        }
        Format::OpenAi => {
            let chunks = openai(step, signature, serial);
            chunks
                .iter()
                .map(|data| event(format, data))
                .chain(["data: [DONE]\n\n".to_owned()])
                .collect()
        }
    }
}

fn anthropic(step: &Step, signature: &str, serial: usize) -> Vec<Value> {
    let deltas = |kind: &str, field: &str, text: &str| {
        pieces(text).iter().map(|piece| json!({"type": kind, field: piece})).collect::<Vec<_>>()
    };
    let mut blocks = vec![(
        json!({"type": "thinking", "thinking": ""}),
        deltas("signature_delta", "signature", signature),
    )];
    if !step.text.is_empty() {
        blocks
            .push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", &step.text)));
    }
    for (index, (name, input)) in step.calls.iter().enumerate() {
        let start = json!({"type": "tool_use", "id": format!("toolu_{serial}_{index}"), "name": name, "input": {}});
        blocks.push((start, deltas("input_json_delta", "partial_json", input)));
    }
    let usage = json!({"input_tokens": step.prompt_tokens.unwrap_or(100), "output_tokens": 1});
    let mut events = vec![
        json!({"type": "message_start", "message": {"id": format!("msg_{serial}"), "usage": usage}}),
        json!({"type": "ping"}),
    ];
    for (index, (start, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(
            deltas.into_iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let stop = step.stop_reason(["max_tokens", "tool_use", "end_turn"]);
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"input_tokens": null, "output_tokens": OUTPUT_TOKENS}}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn openai(step: &Step, signature: &str, serial: usize) -> Vec<Value> {
    let mut deltas = vec![
        json!({"role": "assistant", "content": null, "reasoning_details": [{"signature": signature}]}),
    ];
    deltas.extend(pieces(&step.text).iter().map(|piece| json!({"content": piece})));
    for (index, (name, input)) in step.calls.iter().enumerate() {
        deltas.push(json!({"tool_calls": [{"index": index, "id": format!("call_{serial}_{index}"), "function": {"name": name}}]}));
        deltas.extend(pieces(input).iter().map(
            |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}),
        ));
    }
    let mut chunks: Vec<_> = deltas
        .iter()
        .map(|delta| json!({"id": format!("chat_{serial}"), "choices": [{"delta": delta}]}))
        .collect();
    chunks.push(json!({"choices": [{"delta": {}, "finish_reason": step.stop_reason(["length", "tool_calls", "stop"])}]}));
    chunks.push(json!({"choices": [], "usage": {"prompt_tokens": step.prompt_tokens.unwrap_or(100), "completion_tokens": OUTPUT_TOKENS}}));
    chunks
}

impl Step {
    fn stop_reason(&self, [cut_off, calls, finished]: [&'static str; 3]) -> &'static str {
        match (self.is_cut_off, self.calls.is_empty()) {
            (true, _) => cut_off,
            (false, false) => calls,
            (false, true) => finished,
        }
    }
}
