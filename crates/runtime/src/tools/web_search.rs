//! `WebSearch`: a request of its own that uses Anthropic's server tool, so that the agent's history
//! gets only the findings.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use subagent_model::{Block, Conversation, Message, Model, Preamble, Stop, ToolCall, ToolSpec};
use subagent_policy::Action;
use subagent_tools::{Output, Prepared, Tool, Workspace, parse_input, spec};

use crate::thinker::Line;

const SYSTEM: &str = "Search the web for the user's query, and say briefly what the results show.";
const MAX_SEARCHES: u32 = 5;

pub(crate) struct WebSearch {
    pub line: Line,
    pub model: Model,
}

#[derive(Deserialize)]
struct Input {
    query: String,
    #[serde(default)]
    allowed_domains: Vec<String>,
    #[serde(default)]
    blocked_domains: Vec<String>,
}

impl Tool for WebSearch {
    fn spec(&self) -> ToolSpec {
        let domains = json!({"type": "array", "items": {"type": "string"}});
        spec(
            "WebSearch",
            "Search the web.",
            json!({"query": {"type": "string"}, "allowed_domains": domains, "blocked_domains": domains}),
            &["query"],
        )
    }

    fn runs_in_parallel(&self) -> bool {
        true
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let Input { query, allowed_domains, blocked_domains } = parse_input(self, call)?;
        let mut tool =
            json!({"type": "web_search_20250305", "name": "web_search", "max_uses": MAX_SEARCHES});
        match (allowed_domains.is_empty(), blocked_domains.is_empty()) {
            (false, false) => {
                return Err("Give allowed_domains or blocked_domains, not both.".to_owned());
            }
            (false, true) => tool["allowed_domains"] = allowed_domains.into(),
            (true, false) => tool["blocked_domains"] = blocked_domains.into(),
            (true, true) => {}
        }
        let preamble =
            Preamble { system: SYSTEM.to_owned(), server_tools: vec![tool], ..Preamble::default() };
        let mut conversation = Conversation::new(self.model.clone(), Arc::new(preamble));
        conversation.push(Arc::new(Message::user(vec![Block::text(format!("Query: {query}"))])));
        let (line, workspace) = (self.line.clone(), workspace.clone());
        Ok(Prepared::new(Action::External { is_read_only: true }, query, async move {
            let mut findings = String::new();
            for _ in 0..MAX_SEARCHES {
                let reply = line
                    .aside(&conversation)
                    .await
                    .map_err(|ending| ending.error.unwrap_or_default())?;
                findings.extend(reply.message.content.iter().map(describe));
                if reply.stop != Stop::PauseTurn {
                    break;
                }
                conversation.push(Arc::new(reply.message));
            }
            Ok(Output::text(workspace.bounded(&findings)))
        }))
    }
}

fn describe(block: &Block) -> String {
    match block {
        Block::Text { text } => text.clone(),
        Block::Opaque(found) if found["type"] == "web_search_tool_result" => {
            match found["content"].as_array() {
                Some(results) => {
                    let line = |result: &serde_json::Value| {
                        format!(
                            "\n- {} ({})",
                            result["title"].as_str().unwrap_or_default(),
                            result["url"].as_str().unwrap_or_default()
                        )
                    };
                    results.iter().map(line).collect::<String>() + "\n"
                }
                None => format!("\nThe search failed: {}\n", found["content"]["error_code"]),
            }
        }
        _ => String::new(),
    }
}
