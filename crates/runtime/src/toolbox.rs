//! The tools that one agent is sent, frozen at its launch.

use std::collections::HashSet;
use std::sync::Arc;

use subagent_format::wording::quoted_names;
use subagent_format::{ToolName, nearest};
use subagent_model::ToolSpec;
use subagent_plan::{Plan, Refusal};
use subagent_policy::Rule;
use subagent_tools::Tool;

#[derive(Clone)]
pub(crate) struct Offered {
    pub spec: Arc<ToolSpec>,
    pub tool: Arc<dyn Tool>,
    /// Part of how the runtime talks to the model, with no effect that a limit could be about.
    pub is_plumbing: bool,
}

impl Offered {
    pub fn new(tool: Arc<dyn Tool>) -> Offered {
        Offered { spec: Arc::new(tool.spec()), tool, is_plumbing: false }
    }

    /// The name that rules and hooks know it by.
    pub fn full_name(&self) -> &str {
        self.tool.full_name().unwrap_or(&self.spec.name)
    }

    pub fn plumbing(tool: Arc<dyn Tool>) -> Offered {
        Offered { is_plumbing: true, ..Offered::new(tool) }
    }
}

pub(crate) struct Toolbox(Vec<Offered>);

impl Toolbox {
    /// Keeps what is in the plan's pool. Comes with notices about listed tools that are missing.
    /// A preview takes the tools of its `unstarted` MCP servers on trust.
    pub fn new(
        mut available: Vec<Offered>,
        unstarted: &[String],
        plan: &Plan,
    ) -> Result<(Toolbox, Vec<String>), Refusal> {
        let mut notices = Vec::new();
        if let Some(list) = plan.own_tools().filter(|list| !list.rules.is_empty()) {
            let exists = |rule: &&Rule| {
                available.iter().any(|tool| rule.names(tool.full_name()))
                    || unstarted.iter().any(|server| rule.names_part_of(server))
            };
            let (found, missing): (Vec<_>, Vec<_>) = list.rules.iter().partition(exists);
            let is_mcp = |rule: &&Rule| matches!(rule.entry.name, ToolName::Mcp(_));
            let names =
                |rules: Vec<&Rule>| quoted_names(rules.iter().map(|rule| &rule.entry.written));
            if found.is_empty() || (missing.iter().any(is_mcp) && !found.iter().any(is_mcp)) {
                let (source, name) = (&list.source, plan.name());
                return Err(Refusal(format!(
                    "`{name}` will not start. {source}: {} not available; correct the names, or set up the MCP server that has them",
                    names(missing)
                )));
            }
            // The parser has reported the names that are no tool at all.
            let absent: Vec<_> =
                missing.into_iter().filter(|rule| !rule.entry.is_unknown()).collect();
            if !absent.is_empty() {
                notices.push(format!("{}: {} not available here", list.source, names(absent)));
            }
        }
        let (pool, mut names) = (&plan.policy.pool, HashSet::new());
        available.retain(|tool| {
            (tool.is_plumbing
                || pool.offers(tool.full_name())
                || pool.offers_for_memory(tool.full_name()))
                && names.insert(tool.spec.name.clone())
        });
        Ok((Toolbox(available), notices))
    }

    pub fn get(&self, name: &str) -> Option<&Offered> {
        self.0.iter().find(|tool| tool.spec.name == name)
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|tool| tool.spec.name.as_str()).collect()
    }

    pub fn specs(&self) -> Vec<Arc<ToolSpec>> {
        self.0.iter().map(|tool| tool.spec.clone()).collect()
    }

    /// What to tell a model that called a tool which it does not have.
    pub fn alternatives(&self, name: &str) -> String {
        match nearest(name, self.names()).first() {
            _ if self.0.is_empty() => "You have no tools.".to_owned(),
            Some(near) if near.eq_ignore_ascii_case(name) => format!("Did you mean {near}?"),
            _ => format!("Your tools are: {:.1000}.", self.names().join(", ")),
        }
    }
}
