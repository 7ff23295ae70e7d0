//! One agent's place in the tree: its slot, its tally, its money and its transcript.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use subagent_model::Usage;
use subagent_plan::{Decided, Plan};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use crate::family::Family;
use crate::report::Ending;
use crate::supervisor::{Allowance, Spending, Supervisor};
use crate::transcript::{Record, Transcript, now};
use crate::worktree::Worktree;
use crate::{Event, Report, RunInfo, Status};

pub(crate) struct Run {
    pub info: RunInfo,
    pub supervisor: Arc<Supervisor>,
    pub parent: Option<Arc<Run>>,
    pub family: Family,
    pub transcript: Arc<Transcript>,
    /// It is released when the run winds down, by which time its children have ended.
    pub worktree: Mutex<Option<Worktree>>,
    budget_usd: Option<Decided<f64>>,
    /// By it and all below it.
    spending: Spending,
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
    pub(crate) fn new(id: &str, plan: &Plan, description: &str) -> RunInfo {
        RunInfo {
            id: id.to_owned(),
            name: plan.name().to_owned(),
            depth: plan.depth,
            parent_id: None,
            call_id: None,
            description: brief(description),
            color: plan.definition().and_then(|agent| agent.color),
            is_background: false,
        }
    }
}

pub(crate) fn brief(task: &str) -> String {
    task.trim().lines().next().unwrap_or_default().chars().take(100).collect()
}

impl Run {
    /// A run that the user started.
    pub fn top(supervisor: &Arc<Supervisor>, info: RunInfo, plan: &Plan) -> Arc<Run> {
        Run::new(
            info,
            plan,
            supervisor,
            None,
            State::new(supervisor.cancel.child_token(), Arc::default()),
        )
    }

    /// Fails once the prompt has had all its agents.
    pub fn child(self: &Arc<Self>, info: RunInfo, plan: &Plan) -> Result<Arc<Run>, String> {
        let mut state = self.state.lock();
        state.allowance.take_agent(&self.supervisor.limits)?;
        state.mentioned.retain(|name| name != plan.name());
        let info = RunInfo { parent_id: Some(self.info.id.clone()), ..info };
        let state = State::new(state.cancel.child_token(), state.allowance.clone());
        Ok(Run::new(info, plan, &self.supervisor, Some(self.clone()), state))
    }

    fn new(
        info: RunInfo,
        plan: &Plan,
        supervisor: &Arc<Supervisor>,
        parent: Option<Arc<Run>>,
        state: State,
    ) -> Arc<Run> {
        Arc::new(Run {
            transcript: Arc::new(Transcript::new(&info.id, supervisor.clone())),
            info,
            supervisor: supervisor.clone(),
            parent,
            family: Family::default(),
            worktree: Mutex::default(),
            budget_usd: plan.limits.budget_usd.clone(),
            spending: Spending::default(),
            state: Mutex::new(state),
        })
    }

    /// Renews the caps. What background agents reported since the last prompt stays in the tally.
    pub fn begin_prompt(&self, mentioned: Vec<String>) {
        let mut state = self.state.lock();
        let cancel = Some(state.cancel.clone()).filter(|cancel| !cancel.is_cancelled());
        let fresh = State::new(
            cancel.unwrap_or_else(|| self.supervisor.cancel.child_token()),
            Arc::default(),
        );
        *state = State { mentioned, tally: std::mem::take(&mut state.tally), ..fresh };
    }

    pub fn emit(&self, event: Event) {
        self.supervisor.events.observer.event(&self.info, event);
    }

    pub fn notice(&self, text: &str) {
        self.supervisor.events.notice(text);
    }

    /// Cancelling it stops this run and all below it.
    pub fn cancellation(&self) -> CancellationToken {
        self.state.lock().cancel.clone()
    }

    /// Waits in the queue, unless it has a slot already. The main agent needs none.
    pub async fn take_slot(&self) {
        if self.info.depth > 0 && self.state.lock().slot.is_none() {
            let slot = self.supervisor.slots.clone().acquire_owned().await.ok();
            self.state.lock().slot = slot;
        }
    }

    /// A parent that waits for a child must not keep that child in the queue.
    pub fn give_up_slot(&self) {
        self.state.lock().slot = None;
    }

    fn lineage(&self) -> impl Iterator<Item = &Run> {
        std::iter::successors(Some(self), |run| run.parent.as_deref())
    }

    /// Every request to a model passes here first, whoever makes it.
    pub fn take_request(&self) -> Result<(), Ending> {
        let own = self.lineage().find_map(|run| run.spending.exhausts(run.budget_usd.as_ref()));
        if let Some(why) = own.or_else(|| self.supervisor.spent_budget()) {
            return Err(Ending::because(Status::Budget, why));
        }

        self.state
            .lock()
            .allowance
            .take_request(&self.supervisor.limits)
            .map_err(|why| Ending::because(Status::Budget, why))
    }

    pub fn tally<T>(&self, update: impl FnOnce(&mut Report) -> T) -> T {
        update(&mut self.state.lock().tally)
    }

    pub fn charge(&self, model: &str, usage: Usage, asked_at: Instant) {
        let dollars = usage.cost_usd.unwrap_or(0.0);
        self.lineage().for_each(|run| run.spending.add(dollars));
        self.supervisor.spending.add(dollars);
        *self.supervisor.usage_by_agent.lock().entry(self.info.name.clone()).or_default() += usage;

        let mut state = self.state.lock();
        state.last_reply = Instant::now();
        state.tally.api_duration_ms += asked_at.elapsed().as_millis() as u64;
        *state.tally.usage.entry(model.to_owned()).or_default() += usage;
    }

    pub fn last_reply(&self) -> Instant {
        self.state.lock().last_reply
    }

    pub fn mentioned(&self) -> Vec<String> {
        self.state.lock().mentioned.clone()
    }

    /// Records a child that could not even be planned, so that it shows in the tree.
    pub fn child_refused(&self, name: &str, why: &str) {
        self.notice(why);
        let report =
            Report { name: name.to_owned(), error: Some(why.to_owned()), ..Report::default() };
        self.tally(|tally| tally.children.push(report));
    }

    /// Stops whatever is still running below it, and waits for that, so that no result is lost.
    pub async fn wind_down(&self) {
        self.give_up_slot();
        self.family.close();
        self.cancellation().cancel();
        self.family.wait_for_all().await;
        let worktree = self.worktree.lock().take();
        if let Some(worktree) = worktree {
            let kept = worktree.release(&self.supervisor).await;
            self.tally(|tally| tally.worktree = kept);
        }
    }

    /// Stores the report, then tells the front end and the parent.
    pub fn report(&self, ending: Ending, text: String, model: String) -> Report {
        let mut state = self.state.lock();
        let report = Report {
            id: self.info.id.clone(),
            name: self.info.name.clone(),
            status: ending.status,
            error: ending.error,
            api_error_status: ending.api_error_status,
            duration_ms: state.started.elapsed().as_millis() as u64,
            text,
            model,
            ..std::mem::take(&mut state.tally)
        };
        drop(state);
        self.transcript.write(&Record::End { at: now(), report: Cow::Borrowed(&report) });
        self.emit(Event::Finished(&report));
        if let Some(parent) = &self.parent {
            parent.tally(|tally| tally.children.push(report.clone()));
        }
        report
    }
}
