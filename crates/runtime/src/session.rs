//! The way in: one session holds any number of runs under one set of limits.

use std::path::PathBuf;
use std::sync::Arc;

use subagent_catalog::Catalog;
use subagent_model::{Client, Http, Models};
use subagent_plan::{Flags, Planner, Refusal};
use subagent_tools::{Environment, Tool, WorkspaceSetup};

use crate::approval::Approvals;
use crate::event::Events;
use crate::launch::Launcher;
use crate::roster::Roster;
use crate::run::Run;
use crate::supervisor::Supervisor;
use crate::toolbox::Offered;
use crate::{Approver, MainAgent, Observer, Report};

/// The ID of the agent that the user started.
pub(crate) const TOP_ID: &str = "main";

#[derive(Default)]
pub struct Options {
    pub flags: Flags,
    pub observer: Option<Arc<dyn Observer>>,
    /// Without one, a question is a denial.
    pub approver: Option<Arc<dyn Approver>>,
    /// Tools of your own, offered beside the built-in ones.
    pub tools: Vec<Arc<dyn Tool>>,
    /// A fresh one is made if this is `None`.
    pub session_id: Option<uuid::Uuid>,
}

pub struct Session {
    id: String,
    launcher: Arc<Launcher>,
    supervisor: Arc<Supervisor>,
}

impl Session {
    pub async fn start(catalog: Catalog, options: Options) -> Result<Session, Refusal> {
        let catalog = Arc::new(catalog);
        let limits = catalog.config.limits;
        let id = options.session_id.unwrap_or_else(uuid::Uuid::now_v7).to_string();
        let folder = catalog.host.state_dir.join("runs").join(&id);
        let output_folder = folder.join("output");

        let models = Models::new(catalog.config.model_config(), catalog.variables.clone());
        let mut environment = Environment(catalog.variables.clone());
        models.secret_variables().for_each(|name| _ = environment.0.remove(name));
        let planner =
            Planner::new(catalog.clone(), models, options.flags, vec![output_folder.clone()])?;
        let events = Events::new(options.observer.unwrap_or_else(|| Arc::new(())));
        events.notices(&planner.base().notices);

        let launcher = Launcher {
            planner,
            roster: Arc::new(Roster::new(catalog.clone())),
            client: Arc::new(Client::new(Arc::new(Http::default()), limits.patience())),
            approvals: Arc::new(Approvals::new(
                options.approver.filter(|_| !catalog.settings.never_asks),
            )),
            setup: Arc::new(WorkspaceSetup {
                environment,
                output_folder,
                bash_timeout: limits.bash_timeout,
                bash_max_timeout: limits.bash_max_timeout,
            }),
            tools: subagent_tools::built_in()
                .into_iter()
                .chain(options.tools)
                .map(Offered::new)
                .collect(),
            folder,
            instructions: Default::default(),
            snapshots: Default::default(),
        };
        Ok(Session {
            id,
            launcher: Arc::new(launcher),
            supervisor: Arc::new(Supervisor::new(limits, events)),
        })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Where its transcripts are.
    pub fn folder(&self) -> &PathBuf {
        &self.launcher.folder
    }

    pub fn catalog(&self) -> &Catalog {
        &self.launcher.planner.catalog
    }

    pub fn agents(&self) -> Arc<subagent_catalog::Agents> {
        self.launcher.roster.agents(None)
    }

    /// Runs one agent as a subagent. An error means that it could not start.
    pub async fn run(&self, name: &str, task: &str) -> Result<Report, Refusal> {
        let events = &self.supervisor.events;
        let plan = self.launcher.planner.named(&self.launcher.roster.find(name, None, events)?)?;
        let run = Run::top(&self.supervisor, TOP_ID, &plan, task);
        let mut agent = self.launcher.open(plan, &run, task.to_owned()).await?;
        if self.launcher.approvals.is_headless() {
            events.notices(&agent.plan.unapproved_tools(&agent.gate.tools.names()));
        }
        let ending = agent.work().await;
        Ok(agent.report(ending).await)
    }

    /// The main agent: the one named here, else by the `agent` setting, else the default.
    pub fn main_agent(&self, name: Option<&str>) -> Result<MainAgent, Refusal> {
        let name = name.or(self.catalog().settings.agent.as_deref());
        let agent = name
            .map(|name| self.launcher.roster.find(name, None, &self.supervisor.events))
            .transpose()?;
        let plan = self.launcher.planner.main(agent.as_ref())?;
        Ok(MainAgent::new(self.launcher.clone(), self.supervisor.clone(), plan))
    }

    /// Stops every run, now and later. Each still returns its report.
    pub fn cancel(&self) {
        self.supervisor.cancel.cancel();
    }
}
