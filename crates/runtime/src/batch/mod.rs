//! One agent run for each item of a list, in one session and so under one budget.

mod list;

use std::borrow::Cow;
use std::num::NonZero;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use subagent_plan::Refusal;

pub use self::list::{Item, ItemList, Shard};
use crate::launch::Opening;
use crate::transcript::{Record, Transcript, now, path_of};
use crate::{Report, RunInfo, Session, Status, StoredSession, TOP_ID};

const ITEMS_FILE: &str = "items";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub agent: String,
    /// `{}` stands for the item. Without it, the item follows the task.
    pub task: String,
    pub items: u64,
    items_digest: String,
}

/// What became of one item.
pub struct ItemResult {
    pub item: Item,
    pub report: Report,
    /// It had finished before the batch was interrupted.
    pub is_from_earlier: bool,
}

impl Batch {
    pub fn new(agent: &str, task: &str, list: &ItemList) -> Batch {
        Batch {
            agent: agent.to_owned(),
            task: task.to_owned(),
            items: list.count,
            items_digest: list.digest.clone(),
        }
    }

    fn task_for(&self, item: &Item) -> String {
        if self.task.contains("{}") {
            self.task.replace("{}", &item.text)
        } else {
            format!("{}\n\n{}", self.task, item.text).trim().to_owned()
        }
    }
}

impl Session {
    /// Runs `jobs` items at a time, and sums them up in one report. Without a `list`, it continues
    /// this session's stored batch. It starts no further item once cancelled or out of budget.
    pub async fn run_batch(
        &self,
        batch: &Batch,
        list: Option<ItemList>,
        jobs: NonZero<usize>,
        mut on_result: impl FnMut(ItemResult),
    ) -> Result<Report, Refusal> {
        let started = Instant::now();
        let transcript = self.open_batch(batch, list)?;
        let items = list::stored_items(&self.folder().join(ITEMS_FILE))
            .map_err(|error| Refusal(format!("cannot read the batch's items: {error}")))?;
        let (stored, cancel) = (self.stored(), &self.supervisor.cancel);
        let runs = items
            .take_while(|_| !cancel.is_cancelled())
            .map(|item| self.run_item(batch, item, &stored));
        let mut results = pin!(stream::iter(runs).buffer_unordered(jobs.get()));
        let mut completed = 0;
        while let Some(result) = results.next().await {
            if let Some(result) = result {
                completed += u64::from(result.report.status == Status::Completed);
                on_result(result);
            }
            // Finished items are ready at once, and would keep a signal waiting.
            tokio::task::consume_budget().await;
        }
        let text = format!("{completed} of {} tasks completed", batch.items);
        let (status, error) = match self.supervisor.spent_budget() {
            _ if completed == batch.items => (Status::Completed, None),
            _ if cancel.is_cancelled() => (Status::Cancelled, Some("it was cancelled".to_owned())),
            Some(why) => (Status::Budget, Some(why)),
            None => (Status::Failed, Some(format!("{} did not complete", batch.items - completed))),
        };
        let duration_ms = started.elapsed().as_millis() as u64;
        let report = Report {
            id: TOP_ID.to_owned(),
            name: batch.agent.clone(),
            status,
            error,
            text,
            duration_ms,
            ..Report::default()
        };
        transcript.write(&Record::End { at: now(), report: Cow::Borrowed(&report) });
        Ok(report)
    }

    /// Refuses what would fail every item alike, then takes the batch's own transcript and its lock.
    fn open_batch(&self, batch: &Batch, list: Option<ItemList>) -> Result<Transcript, Refusal> {
        let plan = self.plan_for(&batch.agent)?;
        plan.check_provider()?;
        let transcript = Transcript::new(TOP_ID, Arc::clone(&self.supervisor));
        let cannot = |error| {
            Refusal(format!("cannot keep the batch in {}: {error}", self.folder().display()))
        };
        let records = match list {
            Some(list) => {
                list.store(&self.folder().join(ITEMS_FILE)).map_err(cannot)?;
                let info = RunInfo { depth: 0, ..RunInfo::new(TOP_ID, &plan, "") };
                let task = format!("batch of {}: {}", batch.items, batch.task);
                transcript.write(&self.launcher.start_record(&plan, &info, &task));
                Vec::new()
            }
            None => {
                let stored = self.stored();
                let earlier =
                    stored.agent_ids().filter_map(|id| stored.agent(&id).ok()?.usage.cost_usd);
                self.supervisor.spending.add(earlier.sum());
                transcript.reopen().map_err(cannot)?
            }
        };
        transcript.write(&Record::Batch { batch: batch.clone() });
        self.launcher.record_flags(&transcript, &records);
        Ok(transcript)
    }

    /// `None` for an item that there is no money to start.
    async fn run_item(
        &self,
        batch: &Batch,
        item: Item,
        stored: &StoredSession,
    ) -> Option<ItemResult> {
        let id = format!("task-{}", item.line);
        let is_final = |report: &Report| {
            matches!(report.status, Status::Completed | Status::MaxTurns | Status::Timeout)
        };
        if let Some(report) = stored.report_of(&id).filter(is_final) {
            return Some(ItemResult { item, report, is_from_earlier: true });
        }
        if self.supervisor.spent_budget().is_some() {
            return None;
        }
        let opening = if stored.was_given_task(&id) {
            Opening::Resume(None)
        } else {
            // A kill may have left the start of a transcript, with nothing in it to keep.
            _ = std::fs::remove_file(path_of(&stored.folder, &id));
            Opening::Task(batch.task_for(&item))
        };
        let report = self.run_as(&id, &batch.agent, opening).await.unwrap_or_else(|refusal| {
            let status = if self.supervisor.cancel.is_cancelled() {
                Status::Cancelled
            } else {
                Status::Failed
            };
            Report {
                id,
                name: batch.agent.clone(),
                status,
                error: Some(refusal.0),
                ..Report::default()
            }
        });
        Some(ItemResult { item, report, is_from_earlier: false })
    }
}
