//! `TodoWrite`: a checklist that the model keeps for itself, and the user can watch.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use subagent_model::{ToolCall, ToolSpec};
use subagent_policy::Action;

use crate::{Output, Prepared, Tool, Workspace, parse_input, spec};

pub(crate) struct TodoWrite;

#[derive(Deserialize)]
struct Input {
    todos: Vec<Todo>,
}

#[derive(Deserialize)]
struct Todo {
    content: String,
    status: Status,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    Completed,
}

impl Tool for TodoWrite {
    fn spec(&self) -> ToolSpec {
        let status = json!({"type": "string", "enum": ["pending", "in_progress", "completed"]});
        let todo = json!({"type": "object", "properties": {"content": {"type": "string"}, "status": status}, "required": ["content", "status"]});
        spec(
            "TodoWrite",
            "Replace your checklist for this task.",
            json!({"todos": {"type": "array", "items": todo}}),
            &["todos"],
        )
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let Input { todos } = parse_input(self, call)?;
        let done = todos.iter().filter(|todo| todo.status == Status::Completed).count();
        let current = todos
            .iter()
            .find(|todo| todo.status == Status::InProgress)
            .map(|todo| format!("; now: {:.200}", todo.content));
        let summary = format!("{done} of {} done{}", todos.len(), current.unwrap_or_default());
        let output = Output {
            details: workspace.details(|| json!({"newTodos": call.input["todos"]})),
            ..Output::text(&summary)
        };
        Ok(Prepared::new(Action::Internal, summary, std::future::ready(Ok(output))))
    }
}
