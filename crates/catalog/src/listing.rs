//! What a delegating model is told about the agents: names and descriptions, never a body.

use std::borrow::Cow;
use std::collections::HashSet;

use subagent_model::estimate_tokens;

use crate::{Agent, framed, rank};

pub const LISTING_BUDGET_TOKENS: u64 = 15_000;
const SHORTLIST_BYTES: usize = 35_000;
/// In a shortlist, more agents described briefly beat fewer described in full.
const BRIEF_BYTES: usize = 400;

pub struct Listing {
    pub text: String,
    /// Some agents are only named, so the model needs the tool that searches them.
    pub is_shortlist: bool,
    /// Set where the listing had to be shrunk.
    pub notice: Option<String>,
}

impl Listing {
    /// `agents` all have a description. `prompt` decides which are described when not all fit.
    pub fn new(agents: &[&Agent], prompt: &str, window: Option<u64>) -> Listing {
        let budget =
            window.map_or(LISTING_BUDGET_TOKENS, |window| LISTING_BUDGET_TOKENS.min(window / 4));
        let tokens: u64 = agents.iter().map(|agent| estimate_tokens(description(agent))).sum();
        let listing = |text: &str, is_shortlist, remedy: Option<&str>| {
            Listing {
            text: framed("agents", &[], text),
            is_shortlist,
            notice: remedy.map(|remedy| {
                format!("the agents' descriptions come to about {tokens} tokens, over the budget of {budget}; {remedy}")
            }),
        }
        };
        if tokens <= budget {
            return listing(
                &agents.iter().map(|agent| entry(agent, description(agent))).collect::<String>(),
                false,
                None,
            );
        }
        let plain: Vec<_> =
            agents.iter().map(|agent| without_examples(description(agent))).collect();
        if plain.iter().map(|text| estimate_tokens(text)).sum::<u64>() <= budget {
            let text: String =
                agents.iter().zip(&plain).map(|(agent, text)| entry(agent, text)).collect();
            return listing(&text, false, Some("their <example> blocks are left out"));
        }
        let text = shortlist(agents, prompt, SHORTLIST_BYTES.min(budget as usize * 4));
        listing(
            &text,
            true,
            Some("the best matches for the prompt are described, and the rest can be searched"),
        )
    }
}

fn description(agent: &Agent) -> &str {
    agent.definition.description.as_deref().unwrap_or_default()
}

fn entry(agent: &Agent, description: &str) -> String {
    format!("- {}: {}\n", agent.name, description.replace('\n', "\n  "))
}

/// One agent's line for a listing, without its examples.
pub fn describe(agent: &Agent) -> String {
    entry(agent, &without_examples(description(agent)))
}

fn shortlist(agents: &[&Agent], prompt: &str, bytes: usize) -> String {
    const NOTES_BYTES: usize = 200;
    let name_bytes = |agent: &&Agent| agent.name.len() + ", ".len();
    // Names come first, unless they would leave no room to describe anything.
    let for_names = agents.iter().map(name_bytes).sum::<usize>().min(bytes * 3 / 4);
    let mut text = String::new();
    let mut described = HashSet::new();
    for agent in rank(agents, prompt) {
        let plain = without_examples(description(agent));
        let brief = &plain[..plain.floor_char_boundary(BRIEF_BYTES)];
        let line = entry(
            agent,
            &if brief.len() < plain.len() { format!("{brief}…") } else { brief.to_owned() },
        );
        if text.len() + line.len() + for_names + NOTES_BYTES > bytes {
            break;
        }
        text.push_str(&line);
        described.insert(&agent.name);
    }
    text.push_str("Other agents, which a search can describe: ");
    let mut others = agents.iter().filter(|agent| !described.contains(&agent.name)).peekable();
    while let Some(agent) =
        others.next_if(|agent| text.len() + name_bytes(agent) + NOTES_BYTES / 2 <= bytes)
    {
        text.extend([&agent.name, ", "]);
    }
    match others.count() {
        0 => text.trim_end_matches(", ").to_owned(),
        unnamed => format!("{text}and {unnamed} more"),
    }
}

pub fn without_examples(description: &str) -> Cow<'_, str> {
    let Some((before, rest)) = description.split_once("<example>") else {
        return description.into();
    };
    let between =
        rest.split("<example>").filter_map(|piece| Some(piece.split_once("</example>")?.1.trim()));
    let before = before
        .trim_end()
        .trim_end_matches("Examples:")
        .trim_end_matches("Specifically:")
        .trim_end();
    let kept: Vec<_> = [before]
        .into_iter()
        .chain(between)
        .filter(|piece| piece.contains(char::is_alphanumeric))
        .collect();
    kept.join(" ").into()
}
