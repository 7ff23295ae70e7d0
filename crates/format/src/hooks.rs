//! The `hooks` value, as it stands in frontmatter, settings and plugins.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::definition::keyword;
use crate::wording::did_you_mean;
use crate::{Keyword, nearest};

keyword!(HookEvent {
    PreToolUse = "PreToolUse",
    PermissionRequest = "PermissionRequest",
    PermissionDenied = "PermissionDenied",
    PostToolUse = "PostToolUse",
    PostToolUseFailure = "PostToolUseFailure",
    PostToolBatch = "PostToolBatch",
    UserPromptSubmit = "UserPromptSubmit",
    SubagentStart = "SubagentStart",
    SubagentStop = "SubagentStop",
    Stop = "Stop",
    StopFailure = "StopFailure",
    SessionStart = "SessionStart",
    SessionEnd = "SessionEnd",
    PreCompact = "PreCompact",
    PostCompact = "PostCompact",
});

#[derive(Debug, Clone, PartialEq)]
pub struct Hook {
    pub event: HookEvent,
    pub matcher: Option<String>,
    pub handler: Handler,
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Handler {
    #[serde(rename = "type")]
    pub kind: HandlerKind,
    pub command: Option<String>,
    pub args: Option<Vec<String>>,
    pub shell: Option<String>,
    #[serde(default, rename = "async")]
    pub is_async: bool,
    #[serde(default)]
    pub async_rewake: bool,
    pub url: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    #[serde(default)]
    pub allowed_env_vars: Vec<String>,
    pub prompt: Option<String>,
    pub model: Option<String>,
    /// In seconds.
    pub timeout: Option<f64>,
    #[serde(rename = "if")]
    pub condition: Option<String>,
    pub on_failure: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum HandlerKind {
    Command,
    Http,
    Prompt,
    #[serde(untagged)]
    Unsupported(String),
}

#[derive(Debug, Default)]
pub struct Hooks {
    pub hooks: Vec<Hook>,
    /// Keys that name no event that fires here.
    pub other_events: Vec<String>,
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Handler>,
}

/// Fails where a hook was plainly meant and cannot be read, since it may be a guard.
pub fn read_hooks(value: &Value) -> Result<Hooks, String> {
    const SHAPE: &str = "each event takes a list of `{matcher, hooks: [{type, command}]}`";
    let mut read = Hooks::default();
    let events = match value {
        Value::Null => return Ok(read),
        Value::Object(events) => events,
        other if other.to_string().contains("ToolUse") => return Err(SHAPE.to_owned()),
        other => return Ok(Hooks { other_events: vec![other.to_string()], ..read }),
    };
    for (name, groups) in events {
        let Some(event) = HookEvent::from_word(name) else {
            let guard = HookEvent::PreToolUse.word();
            if nearest(name, HookEvent::WORDS.iter().map(|(word, _)| *word)).first() == Some(&guard)
                && name.len() > 6
            {
                return Err(format!("`{name}` is not an event{}", did_you_mean(Some(guard))));
            }
            read.other_events.push(name.clone());
            continue;
        };
        let groups = Option::<Vec<Group>>::deserialize(groups)
            .map_err(|error| format!("`{name}`: {error}; {SHAPE}"))?;
        for Group { matcher, hooks } in groups.unwrap_or_default() {
            for handler in hooks {
                check_handler(&handler).map_err(|why| format!("`{name}`: {why}"))?;
                read.hooks.push(Hook { event, matcher: matcher.clone(), handler });
            }
        }
    }
    Ok(read)
}

fn check_handler(handler: &Handler) -> Result<(), String> {
    let (field, value) = match handler.kind {
        HandlerKind::Command => ("command", &handler.command),
        HandlerKind::Http => ("url", &handler.url),
        HandlerKind::Prompt => ("prompt", &handler.prompt),
        HandlerKind::Unsupported(_) => return Ok(()),
    };
    if value.is_none() {
        return Err(format!("a handler of this type needs `{field}`"));
    }
    match handler.timeout {
        Some(seconds) if !(seconds > 0.0 && seconds < 1e9) => {
            Err("`timeout` is a positive number of seconds".to_owned())
        }
        _ => Ok(()),
    }
}
