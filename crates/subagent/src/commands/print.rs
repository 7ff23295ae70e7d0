//! `subagent -p`.

use crate::cli::Cli;
use crate::exit::{Exit, Failure};
use crate::output::Headless;
use crate::{input, signals};

pub async fn run(cli: &Cli) -> Result<Exit, Failure> {
    let (session, output) = Headless::start(cli, None).await?;
    let main = session.main_agent(cli.agent.as_deref())?;
    let piped = input::piped()?;
    let (typed, attachment) = match &cli.prompt {
        Some(prompt) => (prompt.as_str(), piped.as_str()),
        None => (piped.as_str(), ""),
    };
    let has_initial_prompt =
        main.plan().definition().is_some_and(|agent| agent.initial_prompt.is_some());
    if typed.trim().is_empty() && attachment.trim().is_empty() && !has_initial_prompt {
        return Err(Failure::usage(
            "with -p or without a terminal, it needs a prompt, as an argument or piped in. Put it before any flag that takes a list, such as --allowedTools",
        ));
    }
    signals::guard(&session, async {
        let report = main.answer(typed, attachment).await?;
        output.finish(&report);
        Ok(Exit::of(&report))
    })
    .await
}
