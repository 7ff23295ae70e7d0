//! The command line, and what it asks of a session.

mod flags;

use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, Args, CommandFactory, Parser, Subcommand};
use clap_complete::ArgValueCandidates;
use subagent_catalog::{Catalog, Sources, json_or_file};
use subagent_format::Mode;
use subagent_plan::Flags;
use subagent_runtime::{Options, Session, StoredSession, TOP_ID};

pub use self::flags::OutputFormat;
use self::flags::{PermissionFlags, RunFlags, SourceFlags};
use crate::commands::completions::agent_names;
use crate::exit::Failure;
use crate::{commands, environment};

/// Runs Claude Code subagent files on any model, with limits that hold.
#[derive(Parser)]
#[command(name = "subagent", version, args_override_self = true, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// What the main agent should do; piped input is added to it
    pub prompt: Option<String>,
    /// Answer the prompt and exit, with no conversation
    #[arg(short, long)]
    pub print: bool,
    /// Make this agent the main agent
    #[arg(long, value_name = "NAME", add = ArgValueCandidates::new(agent_names))]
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
        #[command(flatten)]
        jobs: commands::batch::Jobs,
    },
    /// List past runs, show one, or prune them
    Runs(commands::runs::Arguments),
    /// Show the agents in effect, what each shadows, and the files that were skipped
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show what a run of this agent would get, and why; calls no model
    Explain {
        /// The agent
        #[arg(add = ArgValueCandidates::new(agent_names))]
        name: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Check agent files, and mend what can be mended
    Doctor(commands::doctor::Arguments),
    /// Write a new agent file; --tools, --model and --max-turns go into it
    New(commands::new::Arguments),
    /// Check agents' routing and behaviour against NAME.test.yaml
    Test(commands::test::Arguments),
    /// Show what this project's files ask to be trusted with, and trust them
    Trust {
        /// Withdraw the trust instead
        #[arg(long)]
        revoke: bool,
    },
    /// Serve the agents to an MCP client, on stdin and stdout
    Mcp(commands::mcp::Arguments),
    /// Print the script that completes commands and agent names
    Completions {
        #[arg(value_parser = commands::completions::SHELLS)]
        shell: String,
    },
    /// Write the man pages
    Man {
        /// Where to, such as ~/.local/share/man/man1
        folder: PathBuf,
    },
}

#[derive(Args)]
pub struct RunArguments {
    /// The agent
    #[arg(add = ArgValueCandidates::new(agent_names))]
    pub name: String,
    /// What it should do; piped input is added to it
    pub task: Option<String>,
    #[command(flatten)]
    pub batch: commands::batch::BatchFlags,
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

/// How to go on with a run: `command`, its ID, and the flags that its transcript does not keep.
/// Their values are left out, since they may hold secrets.
pub fn how_to_continue(command: &str, session_id: &str) -> String {
    let mut definition = Cli::command();
    let given = definition.get_matches_mut();
    let is_needed = |flag: &&Arg| {
        matches!(flag.get_help_heading(), Some("Permissions" | "Configuration"))
            && given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let flags: Vec<_> =
        definition.get_arguments().filter(is_needed).filter_map(Arg::get_long).collect();
    let again = if flags.is_empty() {
        String::new()
    } else {
        format!(", and the same --{}", flags.join(", --"))
    };
    format!("continue it with: subagent {command} {}{again}", StoredSession::short_id(session_id))
}
