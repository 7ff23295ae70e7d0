//! A run that a client started. It is a session of its own, and outlives the call that started it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use subagent_catalog::Catalog;
use subagent_runtime::{Event, Observer, Options, Report, RunInfo, Session, StoredSession, TOP_ID};
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::elicitation::Questions;
use crate::cli::Cli;
use crate::exit::Failure;
use crate::output::Notices;
use crate::text::one_line;

pub struct Job {
    pub id: String,
    pub cancel: CancellationToken,
    pub outcome: watch::Sender<Option<Result<Report, String>>>,
    /// How many things have happened, and the latest.
    pub activity: watch::Sender<(u32, String)>,
    pub questions: Arc<Questions>,
    pub notices: Notices,
}

impl Observer for Job {
    fn event(&self, run: &RunInfo, event: Event) {
        let what = match event {
            Event::Started { .. } => "started".to_owned(),
            Event::CallStarted { call, subject } => format!("{} {subject}", call.name),
            Event::Finished(report) => report.status.label().to_owned(),
            _ => return,
        };
        self.activity.send_modify(|latest| {
            *latest = (latest.0 + 1, one_line(&format!("{}: {what}", run.name), 200))
        });
    }

    fn notice(&self, text: &str) {
        self.notices.notice(text);
    }
}

pub struct Jobs {
    cli: &'static Cli,
    folder: PathBuf,
    undelivered: Mutex<HashMap<String, Arc<Job>>>,
    slots: Arc<Semaphore>,
    tasks: TaskTracker,
    cancel: CancellationToken,
}

impl Jobs {
    pub fn new(cli: &'static Cli, catalog: &Catalog) -> Jobs {
        Jobs {
            cli,
            folder: catalog.host.cwd.clone(),
            undelivered: Mutex::default(),
            slots: Arc::new(Semaphore::new(
                catalog.config.limits.max_concurrent_agents.get() as usize
            )),
            tasks: TaskTracker::new(),
            cancel: CancellationToken::new(),
        }
    }

    /// Files are read anew each time, so an edit or a change of trust needs no restart.
    pub async fn session(&self, options: Options) -> Result<Session, Failure> {
        let options = Options {
            flags: self.cli.flags()?,
            is_ephemeral: self.cli.run.no_session_persistence,
            ..options
        };
        Ok(Session::start(self.cli.catalog_in(Some(&self.folder))?, options).await?)
    }

    pub async fn start(
        &self,
        agent: String,
        task: String,
        can_ask: bool,
    ) -> Result<Arc<Job>, Failure> {
        let job = Arc::new(Job {
            id: Session::new_id(),
            cancel: self.cancel.child_token(),
            outcome: watch::Sender::default(),
            activity: watch::Sender::default(),
            questions: Arc::default(),
            notices: Notices::default(),
        });
        let options = Options {
            session_id: Some(job.id.clone()),
            observer: Some(job.clone()),
            approver: if can_ask { Some(job.questions.clone()) } else { None },
            ..Options::default()
        };
        let (session, slots, running) =
            (self.session(options).await?, self.slots.clone(), job.clone());
        self.tasks.spawn(async move {
            let run = async {
                let _slot = running.cancel.run_until_cancelled(slots.acquire()).await;
                session.run(&agent, &task).await
            };
            let forward_cancel = async {
                running.cancel.cancelled().await;
                session.cancel();
                std::future::pending().await
            };
            let outcome = tokio::select! { biased; outcome = forward_cancel => outcome, outcome = run => outcome };
            running.outcome.send_replace(Some(outcome.map_err(|refusal| refusal.0)));
            session.close().await;
        });
        self.undelivered.lock().insert(job.id.clone(), job.clone());
        Ok(job)
    }

    pub fn find(&self, id: &str) -> Option<Arc<Job>> {
        self.undelivered.lock().get(id).cloned()
    }

    pub fn forget(&self, job: &Job) {
        self.undelivered.lock().remove(&job.id);
    }

    /// The report of a run of this folder that was delivered before, or by another process.
    pub fn stored_report(&self, id: &str) -> Result<Report, Failure> {
        let stored = StoredSession::find(&crate::environment::host(Some(&self.folder))?, id).ok();
        let stored = stored.filter(|stored| {
            stored.id == id
                && stored.start_of(TOP_ID).is_some_and(|start| *start.cwd == self.folder)
        });
        let stored = stored.ok_or_else(|| {
            Failure::usage(format!("there is no run `{id:.100}` in this project"))
        })?;
        stored.report_of(TOP_ID).ok_or_else(|| {
            Failure::failed(format!(
                "that run has no result; the user can continue it with `subagent resume {id}`"
            ))
        })
    }

    pub async fn cancel_all(&self) {
        self.cancel.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
