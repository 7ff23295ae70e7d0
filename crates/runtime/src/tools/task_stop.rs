//! `TaskStop`: stops an agent or a command that the caller started in the background.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use subagent_model::{ToolCall, ToolSpec};
use subagent_policy::Action;
use subagent_tools::{Output, Prepared, Tool, Workspace, parse_input, spec};

use crate::run::Run;

pub(crate) struct TaskStop(pub Arc<Run>);

#[derive(Deserialize)]
struct Input {
    #[serde(alias = "shell_id")]
    task_id: String,
}

impl Tool for TaskStop {
    fn spec(&self) -> ToolSpec {
        spec(
            "TaskStop",
            "Stop a background agent or command.",
            json!({"task_id": {"type": "string"}}),
            &["task_id"],
        )
    }

    fn prepare(&self, call: &ToolCall, _: &Arc<Workspace>) -> Result<Prepared, String> {
        let (Input { task_id }, run) = (parse_input(self, call)?, self.0.clone());
        Ok(Prepared::new(Action::Internal, task_id.clone(), async move {
            match (run.family.take_command(&task_id), run.family.child(&task_id)) {
                (Some(command), _) => command.cancel(),
                (_, Some((child, Some(running)))) => {
                    running.cancellation().cancel();
                    run.family.wait_for_child(&child.id).await;
                }
                _ => {
                    return Err(format!(
                        "Nothing that you started is running as `{task_id:.100}`."
                    ));
                }
            }
            Ok(Output::text("Stopped."))
        }))
    }
}
