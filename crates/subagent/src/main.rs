//! The `subagent` command.

mod cli;
mod commands;
mod environment;
mod exit;
mod input;
mod output;
mod signals;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command};
use crate::exit::{Exit, Failure};

fn main() -> ExitCode {
    let cli = Cli::parse();
    let outcome = dispatch(&cli).and_then(|exit| terminal::flush_stdout().map(|()| exit));
    outcome.unwrap_or_else(Failure::report).into()
}

fn dispatch(cli: &Cli) -> Result<Exit, Failure> {
    match &cli.command {
        None if cli.print && (cli.continue_latest || cli.resume.is_some()) => commands::block_on(
            commands::resume::run(cli, cli.resume.as_deref(), cli.prompt.as_deref()),
        ),
        Some(Command::Resume { id, message }) => {
            commands::block_on(commands::resume::run(cli, Some(id), message.as_deref()))
        }
        None if cli.print => commands::block_on(commands::print::run(cli)),
        None => {
            Err(Failure::usage("give a prompt with -p, or a command; `subagent --help` lists them"))
        }
        Some(Command::Run(arguments)) => commands::block_on(commands::run::run(cli, arguments)),
        Some(Command::List { json }) => commands::list::run(cli, *json),
        Some(Command::Explain { name, json }) => {
            commands::block_on(commands::explain::run(cli, name, *json))
        }
        Some(Command::Doctor(arguments)) => commands::doctor::run(cli, arguments),
        Some(Command::New(arguments)) => commands::new::run(cli, arguments),
        Some(Command::Test(arguments)) => commands::block_on(commands::test::run(cli, arguments)),
        Some(Command::Trust { revoke }) => commands::trust::run(cli, *revoke),
    }
}
