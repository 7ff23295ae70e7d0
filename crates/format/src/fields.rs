//! Reads each key's value into the definition.

use std::time::Duration;

use serde_json::Value;

use crate::description::unescape_line_breaks;
use crate::entries::Entry;
use crate::tool_list::{intersect, read_tool_list};
use crate::{
    Definition, Key, Keyword, McpServerRef, Problem, ProblemKind, Severity, ToolName, read_hooks,
};

const MAX_NAME_CHARS: usize = 256;
const MAX_LIST_ENTRIES: usize = 500;

/// Stores the entry, or reports why it cannot be read.
pub(crate) fn apply(key: Key, entry: &Entry, agent: &mut Definition, problems: &mut Vec<Problem>) {
    let mut report = |kind, severity, message: String| {
        problems.push(Problem::new(kind, severity, entry.value_span.clone(), message));
    };
    let Err(why) = store(key, entry, agent, &mut report) else { return };
    let (kind, severity, outcome) = match key {
        Key::Name => (ProblemKind::BadName, Severity::Fatal, "is not usable"),
        Key::Color => (ProblemKind::BadValue, Severity::Note, "is ignored"),
        key if key.is_limit() => (ProblemKind::BadValue, Severity::Blocker, "cannot be read"),
        _ => (ProblemKind::BadValue, Severity::Warning, "is ignored"),
    };
    report(kind, severity, format!("`{key}` {outcome}: {why}"));
}

fn store(
    key: Key,
    entry: &Entry,
    agent: &mut Definition,
    report: &mut impl FnMut(ProblemKind, Severity, String),
) -> Result<(), String> {
    let value = &entry.value;
    if key != Key::Tools && (value.is_null() || value.as_str().is_some_and(|s| s.trim().is_empty()))
    {
        return Ok(());
    }
    let text = || scalar_text(value);
    let structure = || match &entry.unreadable {
        Some(why) => Err(format!("it is not valid YAML ({why})")),
        None => Ok(value),
    };
    match key {
        Key::Name => agent.name = Some(check_name(&text()?)?),
        Key::Description => {
            agent.description =
                Some(unescape_line_breaks(&text()?)).filter(|text| !text.is_empty());
        }
        Key::Tools => {
            // An unreadable list must not leave the agent with every tool.
            let earlier = agent.tools.replace(Vec::new());
            let tools = within_limit(read_tool_list(value)?, 0)?;
            for tool in &tools {
                if matches!(tool.name, ToolName::Unknown(_) | ToolName::Wildcard(_)) {
                    let message = format!("{}, and is dropped", tool.unknown_message());
                    report(ProblemKind::UnknownTool, Severity::Warning, message);
                }
            }
            agent.tools = Some(earlier.map(|earlier| intersect(&earlier, &tools)).unwrap_or(tools));
        }
        Key::DisallowedTools => {
            let tools = within_limit(read_tool_list(value)?, agent.disallowed_tools.len())?;
            if let Some(unknown) = tools.iter().find(|tool| tool.is_unknown()) {
                return Err(unknown.unknown_message());
            }
            agent.disallowed_tools.extend(tools);
        }
        Key::Model => agent.model = Some(text()?).filter(|m| !m.eq_ignore_ascii_case("inherit")),
        Key::PermissionMode => keep_least(&mut agent.permission_mode, keyword(value)?),
        Key::MaxTurns => keep_least(&mut agent.max_turns, read_turns(&text()?)?),
        Key::AutoCompactWindow => {
            let tokens = text()?.parse().ok().filter(|n| (100_000..=1_000_000).contains(n));
            agent.auto_compact_window =
                Some(tokens.ok_or("write a plain number from 100000 to 1000000")?);
        }
        Key::Skills => agent.skills.extend(within_limit(read_names(value)?, agent.skills.len())?),
        Key::McpServers => agent
            .mcp_servers
            .extend(within_limit(read_servers(structure()?)?, agent.mcp_servers.len())?),
        Key::Hooks => {
            let hooks = read_hooks(value).map_err(|why| structure().err().unwrap_or(why))?;
            if !hooks.other_events.is_empty() {
                let message = "`hooks` has entries that are not supported events; they never run";
                report(ProblemKind::BadValue, Severity::Warning, message.to_owned());
            }
            agent.hooks.extend(hooks.hooks);
        }
        Key::Memory => agent.memory = Some(keyword(value)?),
        Key::Background => agent.background = read_bool(value)?,
        Key::OmitClaudeMd => agent.omit_claude_md = read_bool(value)?,
        Key::Effort => agent.effort = Some(keyword(value)?),
        Key::Isolation => match text()?.to_lowercase().as_str() {
            "worktree" => agent.worktree = true,
            "none" | "false" => {}
            other => return Err(format!("`{other}` is not `worktree`, its one value")),
        },
        Key::Color => agent.color = Some(keyword(value)?),
        Key::InitialPrompt => agent.initial_prompt = Some(text()?),
        Key::Experimental => {
            let ttl = structure()?.get("cacheTtl").ok_or("its one known key is `cacheTtl`")?;
            agent.cache_ttl = Some(keyword(ttl)?);
        }
        Key::OutputSchema => agent.output_schema = Some(read_schema(structure()?)?),
        Key::Timeout => keep_least(&mut agent.timeout, read_duration(&text()?)?),
        Key::MaxBudgetUsd => {
            let dollars = text()?.trim_start_matches('$').parse::<f64>().ok();
            let dollars = dollars.filter(|dollars| dollars.is_finite() && *dollars > 0.0);
            keep_least(&mut agent.max_budget_usd, dollars.ok_or("write an amount such as 0.50")?);
        }
    }
    Ok(())
}

fn within_limit<T>(entries: Vec<T>, earlier: usize) -> Result<Vec<T>, String> {
    if earlier + entries.len() > MAX_LIST_ENTRIES {
        return Err(format!("it has over {MAX_LIST_ENTRIES} entries"));
    }
    Ok(entries)
}

/// A limit given twice keeps its stricter value.
fn keep_least<T: PartialOrd>(limit: &mut Option<T>, value: T) {
    if limit.as_ref().is_none_or(|earlier| value < *earlier) {
        *limit = Some(value);
    }
}

pub(crate) fn scalar_text(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err("it must be a single value, not a list or a map".to_owned()),
    }
}

fn keyword<K: Keyword>(value: &Value) -> Result<K, String> {
    K::expect_word(&scalar_text(value)?)
}

pub fn read_bool(value: &Value) -> Result<bool, String> {
    match scalar_text(value)?.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        other => Err(format!("`{other}` is neither true nor false")),
    }
}

pub fn read_duration(text: &str) -> Result<Duration, String> {
    const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let duration = humantime::parse_duration(text).ok();
    duration
        .filter(|duration| !duration.is_zero() && *duration <= A_YEAR)
        .ok_or_else(|| format!("`{text}` is not a time with a unit, such as 90s, 10m or 1h"))
}

/// A list of names, or one string of them between commas.
pub fn read_names(value: &Value) -> Result<Vec<String>, String> {
    match value {
        Value::Array(items) => items.iter().map(scalar_text).collect(),
        other => {
            let text = scalar_text(other)?;
            let names = text.split([',', '\n']).map(str::trim).filter(|name| !name.is_empty());
            Ok(names.map(str::to_owned).collect())
        }
    }
}

fn read_turns(text: &str) -> Result<u32, String> {
    let number = text.trim_end_matches("turns").trim_end_matches("turn").trim_end();
    let turns = number.parse().ok().filter(|turns| *turns > 0);
    turns.ok_or_else(|| format!("`{text}` is not a whole number of 1 or more"))
}

fn read_servers(value: &Value) -> Result<Vec<McpServerRef>, String> {
    match value {
        Value::Array(items) => {
            Ok(items.iter().map(read_servers).collect::<Result<Vec<_>, _>>()?.concat())
        }
        Value::Object(servers) => servers
            .iter()
            .map(|(name, config)| match config {
                Value::Object(_) => {
                    Ok(McpServerRef { name: name.clone(), inline: Some(config.clone()) })
                }
                _ => Err(format!("`{name}` needs its `command` or `url` indented under it")),
            })
            .collect(),
        names => Ok(read_names(names)?
            .into_iter()
            .map(|name| McpServerRef { name, inline: None })
            .collect()),
    }
}

fn read_schema(value: &Value) -> Result<Value, String> {
    let schema = match value {
        Value::String(json) => serde_json::from_str(json).map_err(|e| format!("not JSON: {e}"))?,
        other => other.clone(),
    };
    if schema.is_object() { Ok(schema) } else { Err("it must be a JSON Schema object".to_owned()) }
}

pub(crate) fn check_name(name: &str) -> Result<String, String> {
    let fault = if name.chars().count() > MAX_NAME_CHARS {
        "it is longer than 256 characters"
    } else if name.chars().any(char::is_control) {
        "it runs over more than one line, or holds a control character"
    } else if name.contains(':') {
        "it contains `:`, which marks a plugin's agents"
    } else if name.starts_with('-') {
        "it starts with `-`"
    } else {
        return Ok(name.to_owned());
    };
    Err(fault.to_owned())
}
