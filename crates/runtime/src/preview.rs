//! Looks at a run without running it: no hook fires, no server starts and no tool is called.

use std::sync::Arc;

use subagent_model::{Block, Conversation, Message, Preamble, Usage};
use subagent_plan::{Plan, Refusal};

use crate::kit::{ContextPart, Kit};
use crate::run::Run;
use crate::{RunInfo, Session, TOP_ID};

/// What `run NAME` would start with.
pub struct Preview {
    pub plan: Arc<Plan>,
    pub preamble: Arc<Preamble>,
    pub context: Vec<ContextPart>,
    /// The MCP servers that it would use. Their tools are known only once they run.
    pub servers: Vec<String>,
}

/// What the main agent did first with a request.
pub struct Routing {
    /// The agents that it delegated to.
    pub agents: Vec<String>,
    /// Its other calls, by tool.
    pub other_calls: Vec<String>,
    pub usage: Usage,
}

impl Session {
    fn kit(&self, plan: Plan, model: &subagent_model::Model, task: &str) -> Result<Kit, Refusal> {
        self.supervisor.events.notices(&plan.notices);
        let run = Run::top(&self.supervisor, RunInfo::new(TOP_ID, &plan, task), &plan);
        Kit::new(&self.launcher, &Arc::new(plan), &run, model, task, None)
    }

    /// Calls no model.
    pub async fn preview(&self, name: &str) -> Result<Preview, Refusal> {
        let plan = self.plan_for(name)?;

        let (servers, model) = (self.launcher.servers.usable_by(&plan), plan.model.value.clone());
        let mut kit = self.kit(plan, &model, "")?;
        Ok(Preview {
            context: kit.starting_context().await,
            plan: kit.delegator.plan,
            preamble: kit.preamble,
            servers,
        })
    }

    /// Sends the main agent's first request, and says whom it would delegate to.
    pub async fn route(&self, request: &str) -> Result<Routing, Refusal> {
        let plan = self.main_agent(None)?.plan;
        plan.check_provider()?;
        let model = self.launcher.client.measured(&plan.model.value).await;
        let mut kit = self.kit(plan, &model, request)?;
        let texts = kit
            .starting_context()
            .await
            .into_iter()
            .map(|part| part.text)
            .chain([request.to_owned()]);
        let mut conversation = Conversation::new(model, kit.preamble.clone());
        conversation.push(Arc::new(Message::user(texts.map(Block::text).collect())));
        let reply = self.launcher.line(&kit.delegator.run).aside(&conversation).await?;
        let (delegations, others): (Vec<_>, Vec<_>) =
            reply.message.calls().partition(|call| call.name == "Agent");
        let name_of = |call: &subagent_model::ToolCall| {
            let written = call.input["subagent_type"].as_str().unwrap_or("general-purpose");
            kit.delegator
                .find(written)
                .ok()
                .flatten()
                .map_or_else(|| written.to_owned(), |agent| agent.name.clone())
        };
        Ok(Routing {
            agents: delegations.into_iter().map(name_of).collect(),
            other_calls: others.iter().map(|call| call.name.clone()).collect(),
            usage: reply.usage,
        })
    }
}
