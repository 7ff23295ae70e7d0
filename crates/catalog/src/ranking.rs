//! BM25 over agents' names and descriptions. It only shortlists; the model chooses.

use std::collections::HashMap;

use crate::Agent;
use crate::listing::without_examples;

const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;
/// A word in a name counts as this many in a description.
const NAME_WEIGHT: f32 = 3.0;
/// Words are compared by their first letters, so that "testing" finds "tests".
const STEM_CHARS: usize = 5;

type Stem = [char; STEM_CHARS];

fn stems(text: &str) -> impl Iterator<Item = Stem> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(|word| {
        let word = ["ing", "ed", "er", "s"]
            .iter()
            .find_map(|end| word.strip_suffix(end).filter(|rest| rest.len() > 2))
            .unwrap_or(word);
        let mut letters = word.chars().flat_map(char::to_lowercase);
        std::array::from_fn(|_| letters.next().unwrap_or_default())
    })
}

/// The agents that share a word with the query, best first.
pub fn rank<'a>(agents: &[&'a Agent], query: &str) -> Vec<&'a Agent> {
    let mut terms: HashMap<Stem, usize> = HashMap::new();
    for stem in stems(query) {
        let next = terms.len();
        terms.entry(stem).or_insert(next);
    }
    let mut agents_with = vec![0.0; terms.len()];
    let documents: Vec<(f32, HashMap<usize, f32>)> = agents
        .iter()
        .map(|agent| {
            let description =
                without_examples(agent.definition.description.as_deref().unwrap_or_default());
            let (mut length, mut counts) = (0.0, HashMap::new());
            for (text, weight) in [(agent.name.as_str(), NAME_WEIGHT), (&description, 1.0)] {
                for stem in stems(text) {
                    length += weight;
                    if let Some(term) = terms.get(&stem) {
                        *counts.entry(*term).or_default() += weight;
                    }
                }
            }
            counts.keys().for_each(|term| agents_with[*term] += 1.0);
            (length, counts)
        })
        .collect();

    let total = documents.len() as f32;
    let mean_length = documents.iter().map(|(length, _)| length).sum::<f32>() / total;
    let score = |(length, counts): &(f32, HashMap<usize, f32>)| -> f64 {
        let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / mean_length);
        let term_score = |(term, count): (&usize, &f32)| {
            let rarity: f32 =
                (1.0 + (total - agents_with[*term] + 0.5) / (agents_with[*term] + 0.5)).ln();
            f64::from(rarity * count / (count + damping))
        };
        counts.iter().map(term_score).sum()
    };
    let mut scored: Vec<_> =
        documents.iter().map(score).zip(agents).filter(|(score, _)| *score > 0.0).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().map(|(_, agent)| *agent).collect()
}
