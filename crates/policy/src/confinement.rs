//! What becomes of a command that nobody approved: it may do what the agent's other tools could.

use std::path::{Path, PathBuf};

use subagent_format::{Keyword, Mode, Tool};

use crate::shell::{CommandPattern, Script};
use crate::{Action, Call, Confinement, Keeps, Policy, Question, Target, Verdict};

/// `sandbox` in settings.
#[derive(Debug, Clone, Default)]
pub struct SandboxSettings {
    /// Approved commands are confined too.
    pub is_enabled: bool,
    /// And none may ask to leave.
    pub is_mandatory: bool,
    pub fails_if_unavailable: bool,
    pub excluded_commands: Vec<String>,
    pub allow_read: Vec<PathBuf>,
    pub allow_write: Vec<PathBuf>,
    pub deny_read: Vec<PathBuf>,
    pub deny_write: Vec<PathBuf>,
}

impl SandboxSettings {
    /// Whether the line has nothing in it but `excludedCommands`.
    fn excludes(&self, script: &Script) -> bool {
        let is_excluded = |command| {
            self.excluded_commands.iter().any(|text| CommandPattern::prefix(text).grants(command))
        };
        let mut active = script.commands.iter().filter(|command| !command.is_inert()).peekable();
        script.unreadable.is_none()
            && !script.redirects.iter().any(|redirect| redirect.writes)
            && active.peek().is_some()
            && active.all(is_excluded)
    }
}

/// How a command runs once it has been approved.
pub enum Approved {
    ForReal,
    Confined(Confinement),
    /// It could not work confined, for this reason, and has not asked to leave.
    MustAskToLeave(&'static str),
    Denied(String),
}

fn why_outside(script: &Script, asks_to_leave: bool) -> Option<&'static str> {
    if asks_to_leave { Some("it asks to leave the sandbox") } else { script.needs_outside() }
}

impl Policy {
    pub fn once_approved(&self, script: &Script, asks_to_leave: bool) -> Approved {
        let settings = &self.rules.sandbox;
        if !settings.is_enabled || settings.excludes(script) {
            return Approved::ForReal;
        }
        match why_outside(script, asks_to_leave) {
            Some(why) if settings.is_mandatory => Approved::Denied(format!(
                "{why}, and settings allow no command outside the sandbox but one of their `excludedCommands`, alone in its line"
            )),
            Some(_) if asks_to_leave => Approved::ForReal,
            Some(why) => Approved::MustAskToLeave(why),
            None => Approved::Confined(Confinement {
                keeps: Keeps::WorkingDirectories,
                works_read_only: script.only_reads(),
                otherwise: None,
            }),
        }
    }

    /// `rules` would approve the line.
    pub(crate) fn confine(
        &self,
        script: &Script,
        asks_to_leave: bool,
        rules: Vec<String>,
    ) -> Verdict {
        let is_plan = self.mode == Mode::Plan;
        let observes = self.observes();
        let keeps_writes = !observes && self.edits_freely();
        // An author who scopes Bash has chosen its commands; otherwise `cat` would undo a Read scope.
        let has_read_scope = self.pool.offers(Tool::Read.word())
            && !self.pool.offers_unscoped(Tool::Read)
            && self.pool.offers_unscoped(Tool::Bash);
        let obstacle = match why_outside(script, asks_to_leave) {
            Some(why) => Some(why),
            None if !self.places.is_working(&self.places.cwd) => {
                Some("there is no working directory to confine it to")
            }
            None if has_read_scope => Some("it could read past the agent's Read scope"),
            None => (!observes && !keeps_writes && !script.only_reads())
                .then_some("it may change files"),
        };
        match obstacle {
            Some(why) if is_plan => {
                Verdict::Deny(format!("in plan mode every command is confined, and {why}"))
            }
            Some(why) => match self.once_approved(script, asks_to_leave) {
                Approved::Denied(why) => Verdict::Deny(why),
                _ => Verdict::ask(why, rules),
            },
            None => {
                let otherwise = (!is_plan)
                    .then(|| Question { why: "no rule allows this command".to_owned(), rules });
                Verdict::Confine(Confinement {
                    keeps: if keeps_writes { Keeps::WhatEditsCould } else { Keeps::Nothing },
                    works_read_only: observes || script.only_reads(),
                    otherwise,
                })
            }
        }
    }

    /// What its shell can do, in a sentence or two for `explain`.
    pub fn describe_shell(&self) -> &'static str {
        match self.mode {
            _ if !self.pool.offers(Tool::Bash.word()) => "It has no shell.",
            Mode::Plan => {
                "Every command runs confined over a scratch layer, with no network; the project stays untouched."
            }
            _ if self.mode == Mode::Bypass
                || self.rules.allow.iter().any(|rule| rule.names_whole(Tool::Bash.word())) =>
            {
                if self.rules.sandbox.is_enabled {
                    "Every command in scope is approved, and settings confine it."
                } else {
                    "Every command in scope is approved, and runs unconfined."
                }
            }
            _ if self.observes() => {
                "Unapproved commands run confined over a scratch layer, with no network; the project stays untouched."
            }
            _ if self.edits_freely() => {
                "Unapproved commands run confined, with no network; their writes are kept where its edits would pass."
            }
            _ => "Unapproved commands that only read run confined; any other is a question.",
        }
    }

    /// Whether nothing that it does may change the project.
    pub fn observes(&self) -> bool {
        self.mode == Mode::Plan || self.pool.is_observer()
    }

    /// Whether its edits pass anywhere in the working directory without a question.
    pub fn edits_freely(&self) -> bool {
        let anywhere = self.places.cwd.join("any file at all");
        self.writes_unasked(self.places.without_links(&anywhere))
    }

    fn writes_unasked(&self, target: Target) -> bool {
        let action = Action::Write(target);
        let passes = |tool: &Tool| self.judge(&Call::supposed(*tool, &action)) == Verdict::Allow;
        [Tool::Write, Tool::Edit].iter().any(passes)
    }

    /// Whether a confined command's change to this path, which has no link above it, is kept.
    pub fn keeps_shell_write(&self, path: &Path, keeps: Keeps) -> bool {
        let is_in_reach = match keeps {
            Keeps::Nothing => false,
            Keeps::WhatEditsCould => self.writes_unasked(self.places.without_links(path)),
            Keeps::WorkingDirectories => self.places.is_working(path),
        };
        is_in_reach && !self.is_closed_to_writes(path)
    }

    /// Whether the path is protected or denied, so that not even a scratch copy of it should last.
    pub fn is_closed_to_writes(&self, path: &Path) -> bool {
        self.is_protected(path)
            || self.rules.sandbox.deny_write.iter().any(|closed| path.starts_with(closed))
            || self.write_denial(&self.places.without_links(path)).is_some()
    }

    /// The folders below which some deny or ask rule on reading could match.
    pub fn restricted_read_roots(&self) -> Vec<PathBuf> {
        let rules = self
            .pool
            .denials
            .iter()
            .chain(&self.rules.ask)
            .filter(|rule| rule.effect() == Some(subagent_format::Effect::ReadsFiles));
        rules
            .flat_map(|rule| rule.roots())
            .flat_map(|root| [root.clone(), self.places.in_own_checkout(root)])
            .collect()
    }

    pub fn hides_from_shell(&self, path: &Path) -> bool {
        let target = self.places.without_links(path);
        self.read_denial(&target).or_else(|| self.read_question(&target)).is_some()
    }
}
