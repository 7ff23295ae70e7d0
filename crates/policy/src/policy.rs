//! Everything that limits one agent, and the order in which it is consulted.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use subagent_format::{Effect, Keyword, Mode, Tool};

use crate::{Action, Call, Pool, Resolver, Rule, Target, Verdict};

/// The user's allow and ask rules. Deny rules are part of the [`Pool`].
#[derive(Debug, Clone, Default)]
pub struct Rules {
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    /// Outside the working directories, deny rather than ask.
    pub blocks_outside_reads: bool,
    pub blocks_outside_writes: bool,
}

/// All paths are absolute, with links resolved.
#[derive(Debug, Clone)]
pub struct Places {
    pub cwd: PathBuf,
    pub home: PathBuf,
    /// Where reads need no approval, nor edits under `acceptEdits`.
    pub working: Vec<PathBuf>,
    /// Other folders that may be read without asking, such as saved tool output.
    pub readable: Vec<PathBuf>,
    /// Settings and state, which no rule opens for writing.
    pub protected: Vec<PathBuf>,
    pub resolve: Resolver,
}

impl Places {
    /// Takes a path as a tool or a shell would: from `base`, or from home after `~/`.
    pub fn target(&self, base: &Path, path: &str) -> Target {
        let in_home = path.strip_prefix("~/").or((path == "~").then_some(""));
        let absolute = in_home.map_or_else(|| base.join(path), |rest| self.home.join(rest));
        Target::new(&absolute, self.resolve)
    }

    pub(crate) fn is_working(&self, path: &Path) -> bool {
        self.working.iter().any(|folder| path.starts_with(folder))
    }

    /// A path for messages and results: relative where it is below the working directory.
    pub fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.cwd) {
            Ok(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
            Ok(relative) => relative.to_string_lossy().into_owned(),
            Err(_) => path.to_string_lossy().into_owned(),
        }
    }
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
        if let Some(why) = self.pool.refusal(call) {
            return Verdict::Deny(why);
        }
        let verdict = match call.action {
            Action::Read(target) | Action::Search(target) => self.judge_read(call.tool, target),
            Action::Write(target) => self.judge_write(call.tool, target),
            Action::Shell(script) => self.judge_script(script),
            Action::Delegate(_) | Action::Internal => Verdict::Allow,
        };
        match self.rules.ask.iter().find(|rule| rule.covers(call)) {
            Some(rule) if !matches!(verdict, Verdict::Deny(_)) => asked_by(rule),
            _ => verdict,
        }
    }

    /// Whether every ordinary call of this tool would be a question.
    pub fn would_ask_about(&self, tool: &str) -> bool {
        let is_allowed = |rule: &Rule| rule.names(tool);
        let needs_a_rule = match Tool::from_word(tool).map(Tool::effect) {
            Some(Effect::ReadsFiles | Effect::Delegates | Effect::Internal) => false,
            Some(Effect::WritesFiles) => {
                self.mode < Mode::AcceptEdits
                    && !self.rules.allow.iter().any(|rule| rule.is_for(Tool::Edit))
            }
            Some(Effect::RunsCommands | Effect::UsesNetwork) | None => true,
        };
        needs_a_rule
            && !matches!(self.mode, Mode::Bypass | Mode::Plan)
            && !self.rules.allow.iter().any(is_allowed)
    }
}

pub(crate) fn asked_by(rule: &Rule) -> Verdict {
    Verdict::ask(format!("the ask rule {rule} applies"), [])
}
