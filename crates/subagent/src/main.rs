//! The `subagent` command.

mod cli;
mod commands;
mod conversation;
mod environment;
mod exit;
mod input;
mod output;
mod questions;
mod signals;
mod terminal;
mod text;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use subagent_runtime::{StoredSession, TOP_ID};

use crate::cli::{Cli, Command, OutputFormat};
use crate::commands::block_on;
use crate::exit::{Exit, Failure};

fn main() -> ExitCode {
    commands::completions::answer_shell();
    let cli = Box::leak(Box::new(Cli::parse()));
    let outcome = dispatch(cli).and_then(|exit| terminal::flush_stdout().map(|()| exit));
    outcome.unwrap_or_else(Failure::report).into()
}

fn dispatch(cli: &'static Cli) -> Result<Exit, Failure> {
    let Some(command) = &cli.command else { return main_agent(cli) };
    match command {
        Command::Run(arguments) => block_on(commands::run::run(cli, arguments)),
        Command::Resume { id, message, jobs } => {
            let stored = commands::resume::find(Some(id))?;
            block_on(commands::resume::run(cli, &stored, message.as_deref(), *jobs))
        }
        Command::Runs(arguments) => block_on(commands::runs::run(arguments)),
        Command::List { json } => commands::list::run(cli, *json),
        Command::Explain { name, json } => block_on(commands::explain::run(cli, name, *json)),
        Command::Doctor(arguments) => commands::doctor::run(cli, arguments),
        Command::New(arguments) => commands::new::run(cli, arguments),
        Command::Test(arguments) => block_on(commands::test::run(cli, arguments)),
        Command::Trust { revoke } => commands::trust::run(cli, *revoke),
        Command::Mcp(arguments) => block_on(commands::mcp::run(cli, arguments)),
        Command::Completions { shell } => commands::completions::script(shell),
        Command::Man { folder } => commands::completions::man_pages(folder),
    }
}

/// A conversation where someone is at the terminal; otherwise one answer.
fn main_agent(cli: &'static Cli) -> Result<Exit, Failure> {
    if let Some(word) = cli.prompt.as_deref().filter(|_| !cli.print) {
        refuse_mistyped_command(word)?;
    }
    let resumes = cli.continue_latest || cli.resume.is_some();
    let resumed = resumes.then(|| commands::resume::find(cli.resume.as_deref())).transpose()?;
    let is_main = |stored: &StoredSession| {
        stored.batch().is_none() && stored.start_of(TOP_ID).is_some_and(|start| start.depth == 0)
    };
    let is_attended =
        io::stdin().is_terminal() && io::stdout().is_terminal() && io::stderr().is_terminal();
    if is_attended
        && !cli.print
        && cli.run.output_format == OutputFormat::Text
        && resumed.iter().all(is_main)
    {
        return block_on(conversation::run(cli, resumed));
    }
    match resumed {
        Some(stored) => {
            block_on(commands::resume::run(cli, &stored, cli.prompt.as_deref(), Default::default()))
        }
        None => block_on(commands::print::run(cli)),
    }
}

fn refuse_mistyped_command(word: &str) -> Result<(), Failure> {
    let command = Cli::command();
    match subagent_format::nearest(word, command.get_subcommands().map(clap::Command::get_name))
        .first()
    {
        Some(name) => Err(Failure::usage(format!(
            "there is no command `{word}`; did you mean `{name}`? To send it as a prompt, add -p"
        ))),
        None => Ok(()),
    }
}
