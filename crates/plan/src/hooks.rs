//! The hooks that apply to one agent.

use std::sync::Arc;

use subagent_catalog::{Catalog, Plugin};
use subagent_format::{Handler, HandlerKind, Hook, HookEvent, Key, ToolEntry};
use subagent_policy::{Call, Intent, Rule};

use crate::Refusal;
use crate::planner::Subject;

#[derive(Debug)]
pub struct PlannedHook {
    pub event: HookEvent,
    pub handler: Handler,
    pub place: String,
    pub plugin: Option<Arc<Plugin>>,
    matcher: Matcher,
    condition: Option<Rule>,
    /// It also applies to every agent below the one that has it.
    carries_down: bool,
}

#[derive(Debug)]
enum Matcher {
    Everything,
    Names(Vec<String>),
    Pattern(regress::Regex),
}

impl PlannedHook {
    fn new(
        hook: &Hook,
        place: &str,
        catalog: &Catalog,
        notices: &mut Vec<String>,
    ) -> Result<PlannedHook, Refusal> {
        let is_plain =
            |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "_- ,|".contains(c));
        let matcher = match hook.matcher.as_deref().map(str::trim) {
            None | Some("" | "*") => Matcher::Everything,
            Some(names) if is_plain(names) => {
                Matcher::Names(names.split(['|', ',']).map(|name| name.trim().to_owned()).collect())
            }
            Some(pattern) => Matcher::Pattern(regress::Regex::new(pattern).map_err(|error| {
                Refusal(format!(
                    "{place}: the hook matcher `{pattern}` is not a regular expression: {error}"
                ))
            })?),
        };
        let host = &catalog.host;
        let condition =
            hook.handler.condition.as_deref().map(|text| match ToolEntry::parse(text) {
                entry if entry.is_unknown() => {
                    Err(format!("{place}: in a hook's `if`, {}", entry.unknown_message()))
                }
                entry => {
                    Rule::new(entry, Intent::Restrict, place.into(), &host.anchors(&host.project))
                }
            });
        if let HandlerKind::Unsupported(kind) = &hook.handler.kind {
            let outcome = if hook.event == HookEvent::PreToolUse {
                "the calls that it guards are blocked"
            } else {
                "it never runs"
            };
            notices
                .push(format!("{place}: a hook of type `{kind}` is not supported, so {outcome}"));
        }
        Ok(PlannedHook {
            event: hook.event,
            handler: hook.handler.clone(),
            place: place.to_owned(),
            plugin: None,
            matcher,
            condition: condition.transpose().map_err(Refusal)?,
            carries_down: true,
        })
    }

    /// `subject` is what the event's matcher is about, such as the tool's name.
    pub fn applies(&self, subject: Option<&str>, call: Option<&Call>) -> bool {
        let matches = subject.is_none_or(|subject| match &self.matcher {
            Matcher::Everything => true,
            // A guard for `Task` or `bash` was meant for the tool of today's name.
            Matcher::Names(names) => names.iter().any(|name| {
                name == subject || (call.is_some() && ToolEntry::parse(name).canonical() == subject)
            }),
            Matcher::Pattern(pattern) => pattern.find(subject).is_some(),
        });
        matches
            && self
                .condition
                .as_ref()
                .is_none_or(|rule| call.is_some_and(|call| rule.may_apply(call)))
    }
}

/// Those of settings and plugins, which fire for every agent.
pub(crate) fn of_run(
    catalog: &Catalog,
    notices: &mut Vec<String>,
) -> Result<Vec<Arc<PlannedHook>>, Refusal> {
    let settings = &catalog.settings;
    let is_on = |is_managed: bool| {
        settings.hooks_disabled.is_none_or(|even_managed| is_managed && !even_managed)
    };
    let mut planned = Vec::new();
    let mut seen = Vec::new();
    for source in settings.hooks.iter().filter(|source| is_on(source.is_managed)) {
        for hook in &source.hooks {
            if source.plugin.is_some() || !seen.contains(&hook) {
                seen.push(hook);
                planned.push(Arc::new(PlannedHook {
                    plugin: source.plugin.clone(),
                    ..PlannedHook::new(hook, &source.place, catalog, notices)?
                }));
            }
        }
    }
    Ok(planned)
}

pub(crate) fn of_agent(
    subject: &Subject,
    catalog: &Catalog,
    notices: &mut Vec<String>,
) -> Result<Vec<Arc<PlannedHook>>, Refusal> {
    let mut planned: Vec<_> =
        subject.parent.hooks.iter().filter(|hook| hook.carries_down).cloned().collect();
    let (own, place) =
        (&subject.agent.definition.hooks, subject.agent.place_of(&catalog.host, Key::Hooks));
    if catalog.settings.hooks_disabled.is_some() && !own.is_empty() {
        notices.push(format!("{place}: its hooks do not run, because settings turn hooks off"));
        return Ok(planned);
    }
    for hook in own.iter().filter(|_| subject.is_trusted) {
        let is_main = subject.depth == 0;
        let event = if hook.event == HookEvent::Stop && !is_main {
            HookEvent::SubagentStop
        } else {
            hook.event
        };
        if !subject.is_top
            && matches!(
                event,
                HookEvent::SessionStart | HookEvent::SessionEnd | HookEvent::UserPromptSubmit
            )
        {
            notices.push(format!(
                "{place}: its {event} hook fires only when the user starts this agent"
            ));
        }
        let carries_down = event == HookEvent::PreToolUse
            || (is_main && matches!(event, HookEvent::SubagentStart | HookEvent::SubagentStop));
        planned.push(Arc::new(PlannedHook {
            event,
            carries_down,
            ..PlannedHook::new(hook, &place, catalog, notices)?
        }));
    }
    Ok(planned)
}
