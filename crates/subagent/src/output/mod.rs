//! What a run without a conversation writes: its result on stdout, and its progress on stderr.

pub mod progress;
pub mod result;
mod stream;

use std::sync::Arc;

use parking_lot::Mutex;
use subagent_runtime::{
    Approver, Event, Observer, Options, Report, RunInfo, Session, StoredSession,
};

use self::progress::Progress;
use self::stream::Stream;
use crate::cli::{Cli, OutputFormat};
use crate::exit::Failure;
use crate::questions::Keyboard;
use crate::terminal;
use crate::text::plain;

/// Collects notices, each once.
#[derive(Default)]
pub struct Notices(Mutex<Vec<String>>);

impl Notices {
    pub fn all(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        self.0.lock().iter().filter(|text| seen.insert(*text)).cloned().collect()
    }
}

impl Observer for Notices {
    fn notice(&self, text: &str) {
        self.0.lock().push(text.to_owned());
    }
}

pub struct Headless {
    format: OutputFormat,
    session_id: String,
    /// `None` if the run is not stored.
    how_to_continue: Option<String>,
    progress: Progress,
    stream: Option<Stream>,
    notices: Notices,
}

impl Headless {
    pub async fn start(
        cli: &Cli,
        resumed: Option<&StoredSession>,
    ) -> Result<(Session, Arc<Headless>), Failure> {
        let (catalog, options) = cli.session_options(resumed)?;
        let (format, session_id) =
            (cli.run.output_format, options.session_id.clone().unwrap_or_default());
        let output = Arc::new(Headless {
            format,
            session_id: session_id.clone(),
            how_to_continue: (!cli.run.no_session_persistence)
                .then(|| cli.how_to_continue("resume", &session_id)),
            progress: Progress::new(cli.run.verbose && format != OutputFormat::StreamJson),
            stream: (format == OutputFormat::StreamJson).then(|| Stream::new(session_id, &catalog)),
            notices: Notices::default(),
        });
        // As in Claude Code, -p never asks.
        let keyboard =
            Keyboard::if_attended().filter(|_| !cli.print && format == OutputFormat::Text);
        let approver = keyboard.map(|keyboard| keyboard as Arc<dyn Approver>);
        let session = Session::start(
            catalog,
            Options { observer: Some(output.clone()), approver, ..options },
        )
        .await?;
        if let Some(stream) = &output.stream {
            stream.describe(&session);
        }
        Ok((session, output))
    }

    pub fn finish(&self, report: &Report) {
        if self.format != OutputFormat::Text {
            terminal::print_json(&result::to_json(report, &self.session_id, &self.notices.all()));
        } else if !report.text.is_empty() {
            terminal::print(&plain(report.text.trim_end()));
        }
        if let Some(why) = &report.error {
            terminal::error(&progress::why_unfinished(report, why));
            if let Some(hint) = self.how_to_continue.as_ref().filter(|_| report.turns > 0) {
                terminal::note(hint);
            }
        }
    }
}

impl Observer for Headless {
    fn event(&self, run: &RunInfo, event: Event) {
        self.progress.event(run, event);
        if let Some(stream) = &self.stream {
            stream.event(run, event);
        }
    }

    fn notice(&self, text: &str) {
        terminal::note(text);
        self.notices.notice(text);
    }

    fn wants_details(&self) -> bool {
        self.stream.is_some()
    }
}
