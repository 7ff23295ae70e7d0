//! A shell line, taken apart far enough for rules to be matched against it.

mod matching;
mod parse;
pub(crate) mod programs;
mod reach;
mod words;
mod wrappers;

pub(crate) use matching::{CommandPattern, Match};

#[derive(Debug, Clone, Default)]
pub struct Script {
    pub text: String,
    /// Every simple command, wherever it stands: in chains, pipes, loops and substitutions.
    pub commands: Vec<Command>,
    /// Commands that those run in turn, such as the `rm x` of `sudo rm x` or `sh -c 'rm x'`.
    pub inner: Vec<Command>,
    pub redirects: Vec<Redirect>,
    /// Why `commands` may not be all that the shell itself runs.
    pub unreadable: Option<String>,
    /// Why `inner` may not be complete, as when a script is piped into `sh`.
    pub hidden: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Command {
    /// The names of variables set before the command, or alone.
    pub assignments: Vec<String>,
    pub words: Vec<Word>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Word {
    /// Without quotes, if the word is literal; else as written.
    pub text: String,
    pub written: String,
    /// False where the shell expands it into something that cannot be known here.
    pub is_literal: bool,
}

#[derive(Debug, Clone)]
pub struct Redirect {
    pub writes: bool,
    pub path: Word,
}

impl Script {
    pub fn parse(text: &str) -> Script {
        parse::parse(text, 0)
    }

    /// The commands as written, then those that they run.
    pub(crate) fn all_commands(&self) -> impl Iterator<Item = &Command> {
        self.commands.iter().chain(&self.inner)
    }
}

impl Command {
    /// The program's file name, so that `/bin/rm` is `rm`.
    pub(crate) fn program(&self) -> &str {
        self.words.first().map_or("", |word| word.text.rsplit('/').next().unwrap_or_default())
    }

    pub(crate) fn arguments(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The arguments that are not options.
    pub(crate) fn operands(&self) -> impl Iterator<Item = &Word> {
        self.arguments().iter().filter(|word| !word.text.starts_with('-'))
    }

    pub(crate) fn written(&self) -> String {
        let assignments = self.assignments.iter().map(|name| format!("{name}=…"));
        let parts: Vec<_> =
            assignments.chain(self.words.iter().map(|w| w.written.clone())).collect();
        parts.join(" ")
    }
}
