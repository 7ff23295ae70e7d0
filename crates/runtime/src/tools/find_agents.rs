//! `FindAgents`: searches the descriptions that the listing had no room for.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use subagent_catalog::{Agent, describe, rank};
use subagent_model::{ToolCall, ToolSpec};
use subagent_plan::Plan;
use subagent_policy::Action;
use subagent_tools::{Output, Prepared, Tool, Workspace, parse_input, spec};

use crate::roster::{Roster, routable};

const MAX_FOUND: usize = 15;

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
