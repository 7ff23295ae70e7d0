//! A conversation together with its transcript, so that the two cannot drift apart.
//!
//! Every change is a [`Record`] that is first stored and then applied. Resuming applies the stored
//! records in the same way.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use subagent_model::{
    Block, Conversation, Message, Model, Preamble, Reply, Role, ToolCall, ToolResult,
    estimate_tokens,
};
use subagent_tools::Output;

use crate::Denial;
use crate::family::Letter;
use crate::transcript::{Record, Transcript, now};

const NEVER_STARTED: &str = "Not run: the agent was stopped before this call started.";
const INTERRUPTED: &str = "Interrupted, outcome unknown. The call was not run again; check what it did before you repeat it.";

pub(crate) struct History {
    pub conversation: Conversation,
    transcript: Arc<Transcript>,
    /// The opening and each later task or instruction, which compaction keeps word for word.
    standing: Vec<Vec<Block>>,
    /// The calls of the last reply that have started, each with its result once it has one.
    open_calls: Mutex<HashMap<String, Option<ToolResult>>>,
}

fn blocks(texts: impl IntoIterator<Item = String>) -> Vec<Block> {
    texts.into_iter().filter(|text| !text.trim().is_empty()).map(Block::text).collect()
}

impl History {
    pub fn new(conversation: Conversation, transcript: Arc<Transcript>) -> History {
        History { conversation, transcript, standing: Vec::new(), open_calls: Mutex::default() }
    }

    fn record(&mut self, record: Record) {
        self.transcript.write(&record);
        self.apply(record);
    }

    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Preamble { system, tools, .. } => {
                self.close_calls();
                let preamble = Preamble {
                    system: system.into_owned(),
                    tools: tools.into_owned(),
                    ..Preamble::clone(self.conversation.preamble())
                };
                self.conversation = self
                    .conversation
                    .moved_to(self.conversation.model().clone(), Arc::new(preamble));
            }
            Record::Inherited { messages } => {
                messages.into_iter().for_each(|message| self.conversation.push(message))
            }
            Record::Input { content, is_standing, .. } => {
                self.close_calls();
                self.standing.extend(is_standing.then(|| content.clone()));
                self.conversation.push(Arc::new(Message::user(content)));
            }
            Record::Reply { message, usage, .. } => {
                self.close_calls();
                if !message.is_blank() {
                    self.conversation.push(message);
                    self.conversation.recount(&usage);
                }
            }
            Record::Compacted { content, .. } => {
                self.open_calls.lock().clear();
                self.conversation = Conversation::new(
                    self.conversation.model().clone(),
                    self.conversation.preamble().clone(),
                );
                self.conversation.push(Arc::new(Message::user(content)));
            }
            call => self.apply_to_open_calls(call),
        }
    }

    fn apply_to_open_calls(&self, record: Record) {
        match record {
            Record::Call { id, .. } => _ = self.open_calls.lock().insert(id.into_owned(), None),
            Record::Result { result, .. } => {
                _ = self.open_calls.lock().insert(result.tool_use_id.clone(), Some(result))
            }
            _ => {}
        }
    }

    /// Goes on under this model and preamble. Earlier thinking is bound to the old ones, and is dropped.
    pub fn switch_to(&mut self, model: Model, preamble: Arc<Preamble>) {
        self.close_calls();
        let (system, tools) =
            (Cow::Borrowed(preamble.system.as_str()), Cow::Borrowed(preamble.tools.as_slice()));
        self.transcript.write(&Record::Preamble { model: model.to_string(), system, tools });
        self.conversation = self.conversation.moved_to(model, preamble);
    }

    /// Starts from a copy of another agent's history, whose open calls get `stand_in` as their result.
    pub fn inherit(&mut self, other: &Conversation, stand_in: &str) {
        let mut messages: Vec<_> = other.messages().cloned().collect();
        let result = |call: &ToolCall| {
            Block::ToolResult(ToolResult {
                tool_use_id: call.id.clone(),
                content: vec![Block::text(stand_in)],
                is_error: false,
            })
        };
        let results: Vec<_> =
            messages.last().into_iter().flat_map(|last| last.calls()).map(result).collect();
        messages.push(Arc::new(Message::user(results)));
        self.record(Record::Inherited { messages });
    }

    fn input(&mut self, content: Vec<Block>, is_standing: bool, delivers: Vec<String>) {
        if !content.is_empty() {
            self.record(Record::Input { content, is_standing, delivers });
        }
    }

    /// A task or an instruction, which outlasts compaction.
    pub fn instruct(&mut self, texts: impl IntoIterator<Item = String>) {
        self.input(blocks(texts), true, Vec::new());
    }

    pub fn tell(&mut self, texts: impl IntoIterator<Item = String>) {
        self.input(blocks(texts), false, Vec::new());
    }

    /// One record holds both the reports and the fact of their delivery.
    pub fn deliver(&mut self, letters: Vec<Letter>) {
        let delivers = letters.iter().filter_map(|letter| letter.delivers.clone()).collect();
        self.input(blocks(letters.into_iter().map(|letter| letter.text)), false, delivers);
    }

    pub fn add_reply(&mut self, reply: Reply) -> Arc<Message> {
        let message = Arc::new(reply.message);
        self.record(Record::Reply {
            at: now(),
            message: message.clone(),
            stop: reply.stop,
            usage: reply.usage,
        });
        message
    }

    /// Restarts from the opening, as many of the newest later tasks as fit in `room` tokens, and the summary.
    pub fn restart_from(&mut self, summary: String, mut room: u64) {
        let (opening, later) = self.standing.split_at(self.standing.len().min(1));
        let fits = |(index, input): &(usize, &Vec<Block>)| {
            room = room.saturating_sub(estimate_tokens(&Block::join_text(input)));
            room > 0 || *index == 0
        };
        let kept = later.iter().rev().enumerate().take_while(fits).count();
        let content = opening
            .iter()
            .chain(&later[later.len() - kept..])
            .flatten()
            .cloned()
            .chain([Block::text(summary)])
            .collect();
        self.record(Record::Compacted {
            at: now(),
            tokens_before: self.conversation.tokens(),
            content,
        });
    }

    /// Whether the model has had the last word.
    pub fn is_answered(&self) -> bool {
        self.conversation
            .messages()
            .next_back()
            .is_some_and(|message| message.role == Role::Assistant)
    }

    pub fn call_started(&self, call: &ToolCall, subject: &str) {
        let subject = &subject[..subject.floor_char_boundary(200)];
        let record =
            Record::Call { at: now(), id: Cow::Borrowed(&call.id), subject: subject.into() };
        self.transcript.write(&record);
        self.apply_to_open_calls(record);
    }

    pub fn call_finished(&self, result: ToolResult, output: &Output, denial: Option<Denial>) {
        let record = Record::Result {
            at: now(),
            result,
            files_changed: output.changed_files.clone(),
            denial,
        };
        self.transcript.write(&record);
        self.apply_to_open_calls(record);
    }

    /// Answers every call of the last reply, in order, whether or not it got to finish.
    pub fn close_calls(&mut self) {
        let mut open = std::mem::take(&mut *self.open_calls.lock());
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
