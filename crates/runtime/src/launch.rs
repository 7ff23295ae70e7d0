//! Turns a plan into a loop that is ready to run.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use subagent_catalog::Instructions;
use subagent_model::{Client, Conversation, Preamble};
use subagent_plan::{Plan, Planner, Refusal};
use subagent_tools::{Workspace, WorkspaceSetup};
use tokio::task::JoinHandle;

use crate::agent_loop::AgentLoop;
use crate::approval::Approvals;
use crate::briefing::Briefing;
use crate::closing::Closing;
use crate::context::system_prompt;
use crate::delegation::{Delegator, FindAgents};
use crate::gate::Gate;
use crate::git::Snapshots;
use crate::history::History;
use crate::report::Ending;
use crate::roster::Roster;
use crate::run::Run;
use crate::toolbox::{Offered, Toolbox};
use crate::transcript::{self, Record, Start, Transcript};
use crate::{Event, Report, Status};

pub(crate) struct Launcher {
    pub planner: Planner,
    pub roster: Arc<Roster>,
    pub client: Arc<Client>,
    pub approvals: Arc<Approvals>,
    pub setup: Arc<WorkspaceSetup>,
    /// The tools that are the same for every agent.
    pub tools: Vec<Offered>,
    /// Where the session's transcripts go.
    pub folder: PathBuf,
    pub instructions: OnceLock<Instructions>,
    pub snapshots: Snapshots,
}

impl Launcher {
    /// Runs a child as a task of its own, which outlives any call that waits for it.
    pub fn spawn(
        self: &Arc<Self>,
        plan: Plan,
        run: Arc<Run>,
        task: String,
        parent: &Run,
    ) -> JoinHandle<Report> {
        let launcher = self.clone();
        parent.children.spawn(async move {
            let model = plan.model.value.to_string();
            let ending = match run
                .cancellation()
                .run_until_cancelled(launcher.open(plan, &run, task))
                .await
            {
                Some(Ok(mut agent)) => {
                    let ending = agent.work().await;
                    return agent.report(ending).await;
                }
                Some(Err(refusal)) => Ending::because(Status::Failed, refusal.0),
                None => Ending::because(Status::Cancelled, "it was cancelled before it started"),
            };
            let report = run.conclude(ending, String::new(), model).await;
            run.publish(&report);
            report
        })
    }

    /// An agent that has been given its task, and has not yet called a model.
    pub async fn open(
        self: &Arc<Self>,
        plan: Plan,
        run: &Arc<Run>,
        task: String,
    ) -> Result<AgentLoop, Refusal> {
        let (catalog, events) = (&self.planner.catalog, &run.supervisor.events);
        if let Some(why) = &plan.model.value.provider.not_set_up {
            return Err(Refusal(why.clone()));
        }
        events.notices(&plan.notices);
        run.take_slot().await;
        let plan = Arc::new(plan);
        let model = self.client.measured(&plan.model.value).await;
        let window = model.facts.window;

        let mut briefing = Briefing::new(catalog.clone(), plan.clone(), run.clone());
        let listing =
            plan.policy.pool.offers("Agent").then(|| briefing.listing(&self.roster, &task, window));
        let tools =
            self.toolbox(&plan, run, listing.as_ref().is_some_and(|listing| listing.is_shortlist))?;
        let preamble = Preamble {
            system: system_prompt(&plan, listing.is_some()),
            tools: tools.specs(),
            effort: plan.effort,
            cache_ttl: plan.cache_ttl,
            ..Preamble::default()
        };
        let mut opening =
            briefing.instructions(self.instructions.get_or_init(|| catalog.instructions()));
        opening.extend(self.git_snapshot(&plan, run).await);
        opening.extend(listing.map(|listing| listing.text));
        opening.push(task);

        let mut history =
            History::new(Conversation::new(model, Arc::new(preamble)), self.transcript(&plan, run));
        history.tell(opening);
        run.emit(Event::Started { plan: &plan, tools: &tools.names() });
        let workspace = Workspace::new(
            plan.policy.clone(),
            self.setup.clone(),
            window,
            events.observer.wants_details(),
        );
        let gate = Gate {
            tools,
            workspace: Arc::new(workspace),
            run: run.clone(),
            approvals: self.approvals.clone(),
            roster: self.roster.clone(),
            touched: Default::default(),
        };
        Ok(AgentLoop {
            plan,
            run: run.clone(),
            client: self.client.clone(),
            history,
            gate,
            briefing,
            closing: Closing::default(),
        })
    }

    fn toolbox(
        self: &Arc<Self>,
        plan: &Arc<Plan>,
        run: &Arc<Run>,
        is_shortlist: bool,
    ) -> Result<Toolbox, Refusal> {
        let mut available = self.tools.clone();
        available.push(Offered::new(Arc::new(Delegator {
            launcher: self.clone(),
            plan: plan.clone(),
            run: run.clone(),
        })));
        if is_shortlist {
            available.push(Offered::plumbing(Arc::new(FindAgents {
                roster: self.roster.clone(),
                plan: plan.clone(),
            })));
        }
        let (tools, notices) = Toolbox::new(available, plan)?;
        run.supervisor.events.notices(&notices);
        Ok(tools)
    }

    async fn git_snapshot(&self, plan: &Plan, run: &Run) -> Option<String> {
        if !plan.has_git_snapshot || !self.planner.catalog.host.is_repository {
            return None;
        }
        let snapshot = self
            .snapshots
            .get(&self.setup.environment, &plan.policy.places.cwd, run.supervisor.generation())
            .await;
        snapshot.map_err(|why| run.notice(&format!("agents get no git status: {why}"))).ok()
    }

    fn transcript(&self, plan: &Plan, run: &Arc<Run>) -> Arc<Transcript> {
        let info = &run.info;
        let transcript = Transcript::open(transcript::path_of(&self.folder, &info.id), run.clone());
        transcript.write(&Record::Start(Start {
            version: transcript::FORMAT_VERSION,
            at: transcript::now(),
            id: info.id.clone(),
            agent: plan.agent.as_ref().map(|agent| agent.name.clone()),
            depth: info.depth,
            parent_id: info.parent_id.clone(),
            call_id: info.call_id.clone(),
            description: info.description.clone(),
            cwd: self.planner.catalog.host.cwd.display().to_string(),
        }));
        Arc::new(transcript)
    }
}
