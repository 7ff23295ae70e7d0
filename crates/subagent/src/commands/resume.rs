//! `subagent resume`, `--resume` and `--continue`.

use subagent_runtime::StoredSession;

use super::batch::{self, Jobs};
use crate::cli::Cli;
use crate::exit::{Exit, Failure};
use crate::output::Headless;
use crate::{input, signals};

/// Without an ID, the latest run of this folder.
pub fn find(id: Option<&str>) -> Result<StoredSession, Failure> {
    let host = crate::environment::host(None)?;
    Ok(id.map_or_else(|| StoredSession::latest_here(&host), |id| StoredSession::find(&host, id))?)
}

pub async fn run(
    cli: &Cli,
    stored: &StoredSession,
    message: Option<&str>,
    jobs: Jobs,
) -> Result<Exit, Failure> {
    match (stored.batch(), message) {
        (Some(_), None) => return batch::resume(cli, stored, jobs).await,
        (Some(_), Some(_)) => {
            return Err(Failure::usage("that run is a batch, which takes no message"));
        }
        (None, _) => {}
    }
    let (session, output) = Headless::start(cli, Some(stored)).await?;

    let message = [message.unwrap_or_default(), &input::piped()?].join("\n\n");
    signals::guard(&session, async {
        let report =
            session.resume(Some(message.trim()).filter(|message| !message.is_empty())).await?;
        output.finish(&report);
        let is_named =
            stored.start_of(subagent_runtime::TOP_ID).is_some_and(|start| start.depth > 0);
        Ok(if is_named { Exit::of_named(&report) } else { Exit::of(&report) })
    })
    .await
}
