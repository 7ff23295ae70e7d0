//! What the parser found wrong, and where.

/// A byte range in the decoded text of a file.
pub type Span = std::ops::Range<usize>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The file means what its author meant; only a linter should mention this.
    Note,
    /// Something was ignored or reinterpreted; a run says so.
    Warning,
    /// The agent is listed but refuses to start.
    Blocker,
    /// The file defines no agent.
    Fatal,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProblemKind {
    NoFrontmatter,
    BrokenFence,
    /// Text above the block, or an indented block.
    MisplacedFrontmatter,
    RunawayYaml,
    InvalidYaml,
    /// Valid YAML that cuts the description short.
    CutDescription,
    MissingName,
    BadName,
    KeySpelling,
    UnknownKey,
    RepeatedKey,
    BadValue,
    SwallowedLimit,
    UnknownTool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub kind: ProblemKind,
    pub severity: Severity,
    pub span: Span,
    pub message: String,
}

impl Problem {
    pub fn new(
        kind: ProblemKind,
        severity: Severity,
        span: Span,
        message: impl Into<String>,
    ) -> Self {
        Self { kind, severity, span, message: message.into() }
    }
}

/// The 1-based line and character column of a byte offset.
pub fn line_and_column(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(offset)];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1)
}
