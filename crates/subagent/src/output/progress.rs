//! Progress on stderr: on a terminal, a live line for each running agent; anywhere, what went wrong.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::time::Duration;

use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use subagent_format::wording::counted;
use subagent_runtime::{Event, Observer, Report, RunInfo, Status};

use crate::terminal::{self, LIVE, agent_style};
use crate::text::{one_line, plain, short_count, spending};

/// More lines than this would scroll the terminal; the other agents get one as these finish.
const MAX_LIVE_LINES: usize = 16;

pub struct Progress {
    is_live: bool,
    is_verbose: bool,
    /// A line stays behind for each subagent that finishes.
    reports_finished: bool,
    lines: Mutex<HashMap<String, Line>>,
}

#[derive(Default)]
struct Line {
    bar: Option<ProgressBar>,
    turns: u32,
    tokens: u64,
}

impl Progress {
    pub fn new(is_verbose: bool) -> Progress {
        let is_live = std::io::stderr().is_terminal() && !LIVE.is_hidden();
        Progress {
            is_live,
            is_verbose,
            reports_finished: is_live || is_verbose,
            lines: Mutex::default(),
        }
    }

    pub fn without_finished_lines(self) -> Progress {
        Progress { reports_finished: self.is_verbose, ..self }
    }

    pub fn show(&self, run: &RunInfo) {
        if self.is_live {
            self.set_line(run, &run.description, None);
        }
    }

    pub fn hide(&self, run: &RunInfo) {
        if let Some(bar) = self.lines.lock().remove(&run.id).and_then(|line| line.bar) {
            bar.finish_and_clear();
            LIVE.remove(&bar);
        }
    }
}

impl Observer for Progress {
    fn notice(&self, text: &str) {
        terminal::note(text);
    }

    fn event(&self, run: &RunInfo, event: Event) {
        if self.is_live {
            self.update_line(run, event);
        }
        let say = |text: String| terminal::eprint(&format!("{} {text}", name_of(run)));
        match event {
            Event::CallStarted { call, subject } if self.is_verbose => {
                say(one_line(&format!("{} {subject}", call.name), 200))
            }
            Event::Denied(denial) => {
                let call = one_line(&format!("{} {}", denial.tool, denial.subject), 200);
                say(format!(
                    "{} {call}: {}",
                    style("was denied").for_stderr().red(),
                    plain(&denial.reason)
                ));
            }
            Event::Compacted { tokens_before, .. } => {
                say(format!("summarised its history of {} tokens", short_count(tokens_before)))
            }
            Event::Retry(retry) => {
                let (attempt, most) = (retry.attempt, retry.max_retries);
                say(format!(
                    "retries in {:.1?} ({attempt} of {most}): {}",
                    retry.delay,
                    plain(&retry.error.message)
                ));
            }
            Event::Finished(report) if run.depth > 0 => match &report.error {
                Some(why) if run.parent_id.is_some() => {
                    terminal::note(&why_unfinished(report, why))
                }
                None if self.reports_finished => {
                    say(style(format!("finished: {}", totals(report)))
                        .for_stderr()
                        .dim()
                        .to_string())
                }
                _ => {}
            },
            _ => {}
        }
    }
}

impl Progress {
    fn update_line(&self, run: &RunInfo, event: Event) {
        match event {
            Event::Finished(_) => self.hide(run),
            Event::CallStarted { call, subject } => {
                self.set_line(run, &format!("{} {subject}", call.name), None)
            }
            Event::Reply { reply, .. } => {
                self.set_line(run, &run.description, Some(reply.usage.total_tokens()))
            }
            Event::Started { .. } | Event::CallFinished { .. } => self.show(run),
            _ => {}
        }
    }

    fn set_line(&self, run: &RunInfo, activity: &str, reply_tokens: Option<u64>) {
        let mut lines = self.lines.lock();

        let has_room = lines.values().filter(|line| line.bar.is_some()).count() < MAX_LIVE_LINES;
        let parent_bar = run.parent_id.as_ref().and_then(|parent| lines.get(parent)?.bar.clone());
        let line = lines.entry(run.id.clone()).or_default();
        if let Some(tokens) = reply_tokens {
            line.turns += 1;
            line.tokens += tokens;
        }
        if line.bar.is_none() && has_room {
            line.bar = Some(new_bar(run, parent_bar.as_ref()));
        }
        if let Some(bar) = &line.bar {
            let counts = style(format!(
                "{}, {} tokens",
                counted(line.turns, "turn"),
                short_count(line.tokens)
            ))
            .for_stderr()
            .dim();
            bar.set_message(format!("{counts}  {}", one_line(activity, 200)));
        }
    }
}

fn new_bar(run: &RunInfo, parent: Option<&ProgressBar>) -> ProgressBar {
    let bar = ProgressBar::new_spinner();
    let bar = match parent {
        Some(parent) => LIVE.insert_after(parent, bar),
        None => LIVE.add(bar),
    };
    bar.set_style(
        ProgressStyle::with_template("{spinner} {prefix} {elapsed:.dim} {wide_msg}")
            .expect("the template is valid"),
    );
    let indent = if run.parent_id.is_some() { run.depth as usize } else { 0 };
    bar.set_prefix(format!("{}{}", "  ".repeat(indent), name_of(run)));
    bar.enable_steady_tick(Duration::from_millis(120));
    bar
}

pub fn name_of(run: &RunInfo) -> String {
    agent_style(run.color).for_stderr().apply_to(one_line(&run.name, 40)).to_string()
}

pub fn totals(report: &Report) -> String {
    let (turns, seconds) = (counted(report.turns, "turn"), report.duration_ms as f64 / 1e3);
    format!("{turns}, {}, {seconds:.1}s", spending(&report.total_usage()))
}

pub fn why_unfinished(report: &Report, why: &str) -> String {
    let verb = if report.status == Status::Failed { "failed" } else { "stopped" };
    format!("`{}` {verb}: {why}", report.name)
}
