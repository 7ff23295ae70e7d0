//! `subagent explain`: the plan of a run, with the source of each decision.

use std::sync::Arc;

use console::style;
use serde_json::{Value, json};
use subagent_format::{Keyword, Tool};
use subagent_model::estimate_tokens;
use subagent_plan::Plan;
use subagent_runtime::{Options, Preview, Session};

use crate::cli::Cli;
use crate::exit::{Exit, Failure};
use crate::output::Notices;
use crate::terminal;
use crate::text::plain;

pub async fn run(cli: &Cli, name: &str, as_json: bool) -> Result<Exit, Failure> {
    let (catalog, options) = cli.session_options(None)?;
    let notices = Arc::new(Notices::default());
    let session =
        Session::start(catalog, Options { observer: Some(notices.clone()), ..options }).await?;
    let preview = session.preview(name).await?;
    let explanation = explanation(&session, &preview, &notices.all())?;
    if as_json {
        terminal::print_json(&explanation)
    } else {
        terminal::print(&as_text(&explanation))
    }
    Ok(Exit::Finished)
}

fn explanation(session: &Session, preview: &Preview, notices: &[String]) -> Result<Value, Failure> {
    let (plan, host, agents) = (&preview.plan, &session.catalog().host, session.agents());
    let listed = agents.find(plan.name(), host)?;
    let limits = &plan.limits;
    let decided = |value: String, source: &str| json!({"value": value, "source": source});
    let tools_text = serde_json::to_string(&preview.preamble.tools).unwrap_or_default();
    let parts = [("system prompt", &preview.preamble.system), ("tools", &tools_text)]
        .into_iter()
        .chain(preview.context.iter().map(|part| (part.kind, &part.text)));
    let context = parts.map(|(kind, text)| {
        let subject = text.lines().next().filter(|line| line.starts_with('<')).and_then(|tag| tag.split('"').nth(1));
        json!({"part": subject.map_or(kind.to_owned(), |subject| format!("{kind}: {subject}")), "tokens": estimate_tokens(text)})
    });
    let children = agents
        .listed()
        .map(|listed| listed.agent.name.as_str())
        .filter(|name| plan.may_delegate_to(name));
    let (cut, free): (Vec<_>, Vec<_>) = children.partition(|name| plan.cuts(name));
    Ok(json!({
        "name": plan.name(),
        "scope": listed.agent.scope.label(),
        "path": listed.agent.place(host),
        "shadows": listed.shadows.iter().map(|loser| loser.place(host)).collect::<Value>(),
        "model": decided(plan.model.value.to_string(), &plan.model.source),
        "effort": plan.effort.and_then(|effort| plan.model.value.facts.effort(effort)).map(Keyword::word),
        "mode": decided(plan.policy.mode.to_string(), plan.mode_source.as_deref().unwrap_or("nobody stated one")),
        "max_turns": decided(limits.max_turns.value.to_string(), &limits.max_turns.source),
        "timeout": limits.timeout.as_ref().map(|timeout| decided(format!("{:?}", timeout.value), &timeout.source)),
        "budget": limits.budget_usd.as_ref().map(|budget| decided(format!("${}", budget.value), &budget.source)),
        "isolation": plan.is_isolated.then_some("a worktree of its own"),
        "memory": plan.policy.pool.memory.as_ref().map(|memory| host.show(&memory.folder)),
        "hooks": plan.hooks.iter().map(|hook| format!("{} ({})", hook.event, hook.place)).collect::<Value>(),
        "mcp_servers": preview.servers,
        "tools": tools(preview),
        "shell": plan.policy.describe_shell(),
        "children": {"with_their_own_tools": free, "cut_to_its_tools": cut},
        "context": context.collect::<Value>(),
        "notices": notices,
    }))
}

fn tools(preview: &Preview) -> Value {
    let plan = &preview.plan;
    let built_in =
        Tool::WORDS.iter().filter(|(word, tool)| tool.word() == *word).map(|(word, _)| *word);
    let is_sent = |name: &str| preview.preamble.tools.iter().any(|tool| tool.name == name);
    let mut names: Vec<_> = built_in.collect();
    names.sort_by_key(|name| !is_sent(name));
    names.into_iter().map(|name| json!({"name": name, "available": is_sent(name), "why": why(plan, name, is_sent(name))})).collect()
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

fn as_text(explanation: &Value) -> String {
    fn items(value: &Value) -> &[Value] {
        value.as_array().map_or(&[], Vec::as_slice)
    }
    let text = |value: &Value| plain(value.as_str().unwrap_or_default()).into_owned();
    let list = |value: &Value| {
        let more = items(value).len().checked_sub(13).map(|more| format!(" and {} more", more + 1));
        items(value).iter().take(12).map(text).collect::<Vec<_>>().join(", ")
            + &more.unwrap_or_default()
    };
    let heading = |title: &str| format!("\n{}", style(title).bold());
    let mut lines = vec![format!(
        "{}  {} ({})",
        style(text(&explanation["name"])).bold(),
        text(&explanation["path"]),
        text(&explanation["scope"])
    )];
    for key in [
        "shadows",
        "model",
        "effort",
        "mode",
        "max_turns",
        "timeout",
        "budget",
        "isolation",
        "memory",
        "hooks",
        "mcp_servers",
    ] {
        let shown = match &explanation[key] {
            decided @ Value::Object(_) => {
                format!("{}  {}", text(&decided["value"]), style(text(&decided["source"])).dim())
            }
            several @ Value::Array(_) => list(several),
            one => text(one),
        };
        lines
            .extend((!shown.is_empty()).then(|| format!("  {:12} {shown}", key.replace('_', " "))));
    }
    lines.push(heading("Tools"));
    for tool in items(&explanation["tools"]) {
        let mark = if tool["available"] == true { style("+").green() } else { style("-").dim() };
        lines.push(format!(
            "  {mark} {:13} {}",
            text(&tool["name"]),
            style(text(&tool["why"])).dim()
        ));
    }
    lines.extend([
        heading("Shell"),
        format!("  {}", text(&explanation["shell"])),
        heading("Children"),
    ]);
    let groups = [
        ("With their own tools", "with_their_own_tools"),
        ("Cut to this agent's tools", "cut_to_its_tools"),
    ];
    let groups: Vec<_> = groups
        .iter()
        .map(|(title, key)| (title, list(&explanation["children"][key])))
        .filter(|(_, names)| !names.is_empty())
        .collect();
    lines.extend(
        groups
            .iter()
            .map(|(title, names)| format!("  {title}: {names}"))
            .chain(groups.is_empty().then(|| "  It cannot delegate.".to_owned())),
    );
    let total: u64 =
        items(&explanation["context"]).iter().filter_map(|part| part["tokens"].as_u64()).sum();
    lines.push(heading(&format!("Starting context: about {total} tokens, and the task")));
    lines.extend(
        items(&explanation["context"])
            .iter()
            .map(|part| format!("  {:>6}  {}", part["tokens"].to_string(), text(&part["part"]))),
    );
    lines.extend(items(&explanation["notices"]).first().map(|_| heading("Notices")));
    lines.extend(items(&explanation["notices"]).iter().map(|notice| format!("  {}", text(notice))));
    lines.join("\n")
}
