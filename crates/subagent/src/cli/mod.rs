//! The command line.

mod flags;
mod session;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use clap_complete::ArgValueCandidates;

pub use self::flags::OutputFormat;
use self::flags::{PermissionFlags, RunFlags, SourceFlags};
use crate::commands;
use crate::commands::completions::agent_names;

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
