//! The agent that the user talks to.

use std::sync::Arc;

use subagent_plan::{Plan, Refusal};

use crate::agent_loop::AgentLoop;
use crate::delegation::{Delegation, Delegator};
use crate::launch::Launcher;
use crate::mentions::mentioned;
use crate::report::Ending;
use crate::run::Run;
use crate::session::TOP_ID;
use crate::supervisor::Supervisor;
use crate::{Report, Status};

/// It keeps its history from one prompt to the next.
pub struct MainAgent {
    launcher: Arc<Launcher>,
    supervisor: Arc<Supervisor>,
    plan: Plan,
    /// It is launched by the first prompt, which decides what the listing describes.
    launched: Option<AgentLoop>,
}

impl MainAgent {
    pub(crate) fn new(
        launcher: Arc<Launcher>,
        supervisor: Arc<Supervisor>,
        plan: Plan,
    ) -> MainAgent {
        MainAgent { launcher, supervisor, plan, launched: None }
    }

    /// Works on what the user typed. `attachment`, such as piped input, is never searched for `@name`.
    pub async fn prompt(&mut self, typed: &str, attachment: &str) -> Result<Report, Refusal> {
        let chosen = self.chosen_agents(typed)?;
        let task = [typed, attachment].join("\n\n").trim().to_owned();
        let agent = match &mut self.launched {
            Some(agent) => {
                self.supervisor.files_may_have_changed();
                agent.history.tell([task.clone()]);
                agent
            }
            unlaunched => {
                let run = Run::top(&self.supervisor, TOP_ID, &self.plan, &task);
                unlaunched.insert(self.launcher.open(self.plan.clone(), &run, task.clone()).await?)
            }
        };
        let delegate_to = chosen
            .iter()
            .map(|name| format!("Call the Agent tool with subagent_type \"{name}\" for this."));
        agent.history.tell(delegate_to);
        agent.run.begin_prompt(chosen);
        let mut ending = agent.work().await;
        if ending.status == Status::Completed && !agent.run.mentioned().is_empty() {
            ending = force_delegation(&self.launcher, agent, &task).await;
        }
        Ok(agent.report(ending).await)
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
                &roster.find(name, None, &self.supervisor.events)?,
                &self.plan,
                &Default::default(),
            )?;
        }
        Ok(chosen)
    }
}

/// The model did not start an agent that the user chose, so that agent gets the user's own words.
async fn force_delegation(launcher: &Arc<Launcher>, agent: &mut AgentLoop, task: &str) -> Ending {
    let delegator =
        Delegator { launcher: launcher.clone(), plan: agent.plan.clone(), run: agent.run.clone() };
    for name in agent.run.mentioned() {
        let input = Delegation { prompt: task.to_owned(), ..Delegation::default() };
        let report = match delegator.find(&name) {
            Ok(chosen) => delegator.delegate(&chosen, input, None).await,
            Err(why) => Err(why),
        };
        match report {
            Ok(report) => agent.history.tell([
                report.for_parent(&agent.gate.workspace),
                format!(
                    "`{name}` has now done the task. Give the user the answer from its report."
                ),
            ]),
            Err(why) => return Ending::because(Status::Failed, why),
        }
    }
    agent.work().await
}
