//! Completes `@agent` anywhere, and `/command` at the start of a prompt.

use std::sync::Arc;

use parking_lot::Mutex;
use reedline::{Completer, CompletionResult, Span, Suggestion};
use subagent_catalog::Agents;
use subagent_runtime::Session;

use super::slash::COMMANDS;
use crate::terminal;
use crate::text::{one_line, plain};

const MAX_SUGGESTIONS: usize = 200;

#[derive(Clone, Default)]
pub struct Completions(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    agents: Arc<Agents>,
    skills: Vec<String>,
}

impl Completions {
    pub fn refresh(&self, session: &Session) {
        *self.0.lock() = Known {
            agents: session.rescan_agents(),
            skills: session.skills().by_name.keys().cloned().collect(),
        };
    }
}

impl Completer for Completions {
    fn complete(&mut self, line: &str, position: usize) -> CompletionResult {
        let word = line[..position].rsplit(char::is_whitespace).next().unwrap_or_default();
        let (known, span) = (self.0.lock(), Span::new(position - word.len(), position));
        let mut found: Vec<(String, &str)> = if word.starts_with('@') {
            let agents = known.agents.listed().map(|listed| &listed.agent);
            agents
                .map(|agent| {
                    (
                        mention(&agent.name),
                        agent.definition.description.as_deref().unwrap_or_default(),
                    )
                })
                .collect()
        } else if word.starts_with('/') && span.start == 0 {
            let commands = COMMANDS
                .iter()
                .filter(|(usage, _)| !usage.contains(' '))
                .map(|(name, help)| ((*name).to_owned(), *help));
            commands
                .chain(known.skills.iter().map(|name| (format!("/{name}"), "a skill")))
                .collect()
        } else {
            Vec::new()
        };
        let typed = word.get(1..).unwrap_or_default().to_lowercase();
        found.retain(|(value, _)| value.to_lowercase().contains(&typed));
        found.sort_by_key(|(value, _)| !value.starts_with(word));
        found.truncate(MAX_SUGGESTIONS);
        let widest =
            found.iter().map(|(value, _)| console::measure_text_width(value)).max().unwrap_or(0);
        let room = terminal::columns().saturating_sub(widest + 4).max(1);
        let suggestions = found.iter().map(|(value, help)| Suggestion {
            value: plain(value).into_owned(),
            description: Some(one_line(help, room)),
            span,
            append_whitespace: true,
            ..Suggestion::default()
        });
        CompletionResult::fresh(suggestions.collect::<Vec<_>>())
    }
}

fn mention(name: &str) -> String {
    if name.contains(|c: char| c.is_whitespace() || ",;!?)'".contains(c)) {
        format!("@\"{name} (agent)\"")
    } else {
        format!("@{name}")
    }
}
