//! Verdicts on reading and writing a path.

use std::path::Path;

use subagent_format::{Effect, Mode, Tool};

use crate::protected::has_protected_name;
use crate::{Action, Call, Policy, Rule, Target, Verdict};

/// A path restriction binds every tool with its effect, and one on reading also stops writing.
fn restriction<'a>(rules: &'a [Rule], effect: Effect, target: &Target) -> Option<&'a Rule> {
    let binds = |rule: &Rule| rule.effect() == Some(effect) || rule.is_for(Tool::Read);
    rules.iter().find(|rule| binds(rule) && rule.has_target(target))
}

impl Policy {
    pub fn read_denial(&self, target: &Target) -> Option<&Rule> {
        restriction(&self.pool.denials, Effect::ReadsFiles, target)
    }

    pub(crate) fn read_question(&self, target: &Target) -> Option<&Rule> {
        restriction(&self.rules.ask, Effect::ReadsFiles, target)
    }

    pub(crate) fn write_denial(&self, target: &Target) -> Option<&Rule> {
        restriction(&self.pool.denials, Effect::WritesFiles, target)
    }

    /// Whether a search of `root` by `tool` may show this file.
    pub fn may_search(&self, tool: &str, root: &Target, file: &Target) -> bool {
        let in_scope = self.pool.lists(tool).all(|list| {
            let own = list.offers_whole(tool)
                || list.rules.iter().any(|rule| rule.names(tool) && rule.has_target(file));
            // `Read(docs/**)` would limit nothing if Grep could print any file.
            own && list
                .read_scopes()
                .is_none_or(|mut scopes| scopes.any(|rule| rule.has_target(file)))
        });
        let is_asked_for = |rule: &Rule| rule.has_target(root);
        in_scope
            && self.read_denial(file).is_none()
            && self.read_question(file).is_none_or(is_asked_for)
    }

    /// The verdict on a call that stays in the agent's own memory folder; `None` for any other.
    pub(crate) fn judge_memory(&self, call: &Call) -> Option<Verdict> {
        let (target, effect) = match call.action {
            Action::Read(target) => (target, Effect::ReadsFiles),
            Action::Write(target) => (target, Effect::WritesFiles),
            _ => return None,
        };
        let inside = target.real.strip_prefix(&self.pool.memory.as_ref()?.folder).ok()?;
        if !self.pool.offers_for_memory(call.tool) || has_protected_name(inside) {
            return None;
        }
        Some(
            match (
                restriction(&self.pool.denials, effect, target),
                restriction(&self.rules.ask, effect, target),
            ) {
                (Some(rule), _) => Verdict::denied_by(rule),
                (None, Some(rule)) => Verdict::asked_by(rule),
                (None, None) => Verdict::Allow,
            },
        )
    }

    pub(crate) fn judge_read(&self, tool: &str, target: &Target) -> Verdict {
        if let Some(rule) = self.read_denial(target) {
            return Verdict::denied_by(rule);
        }
        let path = &target.real;
        let is_inside = self.places.is_working(path)
            || self.places.readable.iter().any(|folder| path.starts_with(folder));
        if !is_inside && self.rules.blocks_outside_reads {
            return Verdict::Deny(
                "settings block reads outside the working directories".to_owned(),
            );
        }
        if let Some(rule) = self.read_question(target) {
            return Verdict::asked_by(rule);
        }
        let approves = |rule: &Rule| match rule.scope() {
            Some(_) => {
                rule.has_target(target)
                    && (rule.names(tool) || rule.is_for(Tool::Read) || rule.is_for(Tool::Edit))
            }
            None => rule.names(tool) || rule.is_for(Tool::Read),
        };
        if self.mode == Mode::Bypass || is_inside || self.rules.allow.iter().any(approves) {
            return Verdict::Allow;
        }
        let why = format!("{} is outside the working directories", path.display());
        Verdict::ask(why, [format!("Read({})", self.as_scope(path))])
    }

    pub(crate) fn judge_write(&self, tool: &str, target: &Target) -> Verdict {
        if let Some(rule) = self.write_denial(target) {
            return Verdict::denied_by(rule);
        }
        if let Some(worktree) =
            self.places.worktree.as_ref().filter(|worktree| worktree.shields(&target.real))
        {
            return Verdict::Deny(format!(
                "this agent is isolated, and changes files only in {}",
                worktree.path.display()
            ));
        }
        if self.mode == Mode::Plan {
            return Verdict::Deny("files cannot be changed in plan mode".to_owned());
        }
        if self.rules.blocks_outside_writes && !self.places.is_working(&target.real) {
            return Verdict::Deny(
                "settings block writes outside the working directories".to_owned(),
            );
        }
        let asks = |rule: &&Rule| rule.is_for(Tool::Edit) && rule.scope().is_none();
        let rule = restriction(&self.rules.ask, Effect::WritesFiles, target);
        if let Some(rule) = rule.or_else(|| self.rules.ask.iter().find(asks)) {
            return Verdict::asked_by(rule);
        }
        if self.mode == Mode::Bypass {
            return Verdict::Allow;
        }
        let shown = self.places.show(&target.real);
        if [&target.written, &target.real].iter().any(|path| self.is_protected(path)) {
            return Verdict::ask(format!("{shown} is a protected path, which no rule opens"), []);
        }
        let approves = |rule: &Rule| {
            (rule.names(tool) || rule.is_for(Tool::Edit))
                && (rule.scope().is_none() || rule.has_target(target))
        };
        if (self.mode == Mode::AcceptEdits && self.places.is_working(&target.real))
            || self.rules.allow.iter().any(approves)
        {
            return Verdict::Allow;
        }
        Verdict::ask(
            format!("it changes {shown}"),
            [format!("Edit({})", self.as_scope(&target.real))],
        )
    }

    pub(crate) fn is_protected(&self, path: &Path) -> bool {
        self.places.protected.iter().any(|folder| path.starts_with(folder))
            || has_protected_name(path.strip_prefix(&self.places.cwd).unwrap_or(path))
    }

    /// The scope that names exactly this path.
    fn as_scope(&self, path: &Path) -> String {
        let shown = globset::escape(&self.places.show(path));
        if shown.starts_with('/') { format!("/{shown}") } else { format!("./{shown}") }
    }
}
