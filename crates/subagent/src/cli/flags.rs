//! The flags that every command takes. Claude Code's keep their names and meaning.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum, value_parser};
use subagent_catalog::SettingSource;
use subagent_format::{Effort, Keyword, Mode, read_duration};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum OutputFormat {
    Text,
    Json,
    StreamJson,
}

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct RunFlags {
    /// sonnet, opus, haiku, fable, a Claude ID, or PROVIDER/ID such as ollama/qwen3
    #[arg(long, global = true)]
    pub model: Option<String>,
    /// low, medium, high, xhigh or max
    #[arg(long, global = true, value_name = "LEVEL", value_parser = Effort::expect_word)]
    pub effort: Option<Effort>,
    /// Stop the agent that you started after this many replies
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_turns: Option<u32>,
    /// Stop it after this long, such as 90s or 10m
    #[arg(long, global = true, value_name = "TIME", value_parser = read_duration)]
    pub timeout: Option<Duration>,
    /// Stop when all agents together have spent this much
    #[arg(long, global = true, value_name = "DOLLARS", value_parser = dollars)]
    pub max_budget_usd: Option<f64>,
    /// Models to go on with, in order, if the run's model is unavailable
    #[arg(long, global = true, value_name = "MODELS", value_delimiter = ',')]
    pub fallback_model: Vec<String>,
    /// A JSON Schema that the answer must fit, as JSON or a file
    #[arg(long, global = true, value_name = "JSON")]
    pub json_schema: Option<String>,
    /// Replace the system prompt of the agent that you start
    #[arg(long, global = true, value_name = "TEXT")]
    pub system_prompt: Option<String>,
    /// Add to that system prompt
    #[arg(long, global = true, value_name = "TEXT")]
    pub append_system_prompt: Option<String>,
    /// Keep no transcripts
    #[arg(long, global = true)]
    pub no_session_persistence: bool,
    /// What goes to stdout
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    pub output_format: OutputFormat,
    /// Report every call on stderr
    #[arg(long, global = true)]
    pub verbose: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Permissions")]
pub struct PermissionFlags {
    /// plan, dontAsk, default, acceptEdits or bypassPermissions
    #[arg(long, global = true, value_name = "MODE", value_parser = Mode::expect_word)]
    pub permission_mode: Option<Mode>,
    /// The same as --permission-mode bypassPermissions
    #[arg(long, global = true, conflicts_with = "permission_mode")]
    pub dangerously_skip_permissions: bool,
    /// Rules for calls that need no question, such as 'Edit,Bash(npm test:*)'
    #[arg(long = "allowedTools", alias = "allowed-tools", global = true, value_name = "RULES", num_args = 1..)]
    pub allowed_tools: Vec<String>,
    /// Rules for calls that no agent may make
    #[arg(long = "disallowedTools", alias = "disallowed-tools", global = true, value_name = "RULES", num_args = 1..)]
    pub disallowed_tools: Vec<String>,
    /// The only built-in tools that exist in this run; "" for none
    #[arg(long, global = true, value_name = "TOOLS", num_args = 1..)]
    pub tools: Option<Vec<String>>,
    /// Trust this project for this run only
    #[arg(long, global = true)]
    pub trust: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Configuration")]
pub struct SourceFlags {
    /// More agents, as JSON or a JSON file: {"NAME": {"description": "…", "prompt": "…"}}
    #[arg(long, global = true, value_name = "JSON")]
    pub agents: Option<String>,
    /// Another working directory, with its agents
    #[arg(long, global = true, value_name = "DIR", num_args = 1..)]
    pub add_dir: Vec<PathBuf>,
    /// Load a plugin from a folder
    #[arg(long, global = true, value_name = "DIR")]
    pub plugin_dir: Vec<PathBuf>,
    /// More settings, as JSON or a JSON file
    #[arg(long, global = true, value_name = "JSON")]
    pub settings: Vec<String>,
    /// More MCP servers, as JSON or a JSON file
    #[arg(long, global = true, value_name = "JSON", num_args = 1..)]
    pub mcp_config: Vec<String>,
    /// Use no MCP servers but those of --mcp-config
    #[arg(long, global = true)]
    pub strict_mcp_config: bool,
    /// Read only these of user, project and local
    #[arg(long, global = true, value_name = "LIST", value_parser = setting_sources)]
    pub setting_sources: Option<std::vec::Vec<SettingSource>>,
    /// Take the project's agents, settings, hooks and instructions from this trusted checkout
    #[arg(long, global = true, value_name = "DIR", conflicts_with = "trust")]
    pub config_from: Option<PathBuf>,
    /// Discover no agents, skills, hooks, plugins, MCP servers or instruction files
    #[arg(long, global = true)]
    pub bare: bool,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|amount: &f64| amount.is_finite() && *amount > 0.0)
        .ok_or("give a positive amount, such as 0.50")
}

fn setting_sources(list: &str) -> Result<Vec<SettingSource>, String> {
    let source = |name: &str| match name {
        "user" => Ok(SettingSource::User),
        "project" => Ok(SettingSource::Project),
        "local" => Ok(SettingSource::Local),
        other => Err(format!("`{other}` is not one of user, project, local")),
    };
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(source).collect()
}
