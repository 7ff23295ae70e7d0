//! `subagent explain`: the plan of a run, with the source of each decision.

mod text;

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use subagent_format::{Keyword, Tool};
use subagent_model::estimate_tokens;
use subagent_plan::{Decided, Plan};
use subagent_runtime::{Options, Preview, Session};

use crate::cli::Cli;
use crate::exit::{Exit, Failure};
use crate::output::Notices;
use crate::terminal;

#[derive(Serialize)]
struct Explanation {
    name: String,
    scope: &'static str,
    path: String,
    shadows: Vec<String>,
    model: Sourced,
    effort: Option<&'static str>,
    mode: Sourced,
    max_turns: Sourced,
    timeout: Option<Sourced>,
    budget: Option<Sourced>,
    isolation: Option<&'static str>,
    memory: Option<String>,
    hooks: Vec<String>,
    mcp_servers: Vec<String>,
    tools: Vec<ToolLine>,
    shell: &'static str,
    children: Children,
    context: Vec<ContextLine>,
    notices: Vec<String>,
}

#[derive(Serialize)]
struct Sourced {
    value: String,
    source: String,
}

#[derive(Serialize)]
struct ToolLine {
    name: &'static str,
    available: bool,
    why: String,
}

#[derive(Serialize)]
struct Children {
    with_their_own_tools: Vec<String>,
    cut_to_its_tools: Vec<String>,
}

#[derive(Serialize)]
struct ContextLine {
    part: String,
    tokens: u64,
}

pub async fn run(cli: &Cli, name: &str, as_json: bool) -> Result<Exit, Failure> {
    let (catalog, options) = cli.session_options(None)?;
    let notices = Arc::new(Notices::default());
    let session =
        Session::start(catalog, Options { observer: Some(notices.clone()), ..options }).await?;
    let preview = session.preview(name).await?;
    let explanation = explanation(&session, &preview, notices.all())?;
    if as_json {
        terminal::print_json(&json!(explanation))
    } else {
        terminal::print(&text::render(&explanation))
    }
    Ok(Exit::Finished)
}

fn explanation(
    session: &Session,
    preview: &Preview,
    notices: Vec<String>,
) -> Result<Explanation, Failure> {
    let (plan, host, agents) = (&preview.plan, &session.catalog().host, session.agents());
    let (listed, limits) = (agents.find(plan.name(), host)?, &plan.limits);
    let children =
        agents.listed().map(|listed| &listed.agent.name).filter(|name| plan.may_delegate_to(name));
    let (cut_to_its_tools, with_their_own_tools) =
        children.cloned().partition(|name| plan.cuts(name));
    let mode_source = plan.mode_source.as_deref().unwrap_or("nobody stated one");
    Ok(Explanation {
        name: plan.name().to_owned(),
        scope: listed.agent.scope.label(),
        path: listed.agent.place(host),
        shadows: listed.shadows.iter().map(|loser| loser.place(host)).collect(),
        model: sourced(&plan.model, ToString::to_string),
        effort: plan
            .effort
            .and_then(|effort| plan.model.value.facts.effort(effort))
            .map(Keyword::word),
        mode: sourced(&Decided::by(mode_source, plan.policy.mode), ToString::to_string),
        max_turns: sourced(&limits.max_turns, ToString::to_string),
        timeout: limits
            .timeout
            .as_ref()
            .map(|timeout| sourced(timeout, |time| format!("{time:?}"))),
        budget: limits.budget_usd.as_ref().map(|budget| sourced(budget, |usd| format!("${usd}"))),
        isolation: plan.is_isolated.then_some("a worktree of its own"),
        memory: plan.policy.pool.memory.as_ref().map(|memory| host.show(&memory.folder)),
        hooks: plan.hooks.iter().map(|hook| format!("{} ({})", hook.event, hook.place)).collect(),
        mcp_servers: preview.servers.clone(),
        tools: tools(preview),
        shell: plan.policy.describe_shell(),
        children: Children { with_their_own_tools, cut_to_its_tools },
        context: context(preview),
        notices,
    })
}

fn sourced<T>(decided: &Decided<T>, show: impl Fn(&T) -> String) -> Sourced {
    Sourced { value: show(&decided.value), source: decided.source.clone() }
}

fn context(preview: &Preview) -> Vec<ContextLine> {
    let tools = json!(preview.preamble.tools).to_string();
    let preamble = [("system prompt", &preview.preamble.system), ("tools", &tools)];
    let line = |(kind, text): (&str, &String)| {
        // A frame's first attribute names its file or skill.
        let tag = text.lines().next().filter(|line| line.starts_with('<'));
        let subject = tag.and_then(|tag| tag.split('"').nth(1));
        let part = subject.map_or(kind.to_owned(), |subject| format!("{kind}: {subject}"));
        ContextLine { part, tokens: estimate_tokens(text) }
    };
    let parts = preview.context.iter().map(|part| (part.kind, &part.text));
    preamble.into_iter().chain(parts).map(line).collect()
}

fn tools(preview: &Preview) -> Vec<ToolLine> {
    let line = |&(name, _): &(&'static str, Tool)| {
        let available = preview.preamble.tools.iter().any(|tool| tool.name == name);
        ToolLine { name, available, why: why(&preview.plan, name, available) }
    };
    let current = Tool::WORDS.iter().filter(|(word, tool)| tool.word() == *word);
    let mut lines: Vec<_> = current.map(line).collect();
    lines.sort_by_key(|line| !line.available);
    lines
}

fn why(plan: &Plan, tool: &str, is_sent: bool) -> String {
    let pool = &plan.policy.pool;
    match (is_sent, pool.exclusion(tool)) {
        (false, Some(why)) => why,
        (false, None) if tool == "WebSearch" => "only Anthropic's models have it".to_owned(),
        (false, None) => "of no use here, so it is sent only where `tools` names it".to_owned(),
        (true, Some(_)) => "for its memory folder only".to_owned(),
        (true, None) => {
            let listed = plan.own_tools().map(|list| {
                let entries: Vec<_> = list
                    .rules
                    .iter()
                    .filter(|rule| rule.names(tool))
                    .map(|rule| rule.entry.written.as_str())
                    .collect();
                format!("listed as {} at {}", entries.join(", "), list.source)
            });
            let denials = pool
                .denials
                .iter()
                .filter(|rule| rule.names(tool))
                .map(|rule| format!("; except {rule}"));
            let asks =
                if plan.policy.would_ask_about(tool) { "; its calls need approval" } else { "" };
            format!(
                "{}{}{asks}",
                listed.as_deref().unwrap_or("inherited"),
                denials.collect::<String>()
            )
        }
    }
}
