//! The way in: one session holds any number of runs under one set of limits.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::json;
use subagent_catalog::{Agent, Agents, Catalog, Skills};
use subagent_format::HookEvent;
use subagent_model::{Client, Http, Models, ReplyCache, Usage};
use subagent_plan::{Decided, Flags, Plan, Planner, Refusal};
use subagent_tools::{Environment, Tool, WorkspaceSetup};

use crate::approval::Approvals;
use crate::event::Events;
use crate::launch::{Launcher, Opening};
use crate::roster::{Roster, routable};
use crate::run::Run;
use crate::servers::Servers;
use crate::stored::{TOP_ID, runs_folder};
use crate::supervisor::Supervisor;
use crate::toolbox::Offered;
use crate::{Approver, MainAgent, Observer, Report, RunInfo, StoredSession};

const HELPER_DEADLINE: Duration = Duration::from_secs(60);
/// How long `async` hooks may go on after the work has ended.
const DETACHED_GRACE: Duration = Duration::from_secs(5);

/// Everything about a session that does not come from files.
#[derive(Default)]
pub struct Options {
    /// The model, mode and limits, as on the command line.
    pub flags: Flags,
    pub observer: Option<Arc<dyn Observer>>,
    /// Without one, a question is a denial.
    pub approver: Option<Arc<dyn Approver>>,
    /// Tools of your own, offered beside the built-in ones.
    pub tools: Vec<Arc<dyn Tool>>,
    /// The ID of a stored session to add to, or for a new one. One is made if this is `None`.
    pub session_id: Option<String>,
    /// Keep transcripts only while the session lasts.
    pub is_ephemeral: bool,
    /// Answer a request that was made before from here.
    pub reply_cache: Option<ReplyCache>,
    /// It takes the place of a conversation that the user cleared, which hooks are told.
    pub follows_clear: bool,
}

/// Any number of runs that share a queue, a budget, MCP servers and a folder of transcripts.
pub struct Session {
    pub(crate) launcher: Arc<Launcher>,
    pub(crate) supervisor: Arc<Supervisor>,
    /// The plan of the last agent that the user started, whose hooks see the session end.
    top_plan: Mutex<Option<Plan>>,
    _scratch: Option<tempfile::TempDir>,
}

impl Session {
    /// Calls no model, and starts no server until an agent needs it.
    pub async fn start(catalog: Catalog, options: Options) -> Result<Session, Refusal> {
        let catalog = Arc::new(catalog);
        let limits = catalog.config.limits;
        let id = options.session_id.unwrap_or_else(Session::new_id);
        let scratch = options
            .is_ephemeral
            .then(tempfile::tempdir)
            .transpose()
            .map_err(|error| Refusal(format!("no temporary folder: {error}")))?;
        let folder = scratch.as_ref().map_or_else(
            || runs_folder(&catalog.host).join(&id),
            |scratch| subagent_disk::resolve(scratch.path()),
        );
        let output_folder = folder.join("output");

        let (models, environment) = models_and_environment(&catalog).await?;
        let (skills, servers) =
            (catalog.skills(), catalog.mcp_servers().map_err(|error| Refusal(error.to_string()))?);
        // A skill's text refers to the files beside it.
        let own_skills = skills.by_name.values().filter(|skill| {
            skill.file.real.ends_with("SKILL.md")
                && !skill.folder().starts_with(&catalog.host.project)
        });
        let readable = own_skills
            .map(|skill| skill.folder().to_owned())
            .chain(catalog.plugins.iter().map(|plugin| plugin.root.clone()))
            .chain([output_folder.clone()]);
        let budget =
            options.flags.max_budget_usd.map(|dollars| Decided::by("--max-budget-usd", dollars));
        let planner = Planner::new(catalog.clone(), models, options.flags, readable.collect())?;
        let events = Events::new(options.observer.unwrap_or_else(|| Arc::new(())));
        events
            .notices(planner.base().notices.iter().chain(&skills.notices).chain(&servers.notices));

        let supervisor = Arc::new(Supervisor::new(id, folder, limits, budget, events));
        let launcher = Launcher {
            planner: Arc::new(planner),
            roster: Arc::new(Roster::new(catalog.clone())),
            client: Arc::new(Client::new(
                Arc::new(Http::default()),
                limits.patience(),
                options.reply_cache,
            )),
            approvals: Arc::new(Approvals::new(
                options.approver.filter(|_| !catalog.settings.never_asks),
            )),
            servers: Servers::new(
                servers.by_name,
                environment.clone(),
                catalog.host.clone(),
                supervisor.clone(),
            ),
            setup: Arc::new(WorkspaceSetup {
                environment,
                output_folder,
                tool_timeout: limits.tool_timeout,
                bash_timeout: limits.bash_timeout,
                bash_max_timeout: limits.bash_max_timeout,
                sandbox: Default::default(),
            }),
            tools: subagent_tools::built_in()
                .into_iter()
                .chain(options.tools)
                .map(Offered::new)
                .collect(),
            skills: Arc::new(skills),
            follows_clear: options.follows_clear,
            instructions: Default::default(),
            snapshots: Default::default(),
        };
        Ok(Session {
            launcher: Arc::new(launcher),
            supervisor,
            top_plan: Default::default(),
            _scratch: scratch,
        })
    }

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

    /// Continues the stored run of this session, under today's limits.
    pub async fn resume(&self, message: Option<&str>) -> Result<Report, Refusal> {
        let start = self.stored().start_of(TOP_ID).ok_or_else(|| {
            Refusal(format!("run {} has no transcript that can be read", self.id()))
        })?;
        match start.agent.as_deref() {
            Some(name) if !self.launcher.roster.has(name) => Err(Refusal(format!(
                "the agent of that run, `{name}`, is not here now; if it came from a flag such as --plugin-dir or --agents, give that again"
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

/// The providers with their keys, and the environment for child processes without them.
async fn models_and_environment(catalog: &Catalog) -> Result<(Models, Environment), Refusal> {
    let mut variables = catalog.variables.clone();
    let mut environment = Environment(variables.clone());
    Models::secret_variables(&catalog.config.model_config())
        .for_each(|name| _ = environment.0.remove(name));
    let has_key = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]
        .iter()
        .any(|name| variables.get(*name).is_some_and(|key| !key.is_empty()));
    if let Some(helper) = catalog.settings.api_key_helper.as_ref().filter(|_| !has_key) {
        let key = environment
            .output_of("bash", &["-c", "--", helper], catalog.config_root(), HELPER_DEADLINE)
            .await;
        variables.insert(
            "ANTHROPIC_API_KEY".to_owned(),
            key.map_err(|why| {
                Refusal(format!("the `apiKeyHelper` of your settings failed: {why}"))
            })?,
        );
    }
    Ok((Models::new(catalog.config.model_config(), variables), environment))
}
