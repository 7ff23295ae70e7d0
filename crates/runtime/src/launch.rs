//! Turns a plan into a loop that is ready to run.

use std::sync::{Arc, OnceLock};

use subagent_catalog::{Instructions, Skills};
use subagent_format::Mode;
use subagent_model::{Client, Conversation};
use subagent_plan::{Plan, Planner, Refusal};
use subagent_policy::Policy;
use subagent_tools::{Workspace, WorkspaceSetup};

use crate::agent_loop::AgentLoop;
use crate::approval::Approvals;
use crate::closing::Closing;
use crate::delegator::Delegator;
use crate::gate::Gate;
use crate::git::Snapshots;
use crate::history::History;
use crate::hooks::Hooks;
use crate::kit::Kit;
use crate::opening::Opener;
use crate::report::Ending;
use crate::roster::Roster;
use crate::run::{Run, brief};
use crate::servers::Servers;
use crate::stored::KeptFlags;
use crate::thinker::{Line, Thinker};
use crate::toolbox::Offered;

use crate::transcript::{self, Record, Start, Transcript};
use crate::worktree::Worktree;
use crate::{Event, Report, RunInfo, Status, TOP_ID};

pub(crate) struct Launcher {
    pub planner: Arc<Planner>,
    pub roster: Arc<Roster>,
    pub client: Arc<Client>,
    pub approvals: Arc<Approvals>,
    pub setup: Arc<WorkspaceSetup>,
    /// The tools that are the same for every agent.
    pub tools: Vec<Offered>,
    pub servers: Servers,
    pub skills: Arc<Skills>,
    pub instructions: OnceLock<Instructions>,
    pub snapshots: Snapshots,
    pub follows_clear: bool,
    pub kept_flags: KeptFlags,
}

/// How an agent's history begins.
pub(crate) enum Opening {
    Task(String),
    /// A copy of the parent's history, then the task.
    Fork(Box<Conversation>, String),
    /// Its own transcript, then any further message.
    Resume(Option<String>),
}

impl Opening {
    pub fn task(&self) -> &str {
        match self {
            Opening::Task(task) | Opening::Fork(_, task) | Opening::Resume(Some(task)) => task,
            Opening::Resume(None) => "",
        }
    }
}

impl Launcher {
    /// A child that cannot start has a report too. Boxed, since an agent's tools lead back here.
    pub fn run_child<'a>(
        self: &'a Arc<Self>,
        plan: Plan,
        run: &'a Arc<Run>,
        opening: Opening,
    ) -> futures_util::future::BoxFuture<'a, Report> {
        Box::pin(async move {
            let model = plan.model.value.to_string();
            if !matches!(opening, Opening::Resume(_)) {
                run.transcript.write(&self.start_record(&plan, &run.info, opening.task()));
            }
            match self.open(plan, run, opening).await {
                Ok((agent, _)) => agent.run_to_end().await,
                Err(ending) => run.report(ending, String::new(), model),
            }
        })
    }

    /// An agent that has been given its task, and has not yet called a model.
    pub async fn open(
        self: &Arc<Self>,
        plan: Plan,
        run: &Arc<Run>,
        opening: Opening,
    ) -> Result<(AgentLoop, Delegator), Ending> {
        let cancellation = run.cancellation();
        let cancelled = || Ending::because(Status::Cancelled, "it was cancelled before it started");
        let opened = async {
            plan.check_provider()?;
            run.supervisor.events.notices(&plan.notices);
            cancellation.run_until_cancelled(run.take_slot()).await.ok_or_else(cancelled)?;
            let stored =
                if matches!(opening, Opening::Resume(_)) { reopen(run)? } else { Vec::new() };
            // A worktree that is half made would be left behind, so this step is not cancelled.
            let plan = self.isolate(plan, run, &stored).await?;
            cancellation
                .run_until_cancelled(self.assemble(Arc::new(plan), run, opening, stored))
                .await
                .ok_or_else(cancelled)?
        };
        let opened = opened.await;
        if opened.is_err() {
            run.wind_down().await;
        }
        opened
    }

    async fn isolate(&self, plan: Plan, run: &Run, stored: &[Record<'_>]) -> Result<Plan, Refusal> {
        if !plan.is_isolated {
            return Ok(plan);
        }
        let earlier = stored.iter().rev().find_map(|record| {
            if let Record::Worktree(kept) = record { Some(kept.clone()) } else { None }
        });
        let folder = self.planner.catalog.host.project.join(".claude/worktrees");
        let name = if run.parent.is_some() {
            run.info.id.clone()
        } else {
            format!(
                "{}-{}",
                crate::StoredSession::short_id(&run.supervisor.session_id),
                run.info.id
            )
        };
        let created = Worktree::create(
            &plan.policy.places,
            &folder,
            &name,
            earlier,
            &self.setup.environment,
            &run.supervisor,
        )
        .await;
        let worktree = created.map_err(|why| {
            Refusal(format!("`{}` will not start without its worktree: {why}", plan.name()))
        })?;
        let places = plan.policy.places.in_worktree(&worktree.kept.path, &worktree.main_checkout);
        *run.worktree.lock() = Some(worktree);
        Ok(plan.with_policy(|policy| Policy { places, ..policy }))
    }

    async fn assemble(
        self: &Arc<Self>,
        plan: Arc<Plan>,
        run: &Arc<Run>,
        opening: Opening,
        stored: Vec<Record<'static>>,
    ) -> Result<(AgentLoop, Delegator), Ending> {
        let events = &run.supervisor.events;
        let (model, shared, private_servers) = tokio::join!(
            self.client.measured(&plan.model.value),
            self.servers.shared_for(&plan),
            self.servers.private_for(&plan)
        );
        let (line, hooks) = (self.line(run), self.hooks(&plan, run));
        let mut kit = Kit::new(
            self,
            &plan,
            run,
            &model,
            opening.task(),
            Some(&[shared, private_servers.clone()].concat()),
        )?;
        events.notices(&shell_notice(&kit.delegator.workspace));
        let context = if matches!(opening, Opening::Task(_)) {
            kit.starting_context().await
        } else {
            Vec::new()
        };
        let Kit { delegator, tools, preamble, briefing, .. } = kit;

        if run.parent.is_none() && stored.is_empty() {
            run.transcript.write(&self.start_record(&plan, &run.info, opening.task()));
        }
        run.worktree
            .lock()
            .iter()
            .for_each(|worktree| run.transcript.write(&Record::Worktree(worktree.kept.clone())));
        if run.info.id == TOP_ID {
            self.record_flags(&run.transcript, &stored);
        }
        run.emit(Event::Started {
            plan: &plan,
            tools: &tools.names(),
            servers: &self.servers.statuses(),
        });
        let mut agent = AgentLoop {
            history: History::new(Conversation::new(model, preamble), run.transcript.clone()),
            thinker: Thinker::new(line, hooks.clone(), &plan),
            gate: Gate {
                tools,
                workspace: delegator.workspace.clone(),
                run: run.clone(),
                hooks,
                approvals: self.approvals.clone(),
                roster: self.roster.clone(),
                fork_point: delegator.fork_point.clone(),
                turn: Default::default(),
            },
            plan,
            run: run.clone(),
            briefing,
            closing: Closing::default(),
            private_servers,
            is_conversation: false,
        };
        Opener { agent: &mut agent, delegator: &delegator, context }.begin(opening, stored).await?;
        Ok((agent, delegator))
    }

    pub fn line(&self, run: &Arc<Run>) -> Line {
        Line { client: self.client.clone(), run: run.clone() }
    }

    pub fn hooks(&self, plan: &Arc<Plan>, run: &Arc<Run>) -> Arc<Hooks> {
        Arc::new(Hooks {
            plan: plan.clone(),
            line: self.line(run),
            planner: self.planner.clone(),
            setup: self.setup.clone(),
        })
    }

    pub fn record_flags(&self, transcript: &Transcript, stored: &[Record]) {
        let last = stored.iter().rev().find_map(|record| {
            if let Record::Flags(flags) = record { Some(&**flags) } else { None }
        });
        if self.kept_flags != *last.unwrap_or(&KeptFlags::default()) {
            transcript.write(&Record::Flags(Box::new(self.kept_flags.clone())));
        }
    }

    /// The first record of a transcript.
    pub fn start_record(&self, plan: &Plan, info: &RunInfo, task: &str) -> Record<'static> {
        Record::Start(Start {
            version: transcript::FORMAT_VERSION,
            at: transcript::now(),
            id: info.id.clone(),
            agent: (plan.agent.is_some() || plan.is_fork).then(|| plan.name().to_owned()),
            depth: info.depth,
            parent_id: info.parent_id.clone(),
            call_id: info.call_id.clone(),
            description: brief(if info.description.is_empty() { task } else { &info.description }),
            cwd: self.planner.catalog.host.cwd.display().to_string(),
            run_model: self.planner.base().model.value.to_string(),
        })
    }
}

fn reopen(run: &Run) -> Result<Vec<Record<'static>>, Refusal> {
    let cannot = |why: &dyn std::fmt::Display| {
        Refusal(format!("{} cannot be resumed: {why}", run.transcript.path.display()))
    };
    let records = run.transcript.reopen().map_err(|error| cannot(&error))?;
    let has_task = records.iter().any(|record| matches!(record, Record::Input { .. }));
    if has_task {
        Ok(records)
    } else {
        Err(cannot(&"it was stopped before it was given its task; start it again"))
    }
}

/// An observer counts on the scratch layer, so it is said at the start where there is none.
fn shell_notice(workspace: &Workspace) -> Option<String> {
    let policy = &workspace.policy;
    if !policy.pool.offers("Bash") || !policy.observes() || policy.mode == Mode::Bypass {
        return None;
    }
    match workspace.sandbox() {
   Ok(sandbox) => sandbox.shortfall.as_ref().map(|why| format!("confined commands are read-only here, so builds and tests that write will fail: {why}")),
   Err(why) => Some(format!("commands cannot be confined here, so each needs approval: {why}")),
 }
}
