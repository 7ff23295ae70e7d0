//! The one table of tool names, old names and effects.

use crate::definition::keyword;
use crate::wording::did_you_mean;
use crate::{Keyword, nearest};

keyword! {
    /// A built-in tool. An old name maps to the current tool that is no stronger than it was.
    Tool {
        Agent = "Agent" | "Task",
        Bash = "Bash",
        Edit = "Edit" | "MultiEdit",
        Glob = "Glob" | "LS" | "LSTool" | "GlobTool",
        Grep = "Grep" | "GrepTool",
        NotebookEdit = "NotebookEdit",
        Read = "Read" | "NotebookRead" | "View",
        SendMessage = "SendMessage",
        Skill = "Skill" | "SlashCommand",
        TaskStop = "TaskStop" | "KillShell" | "KillBash",
        TodoWrite = "TodoWrite",
        WebFetch = "WebFetch",
        WebSearch = "WebSearch",
        Write = "Write",
    }
}

/// Tools that Claude Code has or had, and that have no counterpart here.
const CLAUDE_CODE_ONLY: &str = "AgentOutputTool Artifact AskUserQuestion BashOutput BashOutputTool \
    CronCreate CronDelete CronList EndConversation EnterPlanMode EnterWorktree ExitPlanMode \
    ExitWorktree LSP ListAgents ListMcpResourcesTool MCPSearch Monitor PowerShell PushNotification \
    ReadMcpResourceTool RemoteTrigger ReportFindings ScheduleWakeup SendFeedback SendUserFile \
    ShareOnboardingGuide SubagentHandback TaskCreate TaskGet TaskList TaskOutput TaskUpdate \
    TeamCreate TeamDelete TodoRead ToolSearch WaitForMcpServers Workflow exit_plan_mode";

/// What other assistants call a tool. These are only suggested, never granted.
const OTHER_PRODUCTS: [(&str, Tool); 7] = [
    ("shell", Tool::Bash),
    ("execute", Tool::Bash),
    ("runcommands", Tool::Bash),
    ("search", Tool::Grep),
    ("codebase", Tool::Grep),
    ("fetch", Tool::WebFetch),
    ("web", Tool::WebFetch),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    ReadsFiles,
    WritesFiles,
    RunsCommands,
    UsesNetwork,
    Delegates,
    /// Touches only the state of the run.
    Internal,
}

impl Tool {
    pub fn effect(self) -> Effect {
        match self {
            Tool::Read | Tool::Glob | Tool::Grep => Effect::ReadsFiles,
            Tool::Write | Tool::Edit | Tool::NotebookEdit => Effect::WritesFiles,
            Tool::Bash => Effect::RunsCommands,
            Tool::WebFetch | Tool::WebSearch => Effect::UsesNetwork,
            Tool::Agent => Effect::Delegates,
            Tool::SendMessage | Tool::Skill | Tool::TaskStop | Tool::TodoWrite => Effect::Internal,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ToolName {
    All,
    Builtin(Tool),
    /// `mcp__server`, `mcp__server__tool`, or either with `*`.
    Mcp(String),
    /// Any other name with a `*`. It can deny, and never grants.
    Wildcard(String),
    ClaudeCodeOnly(&'static str),
    Unknown(String),
}

impl ToolName {
    pub fn resolve(name: &str) -> ToolName {
        let is_pattern = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.*".contains(c));
        let mcp_rest = name.split_at_checked(5).filter(|(p, _)| p.eq_ignore_ascii_case("mcp__"));
        if ["*", "all", "all tools"].iter().any(|all| name.eq_ignore_ascii_case(all)) {
            ToolName::All
        } else if let Some((_, rest)) = mcp_rest.filter(|(_, rest)| is_pattern && !rest.is_empty())
        {
            ToolName::Mcp(format!("mcp__{rest}"))
        } else if let Some(tool) = Tool::from_word(name).filter(|_| !name.starts_with('-')) {
            ToolName::Builtin(tool)
        } else if let Some(known) =
            CLAUDE_CODE_ONLY.split(' ').find(|k| k.eq_ignore_ascii_case(name))
        {
            ToolName::ClaudeCodeOnly(known)
        } else if is_pattern && name.contains('*') {
            ToolName::Wildcard(name.to_owned())
        } else {
            ToolName::Unknown(name.to_owned())
        }
    }
}

/// One entry of a tool list or one permission rule: `Read` or `Bash(git diff:*)`.
#[derive(Debug, Clone, Eq)]
pub struct ToolEntry {
    pub written: String,
    pub name: ToolName,
    pub scope: Option<String>,
}

/// Entries that mean the same are equal, however they were spelt.
impl PartialEq for ToolEntry {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.scope == other.scope
    }
}

impl ToolEntry {
    pub fn parse(written: &str) -> ToolEntry {
        let written = written.trim();
        let (name, scope) = match written
            .strip_suffix(')')
            .and_then(|open| open.split_once('('))
            .filter(|(_, scope)| stays_open(scope))
        {
            Some((name, scope)) => (name.trim_end(), Some(scope.trim())),
            None => (written, None),
        };
        let name = match ToolName::resolve(name) {
            ToolName::All | ToolName::Unknown(_) if scope.is_some() => {
                ToolName::Unknown(written.to_owned())
            }
            name => name,
        };
        let scope = scope.filter(|scope| *scope != "*").map(str::to_owned);
        ToolEntry { written: written.to_owned(), name, scope }
    }

    /// The entry under its tool's current name.
    pub fn canonical(&self) -> String {
        match (&self.name, &self.scope) {
            (ToolName::Builtin(tool), Some(scope)) => format!("{tool}({scope})"),
            (ToolName::Builtin(tool), None) => tool.to_string(),
            _ => self.written.clone(),
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.name, ToolName::Unknown(_))
    }

    /// Why this entry names no tool, with the nearest real name.
    pub fn unknown_message(&self) -> String {
        let name = self.written.split('(').next().unwrap_or_default();
        let hint = if self.written.contains('(') != self.written.ends_with(')') {
            " (its parentheses do not close around the scope)".to_owned()
        } else {
            let lower = name.to_lowercase();
            let by_meaning = OTHER_PRODUCTS
                .iter()
                .find(|(theirs, _)| *theirs == lower)
                .map(|(_, tool)| tool.word());
            let mut near = nearest(name, Tool::WORDS.iter().map(|(word, _)| *word));
            near.retain(|word| word.len().abs_diff(name.len()) <= 2);
            did_you_mean(by_meaning.or(near.first().copied()))
        };
        format!("`{}` is not a tool{hint}", self.written)
    }
}

/// False for `a) Read(b`, which is what two entries look like when they have run together.
fn stays_open(scope: &str) -> bool {
    let step = |depth: usize, c| {
        if c == ')' { depth.checked_sub(1) } else { Some(depth + usize::from(c == '(')) }
    };
    scope.chars().try_fold(0, step).is_some()
}
