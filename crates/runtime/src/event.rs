//! What a front end is told while agents work.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use subagent_format::Color;
use subagent_model::{Reply, Retry, ToolCall, ToolResult};
use subagent_plan::Plan;

use crate::{Denial, Report};

/// Which agent an event is about, and where it stands in the tree.
#[derive(Debug, Clone)]
pub struct RunInfo {
    pub id: String,
    pub name: String,
    /// 0 for the main agent.
    pub depth: u32,
    pub parent_id: Option<String>,
    /// The `Agent` call that started it.
    pub call_id: Option<String>,
    /// A few words on its task.
    pub description: String,
    pub color: Option<Color>,
    pub is_background: bool,
}

#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// `servers` has each configured MCP server with its status.
    Started {
        plan: &'a Plan,
        tools: &'a [&'a str],
        servers: &'a [(&'a str, &'a str)],
    },
    /// A piece of the reply that is being streamed.
    Text(&'a str),
    Reply {
        reply: &'a Reply,
        model: &'a str,
    },
    /// The request failed and will be sent again. Text streamed for it is void.
    Retry(&'a Retry),
    CallStarted {
        call: &'a ToolCall,
        subject: &'a str,
    },
    CallFinished {
        result: &'a ToolResult,
        details: &'a Value,
    },
    Denied(&'a Denial),
    Compacted {
        trigger: &'a str,
        tokens_before: u64,
    },
    Finished(&'a Report),
}

/// It is called on the runtime's thread, so it should return quickly.
pub trait Observer: Send + Sync {
    fn event(&self, _run: &RunInfo, _event: Event) {}

    /// Something was left out, ignored or replaced. Each text comes once.
    fn notice(&self, _text: &str) {}

    /// Whether `CallFinished` should carry details, which take time to build.
    fn wants_details(&self) -> bool {
        false
    }
}

impl Observer for () {}

pub(crate) struct Events {
    pub observer: Arc<dyn Observer>,
    noticed: Mutex<HashSet<String>>,
}

impl Events {
    pub fn new(observer: Arc<dyn Observer>) -> Events {
        Events { observer, noticed: Mutex::default() }
    }

    pub fn notice(&self, text: &str) {
        if self.noticed.lock().insert(text.to_owned()) {
            self.observer.notice(text);
        }
    }

    pub fn notices<'a>(&self, texts: impl IntoIterator<Item = &'a String>) {
        texts.into_iter().for_each(|text| self.notice(text));
    }
}
