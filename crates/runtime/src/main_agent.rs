//! The agent that the user talks to.

use std::sync::Arc;

use subagent_plan::{Plan, Refusal};

use crate::agent_loop::AgentLoop;
use crate::delegator::{Assignment, Delegator, Started};
use crate::family::Letter;
use crate::launch::{Launcher, Opening};
use crate::mentions::mentioned;
use crate::opening::from_user;
use crate::report::Ending;
use crate::run::Run;

use crate::{Report, RunInfo, Status};

/// It keeps its history from one prompt to the next.
pub struct MainAgent {
    pub(crate) launcher: Arc<Launcher>,
    pub(crate) run: Arc<Run>,
    pub(crate) plan: Plan,
    pub(crate) is_resumed: bool,
    /// It is launched by the first prompt, which decides what the listing describes.
    pub(crate) launched: Option<(AgentLoop, Delegator)>,
}

/// Cancels the prompt in hand, with all that it started, and leaves the conversation usable.
#[derive(Clone)]
pub struct Interrupter(Arc<Run>);

impl Interrupter {
    pub fn interrupt(&self) {
        self.0.cancellation().cancel();
    }

    /// Resolves when a background agent's report is waiting to be read.
    pub async fn news(&self) {
        self.0.family.wait_until(|family| family.has_letters()).await;
    }
}

impl MainAgent {
    /// Works on one prompt until every agent that it started has reported, and ends.
    /// `attachment`, such as piped input, is never searched for `@name`.
    pub async fn answer(mut self, typed: &str, attachment: &str) -> Result<Report, Refusal> {
        let (agent, ending) = self.work(typed, attachment, false).await?;
        agent.wind_down().await;
        Ok(agent.report(ending))
    }

    /// One turn of a conversation. Background agents go on, and an empty prompt reads their reports.
    pub async fn converse(&mut self, typed: &str) -> Result<Report, Refusal> {
        let (agent, ending) = self.work(typed, "", true).await?;
        if ending.status != Status::Completed {
            agent.run.cancellation().cancel();
            agent.run.family.wait_for_children().await;
            agent.history.deliver(agent.run.family.take_letters());
        }
        Ok(agent.report(ending))
    }

    /// Replaces the history with a summary. Says whether there was any to replace.
    pub async fn compact(&mut self) -> Result<bool, Refusal> {
        let Some((agent, _)) = &mut self.launched else { return Ok(false) };
        agent.run.begin_prompt(Vec::new());
        let compacted = agent
            .run
            .cancellation()
            .run_until_cancelled_owned(agent.thinker.compact(&mut agent.history, "manual"))
            .await;
        Ok(compacted.transpose()?.unwrap_or(false))
    }

    /// Ends a conversation, with whatever still runs in the background.
    pub async fn close(self) {
        if let Some((agent, _)) = self.launched {
            agent.wind_down().await;
        }
    }

    pub fn interrupter(&self) -> Interrupter {
        Interrupter(self.run.clone())
    }

    pub fn info(&self) -> &RunInfo {
        &self.run.info
    }

    /// Whether any prompt has reached it.
    pub fn has_started(&self) -> bool {
        self.launched.is_some()
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    async fn work(
        &mut self,
        typed: &str,
        attachment: &str,
        is_conversation: bool,
    ) -> Result<(&mut AgentLoop, Ending), Refusal> {
        let chosen = self.chosen_agents(typed)?;
        let task = [typed, attachment].join("\n\n").trim().to_owned();
        self.run.begin_prompt(chosen.clone());
        if let Some((agent, delegator)) = self.launched.as_mut().filter(|_| !task.is_empty()) {
            self.run.supervisor.files_may_have_changed();
            let input = from_user(agent, &delegator.skills(), task.clone(), false).await?;
            agent.history.instruct(input);
        }
        let (agent, delegator) = match &mut self.launched {
            Some(launched) => launched,
            unlaunched => {
                let opening = if self.is_resumed {
                    Opening::Resume(Some(task.clone()).filter(|task| !task.is_empty()))
                } else {
                    Opening::Task(task.clone())
                };
                unlaunched.insert(self.launcher.open(self.plan.clone(), &self.run, opening).await?)
            }
        };
        agent.is_conversation = is_conversation;
        agent.history.tell(
            chosen
                .iter()
                .map(|name| format!("Call the Agent tool with subagent_type \"{name}\" for this.")),
        );
        let mut ending = agent.work().await;
        if ending.status == Status::Completed && !agent.run.mentioned().is_empty() {
            ending = force_delegation(delegator, agent, &task).await;
        }
        Ok((agent, ending))
    }

    /// Checks each now, so that one which cannot start costs no request.
    fn chosen_agents(&self, typed: &str) -> Result<Vec<String>, Refusal> {
        let Launcher { planner, roster, .. } = &*self.launcher;
        if !typed.contains('@') {
            return Ok(Vec::new());
        }
        let chosen = mentioned(
            typed,
            &roster.agents(Some(std::time::Instant::now())),
            &planner.catalog.host,
        )?;
        for name in &chosen {
            if !self.plan.may_delegate_to(name) {
                let why = self
                    .plan
                    .policy
                    .pool
                    .exclusion("Agent")
                    .unwrap_or_else(|| "not allowed for it".to_owned());
                return Err(Refusal(format!(
                    "`{name}` cannot be started from here: Agent is {why}"
                )));
            }
            planner.child(
                &roster.find(name, None, &self.run.supervisor.events)?,
                &self.plan,
                &Default::default(),
            )?;
        }
        Ok(chosen)
    }
}

/// The model did not start an agent that the user chose, so that agent gets the user's own words.
async fn force_delegation(delegator: &Delegator, agent: &mut AgentLoop, task: &str) -> Ending {
    for name in agent.run.mentioned() {
        let assignment = Assignment {
            task: task.to_owned(),
            call_id: Some(format!("mention-{name}")),
            ..Assignment::default()
        };
        let started =
            async { delegator.delegate(delegator.find(&name)?.as_ref(), assignment).await };
        match started.await {
            Ok(Started::Finished(report)) => {
                let text = format!("{}\n\n`{name}` has now done the task. Give the user the answer from its report.", report.for_parent(&delegator.workspace));
                agent.history.deliver(vec![Letter { text, delivers: Some(report.id) }]);
            }
            Ok(Started::InBackground { id }) => agent.history.tell([format!("`{name}` now works on that in the background, as {id}. Its report will come as a message.")]),
            Err(why) => return Ending::because(Status::Failed, why),
        }
    }
    agent.work().await
}
