//! A run's permission questions, which wait for a call of the client to carry them.

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde_json::json;
use subagent_runtime::{Answer, Approval, Approver};
use tokio::sync::{oneshot, watch};

use crate::questions::details;
use crate::text::plain;

#[derive(Clone)]
pub struct Question {
    /// Ties an answer to this question and no later one.
    pub key: String,
    pub form: ElicitRequestParams,
}

/// A session asks one question at a time.
#[derive(Default)]
pub struct Questions {
    open: watch::Sender<Option<Question>>,
    reply: Mutex<Option<oneshot::Sender<Option<Answer>>>>,
}

impl Questions {
    pub async fn next(&self) -> Option<Question> {
        self.open.subscribe().wait_for(Option::is_some).await.ok()?.clone()
    }

    /// `None` where the client could not ask.
    pub fn answer(&self, key: &str, result: Option<ElicitResult>) {
        if self.open.send_if_modified(|open| open.take_if(|question| question.key == key).is_some())
            && let Some(reply) = self.reply.lock().take()
        {
            _ = reply.send(result.map(meaning));
        }
    }
}

fn meaning(result: ElicitResult) -> Answer {
    let content =
        result.content.filter(|_| result.action == ElicitationAction::Accept).unwrap_or_default();
    match content["allow"].as_str() {
        Some("once") => Answer::Once,
        Some("always") => Answer::Always,
        _ => Answer::No,
    }
}

impl Approver for Questions {
    fn ask<'a>(&'a self, approval: Approval<'a>) -> BoxFuture<'a, Option<Answer>> {
        Box::pin(async move {
            let (name, tool, question) =
                (&approval.run.name, &approval.call.name, approval.question);
            let message =
                format!("{name} wants to use {tool}: {}\n\n{}", question.why, details(&approval));
            let choice = match question.rules.join(", ").as_str() {
                "" => json!({"type": "string", "title": "Allow?", "enum": ["once", "no"]}),
                rules => json!({
                    "type": "string",
                    "title": "Allow?",
                    "description": format!("\"always\" allows {} for the rest of this run", plain(rules)),
                    "enum": ["once", "always", "no"],
                }),
            };
            let schema =
                json!({"type": "object", "properties": {"allow": choice}, "required": ["allow"]});
            let form = ElicitRequestParams::FormElicitationParams {
                meta: None,
                message: plain(&message).into_owned(),
                requested_schema: serde_json::from_value(schema).ok()?,
            };
            let (reply, answer) = oneshot::channel();
            *self.reply.lock() = Some(reply);
            self.open.send_replace(Some(Question { key: uuid::Uuid::new_v4().to_string(), form }));
            answer.await.ok()?
        })
    }
}
