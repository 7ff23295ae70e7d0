//! Descriptions are prose, and are often not valid YAML. This reads them as prose.

use crate::frontmatter::Line;
use crate::{Key, Keyword};

/// Lower-case labels that belong to example dialogue, not to the frontmatter.
const DIALOGUE_LABELS: [&str; 6] = ["user", "assistant", "human", "commentary", "http", "https"];

/// Whether `word:` at the start of a line carries on the description above it.
pub(crate) fn is_prose_label(word: &str) -> bool {
    let is_key =
        || Key::from_word(word).is_some() || Key::misspelt_as(word).is_some_and(Key::is_limit);
    let is_label = !word.starts_with(char::is_lowercase) || word.contains(' ');
    DIALOGUE_LABELS.contains(&word) || (is_label && !is_key())
}

/// For each line, whether it stands between an `<example>` and its `</example>`.
pub(crate) fn inside_examples(lines: &[Line]) -> Vec<bool> {
    let mut inside = vec![false; lines.len()];
    let mut opened = None;
    for (index, line) in lines.iter().enumerate() {
        let (open, close) = (line.text.rfind("<example>"), line.text.rfind("</example>"));
        let reopens_first = line.text.find("<example>").is_some_and(|first| Some(first) < close);
        if let Some(start) = opened.filter(|_| close.is_some() && !reopens_first) {
            inside[start..=index].fill(true);
        }
        if open.is_some() || close.is_some() {
            opened = (open > close).then_some(index + 1);
        }
    }
    inside
}

/// Joins the lines of a value as YAML would, but keeps the breaks around tags, lists and dialogue.
pub(crate) fn join_prose(first: &str, rest: &[Line]) -> String {
    let first = first.trim();
    let is_literal = matches!(first, "|" | "|-" | "|+");
    let is_header = is_literal || matches!(first, ">" | ">-" | ">+");
    let mut text = if is_header { String::new() } else { first.to_owned() };
    for line in rest {
        let words = line.text.trim();
        if words.is_empty() {
            text.push('\n');
        } else if !text.is_empty() && (is_literal || !text.ends_with('\n')) {
            let keeps_break = is_literal
                || text.ends_with('>')
                || words.starts_with(['<', '-'])
                || line.key_and_value().is_some_and(|(label, _)| !label.contains(' '));
            text.push(if keeps_break { '\n' } else { ' ' });
        }
        text.push_str(words);
    }
    strip_quotes(text.trim()).to_owned()
}

pub(crate) fn strip_quotes(text: &str) -> &str {
    [('"', '"'), ('\'', '\''), ('“', '”')]
        .iter()
        .find_map(|(open, close)| text.strip_prefix(*open)?.strip_suffix(*close))
        .unwrap_or(text)
}

/// Claude Code's own wizard writes line breaks as a literal `\n`.
pub(crate) fn unescape_line_breaks(text: &str) -> String {
    text.replace("\\\\n", "\n").replace("\\n", "\n").trim().to_owned()
}
