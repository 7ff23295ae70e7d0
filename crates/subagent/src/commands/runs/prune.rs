//! Deletes old transcripts and kept worktrees, on request.

use std::time::Duration;

use subagent_catalog::Host;
use subagent_runtime::{StoredSession, TOP_ID};

use super::Arguments;
use crate::exit::Exit;
use crate::terminal;
use crate::text::plain;

pub async fn prune(
    runs: impl Iterator<Item = StoredSession>,
    age: Duration,
    arguments: &Arguments,
    host: &Host,
) -> Exit {
    let is_old = |run: &StoredSession| {
        run.last_written().and_then(|time| time.elapsed().ok()).is_some_and(|idle| idle > age)
    };
    let verb = if arguments.dry_run { "would delete" } else { "deleted" };
    let mut exit = Exit::Finished;
    let mut report = |what: String, outcome: Result<(), String>| match outcome {
        Ok(()) => terminal::print(&plain(&format!("{verb} {what}"))),
        Err(why) => {
            terminal::error(&format!("{what} is kept: {why}"));
            exit = Exit::Failed;
        }
    };
    for run in runs.filter(|run| is_old(run) && !run.is_running(TOP_ID)) {
        let (worktrees, name) =
            (run.worktrees(), format!("run {}", StoredSession::short_id(&run.id)));
        if arguments.worktrees {
            for kept in worktrees {
                let outcome = if arguments.dry_run {
                    kept.check_removable(host, arguments.force).await
                } else {
                    kept.remove(host, arguments.force).await
                };
                report(host.show(&kept.path), outcome);
            }
        } else if !worktrees.is_empty() {
            terminal::note(&format!(
                "{name} is kept until its worktrees are gone; --worktrees prunes those"
            ));
        } else if arguments.dry_run {
            report(name, Ok(()));
        } else {
            report(name, std::fs::remove_dir_all(&run.folder).map_err(|error| error.to_string()));
        }
    }
    exit
}
