//! The loop: ask the model, answer its calls, and go round again.

use std::sync::Arc;
use std::time::Instant;

use subagent_model::{Client, Message, ModelError, Progress, Stop};
use subagent_plan::Plan;

use crate::briefing::Briefing;
use crate::closing::{Closing, Next};
use crate::gate::Gate;
use crate::history::History;
use crate::report::Ending;
use crate::run::Run;
use crate::transcript::{Record, now};
use crate::{Event, Report, Status};

pub(crate) struct AgentLoop {
    pub plan: Arc<Plan>,
    pub run: Arc<Run>,
    pub client: Arc<Client>,
    pub history: History,
    pub gate: Gate,
    pub briefing: Briefing,
    pub closing: Closing,
}

impl AgentLoop {
    async fn turns(&mut self) -> Result<(), Ending> {
        loop {
            self.check_limits()?;
            self.run.take_slot().await;
            self.history.tell(self.briefing.news(&self.gate));
            let (reply, stop) = self.ask_model().await?;
            match self.closing.after(&reply, stop, &self.gate)? {
                Next::RunCalls => {
                    self.gate.answer_all(&reply, &self.history).await;
                    self.history.close_calls();
                }
                Next::Tell(text) => self.history.tell([text]),
                Next::Finish => return Ok(()),
            }
        }
    }

    /// Works until the agent has answered, or is stopped.
    pub async fn work(&mut self) -> Ending {
        let cancellation = self.run.cancellation();
        self.closing = Closing::default();
        let outcome = cancellation.run_until_cancelled(self.turns()).await;
        self.history.close_calls();
        match outcome {
            Some(Ok(())) => Ending::COMPLETED,
            Some(Err(ending)) => ending,
            None => Ending::because(Status::Cancelled, "it was cancelled"),
        }
    }

    pub async fn report(&mut self, ending: Ending) -> Report {
        let model = self.history.conversation.model().to_string();
        let report = self.run.conclude(ending, self.closing.take_text(), model).await;
        self.history
            .transcript
            .write(&Record::End { at: now(), report: std::borrow::Cow::Borrowed(&report) });
        self.run.publish(&report);
        report
    }

    fn check_limits(&self) -> Result<(), Ending> {
        let cap = &self.plan.max_turns;
        if self.run.tally(|tally| tally.turns) >= cap.value {
            return Err(Ending::because(
                Status::MaxTurns,
                format!("it reached its limit of {} turns ({})", cap.value, cap.source),
            ));
        }
        self.run.take_request().map_err(|why| Ending::because(Status::Budget, why))
    }

    async fn ask_model(&mut self) -> Result<(Arc<Message>, Stop), ModelError> {
        let (run, asked_at) = (&self.run, Instant::now());
        let mut on_progress = |progress: Progress| match progress {
            Progress::Text(text) => run.emit(Event::Text(text)),
            Progress::Retry(retry) => run.emit(Event::Retry(&retry)),
        };
        let reply = self.client.reply(&self.history.conversation, &mut on_progress).await?;
        let model = self.history.conversation.model().to_string();
        run.charge(&model, reply.usage, asked_at);
        run.tally(|tally| tally.turns += 1);
        run.emit(Event::Reply { reply: &reply, model: &model });
        let stop = reply.stop;
        Ok((self.history.add_reply(reply), stop))
    }
}
