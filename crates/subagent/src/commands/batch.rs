//! `subagent run --each`.

use std::fs::File;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use subagent_runtime::{
    Batch, ItemList, ItemResult, Options, Session, Shard, Status, StoredSession, TOP_ID,
};

use crate::cli::Cli;
use crate::exit::{Exit, Failure};
use crate::output::progress::Progress;
use crate::output::result;
use crate::signals;
use crate::terminal::{self, LIVE};

#[derive(Args)]
#[command(next_help_heading = "Batches")]
pub struct BatchFlags {
    /// Run once for each line of FILE (- is stdin), with {} in the task replaced by the line
    #[arg(long, value_name = "FILE")]
    pub each: Option<PathBuf>,
    /// Take only part I of N, counted from 1
    #[arg(long, value_name = "I/N", requires = "each")]
    shard: Option<Shard>,
    /// If this very batch was started in this folder before, go on with it
    #[arg(long = "continue", requires = "each")]
    continues: bool,
    #[command(flatten)]
    jobs: Jobs,
}

#[derive(Args, Clone, Copy, Default)]
pub struct Jobs {
    /// How many tasks of a batch run at once [default: 4]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
}

const DEFAULT_JOBS: NonZero<usize> = NonZero::new(4).unwrap();

pub async fn start(
    cli: &Cli,
    agent: &str,
    task: &str,
    file: &Path,
    flags: &BatchFlags,
) -> Result<Exit, Failure> {
    let shard = flags.shard.unwrap_or(Shard::WHOLE);
    let list = if file == "-" {
        ItemList::read(std::io::stdin(), shard)
    } else {
        File::open(file).and_then(|file| ItemList::read(file, shard))
    };
    let list =
        list.map_err(|error| Failure::usage(format!("--each {}: {error}", file.display())))?;
    let batch = Batch::new(agent, task, &list);
    if flags.continues {
        let host = crate::environment::host(None)?;
        let is_this = |stored: &StoredSession| {
            stored.batch().as_ref() == Some(&batch)
                && stored.start_of(TOP_ID).is_some_and(|start| Path::new(&start.cwd) == host.cwd)
        };
        if let Some(stored) = StoredSession::all(&host).into_iter().find(is_this) {
            return resume(cli, &stored, flags.jobs).await;
        }
    }
    let (catalog, options) = cli.session_options(None)?;
    work(cli, catalog, options, &batch, Some(list), flags.jobs).await
}

pub async fn resume(cli: &Cli, stored: &StoredSession, jobs: Jobs) -> Result<Exit, Failure> {
    let batch = stored.batch().ok_or_else(|| Failure::usage("that run is not a batch"))?;
    let (catalog, options) = cli.session_options(Some(stored))?;

    work(cli, catalog, options, &batch, None, jobs).await
}

async fn work(
    cli: &Cli,
    catalog: subagent_catalog::Catalog,
    options: Options,
    batch: &Batch,
    list: Option<ItemList>,
    jobs: Jobs,
) -> Result<Exit, Failure> {
    let progress = Arc::new(Progress::new(cli.run.verbose).without_finished_lines());
    let session = Session::start(catalog, Options { observer: Some(progress), ..options }).await?;
    let template = "{pos}/{len} tasks {wide_bar} {msg}{eta} left";
    let bar = LIVE
        .add(ProgressBar::new(batch.items))
        .with_style(ProgressStyle::with_template(template).expect("the template is valid"));
    let (mut exits, mut unfinished) = (std::collections::BTreeSet::new(), 0);
    let print_result = |ItemResult { item, report, is_from_earlier }| {
        let mut line =
            json!({"line": item.line, "item": item.text, "from_earlier": is_from_earlier});
        if let (Some(line), serde_json::Value::Object(result)) =
            (line.as_object_mut(), result::to_json(&report, session.id(), &[]))
        {
            line.extend(result.into_iter().filter(|(key, _)| key != "notices"));
        }
        terminal::print_json(&line);
        exits.insert(Exit::of_named(&report));
        if report.status != Status::Completed {
            unfinished += 1;
            bar.set_message(format!("{unfinished} unfinished, "));
        }
        bar.inc(1);
    };
    let jobs = jobs.jobs.unwrap_or(DEFAULT_JOBS);
    let exit = signals::guard(&session, async {
        let report = session.run_batch(batch, list, jobs, print_result).await;
        bar.finish_and_clear();
        let report = report?;
        terminal::eprint(&format!("{}.", report.text));
        if report.status == Status::Budget {
            terminal::error(&report.error.unwrap_or_default());
        }
        if report.status != Status::Completed && !cli.run.no_session_persistence {
            terminal::note(&cli.how_to_continue("resume", session.id()));
        }
        Ok(if report.status == Status::Budget { Exit::StoppedAtLimit } else { Exit::Finished })
    })
    .await?;
    // A signal decides; else the gravest outcome does, and that has the lowest number.
    exits.insert(exit);
    exits.remove(&Exit::Finished);
    Ok(if exit >= Exit::HungUp { exit } else { exits.pop_first().unwrap_or(Exit::Finished) })
}
