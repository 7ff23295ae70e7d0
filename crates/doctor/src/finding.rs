//! One thing that a rule found.

use subagent_format::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Advice. It never fails a run.
    Hint,
    Warning,
    Error,
}

impl Level {
    pub fn label(self) -> &'static str {
        match self {
            Level::Hint => "hint",
            Level::Warning => "warning",
            Level::Error => "error",
        }
    }
}

/// A stretch of the text, and what should stand there.
pub(crate) type Edit = (Span, String);

#[derive(Debug, Clone)]
pub struct Finding {
    pub rule: &'static str,
    pub level: Level,
    pub span: Span,
    pub message: String,
    /// What to do, where the message does not say.
    pub help: Option<String>,
    /// Empty unless `--fix` can mend it.
    pub(crate) edits: Vec<Edit>,
}

impl Finding {
    pub fn is_fixable(&self) -> bool {
        !self.edits.is_empty()
    }

    pub(crate) fn help(&mut self, text: impl Into<String>) -> &mut Finding {
        self.help = Some(text.into());
        self
    }

    pub(crate) fn fix(&mut self, edits: impl IntoIterator<Item = Edit>) -> &mut Finding {
        self.edits.extend(edits);
        self
    }
}

/// Collects the findings of one rule in one file.
pub(crate) struct Lint<'a> {
    pub rule: &'static crate::Rule,
    pub findings: &'a mut Vec<Finding>,
}

impl Lint<'_> {
    pub fn report(&mut self, span: Span, message: impl Into<String>) -> &mut Finding {
        let (rule, level) = (self.rule.name, self.rule.level);
        self.findings.push_mut(Finding {
            rule,
            level,
            span,
            message: message.into(),
            help: None,
            edits: Vec::new(),
        })
    }
}
