//! `subagent test`: checks an agent's routing and behaviour with the real model.

mod junit;
mod scratch;
mod suite;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use clap::{Args, value_parser};
use console::style;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use subagent_catalog::Catalog;
use subagent_format::Mode;
use subagent_model::{ReplyCache, Usage};
use subagent_runtime::{Event, Observer, Options, RunInfo, Session, Spending};

use self::scratch::Scratch;
use self::suite::{Case, Suite, Task};
use crate::cli::Cli;
use crate::exit::{Exit, Failure};
use crate::output::Notices;
use crate::terminal;
use crate::text::{and_cost, one_line, plain, short_count};
use crate::{environment, signals};

const AT_ONCE: usize = 4;

#[derive(Args)]
pub struct Arguments {
    /// Agents to test; all that have a NAME.test.yaml if there are none
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Ask about each routing request this many times; every answer must be right
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=100))]
    repeat: u32,
    /// Ask the model again, whatever is cached
    #[arg(long)]
    no_cache: bool,
    /// Also write JUnit XML here
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub struct Verdict {
    pub agent: String,
    pub title: String,
    pub faults: Vec<String>,
    pub seconds: f64,
    usage: Usage,
}

struct Runner<'a> {
    cli: &'a Cli,
    arguments: &'a Arguments,
    catalog: Catalog,
    notices: Arc<Notices>,
    spending: Spending,
}

pub async fn run(cli: &Cli, arguments: &Arguments) -> Result<Exit, Failure> {
    let runner = Runner {
        cli,
        arguments,
        catalog: cli.catalog()?,
        notices: Arc::default(),
        spending: Spending::default(),
    };
    let suites = Suite::find_all(&runner.catalog, &arguments.names)?;
    let cases = suites.iter().flat_map(|suite| suite.cases().map(move |case| (suite, case)));
    let mut running =
        stream::iter(cases).map(|(suite, case)| runner.judge(&suite.agent, case)).buffered(AT_ONCE);
    let (mut verdicts, mut stop) = (Vec::new(), std::pin::pin!(signals::next()));
    while let Some(verdict) =
        tokio::select! { verdict = running.next() => verdict, exit = &mut stop => return exit }
    {
        let verdict = verdict?;
        let mark = if verdict.faults.is_empty() {
            style("ok  ").green()
        } else {
            style("FAIL").red().bold()
        };
        terminal::print(&format!(
            "{mark} {} {}",
            plain(&verdict.agent),
            one_line(&verdict.title, 100)
        ));
        verdict
            .faults
            .iter()
            .for_each(|fault| terminal::print(&format!("       {}", one_line(fault, 400))));
        verdicts.push(verdict);
    }
    runner.notices.all().iter().for_each(|notice| terminal::note(notice));
    if let Some(path) = &arguments.junit {
        subagent_disk::write_atomically(path, junit::xml(&verdicts).as_bytes())
            .map_err(|error| Failure::unwritten(path.display(), error))?;
    }
    let failed = verdicts.iter().filter(|verdict| !verdict.faults.is_empty()).count();
    let usage: Usage = verdicts.iter().map(|verdict| verdict.usage).sum();
    let cost = and_cost(&usage);
    terminal::print(&format!(
        "\n{} passed, {failed} failed ({} new tokens{cost})",
        verdicts.len() - failed,
        short_count(usage.total_tokens())
    ));
    Ok(match failed {
        0 => Exit::Finished,
        _ if runner.is_out_of_money() => Exit::StoppedAtLimit,
        _ => Exit::Failed,
    })
}

impl Runner<'_> {
    fn is_out_of_money(&self) -> bool {
        self.cli.run.max_budget_usd.is_some_and(|budget| self.spending.dollars() >= budget)
    }

    fn options(&self, attempt: u32, observer: Arc<dyn Observer>) -> Result<Options, Failure> {
        let folder = self.catalog.host.cache_dir.join("replies");
        let reply_cache =
            Some(ReplyCache { folder, attempt, is_write_only: self.arguments.no_cache });
        Ok(Options {
            flags: self.cli.flags()?,
            observer: Some(observer),
            is_ephemeral: true,
            spending: self.spending.clone(),
            reply_cache,
            ..Options::default()
        })
    }

    async fn judge(&self, agent: &str, case: Case<'_>) -> Result<Verdict, Failure> {
        let started = Instant::now();
        let (title, (faults, usage)) = match case {
            Case::Routed(request) => {
                (format!("gets \"{request}\""), self.routing(agent, request, true).await?)
            }
            Case::NotRouted(request) => {
                (format!("does not get \"{request}\""), self.routing(agent, request, false).await?)
            }
            Case::Task(index, task) => {
                (format!("does \"{}\"", task.task), self.task(agent, index, task).await?)
            }
        };
        Ok(Verdict {
            agent: agent.to_owned(),
            title,
            faults,
            seconds: started.elapsed().as_secs_f64(),
            usage,
        })
    }

    async fn routing(
        &self,
        agent: &str,
        request: &str,
        is_wanted: bool,
    ) -> Result<(Vec<String>, Usage), Failure> {
        let (mut wrong, mut usage) =
            (std::collections::BTreeMap::<String, u32>::new(), Usage::default());
        for attempt in 0..self.arguments.repeat {
            let session =
                Session::start(self.cli.catalog()?, self.options(attempt, self.notices.clone())?)
                    .await?;
            let routing = match session.route(request).await {
                Err(refusal) if self.is_out_of_money() => return Ok((vec![refusal.0], usage)),
                routing => routing?,
            };
            usage += routing.usage;
            let outcome = match (routing.agents.as_slice(), routing.other_calls.as_slice()) {
                ([], []) => "the main agent answered by itself".to_owned(),
                ([], calls) => format!("the main agent called {} instead", calls.join(", ")),
                (agents, _) => format!("it went to {}", agents.join(", ")),
            };
            if routing.agents.iter().any(|taker| taker == agent) != is_wanted {
                *wrong.entry(outcome).or_default() += 1;
            }
        }
        Ok((
            wrong
                .into_iter()
                .map(|(outcome, times)| format!("{outcome} ({times} of {})", self.arguments.repeat))
                .collect(),
            usage,
        ))
    }

    async fn task(
        &self,
        agent: &str,
        index: usize,
        task: &Task,
    ) -> Result<(Vec<String>, Usage), Failure> {
        let unprepared =
            |why| Failure::failed(format!("cannot make a scratch copy of the project: {why}"));
        let scratch = Scratch::copy(&self.catalog, &format!("{agent} {index}"), &task.files)
            .await
            .map_err(unprepared)?;
        let mut host = environment::host(Some(&scratch.cwd))?;
        // A test must not teach the real agent anything.
        host.variables.insert("CLAUDE_CODE_DISABLE_AUTO_MEMORY".to_owned(), "1".to_owned());
        let calls = Arc::new(Calls { notices: self.notices.clone(), tools: Default::default() });
        let mut options = self.options(0, calls.clone())?;
        options.flags.mode.get_or_insert(Mode::AcceptEdits);
        let session = Session::start(self.catalog.for_copy(host)?, options).await?;
        let report = session.run(agent, &task.task).await;
        session.close().await;
        let report = match report {
            Ok(report) => report,
            Err(refusal) => return Ok((vec![refusal.0], Usage::default())),
        };
        let changed = scratch.changes(&report).await.map_err(unprepared)?;
        let tools = calls.tools.lock().clone();
        Ok((task.faults(&report, &tools, &changed), report.total_usage()))
    }
}

/// Notes which tools were used.
struct Calls {
    notices: Arc<Notices>,
    tools: Mutex<Vec<String>>,
}

impl Observer for Calls {
    fn event(&self, _: &RunInfo, event: Event) {
        if let Event::CallStarted { call, .. } = event {
            self.tools.lock().push(call.name.clone());
        }
    }

    fn notice(&self, text: &str) {
        self.notices.notice(text);
    }
}
