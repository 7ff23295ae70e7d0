//! Rewrites one value so that every YAML parser, and Claude Code, reads what the author meant.

use serde_json::Value;
use subagent_format::{Field, Key, ToolName, read_yaml};

use crate::File;
use crate::finding::Edit;

/// Claude Code ends the frontmatter at `---` even inside quotes.
pub fn quoted(text: &str) -> String {
    Value::from(text).to_string().replace("---", "-\\x2d-")
}

/// Unquoted where that reads back the same.
pub fn scalar(text: &str) -> String {
    let is_plain = !text.contains("---")
        && read_yaml(&format!("key: {text}")).is_ok_and(|keys| keys["key"] == text);
    if is_plain { text.to_owned() } else { quoted(text) }
}

/// The whole entry, written afresh. `None` where that would lose a comment.
pub(crate) fn rewritten(file: &File, field: &Field) -> Option<Edit> {
    let (agent, source) = (file.agent(), file.source_of(field));
    let after_key = field.key_span.end..source.end;
    let written = &file.text[after_key.clone()];
    let indent = &file.text[source.start..field.key_span.start];
    let value = match field.key {
        Some(Key::Description) => {
            let text = agent.description.as_deref()?;
            let suits_block = written.trim().contains('\n')
                && !text.contains("---")
                && !text.contains(|c: char| c.is_control() && c != '\n');
            let line = |line: &str| {
                if line.is_empty() {
                    file.newline().to_owned()
                } else {
                    format!("{}{indent}  {line}", file.newline())
                }
            };
            if written.lines().any(|line| line.starts_with('#') && !text.contains(line.trim())) {
                return None;
            }
            if suits_block {
                format!("|-{}", text.lines().map(line).collect::<String>())
            } else {
                quoted(text)
            }
        }
        _ if written.contains(" #") || written.contains("\n#") => return None,
        Some(key @ (Key::Tools | Key::DisallowedTools)) => {
            let names: Vec<_> = file
                .entries(key)
                .iter()
                .map(|(entry, _)| if entry.name == ToolName::All { "*" } else { &entry.written })
                .collect();
            if names.is_empty() { "[]".to_owned() } else { scalar(&names.join(", ")) }
        }
        Some(Key::Name) => quoted(agent.name.as_deref()?),
        _ => field.value.to_string().replace("---", "-\\x2d-"),
    };
    Some((after_key, format!(": {value}")))
}

/// The smallest change that makes an entry valid: its spacing if that is enough, else its value.
pub(crate) fn made_valid(file: &File, field: &Field) -> Option<Edit> {
    let source = file.source_of(field);
    let (key, rest) = file.text[source.clone()].split_once([':', '：'])?;
    let mut lines = rest.split_inclusive('\n');
    let first = lines.next().unwrap_or_default();
    let first =
        if first.trim().is_empty() { first.to_owned() } else { format!(" {}", first.trim_start()) };
    let untabbed = |line: &str| {
        line[..line.len() - line.trim_start_matches(['\t', ' ']).len()].replace('\t', "  ")
            + line.trim_start_matches(['\t', ' '])
    };
    let spaced = format!("{key}:{first}{}", lines.map(untabbed).collect::<String>());
    let is_enough = read_yaml(&spaced).is_ok_and(|keys| {
        keys.as_object()
            .is_some_and(|keys| keys.len() == 1 && keys.values().all(|value| *value == field.value))
    });
    if is_enough { Some((source, spaced)) } else { rewritten(file, field) }
}
