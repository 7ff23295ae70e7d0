//! Notices a limit that ended up inside another key's value, where it limits nothing.

use crate::entries::Entry;
use crate::frontmatter::{Line, lines};
use crate::{Key, Keyword, Mode, Problem, ProblemKind, Severity, ToolName, split_tool_list};

pub(crate) fn find_swallowed_limits(text: &str, entries: &[Entry], problems: &mut Vec<Problem>) {
    let has_tools = entries.iter().any(|entry| Key::from_word(&entry.key) == Some(Key::Tools));
    for entry in entries {
        let owner = Key::from_word(&entry.key);
        let is_ours_to_nest =
            matches!(owner, Some(Key::Hooks | Key::McpServers | Key::OutputSchema));
        let severity = match &entry.unreadable {
            Some(_) => Severity::Blocker,
            None if is_ours_to_nest => continue,
            // Valid YAML may mean just what it says.
            None if owner.is_some() => Severity::Warning,
            None => Severity::Note,
        };
        let swallowed = lines(text, entry.value_span.clone()).find_map(|line| {
            let limit = limit_in(&line).filter(|limit| !(has_tools && *limit == Key::Tools))?;
            Some((limit, line.span()))
        });
        if let Some((limit, span)) = swallowed {
            let place =
                if entry.key.is_empty() { "no key".to_owned() } else { format!("`{}`", entry.key) };
            let message = format!(
                "this looks like `{limit}`, but it belongs to {place} and would limit nothing; \
                 write `{limit}: …` on a line of its own, indented like `name`"
            );
            problems.push(Problem::new(ProblemKind::SwallowedLimit, severity, span, message));
        }
    }
}

/// A limit key followed by a value of its type: at the start of the line, or joined to its end.
fn limit_in(line: &Line) -> Option<Key> {
    let text = line.text.trim_start_matches(|c: char| c.is_whitespace() || "-*".contains(c));
    let (word, value) = text.split_once([':', '=', ' ', '\t']).unwrap_or((text, ""));
    let is_bare_word = value.is_empty() && !text.ends_with(':');
    let leading = limit_with_value(word, value).filter(|_| !is_bare_word);
    leading.or_else(|| {
        let (before, value) = text.rsplit_once(": ")?;
        let word = before.rsplit(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).next()?;
        let is_prose = word.starts_with(char::is_uppercase)
            || split_tool_list(value).iter().any(|entry| entry.is_unknown());
        limit_with_value(word, value).filter(|key| !is_prose || *key > Key::DisallowedTools)
    })
}

fn limit_with_value(word: &str, value: &str) -> Option<Key> {
    let key = Key::from_word(word).filter(|key| key.is_limit())?;
    let value = value.trim_start_matches([':', '=', ' ', '\t']).trim().trim_matches(['"', '\'']);
    let fits = match key {
        Key::Tools | Key::DisallowedTools => match split_tool_list(value).first() {
            Some(first) => {
                matches!(first.name, ToolName::Builtin(_) | ToolName::Mcp(_))
                    && (!value.contains(' ')
                        || !first.written.chars().all(char::is_lowercase)
                        || value.contains(','))
            }
            None => word.starts_with(char::is_lowercase),
        },
        Key::PermissionMode => Mode::from_word(value).is_some(),
        Key::MaxTurns | Key::MaxBudgetUsd => value.parse::<f64>().is_ok(),
        Key::Timeout => word == "timeout" && humantime::parse_duration(value).is_ok(),
        Key::Isolation => value == "worktree",
        _ => value.is_empty() && word.starts_with(char::is_lowercase),
    };
    fits.then_some(key)
}
