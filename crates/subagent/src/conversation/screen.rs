//! What a conversation shows: the main agent's words and calls, and the live tree below them.

use std::time::Instant;

use console::style;
use parking_lot::Mutex;
use subagent_runtime::{Event, Observer, RunInfo};

use super::markdown::Markdown;
use crate::output::progress::{Progress, name_of, totals};
use crate::terminal;
use crate::text::one_line;

pub struct Screen {
    progress: Progress,
    is_verbose: bool,
    markdown: Mutex<Markdown>,
    /// The subagents of this conversation, oldest first.
    tasks: Mutex<Vec<Task>>,
}

struct Task {
    run: RunInfo,
    started: Instant,
    ending: Option<String>,
}

impl Screen {
    pub fn new(is_verbose: bool) -> Screen {
        Screen {
            progress: Progress::new(is_verbose),
            is_verbose,
            markdown: Mutex::default(),
            tasks: Mutex::default(),
        }
    }

    pub fn begin_turn(&self, main: &RunInfo) {
        self.markdown.lock().columns = terminal::columns().saturating_sub(1);
        self.progress.show(main);
    }

    pub fn end_turn(&self, main: &RunInfo) {
        self.end_reply();
        self.progress.hide(main);
    }

    pub fn has_running_agents(&self) -> bool {
        self.tasks.lock().iter().any(|task| task.ending.is_none())
    }

    pub fn task_lines(&self) -> Vec<String> {
        let line = |Task { run, started, ending }: &Task| {
            let state = ending
                .clone()
                .unwrap_or_else(|| format!("running for {}s", started.elapsed().as_secs()));
            let indent = "  ".repeat(run.depth as usize - 1);
            format!(
                "{indent}{} {}\n{indent}  {}",
                name_of(run),
                one_line(&run.description, 60),
                style(state).dim()
            )
        };
        self.tasks.lock().iter().map(line).collect()
    }

    fn end_reply(&self) {
        print_rows(self.markdown.lock().finish());
    }

    fn main_event(&self, event: Event) {
        match event {
            Event::Text(text) => print_rows(self.markdown.lock().push(text)),
            Event::Reply { .. } | Event::Retry(_) => self.end_reply(),
            Event::CallStarted { call, subject } if !self.is_verbose => {
                let call = one_line(
                    &format!("· {} {subject}", call.name),
                    terminal::columns().saturating_sub(1),
                );
                terminal::print(&style(call).dim().to_string());
            }
            _ => {}
        }
    }

    fn subagent_event(&self, run: &RunInfo, event: Event) {
        let mut tasks = self.tasks.lock();
        match event {
            Event::Started { .. } => {
                tasks.push(Task { run: run.clone(), started: Instant::now(), ending: None })
            }
            Event::Finished(report) => {
                if let Some(task) = tasks.iter_mut().rfind(|task| task.run.id == run.id) {
                    task.ending = Some(format!("{}: {}", report.status.label(), totals(report)));
                }
            }
            _ => {}
        }
    }
}

fn print_rows(rows: Vec<String>) {
    if !rows.is_empty() {
        terminal::print(&rows.join("\n"));
    }
}

impl Observer for Screen {
    fn event(&self, run: &RunInfo, event: Event) {
        if run.depth == 0 {
            self.main_event(event)
        } else {
            self.subagent_event(run, event)
        }
        self.progress.event(run, event);
    }

    fn notice(&self, text: &str) {
        terminal::note(text);
    }
}
