//! The way in: one session holds any number of runs under one set of limits.

mod start;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::json;
use subagent_catalog::{Agent, Agents, Catalog, Skills};
use subagent_format::HookEvent;
use subagent_model::Usage;
use subagent_plan::{Plan, Refusal};

use crate::launch::{Launcher, Opening};
use crate::roster::routable;
use crate::run::Run;
use crate::stored::TOP_ID;
use crate::supervisor::Supervisor;
use crate::{MainAgent, Report, RunInfo, StoredSession};

pub use self::start::Options;

/// How long `async` hooks may go on after the work has ended.
const DETACHED_GRACE: Duration = Duration::from_secs(5);

/// Any number of runs that share a queue, a budget, MCP servers and a folder of transcripts.
pub struct Session {
    pub(crate) launcher: Arc<Launcher>,
    pub(crate) supervisor: Arc<Supervisor>,
    /// The plan of the last agent that the user started, whose hooks see the session end.
    top_plan: Mutex<Option<Plan>>,
    _scratch: Option<tempfile::TempDir>,
}

impl Session {
    /// It starts with the time, so IDs sort by age.
    pub fn new_id() -> String {
        uuid::Uuid::now_v7().to_string()
    }

    pub fn id(&self) -> &str {
        &self.supervisor.session_id
    }

    /// Where its transcripts are.
    pub fn folder(&self) -> &Path {
        &self.supervisor.folder
    }

    pub fn catalog(&self) -> &Catalog {
        &self.launcher.planner.catalog
    }

    /// The agents as they were last seen on disk.
    pub fn agents(&self) -> Arc<Agents> {
        self.launcher.roster.agents(None)
    }

    /// What each agent has used so far, over all its runs.
    pub fn usage_by_agent(&self) -> BTreeMap<String, Usage> {
        self.supervisor.usage_by_agent.lock().clone()
    }

    /// The agents as they are on disk now.
    pub fn rescan_agents(&self) -> Arc<Agents> {
        self.launcher.roster.agents(Some(Instant::now()))
    }

    /// Those that a model may be told about.
    pub fn routable_agents(&self) -> Result<Vec<Arc<Agent>>, Refusal> {
        let (agents, plan) = (self.agents(), self.launcher.planner.main(None)?);
        Ok(routable(&agents, &plan).into_iter().cloned().collect())
    }

    pub fn skills(&self) -> &Skills {
        &self.launcher.skills
    }

    /// Runs one agent as a subagent. An error means that it could not start.
    pub async fn run(&self, name: &str, task: &str) -> Result<Report, Refusal> {
        self.run_as(TOP_ID, name, Opening::Task(task.to_owned())).await
    }

    /// Continues the stored run of this session, under this session's flags.
    pub async fn resume(&self, message: Option<&str>) -> Result<Report, Refusal> {
        let start = self.stored().start_of(TOP_ID).ok_or_else(|| {
            Refusal(format!("run {} has no transcript that can be read", self.id()))
        })?;
        match start.agent.as_deref() {
            Some(name) if !self.launcher.roster.has(name) => Err(Refusal(format!(
                "the agent of that run, `{name}`, is not here now; if it came from --add-dir or --agents, give that again"
            ))),
            Some(name) if start.depth > 0 => {
                self.run_as(TOP_ID, name, Opening::Resume(message.map(str::to_owned))).await
            }
            name => self.main_agent_as(name, true)?.answer(message.unwrap_or_default(), "").await,
        }
    }

    pub(crate) fn stored(&self) -> StoredSession {
        self.supervisor.stored()
    }

    pub(crate) fn plan_for(&self, name: &str) -> Result<Plan, Refusal> {
        self.launcher.planner.named(&self.launcher.roster.find(
            name,
            None,
            &self.supervisor.events,
        )?)
    }

    pub(crate) async fn run_as(
        &self,
        id: &str,
        name: &str,
        opening: Opening,
    ) -> Result<Report, Refusal> {
        let (events, plan) = (&self.supervisor.events, self.plan_for(name)?);

        let run = self.top_run(id, &plan, opening.task());
        let (agent, _) = self.launcher.open(plan, &run, opening).await?;
        if self.launcher.approvals.is_headless() {
            events.notices(&agent.plan.unapproved_tools(&agent.gate.tools.names()));
        }
        let report = agent.run_to_end().await;
        run.transcript.release();
        Ok(report)
    }

    fn top_run(&self, id: &str, plan: &Plan, task: &str) -> Arc<Run> {
        *self.top_plan.lock() = Some(plan.clone());
        Run::top(&self.supervisor, RunInfo::new(id, plan, task), plan)
    }

    /// The main agent: the one named here, else by the `agent` setting, else the default.
    pub fn main_agent(&self, name: Option<&str>) -> Result<MainAgent, Refusal> {
        self.main_agent_as(name.or(self.catalog().settings.agent.as_deref()), false)
    }

    /// With `is_resumed`, it starts from this session's stored history.
    pub fn main_agent_as(
        &self,
        name: Option<&str>,
        is_resumed: bool,
    ) -> Result<MainAgent, Refusal> {
        let agent = name
            .map(|name| self.launcher.roster.find(name, None, &self.supervisor.events))
            .transpose()?;
        let plan = self.launcher.planner.main(agent.as_ref())?;
        Ok(MainAgent {
            launcher: self.launcher.clone(),
            run: self.top_run(TOP_ID, &plan, ""),
            plan,
            is_resumed,
            launched: None,
        })
    }

    /// Stops every run, now and later. Each still returns its report.
    pub fn cancel(&self) {
        self.supervisor.cancel.cancel();
    }

    /// Runs the `SessionEnd` hooks, and stops the shared MCP servers.
    pub async fn close(&self) {
        self.close_because("other").await;
    }

    /// `reason` is for the hooks: `clear`, `prompt_input_exit` or `other`.
    pub async fn close_because(&self, reason: &str) {
        let (launcher, supervisor) = (&self.launcher, &self.supervisor);
        let plan = self.top_plan.lock().take().filter(|_| supervisor.session_context.initialized());
        if let Some(plan) = plan {
            let run = Run::top(supervisor, RunInfo::new(TOP_ID, &plan, ""), &plan);
            let hooks = launcher.hooks(&Arc::new(plan), &run);
            hooks.fire(HookEvent::SessionEnd, Some(reason), || json!({"reason": reason})).await;
        }
        supervisor.detached.close();
        supervisor
            .cancel
            .run_until_cancelled(tokio::time::timeout(DETACHED_GRACE, supervisor.detached.wait()))
            .await;
        supervisor.closing.cancel();
        tokio::join!(launcher.servers.close(), supervisor.detached.wait());
    }
}
