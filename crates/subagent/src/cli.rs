//! Flags and commands.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use subagent_catalog::{Catalog, SettingSource, Sources, json_or_file};
use subagent_format::{Effort, Keyword, Mode, read_duration};
use subagent_plan::Flags;
use subagent_runtime::{Options, Session, StoredSession, TOP_ID};

use crate::environment;
use crate::exit::Failure;

/// Runs Claude Code subagent files on any model, with limits that hold.
#[derive(Parser)]
#[command(name = "subagent", version, args_override_self = true, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// What the main agent should do; piped input is added to it
    pub prompt: Option<String>,
    /// Answer the prompt and exit
    #[arg(short, long)]
    pub print: bool,
    /// Make this agent the main agent
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Continue the latest run that was started in this folder
    #[arg(short, long = "continue", conflicts_with = "resume")]
    pub continue_latest: bool,
    /// Continue this run
    #[arg(short, long, value_name = "ID")]
    pub resume: Option<String>,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub permissions: PermissionFlags,
    #[command(flatten)]
    pub sources: SourceFlags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run one agent, and print only its answer
    Run(RunArguments),
    /// Continue a run from its last step, or give a finished one another message
    Resume {
        /// The run's ID, or its last characters
        id: String,
        /// What to tell it; piped input is added
        message: Option<String>,
    },
    /// Show the agents in effect, what each shadows, and the files that were skipped
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show what this project's files ask to be trusted with, and trust them
    Trust {
        /// Withdraw the trust instead
        #[arg(long)]
        revoke: bool,
    },
}

#[derive(Args)]
pub struct RunArguments {
    /// The agent
    pub name: String,
    /// What it should do; piped input is added to it
    pub task: Option<String>,
}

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

impl Cli {
    pub fn catalog(&self) -> Result<Catalog, Failure> {
        self.catalog_in(None)
    }

    pub fn catalog_in(&self, folder: Option<&Path>) -> Result<Catalog, Failure> {
        let (flags, permissions) = (&self.sources, &self.permissions);
        let sources = Sources {
            agents: flags.agents.clone(),
            add_dirs: flags.add_dir.clone(),
            plugin_dirs: flags.plugin_dir.clone(),
            settings: flags.settings.clone(),
            setting_sources: flags.setting_sources.clone(),
            allowed_tools: permissions.allowed_tools.clone(),
            disallowed_tools: permissions.disallowed_tools.clone(),
            bare: flags.bare,
            mcp_configs: flags.mcp_config.clone(),
            strict_mcp: flags.strict_mcp_config,
            trust: permissions.trust,
            config_from: flags.config_from.clone(),
        };
        let catalog = Catalog::open(environment::host(folder)?, sources)?;
        environment::wipe_keys(&catalog);
        Ok(catalog)
    }

    /// What a new session starts from. A resumed one works in its own folder, on its own model.
    pub fn session_options(
        &self,
        resumed: Option<&StoredSession>,
    ) -> Result<(Catalog, Options), Failure> {
        if resumed.is_some() && self.run.no_session_persistence {
            return Err(Failure::usage(
                "a resumed run adds to its transcript; leave out --no-session-persistence",
            ));
        }
        let start = resumed.and_then(|stored| stored.start_of(TOP_ID));
        let catalog = self.catalog_in(start.as_ref().map(|start| Path::new(&start.cwd)))?;
        let options = Options {
            flags: Flags { resumed_model: start.map(|start| start.run_model), ..self.flags()? },
            session_id: Some(resumed.map_or_else(Session::new_id, |stored| stored.id.clone())),
            is_ephemeral: self.run.no_session_persistence,
            ..Options::default()
        };
        Ok((catalog, options))
    }

    pub fn flags(&self) -> Result<Flags, Failure> {
        let (run, permissions) = (&self.run, &self.permissions);
        let schema = |value: &String| {
            let (text, _) = json_or_file("--json-schema", value, Path::new(""))?;
            serde_json::from_str(&text).map_err(|error| {
                Failure::usage(format!("--json-schema is not valid JSON: {error}"))
            })
        };
        Ok(Flags {
            model: run.model.clone(),
            effort: run.effort,
            mode: permissions
                .permission_mode
                .or(permissions.dangerously_skip_permissions.then_some(Mode::Bypass)),
            tools: permissions.tools.as_ref().map(|tools| tools.join(",")),
            max_turns: run.max_turns,
            timeout: run.timeout,
            max_budget_usd: run.max_budget_usd,
            json_schema: run.json_schema.as_ref().map(schema).transpose()?,
            fallback_models: run.fallback_model.clone(),
            system_prompt: run.system_prompt.clone(),
            append_system_prompt: run.append_system_prompt.clone(),
            resumed_model: None,
        })
    }
}
