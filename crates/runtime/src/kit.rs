//! What an agent's first request is made of. A launch and a preview both get it here, so that
//! `explain` and `test` see what a run would send.

use std::collections::HashSet;
use std::sync::Arc;

use subagent_format::Key;
use subagent_model::{Model, Preamble};
use subagent_plan::{Plan, Refusal};
use subagent_tools::Workspace;
use subagent_tools::mcp::Connection;

use crate::briefing::Briefing;
use crate::context::{memory_briefing, system_prompt};
use crate::delegator::Delegator;
use crate::equipment::available_tools;
use crate::launch::Launcher;
use crate::run::Run;
use crate::toolbox::Toolbox;

const MAX_PRELOADED_SKILLS: usize = 32;

pub(crate) struct Kit {
    pub delegator: Delegator,
    pub tools: Toolbox,
    pub preamble: Arc<Preamble>,
    pub briefing: Briefing,
    /// Of the agents that it can delegate to.
    pub listing: Option<String>,
}

/// One block of the first message.
#[derive(Debug, Clone)]
pub struct ContextPart {
    pub kind: &'static str,
    pub text: String,
}

pub(crate) const PRELOADED_SKILL: &str = "preloaded skill";

impl Kit {
    /// `servers` is `None` for a preview, which starts none.
    pub fn new(
        launcher: &Arc<Launcher>,
        plan: &Arc<Plan>,
        run: &Arc<Run>,
        model: &Model,
        task: &str,
        servers: Option<&[Arc<Connection>]>,
    ) -> Result<Kit, Refusal> {
        let events = &run.supervisor.events;
        let wants_details = events.observer.wants_details()
            || plan.hooks.iter().any(|hook| hook.event == subagent_format::HookEvent::PostToolUse);
        let workspace = Arc::new(Workspace::new(
            plan.policy.clone(),
            launcher.setup.clone(),
            model.facts.window,
            wants_details,
        ));
        let delegator = Delegator {
            launcher: launcher.clone(),
            plan: plan.clone(),
            run: run.clone(),
            workspace,
            fork_point: Arc::default(),
        };
        let mut briefing =
            Briefing::new(launcher.planner.catalog.clone(), plan.clone(), run.clone());
        let listing = plan
            .policy
            .pool
            .offers("Agent")
            .then(|| briefing.listing(&launcher.roster, task, model.facts.window));
        let available = available_tools(
            &delegator,
            servers.unwrap_or_default(),
            listing.as_ref().is_some_and(|listing| listing.is_shortlist),
        );
        let unstarted =
            if servers.is_none() { launcher.servers.usable_by(plan) } else { Vec::new() };
        let (tools, notices) = Toolbox::new(available, &unstarted, plan)?;
        events.notices(&notices);
        // A date would make every cached reply stale by the next day.
        let system = system_prompt(plan, listing.is_some(), !launcher.client.has_cache());
        let preamble = Arc::new(Preamble {
            system,
            tools: tools.specs(),
            effort: plan.effort,
            cache_ttl: plan.cache_ttl,
            ..Preamble::default()
        });
        Ok(Kit {
            delegator,
            tools,
            preamble,
            briefing,
            listing: listing.map(|listing| listing.text),
        })
    }

    /// All that comes before the task. A skill's inline commands have not been run.
    pub async fn starting_context(&mut self) -> Vec<ContextPart> {
        let Delegator { launcher, plan, run, workspace, .. } = &self.delegator;
        let (catalog, mut parts) = (&launcher.planner.catalog, Vec::new());
        let mut add = |kind, texts: Vec<String>| {
            parts.extend(texts.into_iter().map(|text| ContextPart { kind, text }))
        };
        add(
            "instructions",
            self.briefing
                .instructions(launcher.instructions.get_or_init(|| catalog.instructions())),
        );
        if plan.has_git_snapshot && catalog.host.is_repository {
            match launcher
                .snapshots
                .get(
                    &launcher.setup.environment,
                    &plan.policy.places.cwd,
                    run.supervisor.generation(),
                )
                .await
            {
                Ok(snapshot) => add("git snapshot", vec![snapshot]),
                Err(why) => run.notice(&format!("agents get no git status: {why}")),
            }
        }
        add("listing of agents", Vec::from_iter(self.listing.take()));
        add(
            "listing of skills",
            Vec::from_iter(self.tools.get("Skill").and_then(|_| self.delegator.skills().listing())),
        );
        add(PRELOADED_SKILL, self.preloaded_skills());
        add("memory", Vec::from_iter(memory_briefing(workspace)));
        parts
    }

    fn preloaded_skills(&self) -> Vec<String> {
        let (Delegator { plan, run, .. }, skills) = (&self.delegator, self.delegator.skills());
        let Some(agent) = &plan.agent else { return Vec::new() };
        let (mut texts, mut seen) = (Vec::new(), HashSet::new());
        for name in agent.definition.skills.iter().filter(|name| seen.insert(*name)) {
            let text = skills.find_for_model(name).and_then(|skill| {
                match texts.len() < MAX_PRELOADED_SKILLS {
                    true if plan.denies_skill(&skill.name) => {
                        Err(format!("the skill `{name}` is denied"))
                    }
                    true => skills.text(skill, ""),
                    false => {
                        Err(format!("`{name}` is past the first {MAX_PRELOADED_SKILLS} skills"))
                    }
                }
            });
            match text {
                Ok(text) => texts.push(text),
                Err(why) => run.notice(&format!(
                    "{}: {why}, so it is not preloaded",
                    agent.place_of(&skills.planner.catalog.host, Key::Skills)
                )),
            }
        }
        texts
    }
}
