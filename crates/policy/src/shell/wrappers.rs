//! Programs that run other programs.

use super::parse::parse;
use super::{Command, Script, Word};

const MAX_NESTING: usize = 4;
/// How far into a wrapper's arguments the wrapped program may start.
const MAX_WRAPPER_ARGUMENTS: usize = 32;

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "ash", "fish"];
/// These take a command line as text.
const EVALUATORS: &[&str] =
    &["eval", "trap", "alias", "watch", "su", "script", "flock", "env", "parallel"];
/// These take a program and its arguments.
const WRAPPERS: &[&str] = &[
    "timeout", "time", "nice", "nohup", "stdbuf", "command", "builtin", "noglob", "xargs", "env",
    "sudo", "doas", "exec", "setsid", "watch", "ionice", "flock", "busybox", "chroot", "unshare",
    "strace", "taskset", "chrt", "parallel",
];
pub(super) const FIND_ACTIONS: &[&str] = &["-exec", "-execdir", "-ok", "-okdir"];
/// Git's options before the subcommand that take a separate value.
const GIT_OPTIONS_WITH_VALUE: &[&str] =
    &["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"];

/// Over-approximates: what is added here can only get a line denied, never approved.
pub(super) fn add_inner_commands(script: &mut Script, nesting: usize) {
    let mut inner: Vec<Command> = script.commands.iter().flat_map(wrapped_commands).collect();
    let mut nested_lines = Vec::new();
    let mut plain_gits = Vec::new();
    for command in script.commands.iter().chain(&inner) {
        let program = command.program();
        let has_text =
            command.arguments().iter().any(|w| w.text.starts_with('-') && w.text.contains('c'));
        let is_shell = SHELLS.contains(&program);
        let reads_input = |word: &Word| {
            !word.is_literal || word.text.starts_with("/dev/") || word.text.starts_with("/proc/")
        };
        let runs_input = match program {
            "source" | "." => command.operands().next().is_some_and(reads_input),
            // Its input can become the name of the program that a wrapper runs.
            "xargs" => command.arguments().iter().any(|word| {
                WRAPPERS.contains(&word.text.as_str()) || SHELLS.contains(&word.text.as_str())
            }),
            _ => {
                is_shell
                    && !has_text
                    && (command.operands().next().is_none_or(reads_input)
                        || command.arguments().iter().any(|w| w.text == "-s"))
            }
        };
        if runs_input || program == "hash" || program == "enable" {
            script.hidden = Some(format!("`{program}` runs commands that are not in the line"));
        }
        if (is_shell && has_text) || EVALUATORS.contains(&program) {
            let texts = command.operands().map(|word| match program {
                "alias" => word.text.split_once('=').map_or("", |(_, text)| text),
                _ => word.text.as_str(),
            });
            let texts: Vec<_> = texts.collect();
            nested_lines.push(texts.join(if program == "eval" || program == "watch" {
                " "
            } else {
                "\n"
            }));
            if command.operands().any(|word| !word.is_literal) && program != "env" {
                script.hidden = Some(format!("`{program}` runs text that is computed"));
            }
        }
        if program == "git"
            && command.arguments().iter().any(|word| word.text.starts_with("alias."))
        {
            script.hidden = Some("it defines a git alias".to_owned());
        }
        plain_gits.extend(without_git_options(command));
    }
    inner.append(&mut plain_gits);
    if nesting == MAX_NESTING && !nested_lines.is_empty() {
        script.hidden = Some("it nests shells too deeply to check".to_owned());
    } else if !nested_lines.is_empty() {
        let mut nested = parse(&nested_lines.join("\n"), nesting + 1);
        inner.append(&mut nested.commands);
        inner.append(&mut nested.inner);
        script.redirects.append(&mut nested.redirects);
        script.hidden = script.hidden.take().or(nested.unreadable).or(nested.hidden);
    }
    script.inner = inner;
}

/// Each tail of a wrapper's arguments, since its own options are not known here.
fn wrapped_commands(command: &Command) -> Vec<Command> {
    let words = &command.words;
    let starts: Vec<usize> = match command.program() {
        "find" => (1..words.len())
            .filter(|at| FIND_ACTIONS.contains(&words[at - 1].text.as_str()))
            .collect(),
        program if WRAPPERS.contains(&program) => {
            (1..words.len()).filter(|at| !words[*at].text.starts_with('-')).collect()
        }
        _ => Vec::new(),
    };
    // `xargs git` and `find -exec git {}` get the rest of their words from elsewhere.
    let is_fed = words.iter().any(|word| word.text.ends_with("xargs") || word.text == "{}");
    let unknown = Word { text: "…".to_owned(), written: "…".to_owned(), is_literal: false };
    let tail = |start: usize| Command {
        assignments: Vec::new(),
        words: words[start..].iter().cloned().chain(is_fed.then(|| unknown.clone())).collect(),
    };
    let mut tails: Vec<_> = starts.iter().copied().take(MAX_WRAPPER_ARGUMENTS).map(tail).collect();
    // Only the first few words can be the program; a computed word after them is an argument.
    let first_literal = tails.iter().position(|tail| {
        tail.program().starts_with(char::is_alphabetic)
            && tail.words[0].is_literal
            && !tail.program().contains('=')
            && !WRAPPERS.contains(&tail.program())
    });
    let mut index = 0;
    tails.retain(|tail| {
        index += 1;
        tail.words[0].is_literal || first_literal.is_none_or(|first| index <= first)
    });
    if starts.len() > MAX_WRAPPER_ARGUMENTS && first_literal.is_none() {
        tails.push(Command { assignments: Vec::new(), words: vec![unknown] });
    }
    tails
}

/// `git -C dir push` as `git push`.
pub(super) fn without_git_options(command: &Command) -> Option<Command> {
    let mut rest = command.arguments();
    while let Some(option) = rest.first().filter(|word| word.text.starts_with('-')) {
        rest =
            rest.get(1 + usize::from(GIT_OPTIONS_WITH_VALUE.contains(&option.text.as_str()))..)?;
    }
    let words = || command.words[..1].iter().chain(rest).cloned().collect();
    (command.program() == "git" && rest.len() < command.arguments().len())
        .then(|| Command { assignments: Vec::new(), words: words() })
}

/// The command behind wrappers that change only how it is scheduled, for matching grants.
pub(super) fn peel(mut words: &[Word]) -> &[Word] {
    let is_number = |word: &Word| {
        let digits = word.text.trim_start_matches('-').trim_end_matches(['s', 'm', 'h', 'd']);
        word.is_literal && digits.parse::<f32>().is_ok()
    };
    loop {
        words = match words {
            [first, time, rest @ ..] if first.text == "timeout" && is_number(time) => rest,
            [first, flag, level, rest @ ..]
                if first.text == "nice" && flag.text == "-n" && is_number(level) =>
            {
                rest
            }
            [first, mode, rest @ ..]
                if first.text == "stdbuf"
                    && ["-oL", "-o0", "-eL"].contains(&mode.text.as_str()) =>
            {
                rest
            }
            [first, next, ..]
                if ["time", "nice", "nohup", "command", "builtin", "noglob"]
                    .contains(&first.text.as_str())
                    && !next.text.starts_with('-') =>
            {
                &words[1..]
            }
            _ => return words,
        };
    }
}
