//! What an agent has started, and the messages that wait for it.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::run::Run;

/// A child, as its parent's transcript records it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Child {
    pub id: String,
    pub agent: String,
    /// Another address for `SendMessage` and `TaskStop`.
    pub alias: Option<String>,
    /// The call that waits for its report. `None` where the report comes as a message.
    pub awaited_by: Option<String>,
    /// The call asked for a worktree.
    pub is_isolated: bool,
}

pub(crate) struct Letter {
    pub text: String,
    /// The child whose report this is.
    pub delivers: Option<String>,
}

#[derive(Default)]
pub(crate) struct Family {
    tasks: TaskTracker,
    changed: Notify,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    inbox: Vec<Letter>,
    /// The agent has answered, and will read nothing more.
    is_closed: bool,
    children: Vec<(Child, Option<Arc<Run>>)>,
    commands: Vec<(String, CancellationToken)>,
}

impl Family {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(task);
    }

    pub async fn wait_for_all(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Notes a child; one that has finished has no `run`.
    pub fn enrol(&self, child: Child, run: Option<Arc<Run>>) {
        let children = &mut self.state.lock().children;
        children.retain(|(known, _)| known.id != child.id);
        children.push((child, run));
    }

    /// Marks the child as finished in the same step that posts its report, so that its parent
    /// cannot answer in between.
    pub fn child_finished(&self, id: &str, report: Option<Letter>) {
        let mut state = self.state.lock();
        state
            .children
            .iter_mut()
            .filter(|(child, _)| child.id == id)
            .for_each(|(_, run)| *run = None);
        state.inbox.extend(report);
        self.changed.notify_waiters();
    }

    /// By ID; else the newest with that alias or agent name.
    pub fn child(&self, address: &str) -> Option<(Child, Option<Arc<Run>>)> {
        let state = self.state.lock();
        let answers_to =
            |child: &Child| child.id == address || child.alias.as_deref() == Some(address);
        let named = || state.children.iter().rfind(|(child, _)| child.agent == address);
        state.children.iter().rfind(|(child, _)| answers_to(child)).or_else(named).cloned()
    }

    pub fn enrol_command(&self, id: String, stop: CancellationToken) {
        self.state.lock().commands.push((id, stop));
    }

    pub fn take_command(&self, id: &str) -> Option<CancellationToken> {
        self.state
            .lock()
            .commands
            .extract_if(.., |(known, _)| known == id)
            .next()
            .map(|(_, stop)| stop)
    }

    /// Says whether the agent will still read it.
    pub fn post(&self, text: String) -> bool {
        let mut state = self.state.lock();
        if !state.is_closed {
            state.inbox.push(Letter { text, delivers: None });
            self.changed.notify_waiters();
        }
        !state.is_closed
    }

    pub fn take_letters(&self) -> Vec<Letter> {
        std::mem::take(&mut self.state.lock().inbox)
    }

    pub fn has_letters(&self) -> bool {
        !self.state.lock().inbox.is_empty()
    }

    pub fn has_running_children(&self) -> bool {
        self.state.lock().children.iter().any(|(_, run)| run.is_some())
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
    }

    /// Closes the inbox unless something has just arrived in it.
    pub fn close_if_empty(&self) -> bool {
        let mut state = self.state.lock();
        state.is_closed = state.inbox.is_empty();
        state.is_closed
    }

    pub async fn wait_for_child(&self, id: &str) {
        self.wait_until(|family| family.child(id).is_none_or(|(_, run)| run.is_none())).await;
    }

    pub async fn wait_for_children(&self) {
        self.wait_until(|family| !family.has_running_children()).await;
    }

    pub async fn wait_until(&self, is_so: impl Fn(&Family) -> bool) {
        loop {
            let changed = self.changed.notified();
            if is_so(self) {
                return;
            }
            changed.await;
        }
    }
}
