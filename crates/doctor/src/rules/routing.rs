//! Whether a model can tell from the description when to pick the agent.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use subagent_catalog::{LISTING_BUDGET_TOKENS, without_examples};
use subagent_format::Key;
use subagent_model::estimate_tokens;

use super::{Check, Report, Rule};
use crate::File;
use crate::Level::{Hint, Warning};
use crate::check::Surroundings;
use crate::finding::Lint;
use crate::prose::{Prose, pattern};

/// The share of their word pairs that two descriptions must have in common, in percent.
const ALIKE_PERCENT: usize = 70;
/// How many of a description's lowest hashes are looked up. Alike descriptions share one of them.
const PROBES: usize = 3;

pub(super) const RULES: &[Rule] = &[
    Rule {
        name: "no-trigger",
        level: Hint,
        about: "A description that says what the agent is, and never when to use it.",
        check: Check::English(no_trigger),
    },
    Rule {
        name: "trigger-in-body",
        level: Hint,
        about: "When to use the agent is said only in its body, which the parent never sees.",
        check: Check::English(trigger_in_body),
    },
    Rule {
        name: "alike-descriptions",
        level: Hint,
        about: "Two agents whose descriptions are too alike to tell apart.",
        check: Check::Together(alike_descriptions),
    },
    Rule {
        name: "description-budget",
        level: Warning,
        about: "Descriptions that total over 15,000 tokens, with the largest named.",
        check: Check::Together(description_budget),
    },
];

fn has_trigger(prose: &Prose) -> bool {
    let trigger = pattern!(
        r"\b(when|whenever|after|before|proactively|must be used|invoked?|triggers?|triggered|activates?|activated|dispatched|spawned|if you|if the)\b"
        r"|\buse (it |this |this agent )?(for|to|on|during|as|in|at|immediately|only)\b|\b(ideal|best|perfect|useful|used|not) (for|by|to)\b|<example"
    );
    trigger.is_match(&prose.description)
}

fn trigger_heading(prose: &Prose) -> Option<subagent_format::Span> {
    prose.find(pattern!(r"(?m)^#{1,2} (when to (use|invoke|activate)( this agent| me)?|activation( triggers)?|triggers)[:* ]*\r?$|\buse this agent when\b"))
}

fn no_trigger(file: &File, prose: &Prose, lint: &mut Lint) {
    if !prose.description.is_empty() && !has_trigger(prose) && trigger_heading(prose).is_none() {
        lint.report(
            file.value_span(Key::Description),
            "this says what the agent is, but not when to pick it",
        )
        .help("add a sentence such as \"Use when …\", and say what it is not for");
    }
}

fn trigger_in_body(_: &File, prose: &Prose, lint: &mut Lint) {
    if let Some(span) = (!has_trigger(prose)).then(|| trigger_heading(prose)).flatten() {
        lint.report(span, "the model that picks an agent sees only its description, never this")
            .help("move these triggers into `description`");
    }
}

fn word_pairs(file: &File) -> Vec<u64> {
    let description =
        without_examples(file.agent().description.as_deref().unwrap_or_default()).to_lowercase();
    let words: Vec<_> =
        description.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let hash = |pair: &[&str]| {
        let mut hasher = DefaultHasher::new();
        pair.hash(&mut hasher);
        hasher.finish()
    };
    let mut pairs: Vec<_> = words.windows(2).map(hash).collect();
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

/// Each file is compared with a few earlier ones that share a low hash, so the work stays linear.
fn alike_descriptions(files: &[&File], around: &Surroundings, report: Report) {
    let pairs: Vec<_> = files.iter().map(|file| word_pairs(file)).collect();
    let mut earlier: HashMap<u64, Vec<usize>> = HashMap::new();
    for (index, (file, own)) in files.iter().zip(&pairs).enumerate() {
        let is_alike = |other: &&usize| {
            let shared =
                own.iter().filter(|pair| pairs[**other].binary_search(pair).is_ok()).count();
            files[**other].agent().name != file.agent().name
                && shared * 100 >= (own.len() + pairs[**other].len() - shared) * ALIKE_PERCENT
        };
        let candidates = own
            .iter()
            .take(PROBES)
            .filter_map(|hash| earlier.get(hash))
            .flat_map(|bucket| bucket.iter().rev().take(PROBES));
        if let Some(other) = candidates.into_iter().find(is_alike).map(|other| files[*other]) {
            let message = format!(
                "this reads almost the same as the description in {}; say in each what sets it apart",
                around.catalog.host.show(&other.path)
            );
            report(file, file.value_span(Key::Description), message);
        }
        own.iter().take(PROBES).for_each(|hash| earlier.entry(*hash).or_default().push(index));
    }
}

fn description_budget(files: &[&File], _: &Surroundings, report: Report) {
    let tokens =
        |file: &File| estimate_tokens(file.agent().description.as_deref().unwrap_or_default());
    let total: u64 = files.iter().map(|file| tokens(file)).sum();
    if total <= LISTING_BUDGET_TOKENS {
        return;
    }
    let mut largest = files.to_vec();
    largest.sort_by_key(|file| std::cmp::Reverse(tokens(file)));
    let named: Vec<_> = largest
        .iter()
        .take(5)
        .map(|file| format!("`{}` ({})", file.name.as_deref().unwrap_or_default(), tokens(file)))
        .collect();
    let message = format!(
        "these descriptions total about {total} tokens, over the budget of {LISTING_BUDGET_TOKENS}; Claude Code sends them all with every request. Shorten the largest: {}",
        named.join(", ")
    );
    report(largest[0], largest[0].key_span(Key::Description), message);
}
