//! `subagent runs`.

mod html;
mod prune;
mod text;
mod tree;

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use console::style;
use serde_json::{Value, json};
use subagent_catalog::Host;
use subagent_format::read_duration;
use subagent_runtime::transcript::{Start, now};
use subagent_runtime::{StoredSession, TOP_ID};

use self::tree::Tree;
use crate::exit::{Exit, Failure};
use crate::terminal;
use crate::text::{one_line, plain};

const LATEST: usize = 20;

#[derive(Args)]
pub struct Arguments {
    /// Show this run's agents and steps; its last characters will do
    #[arg(conflicts_with_all = ["all", "worktrees", "prune"])]
    id: Option<String>,
    /// Write that run as a web page
    #[arg(long, value_name = "FILE", requires = "id", conflicts_with = "json")]
    html: Option<PathBuf>,
    /// Print JSON
    #[arg(long, conflicts_with = "prune")]
    json: bool,
    /// Every run of every project, not the latest of this one
    #[arg(long)]
    all: bool,
    /// List or prune the worktrees that runs have kept, not their transcripts
    #[arg(long)]
    worktrees: bool,
    /// Delete those that are older than this, such as 30d
    #[arg(long, value_name = "AGE", value_parser = read_duration)]
    prune: Option<Duration>,
    /// Only say what would be deleted
    #[arg(long, requires = "prune")]
    dry_run: bool,
    /// Delete worktrees with uncommitted files too
    #[arg(long, requires_all = ["prune", "worktrees"])]
    force: bool,
}

pub async fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let host = crate::environment::host(None)?;
    if let Some(id) = &arguments.id {
        return show(&Tree::read(&StoredSession::find(&host, id)?)?, arguments);
    }
    let runs =
        StoredSession::all(&host).into_iter().filter_map(|run| Some((run.start_of(TOP_ID)?, run)));
    let runs =
        runs.filter(|(start, _)| arguments.all || Path::new(&start.cwd).starts_with(&host.project));
    match arguments.prune {
        Some(age) => return Ok(prune::prune(runs.map(|(_, run)| run), age, arguments, &host).await),
        None if arguments.worktrees => {
            list_worktrees(runs.map(|(_, run)| run), arguments.json, &host)
        }
        None => list(runs.take(if arguments.all { usize::MAX } else { LATEST }), arguments.json),
    }
    Ok(Exit::Finished)
}

fn show(tree: &Tree, arguments: &Arguments) -> Result<Exit, Failure> {
    match &arguments.html {
        Some(file) => subagent_disk::write_atomically(file, html::page(tree).as_bytes())
            .map_err(|error| Failure::unwritten(file.display(), error))?,
        None if arguments.json => terminal::print_json(&tree.to_json()),
        None => terminal::print(&text::outline(tree, terminal::columns())),
    }
    Ok(Exit::Finished)
}

fn list(runs: impl Iterator<Item = (Start, StoredSession)>, as_json: bool) {
    let rows = runs.map(|(start, run)| {
        let status =
            tree::status_label(run.report_of(TOP_ID).map(|report| report.status), &run, TOP_ID);
        (run.id, status, start)
    });
    if as_json {
        let to_json = |(id, status, start): (String, &str, Start)| json!({"id": id, "status": status, "agent": start.agent, "task": start.description, "started_at": start.at, "cwd": start.cwd});
        return terminal::print_json(&json!({"runs": rows.map(to_json).collect::<Value>()}));
    }
    let (columns, now) = (terminal::columns(), now());
    let lines: Vec<_> = rows
        .map(|(id, status, start)| {
            let task =
                format!("{}: {}", start.agent.as_deref().unwrap_or("main"), start.description);
            format!(
                "{}  {:>8}  {:11}  {}",
                style(plain(StoredSession::short_id(&id))).bold(),
                age(now.saturating_sub(start.at)),
                text::styled_status(status),
                one_line(&task, columns.saturating_sub(33).max(20))
            )
        })
        .collect();
    if lines.is_empty() {
        terminal::eprint("No runs here yet; --all lists those of every project.");
    } else {
        terminal::print(&lines.join("\n"));
    }
}

fn list_worktrees(runs: impl Iterator<Item = StoredSession>, as_json: bool, host: &Host) {
    let kept =
        runs.flat_map(|run| run.worktrees().into_iter().map(move |kept| (run.id.clone(), kept)));
    if as_json {
        let kept = kept.map(|(id, kept)| json!({"run": id, "path": kept.path.to_string_lossy(), "branch": kept.branch}));
        return terminal::print_json(&json!({"worktrees": kept.collect::<Value>()}));
    }
    let mut kept = kept.peekable();
    if kept.peek().is_none() {
        terminal::eprint("No run has a kept worktree.");
    }
    for (id, kept) in kept {
        terminal::print(&plain(&format!(
            "{}  {}  {}",
            StoredSession::short_id(&id),
            host.show(&kept.path),
            kept.branch
        )));
    }
}

fn age(milliseconds: u64) -> String {
    let seconds = milliseconds / 1000;
    let (size, unit) = [(86_400, 'd'), (3600, 'h'), (60, 'm')]
        .into_iter()
        .find(|(size, _)| seconds >= *size)
        .unwrap_or((1, 's'));
    format!("{}{unit} ago", seconds / size)
}
