//! An agent's pool, and what a parent passes down to it.

use std::sync::Arc;

use subagent_catalog::{Catalog, Host};
use subagent_format::{Key, Keyword, Tool, ToolEntry, ToolName, split_tool_list};
use subagent_policy::{Action, Call, Intent, Pool, Question, Rule, ToolList};

use crate::planner::Subject;
use crate::{Flags, Plan, Refusal};

fn rules<'a>(
    entries: impl IntoIterator<Item = &'a ToolEntry>,
    intent: Intent,
    source: &str,
    host: &Host,
) -> Result<Vec<Rule>, Refusal> {
    let (source, anchors): (Arc<str>, _) = (source.into(), host.anchors(&host.project));
    entries
        .into_iter()
        .map(|entry| Rule::new(entry.clone(), intent, source.clone(), &anchors).map_err(Refusal))
        .collect()
}

pub(crate) fn of_run(flags: &Flags, catalog: &Catalog) -> Result<Pool, Refusal> {
    const FLAG: &str = "--tools";
    let mut pool = Pool { denials: catalog.settings.denials.clone(), ..Pool::default() };
    if let Some(tools) = flags.tools.as_deref().filter(|tools| *tools != "default") {
        let entries = split_tool_list(tools);
        if let Some(unknown) = entries.iter().find(|entry| entry.is_unknown()) {
            return Err(Refusal(format!("{FLAG}: {}", unknown.unknown_message())));
        }
        let rules = rules(&entries, Intent::Grant, FLAG, &catalog.host)?;
        pool.inherited.push(Arc::new(ToolList { rules, source: FLAG.into(), builtins_only: true }));
    }
    deny_delegation_at_depth(&mut pool, 0, catalog)?;
    Ok(pool)
}

pub(crate) fn of_agent(
    subject: &Subject,
    catalog: &Catalog,
    notices: &mut Vec<String>,
) -> Result<Pool, Refusal> {
    let (agent, parent, host) = (subject.agent, subject.parent, &catalog.host);
    let Pool { inherited, own: parents_list, denials, .. } = parent.policy.pool.clone();
    let mut pool = Pool { inherited, denials, ..Pool::default() };
    if parent.cuts(&agent.name) {
        pool.inherited.extend(parents_list);
        notices.push(format!(
            "`{0}` is cut to the tools of `{1}`, which cannot write and so cannot gain through a child; \
             to lift that, list Agent({0}) in its `tools`, or pass --allowedTools 'Agent({0})'",
            agent.name,
            parent.name()
        ));
    }
    let place = |key| agent.place_of(host, key);
    pool.denials.extend(rules(
        &agent.definition.disallowed_tools,
        Intent::Restrict,
        &place(Key::DisallowedTools),
        host,
    )?);
    deny_delegation_at_depth(&mut pool, subject.depth, catalog)?;
    if let Some(entries) = &agent.definition.tools {
        let source = place(Key::Tools);
        let rules = rules(entries, Intent::Grant, &source, host)?;
        pool.own = Some(Arc::new(ToolList { rules, source: source.into(), builtins_only: false }));
    }
    Ok(pool)
}

pub(crate) fn deny_delegation_at_depth(
    pool: &mut Pool,
    depth: u32,
    catalog: &Catalog,
) -> Result<(), Refusal> {
    let limit = catalog.config.limits.max_depth;
    if depth >= limit {
        let source = format!("the depth limit of {limit}, limits.max_depth in config.toml");
        pool.denials.extend(rules(
            [&ToolEntry::parse(Tool::Agent.word())],
            Intent::Restrict,
            &source,
            &catalog.host,
        )?);
    }
    Ok(())
}

fn delegation<T>(child: &str, judge: impl FnOnce(&Call) -> T) -> T {
    judge(&Call::supposed(Tool::Agent, &Action::Delegate(child.to_owned())))
}

impl Plan {
    /// Whether this agent may start that one, perhaps after a question.
    pub fn may_delegate_to(&self, child: &str) -> bool {
        delegation(child, |call| self.policy.pool.admits(call))
    }

    pub fn may_load_skill(&self, name: &str) -> bool {
        self.policy.pool.admits(&Call::supposed(Tool::Skill, &Action::Skill(name.to_owned())))
    }

    /// Preloading needs no Skill tool, but a rule against this very skill still holds.
    pub fn denies_skill(&self, name: &str) -> bool {
        let action = Action::Skill(name.to_owned());
        let call = Call::supposed(Tool::Skill, &action);
        self.policy.pool.denials.iter().any(|rule| rule.scope().is_some() && rule.covers(&call))
    }

    /// For a run with nobody to ask: the listed tools that would be denied, and the flag to allow them.
    pub fn unapproved_tools(&self, offered: &[&str]) -> Option<String> {
        let needs_approval = |rule: &&Rule| {
            offered.iter().any(|tool| rule.names(tool) && self.policy.would_ask_about(tool))
        };
        let listed = self.own_tools()?.rules.iter().filter(|rule| rule.entry.name != ToolName::All);
        let rules: Vec<_> =
            listed.filter(needs_approval).map(|rule| rule.entry.canonical()).collect();
        let question = Question { why: rules.join(", "), rules };
        let flag = question.flag()?;
        Some(format!(
            "`{}` lists {}, but nobody is here to approve their calls, so they will be denied; to allow them, add {flag}",
            self.name(),
            question.why
        ))
    }

    /// Whether that child, and all below it, stay within this agent's own `tools`.
    pub fn cuts(&self, child: &str) -> bool {
        let Some(list) = self.own_tools() else { return false };
        // A wildcard names nobody, so it counts as a bare `Agent`.
        let names_child = |rule: &Rule| {
            rule.scope().is_some_and(|scope| !scope.contains('*'))
                && delegation(child, |call| rule.covers(call))
        };
        let pool = &self.policy.pool;
        !(pool.offers_unscoped(Tool::Write)
            || pool.offers_unscoped(Tool::Edit)
            || list.rules.iter().chain(&self.policy.rules.allow).any(names_child))
    }
}
