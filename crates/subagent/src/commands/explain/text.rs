//! An explanation, for a terminal.

use console::style;
use subagent_format::wording::first_few;

use super::{Children, ContextLine, Explanation, Sourced, ToolLine};
use crate::text::plain;

const MAX_LISTED: usize = 12;

pub(super) fn render(explanation: &Explanation) -> String {
    let Explanation { name, path, scope, context, .. } = explanation;
    let title = format!("{}  {} ({scope})", style(plain(name)).bold(), plain(path));
    let tokens: u64 = context.iter().map(|line| line.tokens).sum();
    let sections = [
        (title, decisions(explanation)),
        (heading("Tools"), explanation.tools.iter().map(tool).collect()),
        (heading("Shell"), vec![explanation.shell.to_owned()]),
        (heading("Children"), children(&explanation.children)),
        (
            heading(&format!("Starting context: about {tokens} tokens, and the task")),
            context.iter().map(context_part).collect(),
        ),
        (heading("Notices"), explanation.notices.iter().map(|text| plain(text).into()).collect()),
    ];
    let filled = sections.iter().filter(|(_, lines)| !lines.is_empty());
    filled
        .map(|(heading, lines)| format!("{heading}\n  {}", lines.join("\n  ")))
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn heading(title: &str) -> String {
    style(title).bold().to_string()
}

fn list(items: &[String]) -> Option<String> {
    (!items.is_empty()).then(|| plain(&first_few(items, MAX_LISTED, ", ")).into())
}

fn sourced(Sourced { value, source }: &Sourced) -> String {
    format!("{}  {}", plain(value), style(plain(source)).dim())
}

fn decisions(explanation: &Explanation) -> Vec<String> {
    let rows = [
        ("shadows", list(&explanation.shadows)),
        ("model", Some(sourced(&explanation.model))),
        ("effort", explanation.effort.map(str::to_owned)),
        ("mode", Some(sourced(&explanation.mode))),
        ("max turns", Some(sourced(&explanation.max_turns))),
        ("timeout", explanation.timeout.as_ref().map(sourced)),
        ("budget", explanation.budget.as_ref().map(sourced)),
        ("isolation", explanation.isolation.map(str::to_owned)),
        ("memory", explanation.memory.as_deref().map(|folder| plain(folder).into())),
        ("hooks", list(&explanation.hooks)),
        ("mcp servers", list(&explanation.mcp_servers)),
    ];
    rows.into_iter().filter_map(|(label, shown)| Some(format!("{label:12} {}", shown?))).collect()
}

fn tool(ToolLine { name, available, why }: &ToolLine) -> String {
    let mark = if *available { style("+").green() } else { style("-").dim() };
    format!("{mark} {name:13} {}", style(plain(why)).dim())
}

fn children(children: &Children) -> Vec<String> {
    let groups = [
        ("With their own tools", &children.with_their_own_tools),
        ("Cut to this agent's tools", &children.cut_to_its_tools),
    ];
    let lines: Vec<_> = groups
        .iter()
        .filter_map(|(title, names)| Some(format!("{title}: {}", list(names)?)))
        .collect();
    if lines.is_empty() { vec!["It cannot delegate.".to_owned()] } else { lines }
}

fn context_part(ContextLine { part, tokens }: &ContextLine) -> String {
    format!("{tokens:>6}  {}", plain(part))
}
