//! Fills a new loop's history: with its starting context, a parent's history, or its own transcript.

use std::collections::{HashMap, HashSet};

use serde_json::json;
use subagent_format::HookEvent;
use subagent_model::Stop;

use crate::agent_loop::AgentLoop;
use crate::context::without_date;
use crate::delegator::Delegator;
use crate::kit::{ContextPart, PRELOADED_SKILL};
use crate::launch::Opening;
use crate::report::Ending;
use crate::tools::SkillTool;
use crate::transcript::Record;
use crate::{Refusal, Status};

const AS_FORK: &str = "You are now a fork of the agent above. It carries on by itself; you do only this task, and your final message is your report to it:";

pub(crate) struct Opener<'a> {
    pub agent: &'a mut AgentLoop,
    pub delegator: &'a Delegator,
    /// For a new task, what comes before it.
    pub context: Vec<ContextPart>,
}

impl Opener<'_> {
    pub async fn begin(
        mut self,
        opening: Opening,
        stored: Vec<Record<'static>>,
    ) -> Result<(), Ending> {
        let conversation = &self.agent.history.conversation;
        let (model, preamble) = (conversation.model().clone(), conversation.preamble().clone());
        let (mut input, task) = match opening {
            Opening::Task(task) => {
                self.agent.history.switch_to(model, preamble);
                (self.starting_context().await, Some(task))
            }
            Opening::Fork(parent, task) => {
                // With the same preamble, the parent's cache and thinking stay valid.
                self.agent.history.switch_to(parent.model().clone(), parent.preamble().clone());
                self.agent.history.inherit(&parent, "Handed over.");
                let place = self.agent.plan.is_isolated.then(|| {
                    format!(
                        "Your working directory is now {}.",
                        self.agent.plan.policy.places.cwd.display()
                    )
                });
                (place.into_iter().chain([AS_FORK.to_owned()]).collect(), Some(task))
            }
            Opening::Resume(message) => {
                self.replay(stored).await;
                (Vec::new(), message)
            }
        };
        let is_resumed = self.agent.history.conversation.messages().next().is_some();
        let mut from_hooks = self.start_hooks(is_resumed).await?;
        match task {
            Some(task) if self.agent.run.parent.is_none() => from_hooks
                .extend(from_user(self.agent, &self.delegator.skills(), task, !is_resumed).await?),
            Some(task) => from_hooks.push(task),
            // The agent had answered; a hook's greeting is no reason to ask it again.
            None if self.agent.history.is_answered() => from_hooks.clear(),
            None => {}
        }
        input.extend(from_hooks);
        self.agent.history.instruct(input);
        Ok(())
    }

    async fn starting_context(&mut self) -> Vec<String> {
        let mut texts = Vec::new();
        for ContextPart { kind, text } in std::mem::take(&mut self.context) {
            texts.push(if kind == PRELOADED_SKILL {
                self.agent.gate.run_inline_commands(&text).await
            } else {
                text
            });
        }
        texts
    }

    async fn start_hooks(&self, is_resumed: bool) -> Result<Vec<String>, Ending> {
        let (hooks, mut context) = (&self.agent.gate.hooks, Vec::new());
        if self.agent.run.parent.is_none() {
            let fresh = if self.delegator.launcher.follows_clear { "clear" } else { "startup" };
            let source = if is_resumed { "resume" } else { fresh };
            let start = || async {
                hooks
                    .fire(HookEvent::SessionStart, Some(source), || json!({"source": source}))
                    .await
                    .halted()
                    .map(|outcome| outcome.context)
            };
            context.extend(
                self.agent.run.supervisor.session_context.get_or_init(start).await.clone()?,
            );
        }
        if hooks.is_subagent() {
            context.extend(
                hooks
                    .fire(HookEvent::SubagentStart, Some(hooks.agent_name()), || json!({}))
                    .await
                    .halted()?
                    .context,
            );
        }
        Ok(context)
    }

    async fn replay(&mut self, stored: Vec<Record<'static>>) {
        let history = &mut self.agent.history;
        let (model, today) =
            (history.conversation.model().clone(), history.conversation.preamble().clone());
        let (mut children, mut owing, mut waiting_calls) =
            (Vec::new(), HashSet::new(), HashMap::new());
        let (mut stored_model, mut last_reply) = (String::new(), None);
        for record in stored {
            match &record {
                Record::Preamble { model, .. } => stored_model.clone_from(model),
                Record::Reply { message, stop, .. } => last_reply = Some((message.clone(), *stop)),
                Record::Delegated(child) => {
                    owing.insert(child.id.clone());
                    waiting_calls
                        .extend(child.awaited_by.clone().map(|call| (call, child.id.clone())));
                    children.push(child.clone());
                }
                Record::Result { result, .. } => {
                    _ = waiting_calls.remove(&result.tool_use_id).map(|child| owing.remove(&child))
                }
                Record::Input { delivers, .. } => {
                    delivers.iter().for_each(|child| _ = owing.remove(child))
                }
                _ => {}
            }
            history.apply(record);
        }
        history.close_calls();
        let then = history.conversation.preamble();
        let is_unchanged =
            then.tools == today.tools && without_date(&then.system) == without_date(&today.system);
        // A fork keeps its parent's preamble, and the gate holds it to its own tools.
        if stored_model != model.to_string() || !(is_unchanged || self.agent.plan.is_fork) {
            history.switch_to(model, today);
        }
        match last_reply.filter(|_| history.is_answered()) {
            Some((_, Stop::MaxTokens | Stop::PauseTurn | Stop::Refusal)) => {
                history.tell(["Continue.".to_owned()])
            }
            Some((reply, _)) => self.agent.closing.recall(&reply),
            None => {}
        }
        self.delegator.recover(children, &owing);
        // A call that was waiting for a child still should.
        if !waiting_calls.is_empty() {
            self.agent.run.give_up_slot();
            self.agent.run.family.wait_for_children().await;
        }
    }
}

/// What the user typed, as input: checked by hooks, with `/skill` expanded, after any `initialPrompt`.
pub(crate) async fn from_user(
    agent: &AgentLoop,
    skills: &SkillTool,
    prompt: String,
    is_first: bool,
) -> Result<Vec<String>, Ending> {
    let outcome = agent
        .gate
        .hooks
        .fire(HookEvent::UserPromptSubmit, None, || json!({"prompt": prompt}))
        .await
        .halted()?;
    if let Some(why) = outcome.block {
        return Err(Ending::because(Status::Failed, format!("a hook refused the prompt: {why}")));
    }
    let initial = agent
        .plan
        .definition()
        .and_then(|agent| agent.initial_prompt.clone())
        .filter(|_| is_first && agent.plan.depth == 0);
    let mut input = outcome.context;
    for text in initial.into_iter().chain([prompt]) {
        let (word, arguments) = text.split_once(char::is_whitespace).unwrap_or((&text, ""));
        match word.strip_prefix('/').and_then(|name| skills.find(name).ok()) {
            Some(skill) => {
                let text = skills.text(skill, arguments.trim()).map_err(Refusal)?;
                input.push(agent.gate.run_inline_commands(&text).await);
            }
            None => input.push(text),
        }
    }
    Ok(input)
}
