//! The answers that a policy gives.

use crate::Rule;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Confine(Confinement),
    Ask(Question),
    /// With the reason, which names the rule and where it stands.
    Deny(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Question {
    pub why: String,
    /// The allow rules that would settle it. With none, only a person can.
    pub rules: Vec<String>,
}

/// How a command may run in the sandbox.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Confinement {
    pub keeps: Keeps,
    /// It is worth running even where the sandbox has no scratch layer.
    pub works_read_only: bool,
    /// What to ask where it cannot be confined. In plan mode there is nothing to ask.
    pub otherwise: Option<Question>,
}

/// Which of a confined command's changes reach the project.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keeps {
    Nothing,
    /// Those that the agent's own edits could make without a question.
    WhatEditsCould,
    /// For an approved command: all in the working directories that no denial or protection covers.
    WorkingDirectories,
}

impl Verdict {
    pub(crate) fn denied_by(rule: &Rule) -> Verdict {
        Verdict::Deny(format!("denied by {rule}"))
    }

    pub(crate) fn asked_by(rule: &Rule) -> Verdict {
        Verdict::ask(format!("the ask rule {rule} applies"), [])
    }

    /// An answer would run the command for real, which plan mode never does.
    pub(crate) fn asked_in_plan(rule: &Rule) -> Verdict {
        Verdict::Deny(format!(
            "the ask rule {rule} applies, and no command is approved in plan mode"
        ))
    }

    pub(crate) fn ask(why: impl Into<String>, rules: impl IntoIterator<Item = String>) -> Verdict {
        Verdict::Ask(Question { why: why.into(), rules: rules.into_iter().collect() })
    }
}

impl Question {
    /// The flag to paste into a shell so that the question does not come up again.
    pub fn flag(&self) -> Option<String> {
        let rules = self.rules.join(",").replace('\'', r"'\''");
        (!rules.is_empty()).then(|| format!("--allowedTools '{rules}'"))
    }
}
