//! What the fake model does in one turn.

use std::time::Duration;

use serde_json::{Value, json};

#[derive(Debug, Clone, Default)]
pub struct Step {
    pub(crate) text: String,
    /// Each call's name, and its input as the JSON text to stream.
    pub(crate) calls: Vec<(String, String)>,
    pub(crate) is_cut_off: bool,
    pub(crate) delay: Duration,
    pub(crate) prompt_tokens: Option<u64>,
    /// The first requests for this step get these instead, one each.
    pub(crate) faults: Vec<Fault>,
}

#[derive(Debug, Clone)]
pub enum Fault {
    Status(u16),
    /// A 429 that asks for this many seconds.
    RetryAfter(f64),
    ContextFull,
    /// The connection drops after this many events.
    Cut(usize),
    /// Nothing more comes after this many events.
    Stall(usize),
    ErrorEvent,
    Empty,
    /// Text that never ends.
    Endless,
    /// This exact stream.
    Raw(String),
}

pub fn say(text: impl Into<String>) -> Step {
    Step { text: text.into(), ..Step::default() }
}

pub fn call(tool: &str, input: Value) -> Step {
    Step::default().and_raw(tool, &input.to_string())
}

pub fn delegate(agent: &str, task: &str) -> Step {
    call("Agent", json!({"subagent_type": agent, "description": "a task", "prompt": task}))
}

pub fn read(path: &str) -> Step {
    call("Read", json!({"file_path": path}))
}

pub fn write(path: &str, content: &str) -> Step {
    call("Write", json!({"file_path": path, "content": content}))
}

pub fn bash(command: &str) -> Step {
    call("Bash", json!({"command": command}))
}

impl Step {
    /// Adds the other step's calls to this turn.
    pub fn and(mut self, other: Step) -> Step {
        self.calls.extend(other.calls);
        self
    }

    /// Adds a call whose input need not be JSON.
    pub fn and_raw(mut self, tool: &str, input: &str) -> Step {
        self.calls.push((tool.to_owned(), input.to_owned()));
        self
    }

    /// Sets one more input field on the last call.
    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Step {
        let (_, text) = self.calls.last_mut().expect("the step has a call");
        let mut input: Value = serde_json::from_str(text).expect("its input is JSON");
        input[field] = value.into();
        *text = input.to_string();
        self
    }

    /// Ends at the output limit.
    pub fn cut_off(self) -> Step {
        Step { is_cut_off: true, ..self }
    }

    pub fn delayed(self, milliseconds: u64) -> Step {
        Step { delay: Duration::from_millis(milliseconds), ..self }
    }

    /// Reports this prompt size instead of 100.
    pub fn costing(self, prompt_tokens: u64) -> Step {
        Step { prompt_tokens: Some(prompt_tokens), ..self }
    }

    pub fn after(mut self, faults: impl IntoIterator<Item = Fault>) -> Step {
        self.faults.extend(faults);
        self
    }
}

impl FromIterator<Step> for Step {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Step {
        steps.into_iter().fold(Step::default(), Step::and)
    }
}
