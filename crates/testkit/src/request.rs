//! A request that the fake received, readable in the same way for both formats.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Anthropic,
    OpenAi,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub format: Format,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    pub arrived: Instant,
}

#[derive(Debug, Clone)]
pub struct ToolOutcome {
    pub text: String,
    pub is_error: bool,
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text_of(content: &Value) -> String {
    let parts = items(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().map_or_else(|| parts.collect::<Vec<_>>().join("\n\n"), str::to_owned)
}

impl Request {
    pub fn messages(&self) -> &[Value] {
        items(&self.body["messages"])
    }

    fn with_role(&self, role: &'static str) -> impl Iterator<Item = &Value> {
        self.messages().iter().filter(move |message| message["role"] == role)
    }

    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    pub fn system(&self) -> String {
        self.with_role("system")
            .next()
            .map_or_else(|| text_of(&self.body["system"]), |m| text_of(&m["content"]))
    }

    /// The name in the system prompt's [`crate::body_of`], or `main`.
    pub fn agent(&self) -> String {
        let system = self.system();
        let name = system.split_once("[body of ").and_then(|(_, rest)| rest.split_once(']'));
        name.map_or("main", |(name, _)| name).to_owned()
    }

    /// How many replies the history holds.
    pub fn turn(&self) -> usize {
        self.with_role("assistant").count()
    }

    pub fn tools(&self) -> Vec<&str> {
        let tools = items(&self.body["tools"]).iter();
        tools
            .filter_map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str()))
            .collect()
    }

    /// All that the user's side said, apart from tool results.
    pub fn user_text(&self) -> String {
        let texts = self.with_role("user").map(|message| text_of(&message["content"]));
        texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    pub fn results(&self) -> Vec<ToolOutcome> {
        let blocks = self.with_role("user").flat_map(|message| items(&message["content"]));
        let blocks = blocks.filter(|block| block["type"] == "tool_result");
        let outcome = |result: &Value| {
            let text = text_of(&result["content"]);
            let flagged = text.strip_prefix("Error: ").filter(|_| self.format == Format::OpenAi);
            ToolOutcome {
                is_error: result["is_error"] == true || flagged.is_some(),
                text: flagged.unwrap_or(&text).to_owned(),
            }
        };
        blocks.chain(self.with_role("tool")).map(outcome).collect()
    }

    /// Whether the text stands anywhere in the request.
    pub fn has(&self, text: &str) -> bool {
        let encoded = Value::from(text).to_string();
        self.body.to_string().contains(&encoded[1..encoded.len() - 1])
    }
}
