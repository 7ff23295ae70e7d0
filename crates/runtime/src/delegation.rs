//! `Agent` and `FindAgents`: ordinary tools that hold a handle to the launcher.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use subagent_catalog::{Agent, describe, rank};
use subagent_format::{Effort, Keyword};
use subagent_model::{ToolCall, ToolSpec};
use subagent_plan::{Overrides, Plan};
use subagent_policy::Action;
use subagent_tools::{Output, Prepared, Tool, Workspace, parse_input, spec};

use crate::launch::Launcher;
use crate::roster::{Roster, routable};
use crate::run::Run;
use crate::{Report, Status};

const DEFAULT_AGENT: &str = "general-purpose";
const MODEL_ALIASES: [&str; 4] = ["sonnet", "opus", "haiku", "fable"];
const MAX_FOUND: usize = 15;

/// An agent that may start others.
#[derive(Clone)]
pub(crate) struct Delegator {
    pub launcher: Arc<Launcher>,
    pub plan: Arc<Plan>,
    pub run: Arc<Run>,
}

#[derive(Deserialize, Default)]
pub(crate) struct Delegation {
    pub prompt: String,
    pub subagent_type: Option<String>,
    #[serde(default)]
    pub description: String,
    pub model: Option<String>,
    pub effort: Option<String>,
}

impl Tool for Delegator {
    fn spec(&self) -> ToolSpec {
        spec(
            "Agent",
            "Give a task to an agent from <agents>, and get its report. It sees nothing of this conversation, so put all that it needs in prompt. Calls in one turn run together.",
            json!({
                "subagent_type": {"type": "string", "description": "The agent's name"},
                "description": {"type": "string", "description": "3 to 5 words"},
                "prompt": {"type": "string"},
            }),
            &["subagent_type", "description", "prompt"],
        )
    }

    fn runs_in_parallel(&self) -> bool {
        true
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let input: Delegation = parse_input(self, call)?;
        if input.prompt.trim().is_empty() {
            return Err("prompt is empty; it must hold the whole task.".to_owned());
        }
        let mentioned = self.run.mentioned();
        let name = input
            .subagent_type
            .as_deref()
            .or(mentioned.first().map(String::as_str))
            .unwrap_or(DEFAULT_AGENT);
        let agent = self.find(name)?;
        if !mentioned.is_empty() && !mentioned.contains(&agent.name) {
            return Err(format!(
                "The user chose {}. Delegate to that first.",
                mentioned.join(" and ")
            ));
        }
        let (this, call_id, workspace) = (self.clone(), call.id.clone(), workspace.clone());
        Ok(Prepared::new(Action::Delegate(agent.name.clone()), agent.name.clone(), async move {
            let prompt = input.prompt.clone();
            let report = this.delegate(&agent, input, Some(&call_id)).await?;
            Ok(output_of(&report, &prompt, &workspace))
        }))
    }
}

impl Delegator {
    /// As the file stands now, so that an edit applies at the next delegation.
    pub fn find(&self, name: &str) -> Result<Arc<Agent>, String> {
        let found = self.launcher.roster.find(
            name,
            Some(self.run.last_reply()),
            &self.run.supervisor.events,
        );
        found.map_err(|refusal| refusal.0)
    }

    pub async fn delegate(
        &self,
        agent: &Arc<Agent>,
        input: Delegation,
        call_id: Option<&str>,
    ) -> Result<Report, String> {
        let overrides = Overrides {
            model: input.model.filter(|model| MODEL_ALIASES.contains(&model.as_str())),
            effort: input.effort.as_deref().and_then(Effort::from_word),
        };
        let planned =
            self.launcher.planner.child(agent, &self.plan, &overrides).map_err(|refusal| refusal.0);
        let description =
            if input.description.is_empty() { &input.prompt } else { &input.description };
        let started =
            planned.and_then(|plan| Ok((self.run.child(&plan, call_id, description)?, plan)));
        let (child, plan) = started.inspect_err(|why| self.run.child_refused(&agent.name, why))?;
        let task = self.launcher.spawn(plan, child, input.prompt, &self.run);
        self.run.give_up_slot();
        task.await.map_err(|error| format!("`{}` crashed: {error}", agent.name))
    }
}

fn output_of(report: &Report, prompt: &str, workspace: &Workspace) -> Output {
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
        })
    });
    Output {
        is_error: report.status == Status::Failed,
        details,
        ..Output::text(report.for_parent(workspace))
    }
}

/// Offered where the listing could not describe every agent.
pub(crate) struct FindAgents {
    pub roster: Arc<Roster>,
    pub plan: Arc<Plan>,
}

#[derive(Deserialize)]
struct Query {
    query: String,
}

impl Tool for FindAgents {
    fn spec(&self) -> ToolSpec {
        spec(
            "FindAgents",
            "Get the descriptions of the agents that best match some keywords or a name.",
            json!({"query": {"type": "string"}}),
            &["query"],
        )
    }

    fn runs_in_parallel(&self) -> bool {
        true
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let Query { query } = parse_input(self, call)?;
        let agents = self.roster.agents(None);
        let agents: Vec<&Agent> =
            routable(&agents, &self.plan).into_iter().map(|agent| &**agent).collect();
        let found: String =
            rank(&agents, &query).into_iter().take(MAX_FOUND).map(describe).collect();
        let found = &found[..found.floor_char_boundary(workspace.max_result_bytes)];
        let text = if found.is_empty() {
            "No agent matches.".to_owned()
        } else {
            subagent_catalog::framed("agents", &[], found)
        };
        Ok(Prepared::new(Action::Internal, query, std::future::ready(Ok(Output::text(text)))))
    }
}
