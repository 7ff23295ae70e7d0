//! The loop: ask the model, answer its calls, and go round again.

use std::sync::Arc;

use subagent_plan::Plan;
use subagent_tools::mcp::Connection;

use crate::briefing::Briefing;
use crate::closing::{Closing, Next};
use crate::gate::Gate;
use crate::history::History;
use crate::report::Ending;
use crate::run::Run;
use crate::thinker::Thinker;
use crate::{Report, Status};

pub(crate) struct AgentLoop {
    pub plan: Arc<Plan>,
    pub run: Arc<Run>,
    pub thinker: Thinker,
    pub history: History,
    pub gate: Gate,
    pub briefing: Briefing,
    pub closing: Closing,
    pub private_servers: Vec<Arc<Connection>>,
    /// In a conversation, background agents go on while the user has the next word.
    pub is_conversation: bool,
}

impl AgentLoop {
    async fn turns(&mut self) -> Result<(), Ending> {
        loop {
            self.history.deliver(self.run.family.take_letters());
            if self.history.is_answered() && self.may_finish().await? {
                return Ok(());
            }
            self.check_turns()?;
            self.run.take_slot().await;
            self.history.instruct(self.briefing.news(&self.gate));
            let (reply, stop) = self.thinker.reply(&mut self.history).await?;
            match self.closing.after(&reply, stop, &self.gate)? {
                Next::RunCalls => {
                    let afterword = self.gate.answer_all(&reply, &self.history).await;
                    self.history.close_calls();
                    self.history.tell(afterword?);
                    if self.closing.after_calls(&reply, &self.gate)? && self.may_finish().await? {
                        return Ok(());
                    }
                }
                Next::Tell(text) => self.history.tell([text]),
                Next::Finish => {}
                Next::HandOver => return Ok(()),
            }
        }
    }

    /// An answer stands once every background agent has reported and no Stop hook objects.
    async fn may_finish(&mut self) -> Result<bool, Ending> {
        let family = &self.run.family;

        if !self.is_conversation && family.has_running_children() {
            self.run.give_up_slot();
            family
                .wait_until(|family| family.has_letters() || !family.has_running_children())
                .await;
        }
        if !family.has_letters() {
            let objections = self.closing.stop_hooks(&self.gate.hooks).await?;
            if objections.is_empty() && (self.is_conversation || family.close_if_empty()) {
                return Ok(true);
            }
            self.history.tell(objections);
        }
        self.history.deliver(family.take_letters());
        Ok(false)
    }

    fn check_turns(&self) -> Result<(), Ending> {
        let cap = &self.plan.limits.max_turns;
        if self.run.tally(|tally| tally.turns) < cap.value {
            return Ok(());
        }
        Err(Ending::because(
            Status::MaxTurns,
            format!("it reached its limit of {} turns ({})", cap.value, cap.source),
        ))
    }

    /// Works until the agent has answered, or is stopped.
    pub async fn work(&mut self) -> Ending {
        let (cancellation, timeout) = (self.run.cancellation(), self.plan.limits.timeout.clone());
        let out_of_time = async {
            let Some(timeout) = timeout else { return std::future::pending().await };
            tokio::time::sleep(timeout.value).await;
            format!(
                "it ran out of its {} ({})",
                humantime::format_duration(timeout.value),
                timeout.source
            )
        };
        let ending = tokio::select! {
            biased;
            () = cancellation.cancelled() => Ending::because(Status::Cancelled, "it was cancelled"),
            why = out_of_time => Ending::because(Status::Timeout, why),
            outcome = self.turns() => outcome.err().unwrap_or(Ending::COMPLETED),
        };
        self.history.close_calls();
        ending
    }

    pub fn report(&mut self, ending: Ending) -> Report {
        let text = std::mem::take(&mut self.closing).into_text();
        self.run.report(ending, text, self.history.conversation.model().to_string())
    }

    /// Ends what the agent started: its children, commands, servers and worktree.
    pub async fn wind_down(&self) {
        futures_util::future::join_all(self.private_servers.iter().map(|server| server.close()))
            .await;
        self.run.wind_down().await;
    }

    pub async fn run_to_end(mut self) -> Report {
        let ending = self.work().await;
        self.wind_down().await;
        let has_listed_tools = self.plan.own_tools().is_some_and(|list| !list.rules.is_empty());
        if ending.status == Status::Completed
            && has_listed_tools
            && self.history.conversation.messages().all(|message| message.calls().next().is_none())
        {
            self.run
                .notice(&format!("`{}` answered without using any of its tools", self.plan.name()));
        }
        self.report(ending)
    }
}
