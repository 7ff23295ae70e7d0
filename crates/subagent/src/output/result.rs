//! The `result` object of `json` and `stream-json` output, in Claude Code's shape.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use subagent_model::Usage;
use subagent_runtime::{Report, Status};
use uuid::Uuid;

pub fn to_json(report: &Report, session_id: &str, notices: &[String]) -> Value {
    let (subtype, terminal_reason) = match report.status {
        Status::Completed => ("success", "completed"),
        Status::MaxTurns => ("error_max_turns", "max_turns"),
        Status::Budget => ("error_max_budget_usd", "budget_exhausted"),
        Status::Timeout => ("error_during_execution", "timeout"),
        Status::Cancelled => ("error_during_execution", "aborted_streaming"),
        Status::Failed if report.missed_schema => {
            ("error_max_structured_output_retries", "structured_output_retry_exhausted")
        }
        Status::Failed if report.api_error_status.is_some() => {
            ("error_during_execution", "api_error")
        }
        Status::Failed => ("error_during_execution", "model_error"),
    };
    let tree = report.tree();
    let mut by_model: BTreeMap<&str, Usage> = BTreeMap::new();
    for (model, usage) in tree.iter().flat_map(|run| &run.usage) {
        *by_model.entry(model).or_default() += *usage;
    }
    let denials = tree.iter().flat_map(|run| run.denials.iter().map(move |denial| (run, denial))).map(|(run, denial)| {
        json!({"tool_name": denial.tool, "tool_use_id": denial.call_id, "tool_input": denial.input, "agent": run.name, "reason": denial.reason})
    });
    let mut result = json!({
        "type": "result",
        "subtype": subtype,
        "is_error": report.status != Status::Completed,
        "result": report.text,
        "status": report.status,
        "terminal_reason": terminal_reason,
        "stop_reason": (report.status == Status::Completed).then_some("end_turn"),
        "num_turns": report.turns,
        "duration_ms": report.duration_ms,
        "duration_api_ms": tree.iter().map(|run| run.api_duration_ms).sum::<u64>(),
        "total_cost_usd": report.total_usage().cost_usd.unwrap_or(0.0),
        "usage": api_usage(&report.own_usage()),
        "modelUsage": by_model.iter().map(|(model, usage)| (*model, model_usage(usage))).collect::<Value>(),
        "permission_denials": denials.collect::<Value>(),
        "files_changed": files_changed(report),
        "worktree": report.worktree,
        "subagents": report.children.iter().map(subagent).collect::<Value>(),
        "notices": notices,
        "session_id": session_id,
        "uuid": Uuid::new_v4().to_string(),
    });
    if let Some(answer) = &report.structured {
        result["structured_output"] = answer.clone();
    }
    if let Some(error) = &report.error {
        result["errors"] = json!([error]);
        result["api_error_status"] = json!(report.api_error_status);
    }
    result
}

pub fn api_usage(usage: &Usage) -> Value {
    json!({
        "input_tokens": usage.input_tokens,
        "cache_creation_input_tokens": usage.cache_creation_input_tokens,
        "cache_read_input_tokens": usage.cache_read_input_tokens,
        "output_tokens": usage.output_tokens,
        "server_tool_use": {"web_search_requests": usage.web_search_requests},
    })
}

fn model_usage(usage: &Usage) -> Value {
    json!({
        "inputTokens": usage.input_tokens,
        "outputTokens": usage.output_tokens,
        "cacheReadInputTokens": usage.cache_read_input_tokens,
        "cacheCreationInputTokens": usage.cache_creation_input_tokens,
        "webSearchRequests": usage.web_search_requests,
        "costUSD": usage.cost_usd,
    })
}

fn files_changed(report: &Report) -> Value {
    report.files_changed.iter().map(|path| path.to_string_lossy()).collect()
}

fn subagent(report: &Report) -> Value {
    let usage = report.own_usage();
    json!({
        "id": report.id,
        "name": report.name,
        "model": report.model,
        "status": report.status,
        "error": report.error,
        "structured_output": report.structured,
        "turns": report.turns,
        "tool_calls": report.tool_calls,
        "tokens": usage.total_tokens(),
        "usage": api_usage(&usage),
        "cost_usd": usage.cost_usd,
        "duration_ms": report.duration_ms,
        "files_changed": files_changed(report),
        "worktree": report.worktree,
        "subagents": report.children.iter().map(subagent).collect::<Value>(),
    })
}
