//! `subagent mcp`: serves the agents on stdin and stdout.

mod elicitation;
mod job;
mod server;
mod tools;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use rmcp::ServiceExt;
use subagent_format::read_duration;

use self::job::Jobs;
use self::server::Server;
use crate::cli::Cli;
use crate::exit::{Exit, Failure};
use crate::signals;

#[derive(Args)]
pub struct Arguments {
    /// Serve this folder's agents, and work in it
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// How long a call waits for a run before it returns the run's ID
    #[arg(long, value_name = "TIME", value_parser = read_duration, default_value = "50s")]
    wait: Duration,
}

pub async fn run(cli: &'static Cli, arguments: &Arguments) -> Result<Exit, Failure> {
    let jobs = Arc::new(Jobs::new(cli, &cli.catalog_in(arguments.project.as_deref())?));
    // The library would let calls finish after the end of input, so that end is watched here.
    let (input, mut feed) = tokio::io::duplex(64 << 10);
    let mut stdin = tokio::io::stdin();
    let serve = async {
        let server = Server { jobs: jobs.clone(), wait: arguments.wait };
        let service = server.serve((input, tokio::io::stdout())).await.map_err(Failure::failed)?;
        service.waiting().await.map(|_| Exit::Finished).map_err(Failure::failed)
    };
    let exit = tokio::select! {
        biased;
        exit = signals::next() => exit,
        exit = serve => exit,
        _ = tokio::io::copy(&mut stdin, &mut feed) => Ok(Exit::Finished),
    };
    _ = tokio::time::timeout(signals::GRACE, jobs.cancel_all()).await;
    exit
}
