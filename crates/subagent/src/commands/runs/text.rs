//! A stored run, for a terminal.

use console::{StyledObject, style};

use super::tree::Tree;
use crate::text::{one_line, plain};

pub fn styled_status(status: &str) -> StyledObject<&str> {
    match status {
        "completed" => style(status).green(),
        "failed" => style(status).red(),
        _ => style(status).yellow(),
    }
}

pub fn outline(tree: &Tree, columns: usize) -> String {
    let mut lines = vec![plain(&format!("Run {} in {}", tree.id, tree.cwd)).into_owned()];
    for node in &tree.nodes {
        let (agent, indent) = (&node.agent, "│ ".repeat(node.depth));
        let room = columns.saturating_sub(node.depth * 2 + 12).max(20);
        let mut add = |text: String| {
            lines.push(format!("{}{text}", style(&indent).dim()).trim_end().to_owned())
        };
        add(String::new());
        add(format!(
            "{} {}  {}",
            style(one_line(&agent.name, 60)).bold(),
            styled_status(node.status),
            style(plain(&node.totals())).dim()
        ));
        let mut row = |label: StyledObject<&str>, text: &str| {
            add(format!("  {label:8}  {}", one_line(text, room)))
        };
        row(style("task").dim(), &agent.description);
        for step in &agent.steps {
            let label = match (&step.denial, step.ended_at) {
                (Some(_), _) => style("denied").red(),
                (None, None) => style("cut off").yellow(),
                (None, Some(_)) if step.is_error => style("error").yellow(),
                (None, Some(_)) => style("call").dim(),
            };
            row(label, &format!("{} {}", step.tool, step.subject));
            step.denial.iter().for_each(|why| row(style(""), why));
        }
        tree.remarks(agent).iter().for_each(|(label, text)| row(style(*label).dim(), text));
        if !agent.answer.is_empty() {
            row(style("answer").dim(), &agent.answer);
        }
    }
    lines.push(format!("\n{}", tree.summary()));
    lines.join("\n")
}
