//! One agent's place in the tree: its slot, its tally, its inbox and its children.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use subagent_model::Usage;
use subagent_plan::Plan;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::report::Ending;
use crate::supervisor::{Allowance, Supervisor};
use crate::{Event, Report, RunInfo, lock};

pub(crate) struct Run {
    pub info: RunInfo,
    pub supervisor: Arc<Supervisor>,
    pub parent: Option<Arc<Run>>,
    /// The tasks of its children.
    pub children: TaskTracker,
    state: Mutex<State>,
}

/// The main agent starts afresh with each prompt.
struct State {
    cancel: CancellationToken,
    allowance: Arc<Allowance>,
    slot: Option<OwnedSemaphorePermit>,
    started: Instant,
    last_reply: Instant,
    tally: Report,
    /// Agents that the user named with `@`, and that have not been started yet.
    mentioned: Vec<String>,
}

impl State {
    fn new(cancel: CancellationToken, allowance: Arc<Allowance>) -> State {
        let now = Instant::now();
        State {
            cancel,
            allowance,
            slot: None,
            started: now,
            last_reply: now,
            tally: Report::default(),
            mentioned: Vec::new(),
        }
    }
}

impl RunInfo {
    fn new(id: String, plan: &Plan, description: &str) -> RunInfo {
        RunInfo {
            id,
            name: plan.name().to_owned(),
            depth: plan.depth,
            parent_id: None,
            call_id: None,
            description: description
                .trim()
                .lines()
                .next()
                .unwrap_or_default()
                .chars()
                .take(100)
                .collect(),
            color: plan.definition().and_then(|agent| agent.color),
        }
    }
}

impl Run {
    /// A run that the user started.
    pub fn top(supervisor: &Arc<Supervisor>, id: &str, plan: &Plan, description: &str) -> Arc<Run> {
        Arc::new(Run {
            info: RunInfo::new(id.to_owned(), plan, description),
            supervisor: supervisor.clone(),
            parent: None,
            children: TaskTracker::new(),
            state: Mutex::new(State::new(supervisor.cancel.child_token(), Arc::default())),
        })
    }

    /// Fails once the prompt has had all its agents.
    pub fn child(
        self: &Arc<Self>,
        plan: &Plan,
        call_id: Option<&str>,
        description: &str,
    ) -> Result<Arc<Run>, String> {
        let mut state = lock(&self.state);
        state.allowance.take_agent(&self.supervisor.limits)?;
        state.mentioned.retain(|name| name != plan.name());
        let id = format!("a{:012x}", fastrand::u64(..1 << 48));
        Ok(Arc::new(Run {
            info: RunInfo {
                parent_id: Some(self.info.id.clone()),
                call_id: call_id.map(str::to_owned),
                ..RunInfo::new(id, plan, description)
            },
            supervisor: self.supervisor.clone(),
            parent: Some(self.clone()),
            children: TaskTracker::new(),
            state: Mutex::new(State::new(state.cancel.child_token(), state.allowance.clone())),
        }))
    }

    pub fn begin_prompt(&self, mentioned: Vec<String>) {
        *lock(&self.state) =
            State { mentioned, ..State::new(self.supervisor.cancel.child_token(), Arc::default()) };
    }

    pub fn emit(&self, event: Event) {
        self.supervisor.events.observer.event(&self.info, event);
    }

    pub fn notice(&self, text: &str) {
        self.supervisor.events.notice(text);
    }

    /// Cancelling it stops this run and all below it.
    pub fn cancellation(&self) -> CancellationToken {
        lock(&self.state).cancel.clone()
    }

    /// Waits in the queue, unless it has a slot already. The main agent needs none.
    pub async fn take_slot(&self) {
        if self.info.depth > 0 && lock(&self.state).slot.is_none() {
            let slot = self.supervisor.slots.clone().acquire_owned().await.ok();
            lock(&self.state).slot = slot;
        }
    }

    /// A parent that waits for a child must not keep that child in the queue.
    pub fn give_up_slot(&self) {
        lock(&self.state).slot = None;
    }

    pub fn take_request(&self) -> Result<(), String> {
        lock(&self.state).allowance.take_request(&self.supervisor.limits)
    }

    pub fn tally<T>(&self, update: impl FnOnce(&mut Report) -> T) -> T {
        update(&mut lock(&self.state).tally)
    }

    pub fn charge(&self, model: &str, usage: Usage, asked_at: Instant) {
        let mut state = lock(&self.state);
        state.last_reply = Instant::now();
        state.tally.api_duration_ms += asked_at.elapsed().as_millis() as u64;
        *state.tally.usage.entry(model.to_owned()).or_default() += usage;
    }

    pub fn last_reply(&self) -> Instant {
        lock(&self.state).last_reply
    }

    pub fn mentioned(&self) -> Vec<String> {
        lock(&self.state).mentioned.clone()
    }

    /// Stops whatever is still running below it, and waits for that, so that no result is lost.
    pub async fn conclude(&self, ending: Ending, text: String, model: String) -> Report {
        self.give_up_slot();
        self.cancellation().cancel();
        self.children.close();
        self.children.wait().await;
        let mut state = lock(&self.state);
        Report {
            id: self.info.id.clone(),
            name: self.info.name.clone(),
            status: ending.status,
            error: ending.error,
            api_error_status: ending.api_error_status,
            duration_ms: state.started.elapsed().as_millis() as u64,
            text,
            model,
            ..std::mem::take(&mut state.tally)
        }
    }

    /// Records a child that could not even be planned, so that it shows in the tree.
    pub fn child_refused(&self, name: &str, why: &str) {
        self.notice(why);
        let report =
            Report { name: name.to_owned(), error: Some(why.to_owned()), ..Report::default() };
        self.tally(|tally| tally.children.push(report));
    }

    /// Tells the front end and the parent.
    pub fn publish(&self, report: &Report) {
        self.emit(Event::Finished(report));
        if let Some(parent) = &self.parent {
            parent.tally(|tally| tally.children.push(report.clone()));
        }
    }
}
