//! Starts and continues children. Each runs as a task of its own, and its report is delivered once:
//! to the call that waits for it, or else as a message.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use subagent_catalog::Agent;
use subagent_model::Conversation;
use subagent_plan::{FORK, Overrides, Plan};
use subagent_tools::Workspace;
use tokio::sync::oneshot;

use crate::family::{Child, Letter};
use crate::launch::{Launcher, Opening};
use crate::run::Run;

use crate::tools::SkillTool;
use crate::transcript::Record;
use crate::{Report, RunInfo, Status};

/// An agent that may start others.
#[derive(Clone)]
pub(crate) struct Delegator {
    pub launcher: Arc<Launcher>,
    pub plan: Arc<Plan>,
    pub run: Arc<Run>,
    pub workspace: Arc<Workspace>,
    pub fork_point: Arc<Mutex<Option<Conversation>>>,
}

#[derive(Default)]
pub(crate) struct Assignment {
    pub task: String,
    pub description: String,
    pub overrides: Overrides,
    pub alias: Option<String>,
    pub call_id: Option<String>,
    pub is_background: bool,
}

pub(crate) enum Started {
    Finished(Box<Report>),
    InBackground { id: String },
}

impl Delegator {
    pub fn skills(&self) -> SkillTool {
        let launcher = &self.launcher;
        SkillTool {
            skills: launcher.skills.clone(),
            planner: launcher.planner.clone(),
            plan: self.plan.clone(),
            run: self.run.clone(),
        }
    }

    /// As the file stands now, so that an edit applies at the next delegation. `None` is a fork.
    pub fn find(&self, name: &str) -> Result<Option<Arc<Agent>>, String> {
        match self.launcher.roster.find(
            name,
            Some(self.run.last_reply()),
            &self.run.supervisor.events,
        ) {
            Ok(agent) if name != FORK || agent.name == FORK => Ok(Some(agent)),
            Err(refusal) if name != FORK => Err(refusal.0),
            _ if self.plan.is_fork => {
                Err("A fork cannot fork again. Do the task yourself.".to_owned())
            }
            _ => Ok(None),
        }
    }

    fn plan_for(&self, agent: Option<&Arc<Agent>>, overrides: &Overrides) -> Result<Plan, String> {
        let planner = &self.launcher.planner;
        agent
            .map_or_else(
                || planner.fork(&self.plan, overrides),
                |agent| planner.child(agent, &self.plan, overrides),
            )
            .map_err(|refusal| refusal.0)
    }

    pub async fn delegate(
        &self,
        agent: Option<&Arc<Agent>>,
        assignment: Assignment,
    ) -> Result<Started, String> {
        let Assignment { task, description, overrides, alias, call_id, is_background } = assignment;
        let name = agent.map_or(FORK, |agent| &agent.name);
        let is_background =
            !self.launcher.planner.catalog.is_switched_on("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS")
                && (is_background || agent.is_some_and(|agent| agent.definition.background));
        let child = Child {
            id: format!("a{:012x}", fastrand::u64(..1 << 48)),
            agent: name.to_owned(),
            alias,
            awaited_by: call_id.clone().filter(|_| !is_background),
            is_isolated: overrides.worktree,
        };
        let description =
            if description.is_empty() { crate::run::brief(&task) } else { description };
        let opening = match self.fork_point.lock().clone().filter(|_| agent.is_none()) {
            Some(conversation) => Opening::Fork(Box::new(conversation), task),
            None => Opening::Task(task),
        };
        let id = child.id.clone();
        let started = self
            .plan_for(agent, &overrides)
            .and_then(|plan| self.spawn(child, plan, opening, call_id, &description));
        let report = started.inspect_err(|why| self.run.child_refused(name, why))?;
        self.wait_for(id, report).await
    }

    /// Gives a finished child another message, or lets an interrupted one go on.
    fn spawn_again(
        &self,
        child: Child,
        message: Option<String>,
    ) -> Result<Option<oneshot::Receiver<Report>>, String> {
        if !self.plan.may_delegate_to(&child.agent) {
            return Err(format!("`{}` may not be started by this agent any more", child.agent));
        }
        let overrides = Overrides { worktree: child.is_isolated, ..Overrides::default() };
        let plan = self.plan_for(self.find(&child.agent)?.as_ref(), &overrides)?;
        let (call_id, description) =
            (child.awaited_by.clone(), message.clone().unwrap_or_else(|| "resumed".to_owned()));
        self.spawn(child, plan, Opening::Resume(message), call_id, &description)
    }

    pub async fn continue_with(
        &self,
        child: Child,
        message: String,
        call_id: &str,
    ) -> Result<Started, String> {
        let child = Child { awaited_by: child.awaited_by.map(|_| call_id.to_owned()), ..child };
        let id = child.id.clone();
        let report = self.spawn_again(child, Some(message))?;
        self.wait_for(id, report).await
    }

    async fn wait_for(
        &self,
        id: String,
        report: Option<oneshot::Receiver<Report>>,
    ) -> Result<Started, String> {
        let Some(report) = report else { return Ok(Started::InBackground { id }) };
        self.run.give_up_slot();
        report
            .await
            .map(|report| Started::Finished(Box::new(report)))
            .map_err(|_| "the agent crashed".to_owned())
    }

    /// Returns where the report will arrive, if a call waits for it.
    fn spawn(
        &self,
        child: Child,
        plan: Plan,
        opening: Opening,
        call_id: Option<String>,
        description: &str,
    ) -> Result<Option<oneshot::Receiver<Report>>, String> {
        let is_background = child.awaited_by.is_none();
        let run = self.run.child(
            RunInfo { call_id, is_background, ..RunInfo::new(&child.id, &plan, description) },
            &plan,
        )?;
        self.run.transcript.write(&Record::Delegated(child.clone()));
        self.run.family.enrol(child, Some(run.clone()));
        let (sender, receiver) = oneshot::channel();
        let parent = self.clone();
        self.run.family.spawn(async move {
            let report = parent.launcher.run_child(plan, &run, opening).await;
            run.transcript.release();
            // The send fails where no call waits, or the one that did was cancelled.
            let letter = sender.send(report).err().map(|report| parent.letter(&report));
            parent.run.family.child_finished(&run.info.id, letter);
        });
        Ok((!is_background).then_some(receiver))
    }

    fn letter(&self, report: &Report) -> Letter {
        Letter { text: report.for_parent(&self.workspace), delivers: Some(report.id.clone()) }
    }

    /// After a resume: each child that still owes its report gives the stored one, or goes on working.
    pub fn recover(&self, children: Vec<Child>, owing: &HashSet<String>) {
        let session = self.run.supervisor.stored();

        let children: std::collections::BTreeMap<_, _> =
            children.into_iter().map(|child| (child.id.clone(), child)).collect();
        for (id, child) in children {
            self.run.family.enrol(child.clone(), None);
            if !owing.contains(&id) {
                continue;
            }
            let stored = session.report_of(&id).filter(|report| report.status != Status::Cancelled);
            let report = stored.or_else(|| {
                let why =
                    self.spawn_again(Child { awaited_by: None, ..child.clone() }, None).err()?;
                Some(Report {
                    id: id.clone(),
                    name: child.agent,
                    error: Some(why),
                    ..Report::default()
                })
            });
            if let Some(report) = report {
                self.run.family.child_finished(&id, Some(self.letter(&report)));
                self.run.tally(|tally| tally.children.push(report));
            }
        }
    }
}
