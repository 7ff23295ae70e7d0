//! A conversation together with its transcript, so that the two cannot drift apart.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use subagent_model::{Block, Conversation, Message, Reply, Role, ToolCall, ToolResult};
use subagent_tools::Output;

use crate::transcript::{Record, Transcript, now};
use crate::{Denial, lock};

const NEVER_STARTED: &str = "Not run: the agent was stopped before this call started.";
const INTERRUPTED: &str = "Interrupted, outcome unknown. The call was not run again; check what it did before you repeat it.";

pub(crate) struct History {
    pub conversation: Conversation,
    pub transcript: Arc<Transcript>,
    /// The calls of the last reply that have started, each with its result once it has one.
    open_calls: Mutex<HashMap<String, Option<ToolResult>>>,
}

impl History {
    pub fn new(conversation: Conversation, transcript: Arc<Transcript>) -> History {
        let history = History { conversation, transcript, open_calls: Mutex::default() };
        history.record_preamble();
        history
    }

    fn record_preamble(&self) {
        let preamble = self.conversation.preamble();
        self.transcript.write(&Record::Preamble {
            model: self.conversation.model().to_string(),
            system: Cow::Borrowed(&preamble.system),
            tools: Cow::Borrowed(&preamble.tools),
        });
    }

    pub fn tell(&mut self, texts: impl IntoIterator<Item = String>) {
        let content: Vec<_> =
            texts.into_iter().filter(|text| !text.trim().is_empty()).map(Block::text).collect();
        if !content.is_empty() {
            self.transcript.write(&Record::Input { content: Cow::Borrowed(&content) });
            self.conversation.push(Arc::new(Message::user(content)));
        }
    }

    pub fn add_reply(&mut self, reply: Reply) -> Arc<Message> {
        let Reply { message, stop, usage, .. } = reply;
        self.transcript.write(&Record::Reply {
            at: now(),
            message: Cow::Borrowed(&message),
            stop,
            usage,
        });
        let message = Arc::new(message);
        if !message.is_blank() {
            self.conversation.push(message.clone());
            self.conversation.recount(&usage);
        }
        message
    }

    pub fn call_started(&self, call: &ToolCall, subject: &str) {
        let subject = &subject[..subject.floor_char_boundary(200)];
        self.transcript.write(&Record::Call {
            at: now(),
            id: Cow::Borrowed(&call.id),
            subject: subject.into(),
        });
        lock(&self.open_calls).insert(call.id.clone(), None);
    }

    pub fn call_finished(&self, result: ToolResult, output: &Output, denial: Option<Denial>) {
        let files_changed = output.changed_files.iter().cloned().collect();
        self.transcript.write(&Record::Result {
            at: now(),
            result: Cow::Borrowed(&result),
            files_changed,
            denial,
        });
        lock(&self.open_calls).insert(result.tool_use_id.clone(), Some(result));
    }

    /// Answers every call of the last reply, in order, whether or not it got to finish.
    pub fn close_calls(&mut self) {
        let mut open = std::mem::take(&mut *lock(&self.open_calls));
        let last = self
            .conversation
            .messages()
            .next_back()
            .filter(|message| message.role == Role::Assistant);
        let answer = |call: &ToolCall| {
            let stand_in = |text| ToolResult {
                tool_use_id: call.id.clone(),
                content: vec![Block::text(text)],
                is_error: true,
            };
            Block::ToolResult(match open.remove(&call.id) {
                Some(result) => result.unwrap_or_else(|| stand_in(INTERRUPTED)),
                None => stand_in(NEVER_STARTED),
            })
        };
        let results: Vec<_> =
            last.into_iter().flat_map(|message| message.calls()).map(answer).collect();
        if !results.is_empty() {
            self.conversation.push(Arc::new(Message::user(results)));
        }
    }
}
