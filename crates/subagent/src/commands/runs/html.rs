//! A stored run as one page. It has no script, and every text of the run passes through `markup`.

use subagent_runtime::{Step, StoredSession};

use super::tree::{Node, Tree};
use crate::text::markup;

/// The time that the run's timeline covers.
struct Span {
    start: u64,
    length: u64,
}

impl Span {
    fn place(&self, from: u64, to: u64) -> String {
        let percent = |time: u64| time as f64 * 100.0 / self.length as f64;
        format!(
            "left:{:.2}%;width:{:.2}%",
            percent(from.saturating_sub(self.start)),
            percent(to.saturating_sub(from))
        )
    }
}

pub fn page(tree: &Tree) -> String {
    let agents = || tree.nodes.iter().map(|node| &node.agent);
    let start = agents().map(|agent| agent.started_at).min().unwrap_or(0);
    let length =
        agents().map(|agent| agent.ended_at.saturating_sub(start)).max().unwrap_or(0).max(1);
    let span = Span { start, length };
    let lanes: String =
        tree.nodes.iter().enumerate().map(|(index, node)| lane(index, node, &span)).collect();
    let cards: String =
        tree.nodes.iter().enumerate().map(|(index, node)| card(index, node, tree, &span)).collect();
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Run {id}</title>
<style>{css}</style>
<h1>Run {id}</h1>
<p>{summary}<br><span class="dim">{cwd}</span></p>
<h2>Timeline</h2>
<div class="timeline">
{lanes}<span class="dim">dark: tool calls</span><div class="axis dim"><span>0s</span><span>{seconds:.1}s</span></div>
</div>
<h2>Agents</h2>
{cards}</html>
"#,
        id = markup(StoredSession::short_id(&tree.id)),
        css = include_str!("page.css"),
        summary = markup(&tree.summary()),
        cwd = markup(&tree.cwd),
        seconds = length as f64 / 1e3,
    )
}

fn step_class(step: &Step) -> &'static str {
    if step.denial.is_some() {
        "denied"
    } else if step.is_error {
        "error"
    } else {
        "ok"
    }
}

fn lane(index: usize, Node { agent, depth, status }: &Node, span: &Span) -> String {
    let mark = |step: &Step| {
        let place = span.place(step.started_at, step.ended_at.unwrap_or(agent.ended_at));
        format!(
            r#"<i class="{}" style="{place}" title="{}"></i>"#,
            step_class(step),
            markup(&format!("{} {:.200}", step.tool, step.subject))
        )
    };
    format!(
        "<a href=\"#agent-{index}\" style=\"padding-left:{depth}em\">{}</a><div class=\"lane\"><b class=\"{status}\" style=\"{}\"></b>{}</div>\n",
        markup(&agent.name),
        span.place(agent.started_at, agent.ended_at),
        agent.steps.iter().map(mark).collect::<String>()
    )
}

fn card(index: usize, node: &Node, tree: &Tree, span: &Span) -> String {
    let Node { agent, depth, status } = node;
    let step_row = |step: &Step| {
        let denial = step.denial.as_ref().map(|why| format!("<br>Denied: {}", markup(why)));
        format!(
            r#"<tr class="{}"><th>{:.1}s</th><td><b>{}</b> <code>{}</code>{}</td></tr>"#,
            step_class(step),
            step.started_at.saturating_sub(span.start) as f64 / 1e3,
            markup(&step.tool),
            markup(&step.subject),
            denial.unwrap_or_default()
        )
    };
    let remarks = tree
        .remarks(agent)
        .into_iter()
        .map(|(label, text)| format!("<tr><th>{label}</th><td>{}</td></tr>", markup(&text)));
    let answer = Some(&agent.answer)
        .filter(|answer| !answer.is_empty())
        .map(|answer| format!("<pre>{}</pre>", markup(answer)));
    format!(
        r#"<details open id="agent-{index}" style="margin-left:{depth}em"><summary><b>{}</b> <span class="status {status}">{status}</span> <span class="dim">{}</span></summary>
<p>{}</p><table>{}</table>{}</details>
"#,
        markup(&agent.name),
        markup(&node.totals()),
        markup(&agent.description),
        agent.steps.iter().map(step_row).chain(remarks).collect::<String>(),
        answer.unwrap_or_default()
    )
}
