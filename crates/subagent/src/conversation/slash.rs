//! The conversation's own commands.

use std::ops::ControlFlow;
use std::path::Path;

use clap::Parser;
use subagent_catalog::Skills;
use subagent_tools::descendants;

use super::{Conversation, interruptible};
use crate::cli::Cli;
use crate::commands::{doctor, list, new};
use crate::exit::Failure;
use crate::terminal;
use crate::text::{plain, spending};

pub const COMMANDS: [(&str, &str); 10] = [
    ("/agents", "List the agents"),
    ("/agents new NAME", "Write a new one"),
    ("/agents edit NAME", "Open one in $EDITOR"),
    ("/doctor", "Check the agent files"),
    ("/tasks", "Show running and finished agents"),
    ("/cost", "Show tokens and cost, by agent"),
    ("/compact", "Replace the history with a summary"),
    ("/clear", "Start a new conversation"),
    ("/help", "Show commands and keys"),
    ("/exit", "Leave; so does Ctrl-D"),
];

const KEYS: [(&str, &str); 5] = [
    ("@NAME", "Have that agent do the task"),
    ("/SKILL", "Use one of your skills"),
    ("Alt-Enter", "New line; so is Enter after \\"),
    ("Up, Ctrl-R", "Recall or search earlier prompts"),
    ("Ctrl-C", "Cancel the turn and its agents"),
];

pub enum Command {
    Agents,
    NewAgent(String),
    EditAgent(String),
    Doctor,
    Tasks,
    Cost,
    Compact,
    Clear,
    Help,
    Exit,
}

/// `None` for a prompt, which may well start with a skill or a path.
pub fn parse(line: &str, skills: &Skills) -> Result<Option<Command>, String> {
    let words: Vec<_> = line.split_whitespace().collect();
    let Some(name) = words.first().and_then(|word| word.strip_prefix('/')) else { return Ok(None) };
    Ok(Some(match (name, &words[1..]) {
        ("agents", [] | ["list"]) => Command::Agents,
        ("agents", ["new" | "create", name]) => Command::NewAgent((*name).to_owned()),
        ("agents", ["edit" | "open", name @ ..]) if !name.is_empty() => {
            Command::EditAgent(name.join(" "))
        }
        ("doctor", []) => Command::Doctor,
        ("tasks", []) => Command::Tasks,
        ("cost", []) => Command::Cost,
        ("compact", []) => Command::Compact,
        ("clear", []) => Command::Clear,
        ("help", []) => Command::Help,
        ("exit" | "quit", []) => Command::Exit,
        _ if skills.find(name, None).is_some()
            || name.contains('/')
            || Path::new(words[0]).exists() =>
        {
            return Ok(None);
        }
        _ => {
            return Err(format!(
                "`{line:.60}` is not a command or a skill; /help lists the commands"
            ));
        }
    }))
}

impl Conversation {
    pub(super) async fn run_command(
        &mut self,
        command: Command,
    ) -> Result<ControlFlow<()>, Failure> {
        let outcome = match command {
            Command::Exit => return Ok(ControlFlow::Break(())),
            Command::Agents => print_lines(
                [list::table(&self.session.rescan_agents(), &self.session.catalog().host)],
                "",
            ),
            Command::NewAgent(name) => self.new_agent(name).await,
            Command::EditAgent(name) => self.edit_agent(&name).await,
            Command::Doctor => {
                doctor::run(self.sitting.cli, &doctor::Arguments::default()).map(drop)
            }
            Command::Tasks => print_lines(self.screen.task_lines(), "No agent has been started."),
            Command::Cost => print_lines(self.cost_lines(), "Nothing has been spent."),
            Command::Compact => self.compact().await,
            Command::Clear => self.clear().await,
            Command::Help => print_lines(
                COMMANDS.iter().chain(&KEYS).map(|(usage, help)| format!("{usage:18} {help}")),
                "",
            ),
        };
        outcome.unwrap_or_else(|failure| _ = failure.report());
        terminal::print("");
        Ok(ControlFlow::Continue(()))
    }

    fn cost_lines(&self) -> Vec<String> {
        let usage = self.session.usage_by_agent();
        let total = (usage.len() > 1)
            .then(|| format!("In all: {}", spending(&usage.values().copied().sum())));
        usage
            .iter()
            .map(|(name, usage)| format!("{}: {}", plain(name), spending(usage)))
            .chain(total)
            .collect()
    }

    async fn compact(&mut self) -> Result<(), Failure> {
        let (main, info) = (self.main.interrupter(), self.main.info().clone());
        self.screen.begin_turn(&info);
        let outcome = interruptible(&main, &self.sitting.ending, self.main.compact()).await;
        self.screen.end_turn(&info);
        if !outcome?? {
            terminal::print("The history is as it was.");
        }
        Ok(())
    }

    async fn clear(&mut self) -> Result<(), Failure> {
        let fresh = Conversation::open(self.sitting.clone(), true).await?;
        std::mem::replace(self, fresh).close("clear").await;
        print_lines(
            ["This is a new conversation; `subagent runs` has the last one.".to_owned()],
            "",
        )
    }

    async fn new_agent(&self, name: String) -> Result<(), Failure> {
        let _keyboard = self.sitting.keyboard.take().await;
        // This conversation's --model and --tools are not meant for the file.
        let write = move || new::run(&Cli::parse_from(["subagent"]), &new::Arguments::named(name));
        tokio::task::spawn_blocking(write).await.map_err(Failure::failed)?.map(drop)
    }

    async fn edit_agent(&self, name: &str) -> Result<(), Failure> {
        let (agents, host) = (self.session.rescan_agents(), &self.session.catalog().host);
        let broken = agents.skipped.iter().find(|file| file.likely_name == name);
        let path = match broken {
            Some(file) => &file.path,
            None => agents
                .find(name, host)?
                .agent
                .path
                .as_ref()
                .ok_or_else(|| Failure::usage(format!("`{name}` has no file")))?,
        };
        let editor = ["VISUAL", "EDITOR"]
            .iter()
            .filter_map(|name| host.variables.get(*name))
            .find(|editor| !editor.is_empty());
        let script = format!("{} \"$1\"", editor.map_or("vi", String::as_str));
        let (_keyboard, _held) = (self.sitting.keyboard.take().await, terminal::hold());
        // An editor with a window of its own must outlive us.
        descendants::adopt_orphans(false);
        let status =
            tokio::process::Command::new("sh").args(["-c", &script, "sh"]).arg(path).status().await;
        descendants::adopt_orphans(true);
        match status.map_err(Failure::failed)? {
            status if status.success() => Ok(()),
            status => Err(Failure::failed(format!(
                "the editor failed ({status}); set EDITOR to one that works"
            ))),
        }
    }
}

fn print_lines(lines: impl IntoIterator<Item = String>, if_none: &str) -> Result<(), Failure> {
    let text = lines.into_iter().collect::<Vec<_>>().join("\n");
    terminal::print(if text.is_empty() { if_none } else { &text });
    Ok(())
}
