//! The many ways to write `tools` and `disallowedTools`.

use std::collections::HashSet;

use serde_json::Value;

use crate::fields::{read_bool, scalar_text};
use crate::{ToolEntry, ToolName};

/// In "all except Write", splitting at spaces would grant the very tool that is excluded.
const NEGATIONS: [&str; 7] = ["no", "not", "except", "but", "without", "never", "excluding"];

pub(crate) fn read_tool_list(value: &Value) -> Result<Vec<ToolEntry>, String> {
    let text = match value {
        Value::Null | Value::Bool(false) => return Ok(Vec::new()),
        Value::String(text) if text.trim().eq_ignore_ascii_case("none") => return Ok(Vec::new()),
        Value::String(text) if text.starts_with('{') => {
            let map = serde_json::from_str(text).map_err(|_| "its `{` is not closed properly")?;
            return read_tool_list(&map);
        }
        Value::String(text) => text.clone(),
        // YAML splits `[Agent(a, b)]` at the comma, so the items are joined and split again.
        Value::Array(items) => items.iter().map(|item| item_text(item) + ", ").collect(),
        Value::Object(map) => {
            let switched_on = map.iter().map(|(name, on)| match read_bool(on) {
                Ok(on) => Ok(if on { format!("{name},") } else { String::new() }),
                Err(_) => Err(format!("`{name}` must be true or false")),
            });
            switched_on.collect::<Result<String, _>>()?
        }
        other => return Err(format!("`{other}` is not a list of tools")),
    };
    let entries = split_tool_list(&text);
    let negates = |entry: &&ToolEntry| {
        let mut words = entry.written.split(|c: char| c.is_whitespace() || c == '(');
        entry.is_unknown() && words.any(|word| NEGATIONS.contains(&word.to_lowercase().as_str()))
    };
    match entries.iter().find(negates) {
        Some(entry) => Err(format!(
            "`{}` reads as an exception; list the tools to leave out under `disallowedTools`",
            entry.written
        )),
        None => Ok(entries),
    }
}

fn item_text(item: &Value) -> String {
    match item {
        // `- Bash(echo a: b)` is a map to YAML.
        Value::Object(map) => {
            map.iter().map(|(key, value)| format!("{key}: {}", item_text(value))).collect()
        }
        Value::Null => String::new(),
        other => scalar_text(other).unwrap_or_else(|_| other.to_string()),
    }
}

/// Splits at commas or spaces outside parentheses, so `Agent(a, b)` stays one entry.
pub fn split_tool_list(text: &str) -> Vec<ToolEntry> {
    let text = text.trim();
    let text = text.strip_prefix('[').unwrap_or(text);
    let text = text.strip_suffix(']').unwrap_or(text);
    let pieces = split_outside_parentheses(text, |c, _| ",;\n，、".contains(c));
    let spaces_separate = pieces.len() == 1;
    let mut entries = Vec::new();
    for piece in pieces {
        let whole = entry(piece);
        let words = split_outside_parentheses(piece.trim(), |c, rest| {
            c.is_whitespace() && !rest.starts_with(|next: char| next == '(' || next.is_whitespace())
        });
        let words: Vec<_> = words.into_iter().filter_map(entry).collect();
        let is_one_name = whole.as_ref().is_some_and(|whole| whole.name == ToolName::All);
        if !is_one_name && (spaces_separate || !words.iter().any(ToolEntry::is_unknown)) {
            entries.extend(words);
        } else {
            entries.extend(whole);
        }
    }
    entries
}

fn entry(piece: &str) -> Option<ToolEntry> {
    let piece = piece.trim();
    let piece = piece.strip_prefix("- ").or(piece.strip_prefix("-\t")).unwrap_or(piece);
    let piece = piece.trim().trim_matches(['"', '\'', '`', '“', '”', '‘', '’']);
    (!piece.is_empty() && piece != "-").then(|| ToolEntry::parse(piece))
}

fn split_outside_parentheses(text: &str, separates: impl Fn(char, &str) -> bool) -> Vec<&str> {
    let (mut pieces, mut start, mut depth) = (Vec::new(), 0, 0usize);
    for (at, c) in text.char_indices() {
        let next = at + c.len_utf8();
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ if depth == 0 && separates(c, &text[next..]) => {
                pieces.push(&text[start..at]);
                start = next;
            }
            _ => {}
        }
    }
    pieces.push(&text[start..]);
    pieces
}

/// What both lists grant. Two different scopes on one tool leave neither.
pub(crate) fn intersect(first: &[ToolEntry], second: &[ToolEntry]) -> Vec<ToolEntry> {
    let identity = |name: &ToolName, scope: Option<&String>| format!("{name:?}{scope:?}");
    let mut seen = HashSet::new();
    let mut both = Vec::new();
    for (list, other) in [(first, second), (second, first)] {
        let other: HashSet<_> = other.iter().map(|e| identity(&e.name, e.scope.as_ref())).collect();
        for entry in list {
            let exact = identity(&entry.name, entry.scope.as_ref());
            let covered = [&exact, &identity(&entry.name, None), &identity(&ToolName::All, None)]
                .iter()
                .any(|wider| other.contains(*wider));
            if covered && seen.insert(exact) {
                both.push(entry.clone());
            }
        }
    }
    both
}
