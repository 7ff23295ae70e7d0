//! Questions for the user.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use subagent_model::ToolCall;
use subagent_policy::Question;

use crate::RunInfo;

/// A call that needs the user's word.
pub struct Approval<'a> {
    pub run: &'a RunInfo,
    pub call: &'a ToolCall,
    pub subject: &'a str,
    pub question: &'a Question,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Once,
    /// Also allow the question's rules for the rest of the session.
    Always,
    No,
}

pub trait Approver: Send + Sync {
    /// Questions come one at a time. `None` means that nobody could be asked.
    fn ask<'a>(&'a self, approval: Approval<'a>) -> BoxFuture<'a, Option<Answer>>;
}

pub(crate) struct Approvals {
    approver: Option<Arc<dyn Approver>>,
    /// The rules that were answered with "always". Its lock also queues the questions.
    granted: tokio::sync::Mutex<HashSet<String>>,
}

impl Approvals {
    pub fn new(approver: Option<Arc<dyn Approver>>) -> Approvals {
        Approvals { approver, granted: tokio::sync::Mutex::default() }
    }

    pub fn is_headless(&self) -> bool {
        self.approver.is_none()
    }

    pub async fn ask(&self, approval: Approval<'_>) -> Option<Answer> {
        let approver = self.approver.as_ref()?;
        let rules = &approval.question.rules;
        let mut granted = self.granted.lock().await;
        if !rules.is_empty() && rules.iter().all(|rule| granted.contains(rule)) {
            return Some(Answer::Once);
        }
        let answer = approver.ask(approval).await?;
        if answer == Answer::Always {
            granted.extend(rules.iter().cloned());
        }
        Some(answer)
    }
}
