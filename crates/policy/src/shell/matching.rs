//! Matches the scope of a `Bash(…)` rule against one simple command.

use super::wrappers::{FIND_ACTIONS, peel};
use super::{Command, Word};
use crate::wildcard;

/// Variables that change how a program reports, not what it runs.
const HARMLESS_VARIABLES: &[&str] = &[
    "CI",
    "LANG",
    "LC_ALL",
    "TZ",
    "TERM",
    "NO_COLOR",
    "FORCE_COLOR",
    "NODE_ENV",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "CARGO_TERM_COLOR",
    "PYTHONUNBUFFERED",
    "PYTHONDONTWRITEBYTECODE",
    "CGO_ENABLED",
];
const FIND_WRITES: &[&str] = &["-delete", "-fprint", "-fprint0", "-fprintf", "-fls"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Match {
    No,
    /// It depends on a word that the shell computes.
    Perhaps,
    Yes,
}

pub(crate) struct CommandPattern<'a> {
    stem: &'a str,
    /// The pattern ends in `:*` or ` *`: any further words may follow.
    is_prefix: bool,
}

impl<'a> CommandPattern<'a> {
    pub fn new(scope: &'a str) -> Self {
        match scope.strip_suffix(":*").or_else(|| scope.strip_suffix(" *")) {
            Some(stem) => CommandPattern { stem: stem.trim_end(), is_prefix: true },
            None => CommandPattern { stem: scope, is_prefix: false },
        }
    }

    /// Any further words may follow, whether or not the text says so.
    pub fn prefix(text: &'a str) -> Self {
        CommandPattern { is_prefix: true, ..CommandPattern::new(text) }
    }

    fn matches(&self, line: &str) -> bool {
        wildcard(self.stem, line) || (self.is_prefix && wildcard(&format!("{} *", self.stem), line))
    }

    /// Whether the rule spells out this very line, so that nothing in it needs to be understood.
    pub fn is_exactly(&self, line: &str) -> bool {
        !self.is_prefix && !self.stem.contains('*') && self.stem == line.trim()
    }

    pub fn grants(&self, command: &Command) -> bool {
        let is_wild = self.is_prefix || self.stem.contains('*');
        let matches = |words: &[Word]| {
            // A word with a space in it keeps its quotes, or it could pass for two.
            let plain = |word: &'_ Word| {
                if word.text.contains(' ') { word.written.clone() } else { word.text.clone() }
            };
            let lines = [join(words, plain), join(words, |word| word.written.clone())];
            lines.iter().any(|line| self.matches(line))
                && !(is_wild && self.does_more_than_it_says(words))
        };
        !command.words.is_empty()
            && command.sets_only_harmless_variables()
            && (matches(&command.words) || matches(peel(&command.words)))
    }

    /// Options that turn a reading program into one that writes or runs others, unless the rule
    /// itself names them.
    fn does_more_than_it_says(&self, words: &[Word]) -> bool {
        let Some((program, arguments)) = words.split_first() else { return true };
        arguments.iter().filter(|word| !self.stem.contains(&word.text)).any(|word| {
            let text = word.text.as_str();
            match program.text.as_str() {
                "find" => {
                    !word.is_literal || FIND_ACTIONS.contains(&text) || FIND_WRITES.contains(&text)
                }
                "git" => text == "--output" || text.starts_with("--output="),
                "rg" => text == "--pre" || text.starts_with("--pre="),
                _ => false,
            }
        })
    }

    pub fn restricts(&self, command: &Command) -> Match {
        let Some(first) = command.words.first() else { return Match::No };
        let with_program = |program: &str, arguments: &[Word]| {
            format!("{program} {}", join(arguments, |word| word.text.clone())).trim_end().to_owned()
        };
        let programs = [first.text.as_str(), command.program()];
        let as_written = join(&command.words, |word| word.written.clone());
        if self.matches(&as_written)
            || programs.iter().any(|p| self.matches(&with_program(p, command.arguments())))
        {
            return Match::Yes;
        }
        let Some(computed) = command.words.iter().position(|word| !word.is_literal) else {
            return Match::No;
        };
        let fixed = self.stem.split('*').next().unwrap_or_default();
        let could_become = |program: &&str| {
            let known = with_program(program, &command.words[1..computed]) + " ";
            fixed.starts_with(&known) || (self.stem.contains('*') && known.starts_with(fixed))
        };
        if computed == 0 || programs.iter().any(could_become) { Match::Perhaps } else { Match::No }
    }
}

impl Command {
    pub(crate) fn sets_only_harmless_variables(&self) -> bool {
        self.assignments.iter().all(|name| {
            // Alone, a new lower-case variable is not exported, so no program sees it.
            let is_local = self.words.is_empty()
                && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
                && !name.contains("proxy")
                && !name.starts_with("npm_");
            is_local || HARMLESS_VARIABLES.contains(&name.as_str())
        })
    }
}

fn join(words: &[Word], text: impl Fn(&Word) -> String) -> String {
    words.iter().map(text).collect::<Vec<_>>().join(" ")
}
