//! `subagent completions` and `subagent man`.

use std::path::Path;

use clap::{CommandFactory, Parser};
use clap_complete::env::Shells;
use clap_complete::{CompleteEnv, CompletionCandidate};

use crate::cli::Cli;
use crate::exit::{Exit, Failure};
use crate::terminal;
use crate::text::one_line;

/// The shell's script sets this, and calls back for each completion.
const VARIABLE: &str = "SUBAGENT_COMPLETE";
pub const SHELLS: [&str; 5] = ["bash", "zsh", "fish", "elvish", "powershell"];

/// Prints the candidates and exits, if a shell is asking.
pub fn answer_shell() {
    CompleteEnv::with_factory(Cli::command).var(VARIABLE).complete();
}

pub fn script(shell: &str) -> Result<Exit, Failure> {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let shell = shells
        .completer(shell)
        .ok_or_else(|| Failure::usage("there are no completions for that shell"))?;
    shell
        .write_registration(VARIABLE, "subagent", "subagent", "subagent", &mut script)
        .map_err(Failure::failed)?;
    terminal::print(&String::from_utf8_lossy(&script));
    Ok(Exit::Finished)
}

pub fn agent_names() -> Vec<CompletionCandidate> {
    let Ok(catalog) = Cli::parse_from(["subagent"]).catalog() else { return Vec::new() };
    let agents = catalog.agents(None);
    // Bash puts a candidate on the command line unquoted.
    let is_one_word = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c));
    let candidates =
        agents.listed().map(|listed| &listed.agent).filter(|agent| is_one_word(&agent.name)).map(
            |agent| {
                let help =
                    agent.definition.description.as_deref().map(|text| one_line(text, 70).into());
                CompletionCandidate::new(&agent.name).help(help)
            },
        );
    candidates.collect()
}

pub fn man_pages(folder: &Path) -> Result<Exit, Failure> {
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.map_err(|error| Failure::unwritten(folder.display(), error))?;
    Ok(Exit::Finished)
}
