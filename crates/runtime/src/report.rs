//! How a run ended. It is all that crosses back to a parent.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use subagent_catalog::framed;
use subagent_format::wording::first_few;
use subagent_model::{ErrorKind, ModelError, Usage};
use subagent_plan::Refusal;
use subagent_tools::Workspace;

use crate::KeptWorktree;

/// How many files and denials a parent is shown by name.
const MAX_LISTED: usize = 30;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Completed,
    MaxTurns,
    Budget,
    Timeout,
    Cancelled,
    #[default]
    Failed,
}

impl Status {
    pub fn label(self) -> &'static str {
        match self {
            Status::Completed => "completed",
            Status::MaxTurns => "max_turns",
            Status::Budget => "budget",
            Status::Timeout => "timeout",
            Status::Cancelled => "cancelled",
            Status::Failed => "failed",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Denial {
    pub tool: String,
    pub call_id: String,
    pub input: Value,
    /// What the call was about, in a few words.
    pub subject: String,
    pub reason: String,
    /// It would have run if someone had been there to say yes.
    pub lacked_approval: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub id: String,
    pub name: String,
    pub status: Status,
    /// The answer; or, if the run did not complete, the last thing that the agent said.
    pub text: String,
    /// The validated answer of an agent that has an output schema.
    pub structured: Option<Value>,
    /// It failed because its answers never fitted that schema.
    pub missed_schema: bool,
    /// Why it did not complete.
    pub error: Option<String>,
    pub api_error_status: Option<u16>,
    pub model: String,
    pub turns: u32,
    pub tool_calls: u32,
    pub tool_errors: u32,
    /// This agent's own, by model.
    pub usage: BTreeMap<String, Usage>,
    pub duration_ms: u64,
    pub api_duration_ms: u64,
    pub files_changed: BTreeSet<PathBuf>,
    pub denials: Vec<Denial>,
    /// Its worktree, if it left changes there.
    pub worktree: Option<KeptWorktree>,
    pub children: Vec<Report>,
}

/// Why a loop stopped.
#[derive(Debug, Clone)]
pub(crate) struct Ending {
    pub status: Status,
    pub error: Option<String>,
    pub api_error_status: Option<u16>,
    pub model_error: Option<ErrorKind>,
}

impl Ending {
    pub const COMPLETED: Ending = Ending {
        status: Status::Completed,
        error: None,
        api_error_status: None,
        model_error: None,
    };

    pub fn because(status: Status, why: impl Into<String>) -> Ending {
        Ending { status, error: Some(why.into()), ..Ending::COMPLETED }
    }

    pub fn by_hook(why: &str) -> Ending {
        Ending::because(Status::Cancelled, format!("a hook stopped it: {why}"))
    }
}

impl From<ModelError> for Ending {
    fn from(error: ModelError) -> Ending {
        Ending {
            api_error_status: error.status,
            model_error: Some(error.kind),
            ..Ending::because(Status::Failed, error.message)
        }
    }
}

impl From<Refusal> for Ending {
    fn from(refusal: Refusal) -> Ending {
        Ending::because(Status::Failed, refusal.0)
    }
}

impl From<Ending> for Refusal {
    fn from(ending: Ending) -> Refusal {
        Refusal(ending.error.unwrap_or_default())
    }
}

impl Report {
    /// This report and all below it, each before its children.
    pub fn tree(&self) -> Vec<&Report> {
        std::iter::once(self).chain(self.children.iter().flat_map(Report::tree)).collect()
    }

    pub fn own_usage(&self) -> Usage {
        self.usage.values().copied().sum()
    }

    pub fn total_usage(&self) -> Usage {
        self.tree().into_iter().map(Report::own_usage).sum()
    }

    pub(crate) fn for_parent(&self, workspace: &Workspace) -> String {
        let answer = workspace.bounded(&self.text);
        self.account(|path| workspace.show(path), &answer)
    }

    /// The report as a calling model reads it: our account first, then `answer` as data.
    pub fn account(&self, show_path: impl Fn(&Path) -> String, answer: &str) -> String {
        let tree = self.tree();
        let mut text = String::new();
        let mut list = |heading: &str, items: Vec<String>| {
            if !items.is_empty() {
                let shown = first_few(items, MAX_LISTED, "; ").replace(['\n', '<'], " ");
                _ = writeln!(text, "{heading}: {shown}");
            }
        };
        list(
            "It did not finish, so any text below is partial",
            self.error.iter().cloned().collect(),
        );
        let files: BTreeSet<_> = tree.iter().flat_map(|report| &report.files_changed).collect();
        list("Files changed", files.into_iter().map(|path| show_path(path)).collect());
        let worktrees = tree.iter().filter_map(|report| report.worktree.as_ref());
        list(
            "Its changes are not merged; they are in",
            worktrees
                .map(|kept| format!("{} (branch {})", kept.path.display(), kept.branch))
                .collect(),
        );
        let denials = tree.iter().flat_map(|report| &report.denials);
        list(
            "Calls denied",
            denials
                .map(|denial| {
                    format!("{} {:.80} ({:.300})", denial.tool, denial.subject, denial.reason)
                })
                .collect(),
        );
        let unfinished = tree[1..].iter().filter(|child| child.status != Status::Completed);
        list(
            "Its own agents that did not finish",
            unfinished.map(|child| format!("{} ({})", child.name, child.status.label())).collect(),
        );

        let (calls, errors) = (self.tool_calls.to_string(), self.tool_errors.to_string());
        let mut attributes = vec![
            ("agent", self.name.as_str()),
            ("id", &self.id),
            ("status", self.status.label()),
            ("tool_calls", &calls),
        ];
        attributes.extend((self.tool_errors > 0).then_some(("tool_errors", errors.as_str())));
        text + &framed("agent-report", &attributes, answer)
    }
}
