//! `subagent list`.

use console::{pad_str, style};
use serde_json::{Value, json};
use subagent_catalog::{Agent, Agents, Host, Listed};
use subagent_format::Severity;

use crate::cli::Cli;
use crate::exit::{Exit, Failure};
use crate::terminal::{self, agent_style};
use crate::text::{one_line, plain};

pub fn run(cli: &Cli, as_json: bool) -> Result<Exit, Failure> {
    let catalog = cli.catalog()?;
    catalog.notices.iter().for_each(|notice| terminal::note(notice));
    let agents = catalog.agents(None);
    if as_json {
        let skipped = agents
            .skipped
            .iter()
            .map(|file| json!({"path": file.path.to_string_lossy(), "reason": file.reason}));
        let listed = agents.listed().map(|listed| to_json(listed, &catalog.host));
        terminal::print_json(
            &json!({"agents": listed.collect::<Value>(), "skipped": skipped.collect::<Value>()}),
        );
    } else {
        terminal::print(&table(&agents, &catalog.host));
    }
    Ok(Exit::Finished)
}

fn to_json(listed: &Listed, host: &Host) -> Value {
    let agent = &listed.agent;
    let path_of =
        |agent: &Agent| agent.path.as_ref().map(|path| path.to_string_lossy().into_owned());
    let shadows = listed
        .shadows
        .iter()
        .map(|loser| path_of(loser).unwrap_or_else(|| loser.scope.label().to_owned()));
    json!({
        "name": agent.name,
        "description": agent.definition.description,
        "scope": agent.scope.label(),
        "path": path_of(agent),
        "tools": agent.definition.tools.as_ref().map(|tools| tools.iter().map(|tool| tool.written.as_str()).collect::<Value>()),
        "shadows": shadows.collect::<Value>(),
        "blockers": agent.messages(host, Severity::Blocker).collect::<Value>(),
    })
}

pub fn table(agents: &Agents, host: &Host) -> String {
    const SCOPE_WIDTH: usize = "built-in".len();
    let columns = terminal::columns();
    let name_width = agents
        .listed()
        .map(|listed| console::measure_text_width(&listed.agent.name))
        .max()
        .unwrap_or(0)
        .min(32);
    let mut listed: Vec<_> = agents.listed().collect();
    listed.sort_by_key(|listed| listed.agent.scope);
    let mut lines = Vec::new();
    for Listed { agent, shadows, .. } in listed {
        let description = agent
            .definition
            .description
            .as_deref()
            .unwrap_or("(no description, so it runs by name only)");
        let name = plain(&agent.name);
        let name = pad_str(&name, name_width, console::Alignment::Left, None);
        let room =
            columns.saturating_sub(console::measure_text_width(&name) + SCOPE_WIDTH + 4).max(20);
        lines.push(format!(
            "{}  {:SCOPE_WIDTH$}  {}",
            agent_style(agent.definition.color).apply_to(name),
            style(agent.scope.label()).dim(),
            one_line(description, room)
        ));
        lines.extend(
            shadows
                .iter()
                .map(|loser| format!("  {} {}", style("shadows").dim(), plain(&loser.place(host)))),
        );
        lines.extend(
            agent
                .messages(host, Severity::Blocker)
                .map(|why| format!("  {} {}", style("will not start:").red(), plain(&why))),
        );
    }
    if !agents.skipped.is_empty() {
        lines.push(format!("\n{}", style("Skipped").yellow().bold()));
        lines.extend(agents.skipped.iter().map(|file| {
            format!("  {}", plain(&format!("{}: {}", host.show(&file.path), file.reason)))
        }));
    }
    lines.join("\n")
}
