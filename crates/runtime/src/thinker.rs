//! One agent's way to its model: compaction, fallback models and the bill.

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use subagent_format::HookEvent;
use subagent_model::{Client, Conversation, ErrorKind, Message, Model, Progress, Reply, Stop};

use crate::history::History;
use crate::hooks::Hooks;
use crate::report::Ending;
use crate::run::Run;
use crate::{Event, compaction};

/// Compaction starts at this share of the window, which leaves room for the summary.
const FULL_PERCENT: u64 = 80;

/// Sends a request on an agent's account, within its caps.
#[derive(Clone)]
pub(crate) struct Line {
    pub client: Arc<Client>,
    pub run: Arc<Run>,
}

impl Line {
    /// For a request that is not one of the agent's turns, such as a summary or a search.
    pub async fn aside(&self, conversation: &Conversation) -> Result<Reply, Ending> {
        self.send(conversation, false, false).await
    }

    async fn send(
        &self,
        conversation: &Conversation,
        has_fallback: bool,
        streams: bool,
    ) -> Result<Reply, Ending> {
        self.run.take_request()?;
        let asked_at = Instant::now();
        let mut on_progress = |progress: Progress| match progress {
            Progress::Text(text) if streams => self.run.emit(Event::Text(text)),
            Progress::Text(_) => {}
            Progress::Retry(retry) => self.run.emit(Event::Retry(&retry)),
        };
        let reply = self.client.reply(conversation, has_fallback, &mut on_progress).await?;
        self.run.charge(&conversation.model().to_string(), reply.usage, asked_at);
        Ok(reply)
    }
}

pub(crate) struct Thinker {
    line: Line,
    hooks: Arc<Hooks>,
    fallbacks: std::vec::IntoIter<Model>,
    compact_window: Option<u64>,
    /// The size of the history after it was last compacted.
    floor: u64,
}

impl Thinker {
    pub fn new(line: Line, hooks: Arc<Hooks>, plan: &subagent_plan::Plan) -> Thinker {
        Thinker {
            line,
            hooks,
            fallbacks: plan.fallbacks.clone().into_iter(),
            compact_window: plan.limits.compact_window,
            floor: 0,
        }
    }

    pub async fn reply(&mut self, history: &mut History) -> Result<(Arc<Message>, Stop), Ending> {
        let mut was_compacted =
            self.is_nearly_full(&history.conversation) && self.compact(history, "auto").await?;
        let reply = loop {
            let has_fallback = self.fallbacks.len() > 0;
            let ending = match self.line.send(&history.conversation, has_fallback, true).await {
                Ok(reply) => break reply,
                Err(ending) => ending,
            };
            match ending.model_error {
                Some(ErrorKind::ContextFull)
                    if !was_compacted && self.compact(history, "auto").await? =>
                {
                    was_compacted = true
                }
                Some(
                    ErrorKind::Overloaded
                    | ErrorKind::Server
                    | ErrorKind::Unreachable
                    | ErrorKind::ModelNotFound,
                ) if has_fallback => {
                    self.fall_back(history, &ending).await;
                }
                _ => {
                    if let Some(kind) = ending.model_error {
                        let input =
                            || json!({"error": kind.label(), "error_details": ending.error});
                        self.hooks.fire(HookEvent::StopFailure, Some(kind.label()), input).await;
                    }
                    return Err(ending);
                }
            }
        };
        let (run, stop) = (&self.line.run, reply.stop);
        run.tally(|tally| tally.turns += 1);
        run.emit(Event::Reply { reply: &reply, model: &history.conversation.model().to_string() });
        Ok((history.add_reply(reply), stop))
    }

    async fn fall_back(&mut self, history: &mut History, failure: &Ending) {
        let Some(next) = self.fallbacks.next() else { return };
        self.line.run.notice(&format!(
            "going on with the fallback model {next}: {}",
            failure.error.as_deref().unwrap_or_default()
        ));
        history.switch_to(
            self.line.client.measured(&next).await,
            history.conversation.preamble().clone(),
        );
    }

    fn window(&self, conversation: &Conversation) -> Option<u64> {
        conversation.model().facts.window.into_iter().chain(self.compact_window).min()
    }

    fn is_nearly_full(&self, conversation: &Conversation) -> bool {
        // Where the task alone is large, compacting on every turn would gain nothing.
        let threshold =
            |window: u64| (window * FULL_PERCENT / 100).max(self.floor.midpoint(window));
        self.window(conversation).is_some_and(|window| conversation.tokens() > threshold(window))
    }

    /// Says whether the history was replaced. `trigger` is `auto` or `manual`.
    pub async fn compact(&mut self, history: &mut History, trigger: &str) -> Result<bool, Ending> {
        let tokens_before = history.conversation.tokens();
        if history.conversation.messages().nth(1).is_none() {
            return Ok(false);
        }
        let before = self
            .hooks
            .fire(
                HookEvent::PreCompact,
                Some(trigger),
                || json!({"trigger": trigger, "custom_instructions": null}),
            )
            .await;
        if let Some(why) = before.halted()?.block {
            self.line.run.notice(&format!("a hook cancelled compaction: {why}"));
            return Ok(false);
        }
        let window = self.window(&history.conversation).unwrap_or(tokens_before);
        let summary = compaction::summarise(&self.line, &history.conversation, window).await?;
        history.restart_from(compaction::as_input(&summary), window / 10);
        self.floor = history.conversation.tokens();
        self.line.run.emit(Event::Compacted { trigger, tokens_before });
        self.hooks
            .fire(
                HookEvent::PostCompact,
                Some(trigger),
                || json!({"trigger": trigger, "compact_summary": summary}),
            )
            .await
            .halted()?;
        history.tell(
            self.hooks
                .fire(HookEvent::SessionStart, Some("compact"), || json!({"source": "compact"}))
                .await
                .context,
        );
        Ok(true)
    }
}
