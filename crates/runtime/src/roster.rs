//! The agents on disk, scanned no more often than a change could matter.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use subagent_catalog::{Agent, Agents, Catalog};
use subagent_plan::{Plan, Refusal};

use crate::event::Events;

pub(crate) struct Roster {
    catalog: Arc<Catalog>,
    last_scan: Mutex<Option<(Instant, Arc<Agents>)>>,
}

impl Roster {
    pub fn new(catalog: Arc<Catalog>) -> Roster {
        Roster { catalog, last_scan: Mutex::default() }
    }

    /// As they were at `since` or later; with `None`, as last seen.
    pub fn agents(&self, since: Option<Instant>) -> Arc<Agents> {
        let mut last = self.last_scan.lock();
        match &*last {
            Some((scanned, agents)) if Some(*scanned) >= since => agents.clone(),
            stale => {
                let scan = (
                    Instant::now(),
                    Arc::new(self.catalog.agents(stale.as_ref().map(|(_, agents)| &**agents))),
                );
                last.insert(scan).1.clone()
            }
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.agents(None).find(name, &self.catalog.host).is_ok()
    }

    /// The agent to run under this name, with a notice if another file was meant to have it.
    pub fn find(
        &self,
        name: &str,
        since: Option<Instant>,
        events: &Events,
    ) -> Result<Arc<Agent>, Refusal> {
        let (agents, host) = (self.agents(since), &self.catalog.host);
        let listed = agents.find(name, host).map_err(|error| Refusal(error.to_string()))?;
        events.notices(&agents.rivalry_notices(listed, host));
        Ok(listed.agent.clone())
    }
}

/// The agents that a model may be told about.
pub(crate) fn routable<'a>(agents: &'a Agents, plan: &Plan) -> Vec<&'a Arc<Agent>> {
    let all = agents.listed().map(|listed| &listed.agent);
    all.filter(|agent| agent.definition.description.is_some() && plan.may_delegate_to(&agent.name))
        .collect()
}
