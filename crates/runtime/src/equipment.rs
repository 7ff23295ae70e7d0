//! Assembles the tools that exist for one agent, before its pool narrows them.

use std::sync::Arc;

use subagent_format::Tool as BuiltIn;
use subagent_tools::mcp::Connection;

use crate::delegator::Delegator;
use crate::toolbox::Offered;
use crate::tools::{AgentTool, FindAgents, SendMessage, StructuredOutput, TaskStop, WebSearch};

/// Every byte of a tool is paid for on every turn, so one that could do nothing here is left out,
/// unless the agent's file asks for it by name.
pub(crate) fn available_tools(
    agent: &Delegator,

    servers: &[Arc<Connection>],
    is_shortlist: bool,
) -> Vec<Offered> {
    let Delegator { launcher, plan, run, .. } = agent;
    let pool = &plan.policy.pool;
    let is_listed =
        |tool| plan.own_tools().is_some_and(|list| list.rules.iter().any(|rule| rule.is_for(tool)));
    let mut tools = launcher.tools.clone();
    tools.retain(|tool| tool.spec.name != "TodoWrite" || is_listed(BuiltIn::TodoWrite));
    tools.push(Offered::new(Arc::new(AgentTool(agent.clone()))));
    if pool.offers("Agent") || is_listed(BuiltIn::SendMessage) {
        tools.push(Offered::new(Arc::new(SendMessage(agent.clone()))));
    }
    if pool.offers("Agent") || pool.offers("Bash") || is_listed(BuiltIn::TaskStop) {
        tools.push(Offered::new(Arc::new(TaskStop(run.clone()))));
    }
    if !launcher.skills.by_name.is_empty() || is_listed(BuiltIn::Skill) {
        tools.push(Offered::new(Arc::new(agent.skills())));
    }
    if plan.model.value.is_claude() {
        let search = WebSearch { line: launcher.line(run), model: plan.model.value.clone() };
        tools.push(Offered::new(Arc::new(search)));
    }
    tools.extend(servers.iter().flat_map(|server| server.tools()).map(Offered::new));
    if is_shortlist {
        tools.push(Offered::plumbing(Arc::new(FindAgents {
            roster: launcher.roster.clone(),
            plan: plan.clone(),
        })));
    }
    if let Some(schema) = plan.limits.output_schema.clone() {
        tools.push(Offered::plumbing(Arc::new(StructuredOutput { schema, run: run.clone() })));
    }
    tools
}
