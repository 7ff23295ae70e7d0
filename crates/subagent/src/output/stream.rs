//! `--output-format stream-json`: each event as a line in Claude Code's shape.

use parking_lot::Mutex;
use serde_json::{Value, json};
use subagent_catalog::Catalog;
use subagent_format::Keyword;
use subagent_model::Block;
use subagent_runtime::{Event, RunInfo, Session, Status};
use uuid::Uuid;

use super::result::api_usage;
use crate::terminal;

pub struct Stream {
    session_id: String,
    /// The first line, until the first agent starts and completes it.
    init: Mutex<Option<Value>>,
}

impl Stream {
    pub fn new(session_id: String, catalog: &Catalog) -> Stream {
        let plugins = catalog
            .plugins
            .iter()
            .map(|plugin| json!({"name": plugin.name, "path": plugin.root.to_string_lossy()}));
        let init = json!({
            "type": "system",
            "subtype": "init",
            "cwd": catalog.host.cwd.to_string_lossy(),
            "plugins": plugins.collect::<Value>(),
            "output_style": "default",
            "subagent_version": env!("CARGO_PKG_VERSION"),
        });
        Stream { session_id, init: Mutex::new(Some(init)) }
    }

    pub fn describe(&self, session: &Session) {
        if let Some(init) = &mut *self.init.lock() {
            init["agents"] =
                session.agents().listed().map(|listed| listed.agent.name.as_str()).collect();
            init["skills"] = session.skills().by_name.keys().map(String::as_str).collect();
            init["slash_commands"] = init["skills"].clone();
        }
    }

    pub fn event(&self, run: &RunInfo, event: Event) {
        if let Some(mut line) = self.line(run, event) {
            line["session_id"] = json!(self.session_id);
            line["uuid"] = json!(Uuid::new_v4().to_string());
            terminal::print_json(&line);
        }
    }

    fn line(&self, run: &RunInfo, event: Event) -> Option<Value> {
        let is_child = run.parent_id.is_some();
        let agent_id = is_child.then_some(&run.id);
        // A child that was resumed has no call, and must not pass for the main agent.
        let call_id = run.call_id.as_ref().or(agent_id);
        Some(match event {
            Event::Started { .. } if is_child => json!({
                "type": "system", "subtype": "task_started", "task_id": run.id, "tool_use_id": call_id,
                "description": run.description, "subagent_type": run.name, "task_type": "local_agent",
                "is_backgrounded": run.is_background, "spawn_depth": run.depth, "parent_task_id": run.parent_id,
            }),
            Event::Started { plan, tools, servers } => {
                let mut init = self.init.lock().take()?;
                init["model"] = json!(plan.model.value.to_string());
                init["permissionMode"] = json!(plan.policy.mode.word());
                init["tools"] = json!(tools);
                init["mcp_servers"] = servers
                    .iter()
                    .map(|(name, status)| json!({"name": name, "status": status}))
                    .collect();
                init["apiKeySource"] =
                    json!(plan.model.value.provider.key_variable().unwrap_or("none"));
                init
            }
            Event::Reply { reply, model } => {
                let shown = reply
                    .message
                    .content
                    .iter()
                    .filter(|block| !is_child || matches!(block, Block::ToolUse(_)));
                let content: Vec<_> = shown.collect();
                content.first()?;
                json!({
                    "type": "assistant",
                    "message": {
                        "id": reply.id, "type": "message", "role": "assistant", "model": model, "content": content,
                        "stop_reason": reply.stop, "usage": api_usage(&reply.usage),
                    },
                    "parent_tool_use_id": call_id, "agent_id": agent_id, "subagent_type": is_child.then_some(&run.name),
                })
            }
            Event::CallStarted { call, subject } if is_child => json!({
                "type": "system", "subtype": "task_progress", "task_id": run.id, "tool_use_id": call_id,
                "description": subject, "last_tool_name": call.name,
            }),
            Event::CallFinished { result, details } => json!({
                "type": "user",
                "message": {"role": "user", "content": [Block::ToolResult(result.clone())]},
                "parent_tool_use_id": call_id, "tool_use_result": details,
            }),
            Event::Retry(retry) => json!({
                "type": "system", "subtype": "api_retry", "attempt": retry.attempt, "max_retries": retry.max_retries,
                "retry_delay_ms": retry.delay.as_millis() as u64, "error_status": retry.error.status,
                "error": retry.error.kind.label(), "agent_id": agent_id,
            }),
            Event::Compacted { trigger, tokens_before } => json!({
                "type": "system", "subtype": "compact_boundary", "agent_id": agent_id,
                "compact_metadata": {"trigger": trigger, "pre_tokens": tokens_before},
            }),
            Event::Denied(denial) => json!({
                "type": "system", "subtype": "permission_denied", "tool_name": denial.tool,
                "tool_use_id": denial.call_id, "agent_id": agent_id, "message": denial.reason,
            }),
            Event::Finished(report) if is_child => json!({
                "type": "system", "subtype": "task_notification", "task_id": run.id, "tool_use_id": call_id,
                "status": match report.status {
                    Status::Completed => "completed",
                    Status::Failed => "failed",
                    _ => "stopped",
                },
                "summary": report.error.as_ref().unwrap_or(&report.text),
                "usage": {"total_tokens": report.own_usage().total_tokens(), "tool_uses": report.tool_calls, "duration_ms": report.duration_ms},
            }),
            _ => return None,
        })
    }
}
