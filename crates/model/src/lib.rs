//! Talks to model servers in two wire formats: Anthropic Messages and OpenAI Chat Completions.
//!
//! [`Models`] turns a name into a [`Model`]. A [`Conversation`] encodes each message once, and a
//! [`Client`] sends it and retries what is transient.

mod cache;
mod client;
mod conversation;
mod error;
mod facts;
mod http;
mod local;
mod message;
mod models;
mod provider;
mod usage;
mod wire;

pub use cache::ReplyCache;
pub use client::{Client, Patience, Progress, Retry};
pub use conversation::{Conversation, Preamble, ToolSpec, estimate_tokens};
pub use error::{ErrorKind, ModelError};
pub use facts::Facts;
pub use http::{Http, root_cause};
pub use message::{Block, ImageSource, Message, Reply, Role, Stop, ToolCall, ToolResult};
pub use models::{CLAUDE_FAMILIES, ChoiceError, Model, ModelConfig, Models};
pub use provider::{Provider, ProviderConfig, Variables, WireFormat};
pub use usage::Usage;
