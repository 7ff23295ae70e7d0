//! What all the runs of a session share: the queue, the caps and the signal to stop.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use parking_lot::Mutex;
use subagent_catalog::Limits;
use subagent_model::Usage;
use subagent_plan::Decided;
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::StoredSession;
use crate::event::Events;
use crate::report::Ending;

pub(crate) struct Supervisor {
    pub session_id: String,
    /// Where the transcripts go.
    pub folder: PathBuf,
    pub limits: Limits,
    pub budget_usd: Option<Decided<f64>>,
    pub spending: Spending,
    pub usage_by_agent: Mutex<BTreeMap<String, Usage>>,
    pub events: Events,
    /// One permit for each subagent that may work at once.
    pub slots: Arc<Semaphore>,
    pub cancel: CancellationToken,
    /// `async` hooks, which outlive their agents until `closing`.
    pub detached: TaskTracker,
    pub closing: CancellationToken,
    /// What the `SessionStart` hooks said. They run once, however many runs there are.
    pub session_context: OnceCell<Result<Vec<String>, Ending>>,
    pub worktree_turn: tokio::sync::Mutex<()>,
    writes: AtomicU64,
}

impl Supervisor {
    pub fn new(
        session_id: String,
        folder: PathBuf,
        limits: Limits,
        budget_usd: Option<Decided<f64>>,
        spending: Spending,
        events: Events,
    ) -> Supervisor {
        Supervisor {
            session_id,
            folder,
            limits,
            budget_usd,
            spending,
            usage_by_agent: Mutex::default(),
            events,
            slots: Arc::new(Semaphore::new(limits.max_concurrent_agents.get() as usize)),
            cancel: CancellationToken::new(),
            detached: TaskTracker::new(),
            closing: CancellationToken::new(),
            session_context: OnceCell::new(),
            worktree_turn: Default::default(),
            writes: AtomicU64::new(0),
        }
    }

    pub fn stored(&self) -> StoredSession {
        StoredSession { id: self.session_id.clone(), folder: self.folder.clone() }
    }

    pub fn spent_budget(&self) -> Option<String> {
        self.spending.exhausts(self.budget_usd.as_ref())
    }

    /// A number that changes whenever files may have. What was read under one value can be shared.
    pub fn generation(&self) -> u64 {
        self.writes.load(Ordering::Relaxed)
    }

    pub fn files_may_have_changed(&self) {
        self.writes.fetch_add(1, Ordering::Relaxed);
    }
}

/// Dollars spent so far. Sessions that are given clones of one share a budget.
#[derive(Clone, Default)]
pub struct Spending(Arc<Mutex<f64>>);

impl Spending {
    pub fn dollars(&self) -> f64 {
        *self.0.lock()
    }

    pub(crate) fn add(&self, dollars: f64) {
        *self.0.lock() += dollars;
    }

    /// Says so if there is a budget and nothing is left of it.
    pub(crate) fn exhausts(&self, budget: Option<&Decided<f64>>) -> Option<String> {
        let Decided { value, source } = budget.filter(|budget| self.dollars() >= budget.value)?;
        Some(format!("the budget of ${value} ({source}) is spent"))
    }
}

/// What one prompt, with everything that it delegates, has used of its caps.
#[derive(Default)]
pub(crate) struct Allowance {
    agents: AtomicU32,
    requests: AtomicU32,
}

impl Allowance {
    pub fn take_agent(&self, limits: &Limits) -> Result<(), String> {
        take(&self.agents, limits.max_agents, "agents", "max_agents")
    }

    pub fn take_request(&self, limits: &Limits) -> Result<(), String> {
        take(&self.requests, limits.max_requests, "model requests", "max_requests")
    }
}

fn take(used: &AtomicU32, cap: u32, what: &str, key: &str) -> Result<(), String> {
    let taken = used
        .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |used| (used < cap).then(|| used + 1));
    taken.map(drop).map_err(|_| {
        format!("this prompt has used all of its {cap} {what} (limits.{key} in config.toml)")
    })
}
