//! One agent's history. It only grows, and each message is encoded once.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use subagent_format::{CacheTtl, Effort};

use crate::{Block, Message, Model, Role, Usage, wire};

const BYTES_PER_TOKEN: usize = 4;
/// What a large image costs, whatever the size of its encoding.
const IMAGE_TOKENS: u64 = 1600;
/// The reply's size limit for a model that the table does not know.
const DEFAULT_MAX_OUTPUT: u64 = 32_000;

pub fn estimate_tokens(text: &str) -> u64 {
    text.len().div_ceil(BYTES_PER_TOKEN) as u64
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
}

/// What every request of a conversation starts with.
#[derive(Debug, Clone, Default)]
pub struct Preamble {
    pub system: String,
    pub tools: Vec<Arc<ToolSpec>>,
    /// Tools that Anthropic's server runs itself.
    pub server_tools: Vec<Value>,
    pub effort: Option<Effort>,
    pub cache_ttl: Option<CacheTtl>,
}

#[derive(Clone)]
pub struct Conversation {
    model: Model,
    preamble: Arc<Preamble>,
    head: Bytes,
    messages: Vec<(Arc<Message>, Bytes)>,
    tokens: u64,
}

impl Conversation {
    pub fn new(model: Model, preamble: Arc<Preamble>) -> Conversation {
        let cache_ttl = preamble.cache_ttl.filter(|_| model.is_claude());
        let preamble = if cache_ttl == preamble.cache_ttl {
            preamble
        } else {
            Arc::new(Preamble { cache_ttl, ..Preamble::clone(&preamble) })
        };
        let for_window = model.facts.window.map_or(DEFAULT_MAX_OUTPUT, |window| window / 2);
        let max_output = model.facts.max_output.unwrap_or(for_window.min(DEFAULT_MAX_OUTPUT));
        let head = wire::of(&model).head(&model, &preamble, max_output);
        let tokens = head.len().div_ceil(BYTES_PER_TOKEN) as u64;
        Conversation { model, preamble, head: head.into(), messages: Vec::new(), tokens }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn preamble(&self) -> &Arc<Preamble> {
        &self.preamble
    }

    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Arc<Message>> {
        self.messages.iter().map(|(message, _)| message)
    }

    /// The server's last count, plus an estimate for what came after it.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// Two user messages in a row become one, since chat templates want the roles to alternate.
    pub fn push(&mut self, mut message: Arc<Message>) {
        self.tokens = self.tokens.saturating_add(estimate_blocks(&message.content));
        if let Some((last, _)) =
            self.messages.pop_if(|(last, _)| last.role == Role::User && message.role == Role::User)
        {
            message = Arc::new(Message::user([last.content.as_slice(), &message.content].concat()));
        }
        let mut encoded = Vec::new();
        if !self.messages.is_empty() || !self.head.ends_with(b"[") {
            encoded.push(b',');
        }
        wire::of(&self.model).encode(&message, &mut encoded);
        self.messages.push((message, encoded.into_boxed_slice().into()));
    }

    /// Replaces the estimate with the count that came with the reply just pushed.
    pub fn recount(&mut self, usage: &Usage) {
        if usage.prompt_tokens() > 0 {
            self.tokens = usage.total_tokens();
        }
    }

    /// The same history under another model or preamble. Thinking is bound to both, so it is left out.
    pub fn moved_to(&self, model: Model, preamble: Arc<Preamble>) -> Conversation {
        let mut moved = Conversation::new(model, preamble);
        for message in self.messages().filter(|message| !message.is_blank()) {
            let portable =
                message.content.iter().filter(|block| !matches!(block, Block::Opaque(_)));
            moved.push(Arc::new(Message {
                role: message.role,
                content: portable.cloned().collect(),
            }));
        }
        moved
    }

    /// The request body, as pieces that share the stored bytes.
    pub(crate) fn body(&self) -> Vec<Bytes> {
        let mut pieces = Vec::with_capacity(self.messages.len() + 4);
        pieces.push(self.head.clone());
        pieces.extend(self.messages.iter().map(|(_, bytes)| bytes.clone()));
        // The newest mark writes the cache. The one before it finds the last request's entry,
        // however many blocks this turn added.
        let users =
            self.messages.iter().enumerate().rev().filter(|(_, (m, _))| m.role == Role::User);
        for (index, (_, bytes)) in users.take(2) {
            if let Some(marked) =
                wire::of(&self.model).with_cache_mark(bytes, self.preamble.cache_ttl)
            {
                pieces.splice(index + 1..index + 2, marked);
            }
        }
        pieces.push(Bytes::from_static(b"]}"));
        pieces
    }
}

fn estimate_blocks(blocks: &[Block]) -> u64 {
    let estimate = |block: &Block| match block {
        Block::Text { text } => estimate_tokens(text),
        Block::Image { .. } => IMAGE_TOKENS,
        Block::ToolUse(call) => estimate_tokens(&call.input.to_string()),
        Block::ToolResult(result) => estimate_blocks(&result.content),
        Block::Opaque(_) => 0,
    };
    blocks.iter().map(estimate).sum()
}
