//! What a run without a conversation writes: its result on stdout, and its progress on stderr.

pub mod progress;
pub mod result;
mod stream;

use std::sync::{Arc, Mutex, PoisonError};

use subagent_runtime::{Approver, Event, Observer, Options, Report, RunInfo, Session};
use uuid::Uuid;

use self::progress::Progress;
use self::stream::Stream;
use crate::cli::{Cli, OutputFormat};
use crate::exit::Failure;
use crate::terminal;

pub struct Headless {
    format: OutputFormat,
    session_id: String,
    progress: Progress,
    stream: Option<Stream>,
    notices: Mutex<Vec<String>>,
}

impl Headless {
    pub async fn start(
        cli: &Cli,
        approver: Option<Arc<dyn Approver>>,
    ) -> Result<(Session, Arc<Headless>), Failure> {
        let (catalog, format, session_id) = (cli.catalog()?, cli.run.output_format, Uuid::now_v7());
        let output = Arc::new(Headless {
            format,
            session_id: session_id.to_string(),
            progress: Progress::new(cli.run.verbose && format != OutputFormat::StreamJson),
            stream: (format == OutputFormat::StreamJson)
                .then(|| Stream::new(session_id.to_string(), &catalog)),
            notices: Mutex::default(),
        });
        let options = Options {
            flags: cli.flags(),
            observer: Some(output.clone()),
            approver,
            session_id: Some(session_id),
            ..Options::default()
        };
        let session = Session::start(catalog, options).await?;
        if let Some(stream) = &output.stream {
            stream.set_agents(&session.agents());
        }
        Ok((session, output))
    }

    pub fn finish(&self, report: &Report) {
        if self.format != OutputFormat::Text {
            let notices = self.notices.lock().unwrap_or_else(PoisonError::into_inner);
            terminal::print_json(&result::to_json(report, &self.session_id, &notices));
        } else if !report.text.is_empty() {
            terminal::print(&terminal::plain(report.text.trim_end()));
        }
        if let Some(why) = &report.error {
            terminal::error(&progress::why_unfinished(report, why));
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
        self.notices.lock().unwrap_or_else(PoisonError::into_inner).push(text.to_owned());
    }

    fn wants_details(&self) -> bool {
        self.stream.is_some()
    }
}
