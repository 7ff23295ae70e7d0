//! Notices a limit that ended up inside another key's value, where it limits nothing.

use crate::entries::Entry;
use crate::frontmatter::{Line, lines};
use crate::{
    Key, Keyword, Mode, Problem, ProblemKind, Severity, Span, Tool, ToolEntry, ToolName,
    split_tool_list,
};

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
            None => Severity::Warning,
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
    let (word, value) = text.split_once([':', '=', '(', ' ', '\t']).unwrap_or((text, ""));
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

/// The last net: a list of tools that belongs to no tools key, whatever damage put it there.
/// `stretch` is the frontmatter, with any lines after it that may have been meant as part of it.
pub(crate) fn find_stray_tool_list(
    text: &str,
    stretch: Span,
    entries: &[Entry],
    problems: &mut Vec<Problem>,
) {
    let has_its_own_tools = |entry: &&Entry| {
        matches!(
            Key::from_word(&entry.key),
            Some(
                Key::Tools
                    | Key::DisallowedTools
                    | Key::Hooks
                    | Key::McpServers
                    | Key::OutputSchema
            )
        )
    };
    let accounted: Vec<_> = entries
        .iter()
        .filter(has_its_own_tools)
        .map(|entry| entry.key_span.start..entry.value_span.end)
        .collect();
    let is_accounted = |line: &Line| {
        accounted
            .get(accounted.partition_point(|span| span.end <= line.start))
            .is_some_and(|span| span.start < line.next)
    };
    let is_exact = |entry: &ToolEntry| matches!(entry.name, ToolName::Builtin(tool) if entry.written.starts_with(tool.word()));
    let ends_in_tools = |line: &Line| {
        let tail = line.text.rsplit_once(": ").map_or(line.text, |(_, tail)| tail);
        let last = tail.rsplit(',').next().unwrap_or_default().trim_end_matches([']', '"', ' ']);
        let is_scoped = last.ends_with(')')
            && last
                .split('(')
                .next()
                .is_some_and(|name| Tool::WORDS.iter().any(|(word, _)| name.ends_with(word)));
        let list = || split_tool_list(tail);
        is_scoped || (tail.len() < 200 && !list().is_empty() && list().iter().all(is_exact))
    };
    let stray = lines(text, stretch).find(|line| {
        !line.text.trim_start().starts_with('#') && !is_accounted(line) && ends_in_tools(line)
    });
    if let Some(line) = stray.filter(|_| {
        problems.iter().all(|problem| {
            problem.severity < Severity::Blocker && problem.kind != ProblemKind::SwallowedLimit
        })
    }) {
        let message = "this looks like a list of tools, but it is under neither `tools` nor `disallowedTools`, so it limits nothing";
        problems.push(Problem::new(
            ProblemKind::SwallowedLimit,
            Severity::Warning,
            line.span(),
            message,
        ));
    }
}
