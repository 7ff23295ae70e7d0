//! What all the runs of a session share: the queue, the caps and the signal to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use subagent_catalog::Limits;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::event::Events;

pub(crate) struct Supervisor {
    pub limits: Limits,
    pub events: Events,
    /// One permit for each subagent that may work at once.
    pub slots: Arc<Semaphore>,
    pub cancel: CancellationToken,
    writes: AtomicU64,
}

impl Supervisor {
    pub fn new(limits: Limits, events: Events) -> Supervisor {
        let slots = Arc::new(Semaphore::new(limits.max_concurrent_agents.get() as usize));
        Supervisor {
            limits,
            events,
            slots,
            cancel: CancellationToken::new(),
            writes: AtomicU64::new(0),
        }
    }

    /// A number that changes whenever files may have. What was read under one value can be shared.
    pub fn generation(&self) -> u64 {
        self.writes.load(Ordering::Relaxed)
    }

    pub fn files_may_have_changed(&self) {
        self.writes.fetch_add(1, Ordering::Relaxed);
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
