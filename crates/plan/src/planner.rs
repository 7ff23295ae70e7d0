//! Builds plans: first the run's own, then each agent's from its parent's.

use std::path::PathBuf;
use std::sync::Arc;

use subagent_catalog::{Agent, Catalog, Scope};
use subagent_format::{Effort, Key, Keyword, Mode, Severity};
use subagent_model::Models;
use subagent_policy::{Places, Policy};

use crate::{
    Flags, InstructionScope, Overrides, Plan, Refusal, RunLimits, extras, hooks, limits, mode,
    model, pool,
};

const MAIN_PROMPT: &str = include_str!("main_prompt.md");

pub struct Planner {
    pub catalog: Arc<Catalog>,
    pub models: Models,
    pub(crate) flags: Flags,
    /// What the user allowed, before any file narrows it.
    base: Plan,
}

/// An agent together with where it stands in the run.
pub(crate) struct Subject<'a> {
    pub agent: &'a Arc<Agent>,
    pub parent: &'a Plan,
    pub overrides: &'a Overrides,
    pub depth: u32,
    pub is_trusted: bool,
    /// The user started it, so the flags are about it.
    pub is_top: bool,
}

impl Planner {
    /// `readable` are folders of the run's own, such as for saved output, that agents may read.
    pub fn new(
        catalog: Arc<Catalog>,
        models: Models,
        flags: Flags,
        mut readable: Vec<PathBuf>,
    ) -> Result<Planner, Refusal> {
        let (host, settings) = (&catalog.host, &catalog.settings);
        let mut notices = catalog.notices.clone();
        let is_in_project = !host.home.starts_with(&host.cwd);
        if !is_in_project {
            notices.push(format!(
                "{} holds your home folder, so it is not a working directory; start in a project, or pass --add-dir",
                host.cwd.display()
            ));
        }
        let own = is_in_project.then_some(&host.cwd).into_iter();
        readable.extend(host.is_repository.then(|| host.project.clone()));
        let places = Places {
            cwd: host.cwd.clone(),
            project: host.project.clone(),
            worktree: None,
            home: host.home.clone(),
            working: own
                .chain(&catalog.add_dirs)
                .chain(&settings.additional_directories)
                .cloned()
                .collect(),
            readable,
            protected: [&host.claude_dir, &host.config_dir, &host.state_dir]
                .into_iter()
                .chain(&host.managed_dirs)
                .cloned()
                .collect(),
            resolve: host.anchors(&host.cwd).resolve,
        };
        let (mode, mode_source) = mode::of_run(&flags, settings)?;
        let pool = pool::of_run(&flags, &catalog)?;
        let model = model::of_run(&flags, &catalog, &models)?;
        let base = Plan {
            agent: None,
            depth: 0,
            prompt: MAIN_PROMPT.trim_end().to_owned(),
            main_model: model.value.clone(),
            model,
            effort: effort_in(&catalog, "CLAUDE_CODE_EFFORT_LEVEL")
                .or(flags.effort)
                .or(settings.effort),
            cache_ttl: None,
            policy: Arc::new(Policy {
                pool,
                mode,
                rules: Arc::new(settings.rules.clone()),
                places,
            }),
            mode_source,
            limits: limits::of_run(&flags, &catalog)?,
            fallbacks: model::fallbacks(&flags, &catalog, &models)?,
            hooks: hooks::of_run(&catalog, &mut notices)?,
            private_servers: Vec::new(),
            is_isolated: false,
            is_fork: false,
            instructions: InstructionScope::All,
            has_git_snapshot: false,
            notices,
        };
        Ok(Planner { catalog, models, flags, base })
    }

    /// What the user allowed. An agent that `run` starts has this as its parent.
    pub fn base(&self) -> &Plan {
        &self.base
    }

    /// The main agent: the default one, or one that `--agent` names.
    pub fn main(&self, agent: Option<&Arc<Agent>>) -> Result<Plan, Refusal> {
        self.refuse_dropped_guard(self.catalog.settings.dropped_guard.as_deref())?;
        let mut plan = match agent {
            Some(agent) => self.plan(agent, None, &Overrides::default(), 0)?,
            None => model::check_prices(self.base.clone())?,
        };
        if plan.prompt.is_empty() {
            plan.prompt.clone_from(&self.base.prompt);
        }
        plan.main_model = plan.model.value.clone();
        Ok(Plan {
            instructions: InstructionScope::All,
            has_git_snapshot: false,
            ..self.with_prompt_flags(plan)
        })
    }

    fn with_prompt_flags(&self, plan: Plan) -> Plan {
        let own = self.flags.system_prompt.as_ref().unwrap_or(&plan.prompt);
        let parts: Vec<_> =
            [own].into_iter().chain(&self.flags.append_system_prompt).map(String::as_str).collect();
        Plan { prompt: parts.join("\n\n"), ..plan }
    }

    /// A copy of the parent, with all of its limits.
    pub fn fork(&self, parent: &Plan, overrides: &Overrides) -> Result<Plan, Refusal> {
        let (mut policy, depth) = (Policy::clone(&parent.policy), parent.depth + 1);
        pool::deny_delegation_at_depth(&mut policy.pool, depth, &self.catalog)?;
        let limits = RunLimits {
            max_turns: parent.limits.max_turns.clone(),
            ..parent.limits.for_child(&self.catalog)
        };
        Ok(Plan {
            depth,
            policy: Arc::new(policy),
            limits,
            is_fork: true,
            is_isolated: overrides.worktree,
            ..parent.clone()
        })
    }

    /// An agent that the user runs by name.
    pub fn named(&self, agent: &Arc<Agent>) -> Result<Plan, Refusal> {
        self.refuse_dropped_guard(self.catalog.settings.dropped_guard.as_deref())?;
        Ok(self.with_prompt_flags(self.plan(agent, None, &Overrides::default(), 1)?))
    }

    /// An agent that another delegates to.
    pub fn child(
        &self,
        agent: &Arc<Agent>,
        parent: &Plan,
        overrides: &Overrides,
    ) -> Result<Plan, Refusal> {
        self.plan(agent, Some(parent), overrides, parent.depth + 1)
    }

    /// Without a `parent`, it is the user who starts the agent.
    fn plan(
        &self,
        agent: &Arc<Agent>,
        parent: Option<&Plan>,
        overrides: &Overrides,
        depth: u32,
    ) -> Result<Plan, Refusal> {
        let (catalog, host, definition) = (&self.catalog, &self.catalog.host, &agent.definition);
        let blockers: Vec<_> = agent.messages(host, Severity::Blocker).collect();
        if !blockers.is_empty() {
            return Err(Refusal(format!(
                "`{}` will not start. {}",
                agent.name,
                blockers.join("; ")
            )));
        }
        let mut notices: Vec<_> = agent.messages(host, Severity::Warning).collect();
        let untrusted = agent.grant().filter(|grant| !catalog.trust.accepts(grant));
        if let Some(grant) = &untrusted {
            self.refuse_dropped_guard(
                agent.has_guard().then(|| agent.place_of(host, Key::Hooks)).as_deref(),
            )?;
            notices.push(grant.left_out(host));
        }

        let (is_top, parent) = (parent.is_none(), parent.unwrap_or(&self.base));
        let subject =
            Subject { agent, parent, overrides, depth, is_trusted: untrusted.is_none(), is_top };

        let pinned = self.pinned_model(&subject, &mut notices)?;
        let (mode, mode_source) = mode::of_agent(&subject, host, &mut notices);
        let mut pool = pool::of_agent(&subject, catalog, &mut notices)?;
        let private_servers = extras::private_servers(&subject, catalog, &mut notices);
        pool.private_servers = private_servers.iter().map(|server| server.name.clone()).collect();
        pool.memory =
            extras::memory(&subject, catalog, self.base.policy.mode != Mode::Plan, &mut notices)?;

        let is_bare_built_in = agent.scope == Scope::BuiltIn && definition.omit_claude_md;
        model::check_prices(Plan {
            agent: Some(agent.clone()),
            depth,
            prompt: definition.body.clone(),
            effort: self.effort_of(&subject),
            cache_ttl: definition.cache_ttl,
            policy: Arc::new(Policy { pool, mode, ..Policy::clone(&parent.policy) }),
            mode_source,
            limits: limits::of_agent(&subject, catalog, &mut notices)?,
            fallbacks: if pinned.is_some() { Vec::new() } else { self.base.fallbacks.clone() },
            model: pinned.unwrap_or_else(|| self.unpinned_model(&subject)),
            hooks: hooks::of_agent(&subject, catalog, &mut notices)?,
            private_servers,
            is_isolated: definition.worktree || overrides.worktree,
            is_fork: false,
            instructions: match definition.omit_claude_md {
                false => InstructionScope::All,
                true if is_bare_built_in || agent.scope == Scope::Managed => InstructionScope::None,
                true => InstructionScope::ManagedOnly,
            },
            has_git_snapshot: !is_bare_built_in,
            notices,
            main_model: parent.main_model.clone(),
        })
    }

    fn refuse_dropped_guard(&self, place: Option<&str>) -> Result<(), Refusal> {
        let Some(place) = place else { return Ok(()) };
        Err(Refusal(format!(
            "{place} has a PreToolUse hook, which an untrusted project may not run, and going on \
             without it would drop a guard. For a pull request, pass --config-from with a trusted \
             checkout. For your own project, run `subagent trust`, or pass --trust for this run"
        )))
    }

    fn effort_of(&self, subject: &Subject) -> Option<Effort> {
        let from_user = self.flags.effort.filter(|_| subject.is_top);
        effort_in(&self.catalog, "CLAUDE_CODE_EFFORT_LEVEL")
            .or(from_user)
            .or(subject.overrides.effort)
            .or(subject.agent.definition.effort)
            .or(effort_in(&self.catalog, "CLAUDE_CODE_SUBAGENT_EFFORT"))
            .or(subject.parent.effort)
    }
}

fn effort_in(catalog: &Catalog, variable: &str) -> Option<Effort> {
    Effort::from_word(catalog.variables.get(variable)?)
}
