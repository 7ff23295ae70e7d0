//! `subagent run`.

use crate::cli::{Cli, RunArguments};
use crate::exit::{Exit, Failure};
use crate::output::Headless;
use crate::{input, signals};

/// Many agents need no task: their prompt says what to look at.
const DEFAULT_TASK: &str = "Do your job, as your instructions describe it, on this project.";

pub async fn run(cli: &Cli, arguments: &RunArguments) -> Result<Exit, Failure> {
    if let Some(file) = &arguments.batch.each {
        let task = arguments.task.as_deref().unwrap_or_default();
        return super::batch::start(cli, &arguments.name, task, file, &arguments.batch).await;
    }
    let (session, output) = Headless::start(cli, None).await?;
    session.agents().find(&arguments.name, &session.catalog().host)?;
    let task = [arguments.task.clone().unwrap_or_default(), input::piped()?].join("\n\n");
    let task = if task.trim().is_empty() { DEFAULT_TASK } else { task.trim() };
    signals::guard(&session, async {
        let report = session.run(&arguments.name, task).await?;
        output.finish(&report);
        Ok(Exit::of_named(&report))
    })
    .await
}
