//! `subagent` with no command: a conversation with the main agent.

mod completion;
mod editor;
mod markdown;
mod screen;
mod slash;

use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::Arc;

use console::style;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, Shared};
use subagent_format::wording::counted;
use subagent_runtime::{
    Interrupter, MainAgent, Options, Session, Spending, Status, StoredSession, TOP_ID,
};
use tokio::signal::unix::{SignalKind, signal};

use self::editor::{Editor, Input};
use self::screen::Screen;
use crate::cli::Cli;
use crate::commands::trust;
use crate::exit::{Exit, Failure};
use crate::questions::{Echo, Keyboard};
use crate::signals;
use crate::terminal;
use crate::text::plain;

/// Resolves at a signal that ends the program, as Ctrl-C here does not.
type Ending = Shared<LocalBoxFuture<'static, Exit>>;

/// What lasts from the start of the program to its end, through any `/clear`.
#[derive(Clone)]
struct Sitting {
    cli: &'static Cli,
    /// The run that it began by resuming, whose folder and limits it keeps.
    resumed: Option<StoredSession>,
    keyboard: Arc<Keyboard>,
    ending: Ending,
    spending: Spending,
}

impl Sitting {
    /// Waits until no question has the keyboard.
    async fn wait_for_keyboard(&self, main: &Interrupter) -> Result<(), Failure> {
        interruptible(main, &self.ending, self.keyboard.take()).await.map(drop)
    }
}

struct Conversation {
    sitting: Sitting,
    session: Session,
    main: MainAgent,
    screen: Arc<Screen>,
    is_resumed: bool,
}

pub async fn run(cli: &'static Cli, resumed: Option<StoredSession>) -> Result<Exit, Failure> {
    offer_trust(cli, resumed.as_ref())?;
    let ending = signals::ending()?.boxed_local().shared();
    let sitting =
        Sitting { cli, resumed, keyboard: Arc::default(), ending, spending: Spending::default() };
    let mut conversation = Conversation::open(sitting, false).await?;
    conversation.greet();
    let outcome = conversation.talk().await;
    let is_kept = conversation.main.has_started() && !cli.run.no_session_persistence;
    let hint = cli.how_to_continue("--resume", conversation.session.id());
    conversation.close("prompt_input_exit").await;
    if is_kept {
        terminal::note(&hint);
    }
    outcome
}

fn offer_trust(cli: &Cli, resumed: Option<&StoredSession>) -> Result<(), Failure> {
    let (catalog, _) = cli.session_options(resumed)?;
    let grants = catalog.grants();
    if grants.iter().any(|grant| !catalog.trust.accepts(grant)) {
        terminal::print("This project asks for more than prompts and restrictions:");
        trust::review(&catalog, &grants)?;
    }
    Ok(())
}

impl Conversation {
    async fn open(sitting: Sitting, follows_clear: bool) -> Result<Conversation, Failure> {
        let (cli, resumed) = (sitting.cli, sitting.resumed.as_ref());
        let (catalog, options) = cli.session_options(resumed)?;
        let screen = Arc::new(Screen::new(cli.run.verbose));
        let options = Options {
            observer: Some(screen.clone()),
            approver: Some(sitting.keyboard.clone()),
            spending: sitting.spending.clone(),
            session_id: options.session_id.filter(|_| !follows_clear),
            follows_clear,
            ..options
        };
        let session = Session::start(catalog, options).await?;
        let is_resumed = resumed.is_some() && !follows_clear;
        let main = match resumed.and_then(|stored| stored.start_of(TOP_ID)) {
            Some(start) => session.main_agent_as(start.agent.as_deref(), is_resumed)?,
            None => session.main_agent(cli.agent.as_deref())?,
        };
        Ok(Conversation { sitting, session, main, screen, is_resumed })
    }

    fn greet(&self) {
        let (plan, agents) = (self.main.plan(), self.session.agents());
        let count = counted(agents.listed().count(), "agent");
        let facts = format!("{}, {count}, {} mode", plan.model.value, plan.policy.mode);
        terminal::print(&format!("{}  {}", style("subagent").bold(), plain(&facts)));
        terminal::print(&style("@ picks an agent, /help lists the rest").dim().to_string());
        if !agents.skipped.is_empty() {
            terminal::note(&format!(
                "{} did not load; /doctor says why",
                counted(agents.skipped.len(), "agent file")
            ));
        }
        plan.model.value.provider.not_set_up.iter().for_each(|why| terminal::note(why));
    }

    async fn talk(&mut self) -> Result<Exit, Failure> {
        let mut editor = Editor::new(&self.session.catalog().host);
        let has_initial_prompt = !self.is_resumed
            && self.main.plan().definition().is_some_and(|agent| agent.initial_prompt.is_some());
        if let Some(prompt) =
            self.sitting.cli.prompt.as_deref().or(has_initial_prompt.then_some(""))
        {
            self.turn(prompt).await?;
        }
        loop {
            if let Some(exit) = self.sitting.ending.clone().now_or_never() {
                return Ok(exit);
            }
            editor.offer(&self.session);
            let (keyboard, main) = (self.sitting.keyboard.take().await, self.main.interrupter());
            let is_needed = async {
                tokio::select! {
                    () = main.news() => {}
                    () = self.sitting.keyboard.is_wanted() => {}
                    _ = self.sitting.ending.clone() => {}
                }
            };
            let input = editor.read(is_needed).await;
            drop(keyboard);
            if self.sitting.ending.peek().is_some() {
                continue;
            }
            match input.map_err(|error| {
                Failure::failed(format!(
                    "cannot read from this terminal ({error}); -p works without one"
                ))
            })? {
                Input::Line(line) if line.trim().is_empty() => {}
                Input::Line(line) => {
                    if self.obey(line.trim()).await?.is_break() {
                        return Ok(Exit::Finished);
                    }
                }
                Input::SetAside if main.news().now_or_never().is_some() => self.turn("").await?,
                // A question has the keyboard now, and Ctrl-C there is a signal.
                Input::SetAside => self.sitting.wait_for_keyboard(&main).await?,
                Input::Interrupt if self.screen.has_running_agents() => main.interrupt(),
                Input::Interrupt => {
                    terminal::eprint(&style("Ctrl-D or /exit leaves.").dim().to_string())
                }
                Input::End => return Ok(Exit::Finished),
            }
        }
    }

    async fn obey(&mut self, line: &str) -> Result<ControlFlow<()>, Failure> {
        match slash::parse(line, self.session.skills()) {
            Ok(Some(command)) => return self.run_command(command).await,
            Ok(None) => self.turn(line).await?,
            Err(why) => terminal::error(&why),
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn turn(&mut self, typed: &str) -> Result<(), Failure> {
        let (main, info) = (self.main.interrupter(), self.main.info().clone());
        // A background agent may be in the middle of a question, here and after the turn.
        self.sitting.wait_for_keyboard(&main).await?;
        self.screen.begin_turn(&info);
        let echo = Echo::set(false);
        let outcome = interruptible(&main, &self.sitting.ending, self.main.converse(typed)).await?;

        self.sitting.wait_for_keyboard(&main).await?;
        drop(echo);
        self.screen.end_turn(&info);
        match outcome {
            Ok(report) if report.status == Status::Cancelled => {
                terminal::eprint(&format!("\n{}", style("Cancelled.").yellow()))
            }
            Ok(report) => report.error.iter().for_each(|why| terminal::error(why)),
            Err(refusal) => terminal::error(&refusal.0),
        }
        if !self.main.has_started() {
            // A launch that failed has wound the agent down.
            self.main = self.session.main_agent_as(
                self.main.plan().agent.as_ref().map(|agent| agent.name.as_str()),
                self.is_resumed,
            )?;
        }
        terminal::print("");
        Ok(())
    }

    async fn close(self, reason: &str) {
        _ = tokio::time::timeout(signals::GRACE, self.main.close()).await;
        self.session.close_because(reason).await;
    }
}

/// Cancels the turn at Ctrl-C or at the end of the program, and still lets `work` finish.
async fn interruptible<T>(
    main: &Interrupter,
    ending: &Ending,
    work: impl Future<Output = T>,
) -> Result<T, Failure> {
    let mut interrupts = signal(SignalKind::interrupt()).map_err(Failure::failed)?;
    let mut work = pin!(work);
    tokio::select! {
        biased;
        outcome = &mut work => return Ok(outcome),
        _ = interrupts.recv() => {}
        _ = ending.clone() => {}
    }
    main.interrupt();
    Ok(work.await)
}
