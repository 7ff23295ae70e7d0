//! The two tools, as the client's model sees them, and their results.

use std::sync::Arc;

use rmcp::model::{CallToolResult, ContentBlock, Tool};
use serde::Deserialize;
use serde_json::{Value, json};
use subagent_catalog::{Agent, Listing, describe, framed, rank};
use subagent_runtime::{Report, Status};

use crate::output::result;

pub const DELEGATE: &str = "delegate";
pub const RESULT: &str = "result";
const MAX_MATCHES: usize = 20;

#[derive(Deserialize)]
pub struct Delegation {
    pub agent: Option<String>,
    pub task: String,
}

#[derive(Deserialize)]
pub struct Fetch {
    pub run_id: String,
    #[serde(default)]
    pub cancel: bool,
}

fn tool(name: &'static str, description: String, properties: Value, required: &str) -> Tool {
    let schema = json!({"type": "object", "properties": properties, "required": [required]});
    Tool::new(name, description, rmcp::model::object(schema))
}

fn borrowed(agents: &[Arc<Agent>]) -> Vec<&Agent> {
    agents.iter().map(|agent| &**agent).collect()
}

pub fn both(agents: &[Arc<Agent>]) -> Vec<Tool> {
    let listing = Listing::new(&borrowed(agents), "", None).text;
    vec![
        tool(
            DELEGATE,
            format!(
                "Give a task to the one of the user's agents whose description fits it. The agent sees nothing but the task, and you get only its report. Leave out `agent` to search for the best matches and run nothing.\n{listing}"
            ),
            json!({"agent": {"type": "string"}, "task": {"type": "string", "description": "All that the agent needs to know"}}),
            "task",
        ),
        tool(
            RESULT,
            "Wait for the report of a run that `delegate` left running, or cancel it.".to_owned(),
            json!({"run_id": {"type": "string"}, "cancel": {"type": "boolean"}}),
            "run_id",
        ),
    ]
}

pub fn matches(agents: &[Arc<Agent>], task: &str) -> CallToolResult {
    let found: String =
        rank(&borrowed(agents), task).into_iter().take(MAX_MATCHES).map(describe).collect();
    let text = format!(
        "Nothing ran. Call again with one of these as `agent`, or with general-purpose.\n{}",
        framed("agents", &[], &found)
    );
    CallToolResult::success(vec![ContentBlock::text(text)])
}

pub fn failure(why: impl ToString) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(why.to_string())])
}

pub fn still_running(id: &str, activity: &str) -> CallToolResult {
    let text =
        format!("Still running ({activity}). Call `{RESULT}` with run_id {id} for its report.");
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = Some(json!({"run_id": id, "status": "running"}));
    result
}

pub fn finished(id: &str, report: &Report, notices: &[String]) -> CallToolResult {
    let notes: String = notices.iter().map(|notice| format!("Note: {notice}\n")).collect();
    let text = format!(
        "run_id: {id}\n{notes}{}",
        report.account(|path| path.display().to_string(), &report.text)
    );
    let mut result = if report.status == Status::Completed {
        CallToolResult::success(vec![ContentBlock::text(text)])
    } else {
        failure(text)
    };
    // Some clients show their model this in place of the text, so it says the same and little more.
    let full = result::to_json(report, id, notices);
    let kept = [
        "status",
        "result",
        "structured_output",
        "errors",
        "files_changed",
        "worktree",
        "permission_denials",
        "subagents",
        "total_cost_usd",
        "notices",
    ];
    let kept = kept.into_iter().filter_map(|key| Some((key, full.get(key)?.clone())));
    result.structured_content = Some([("run_id", json!(id))].into_iter().chain(kept).collect());
    result
}
