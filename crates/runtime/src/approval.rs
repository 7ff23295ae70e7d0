//! Questions for the user.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use subagent_model::ToolCall;
use subagent_policy::Question;

use crate::RunInfo;

/// A call that needs the user's word.
pub struct Approval<'a> {
    pub run: &'a RunInfo,
    pub call: &'a ToolCall,
    pub subject: &'a str,
    pub question: &'a Question,
    /// The file that it would change.
    pub file: Option<&'a Path>,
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
    /// The rules that were answered with "always".
    granted: Mutex<HashSet<String>>,
    one_at_a_time: tokio::sync::Mutex<()>,
}

impl Approvals {
    pub fn new(approver: Option<Arc<dyn Approver>>) -> Approvals {
        Approvals { approver, granted: Mutex::default(), one_at_a_time: Default::default() }
    }

    pub fn is_headless(&self) -> bool {
        self.approver.is_none()
    }

    pub fn has_granted(&self, question: &Question) -> bool {
        !question.rules.is_empty()
            && question.rules.iter().all(|rule| self.granted.lock().contains(rule))
    }

    pub async fn ask(&self, approval: Approval<'_>) -> Option<Answer> {
        let (approver, question) = (self.approver.as_ref()?, approval.question);
        let _turn = self.one_at_a_time.lock().await;
        if self.has_granted(question) {
            return Some(Answer::Once);
        }
        let answer = approver.ask(approval).await?;
        if answer == Answer::Always {
            self.granted.lock().extend(question.rules.iter().cloned());
        }
        Some(answer)
    }
}
