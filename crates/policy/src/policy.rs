//! Everything that limits one agent, and the order in which it is consulted.

use std::sync::Arc;

use subagent_format::{Effect, Keyword, Mode, Tool};

use crate::{Action, Call, Places, Pool, Rule, Verdict};

/// The user's allow and ask rules. Deny rules are part of the [`Pool`].
#[derive(Debug, Clone, Default)]
pub struct Rules {
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    /// Outside the working directories, deny rather than ask.
    pub blocks_outside_reads: bool,
    pub blocks_outside_writes: bool,
    pub sandbox: crate::SandboxSettings,
}

#[derive(Debug, Clone)]
pub struct Policy {
    pub pool: Pool,
    pub mode: Mode,
    pub rules: Arc<Rules>,
    pub places: Places,
}

impl Policy {
    /// Deny beats ask, and ask beats allow, wherever each rule was written.
    pub fn judge(&self, call: &Call) -> Verdict {
        if let Some(verdict) = self.judge_memory(call) {
            return verdict;
        }
        if let Some(why) = self.pool.refusal(call) {
            return Verdict::Deny(why);
        }
        let verdict = match call.action {
            Action::Read(target) | Action::Search(target) => self.judge_read(call.tool, target),
            Action::Write(target) => self.judge_write(call.tool, target),
            Action::Shell { script, asks_to_leave } => self.judge_script(script, *asks_to_leave),
            Action::Fetch { host, is_private } => self.judge_fetch(call, host, *is_private),
            Action::External { is_read_only: false } if self.mode == Mode::Plan => Verdict::Deny(
                "only tools that are marked read-only can run in plan mode".to_owned(),
            ),
            Action::External { .. } if !self.approves(call) => {
                Verdict::ask("no rule allows this tool", [call.tool.to_owned()])
            }
            Action::External { .. } | Action::Delegate(_) | Action::Skill(_) | Action::Internal => {
                Verdict::Allow
            }
        };
        match self.rules.ask.iter().find(|rule| rule.covers(call)) {
            Some(rule) if self.mode == Mode::Plan && matches!(verdict, Verdict::Confine(_)) => {
                Verdict::asked_in_plan(rule)
            }
            Some(rule) if !matches!(verdict, Verdict::Deny(_)) => Verdict::asked_by(rule),
            _ => verdict,
        }
    }

    fn approves(&self, call: &Call) -> bool {
        self.mode == Mode::Bypass || self.rules.allow.iter().any(|rule| rule.covers(call))
    }

    fn judge_fetch(&self, call: &Call, host: &str, is_private: bool) -> Verdict {
        let rule = [format!("WebFetch(domain:{host})")];
        match is_private {
            true if !self.opens_private_host(host) => Verdict::ask(
                format!("{host} is a private address, which needs a rule of its own"),
                rule,
            ),
            false if !self.approves(call) => Verdict::ask(format!("it fetches from {host}"), rule),
            _ => Verdict::Allow,
        }
    }

    /// Allowing the web does not allow this machine or its network: a rule must name the host.
    pub fn opens_private_host(&self, host: &str) -> bool {
        let action = Action::Fetch { host: host.to_owned(), is_private: true };
        let call = Call::supposed(Tool::WebFetch, &action);
        let names_host = |rule: &Rule| {
            rule.scope().is_some_and(|scope| !scope.ends_with('*')) && rule.covers(&call)
        };
        self.mode == Mode::Bypass || self.rules.allow.iter().any(names_host)
    }

    /// Whether every ordinary call of this tool would be a question.
    pub fn would_ask_about(&self, tool: &str) -> bool {
        let is_allowed = |rule: &Rule| rule.names(tool);
        let needs_a_rule = match Tool::from_word(tool).map(Tool::effect) {
            Some(Effect::ReadsFiles | Effect::Delegates | Effect::Internal) => false,
            Some(Effect::RunsCommands) => !self.pool.is_observer() && !self.edits_freely(),
            Some(Effect::WritesFiles) => {
                self.mode < Mode::AcceptEdits
                    && !self.rules.allow.iter().any(|rule| rule.is_for(Tool::Edit))
            }
            Some(Effect::UsesNetwork) | None => true,
        };
        needs_a_rule
            && !matches!(self.mode, Mode::Bypass | Mode::Plan)
            && !self.rules.allow.iter().any(is_allowed)
    }
}
