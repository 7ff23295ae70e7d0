//! `Agent`: gives a task to another agent.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use subagent_format::{Effort, Keyword};
use subagent_model::{CLAUDE_FAMILIES, ToolCall, ToolSpec};
use subagent_plan::{FORK, Overrides};
use subagent_policy::Action;
use subagent_tools::{Output, Prepared, Tool, Workspace, parse_input, spec};

use crate::Status;
use crate::delegator::{Assignment, Delegator, Started};

const DEFAULT_AGENT: &str = "general-purpose";

pub(crate) struct AgentTool(pub Delegator);

#[derive(Deserialize)]
struct Input {
    prompt: String,
    subagent_type: Option<String>,
    #[serde(default)]
    description: String,
    model: Option<String>,
    effort: Option<String>,
    name: Option<String>,
    isolation: Option<String>,
    #[serde(default)]
    run_in_background: bool,
}

impl Tool for AgentTool {
    fn spec(&self) -> ToolSpec {
        let mut agent = spec(
            "Agent",
            "Give a task to an agent from <agents>, and get its report. It sees nothing of this conversation, so put all that it needs in prompt. Calls in one turn run together.",
            json!({
            "subagent_type": {"type": "string", "description": "The agent's name; or fork, for a copy of you that has seen this conversation"},
            "description": {"type": "string", "description": "3 to 5 words"},
            "prompt": {"type": "string"},
            "run_in_background": {"type": "boolean"},
            }),
            &["subagent_type", "description", "prompt"],
        );
        // Small models fill in every field that they are offered, and without git this one fails the call.
        if self.0.launcher.planner.catalog.host.is_repository {
            agent.input_schema["properties"]["isolation"] =
                json!({"type": "string", "enum": ["none", "worktree"]});
        }
        agent
    }

    fn runs_in_parallel(&self) -> bool {
        true
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let input: Input = parse_input(self, call)?;
        if input.prompt.trim().is_empty() {
            return Err("prompt is empty; it must hold the whole task.".to_owned());
        }
        let worktree = match input.isolation.as_deref() {
            None | Some("" | "none") => false,
            Some("worktree") => true,
            Some(other) => {
                return Err(format!(
                    "isolation `{other}` is not supported; there is only worktree."
                ));
            }
        };
        let mentioned = self.0.run.mentioned();
        let agent = self.0.find(
            input
                .subagent_type
                .as_deref()
                .or(mentioned.first().map(String::as_str))
                .unwrap_or(DEFAULT_AGENT),
        )?;
        let name = agent.as_ref().map_or(FORK, |agent| &agent.name).to_owned();
        if !mentioned.is_empty() && !mentioned.contains(&name) {
            return Err(format!(
                "The user chose {}. Delegate to that first.",
                mentioned.join(" and ")
            ));
        }
        let assignment = Assignment {
            task: input.prompt.clone(),
            description: input.description,
            overrides: Overrides {
                model: input.model.filter(|model| CLAUDE_FAMILIES.contains(&model.as_str())),
                effort: input.effort.as_deref().and_then(Effort::from_word),
                worktree,
            },
            alias: input.name,
            call_id: Some(call.id.clone()),
            is_background: input.run_in_background,
        };
        let (delegator, workspace) = (self.0.clone(), workspace.clone());
        let work = async move {
            Ok(output_of(
                delegator.delegate(agent.as_ref(), assignment).await?,
                &input.prompt,
                &workspace,
            ))
        };
        Ok(Prepared {
            keeps_own_deadline: true,
            ..Prepared::new(Action::Delegate(name.clone()), name, work)
        })
    }
}

pub(super) fn output_of(started: Started, prompt: &str, workspace: &Workspace) -> Output {
    let report = match started {
        Started::Finished(report) => report,
        Started::InBackground { id } => {
            let details = workspace
                .details(|| json!({"status": "async_launched", "agentId": id, "prompt": prompt}));
            let text = format!(
                "It works in the background as {id}. Its report will come as a message; to wait for it, end your turn."
            );
            return Output { details, ..Output::text(text) };
        }
    };
    let details = workspace.details(|| {
        json!({
            "status": report.status,
            "agentId": report.id,
            "agentType": report.name,
            "content": [{"type": "text", "text": report.text}],
            "prompt": prompt,
            "resolvedModel": report.model,
            "totalToolUseCount": report.tool_calls,
            "totalDurationMs": report.duration_ms,
            "totalTokens": report.own_usage().total_tokens(),
            "usage": report.own_usage(),
            "worktreePath": report.worktree.as_ref().map(|kept| kept.path.to_string_lossy()),
            "worktreeBranch": report.worktree.as_ref().map(|kept| &kept.branch),
        })
    });
    Output {
        is_error: report.status == Status::Failed,
        details,
        ..Output::text(report.for_parent(workspace))
    }
}
