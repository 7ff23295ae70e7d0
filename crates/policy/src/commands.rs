//! Verdicts on a shell line.

use std::path::PathBuf;

use subagent_format::{Keyword, Mode, Tool};

use crate::shell::{Command, CommandPattern, Match, Redirect, Script};
use crate::{Action, Call, Policy, Rule, Target, ToolList, Verdict};

const BASH: &str = "Bash";
/// Each `cd` may double the folders that a relative path could start from.
const MAX_FOLDERS: usize = 16;

fn patterns(rules: &[Rule]) -> impl Iterator<Item = (&Rule, CommandPattern<'_>)> {
    let scoped = rules.iter().filter(|rule| rule.is_for(Tool::Bash));
    scoped.filter_map(|rule| Some((rule, CommandPattern::new(rule.scope()?))))
}

/// The restriction that fits the line best.
pub(crate) fn restriction<'a>(rules: &'a [Rule], script: &Script) -> Option<(Match, &'a Rule)> {
    let is_incomplete = script.unreadable.is_some() || script.hidden.is_some();
    let floor = if is_incomplete { Match::Perhaps } else { Match::No };
    let fit = |(rule, pattern): (&'a Rule, CommandPattern)| {
        let fits = script.all_commands().map(|command| pattern.restricts(command));
        (fits.fold(floor, Match::max), rule)
    };
    patterns(rules).map(fit).filter(|(fit, _)| *fit > Match::No).max_by_key(|(fit, _)| *fit)
}

/// A line together with the folders that its relative paths may start from.
struct Line<'a> {
    policy: &'a Policy,
    script: &'a Script,
    folders: Vec<PathBuf>,
    /// A `cd` leads somewhere that cannot be known here.
    is_lost: bool,
}

impl Policy {
    pub(crate) fn judge_script(&self, script: &Script, asks_to_leave: bool) -> Verdict {
        let line = Line::new(self, script);
        let denial = restriction(&self.pool.denials, script);
        if let Some((Match::Yes, rule)) = denial {
            return Verdict::denied_by(rule);
        }
        let out_of_scope = || self.pool.lists(BASH).find_map(|list| line.outside_of(list));
        if let Some(why) = out_of_scope().or_else(|| line.denied_path()) {
            return Verdict::Deny(why);
        }
        if let Some((_, rule)) = denial {
            let why = script.unreadable.as_deref().or(script.hidden.as_deref());
            let why = why.unwrap_or("a word in it is computed");
            return Verdict::Deny(format!("the line could not be checked against {rule}: {why}"));
        }
        let is_plan = self.mode == Mode::Plan;
        if let Some((_, rule)) = restriction(&self.rules.ask, script) {
            return if is_plan { Verdict::asked_in_plan(rule) } else { Verdict::asked_by(rule) };
        }
        if let Some(path) = line.critical_removal().filter(|_| !is_plan) {
            return Verdict::ask(format!("it removes {path}, which no rule approves"), []);
        }
        match line.missing_approval() {
            None if !is_plan => Verdict::Allow,
            rules => self.confine(script, asks_to_leave, rules.unwrap_or_default()),
        }
    }
}

impl<'a> Line<'a> {
    fn new(policy: &'a Policy, script: &'a Script) -> Self {
        let mut line =
            Line { policy, script, folders: vec![policy.places.cwd.clone()], is_lost: false };
        for cd in script.all_commands().filter(|c| ["cd", "pushd", "popd"].contains(&c.program())) {
            match cd.arguments() {
                [to] if to.is_literal
                    && !to.text.starts_with('-')
                    && line.folders.len() < MAX_FOLDERS =>
                {
                    let reached: Vec<_> = line.targets(&to.text).collect();
                    // The shell takes `link/..` by its spelling, and programs by the disk.
                    line.folders.extend(
                        reached.into_iter().flat_map(|target| [target.written, target.real]),
                    );
                    line.folders.sort();
                    line.folders.dedup();
                }
                _ => line.is_lost = true,
            }
        }
        line
    }

    fn targets(&self, path: &str) -> impl Iterator<Item = Target> {
        self.folders.iter().map(move |folder| self.policy.places.target(folder, path))
    }

    /// The first part of the line that a scoped `tools` list does not take in.
    fn outside_of(&self, list: &ToolList) -> Option<String> {
        let text = &self.script.text;
        if list.offers_whole(BASH) || patterns(&list.rules).any(|(_, p)| p.is_exactly(text)) {
            return None;
        }
        if let Some(why) = &self.script.unreadable {
            return Some(
                list.out_of_scope(BASH, &format!("a line that cannot be checked ({why})")),
            );
        }
        let granted = |command: &&Command| patterns(&list.rules).any(|(_, p)| p.grants(command));
        if let Some(command) = self.script.commands.iter().find(|command| !granted(command)) {
            return Some(list.out_of_scope(BASH, &format!("`{}`", command.written())));
        }
        let is_refused = |redirect: &&Redirect| {
            self.redirect_verdicts(redirect).any(|v| matches!(v, Verdict::Deny(_)))
        };
        let redirect = self.script.redirects.iter().find(is_refused)?;
        Some(list.out_of_scope(BASH, &format!("a redirection to {}", redirect.path.written)))
    }

    /// A redirection is judged as the file tool that would do the same.
    fn redirect_verdicts(&self, redirect: &Redirect) -> impl Iterator<Item = Verdict> {
        let pool = &self.policy.pool;
        let writer = if pool.offers(Tool::Write.word()) { Tool::Write } else { Tool::Edit };
        self.targets(&redirect.path.text).map(move |target| {
            if !redirect.path.is_literal || self.is_lost || target.written.starts_with("/dev") {
                return Verdict::Deny("its path is not a known file".to_owned());
            }
            let (tool, action) = match redirect.writes {
                true => (writer, Action::Write(target)),
                false => (Tool::Read, Action::Read(target)),
            };
            self.policy.judge(&Call::supposed(tool, &action))
        })
    }

    /// Path denials reach redirections and the operands of well-known programs.
    fn denied_path(&self) -> Option<String> {
        if !self.policy.pool.denials.iter().any(|rule| rule.scope().is_some()) {
            return None;
        }
        let redirects =
            self.script.redirects.iter().map(|redirect| (redirect.writes, &redirect.path));
        let operands = self.script.all_commands().flat_map(|command| {
            let writes = command.writes_operands();
            let operands = command.operands().filter(move |_| writes || command.reads_operands());
            let copied_to = command.words.last().filter(|_| command.program() == "cp");
            operands.map(move |word| (writes, word)).chain(copied_to.map(|word| (true, word)))
        });
        redirects.chain(operands).find_map(|(writes, word)| {
            let rule = self.targets(&word.text).find_map(|target| match writes {
                true => self.policy.write_denial(&target),
                false => self.policy.read_denial(&target),
            })?;
            Some(format!("{} is denied by {rule}", word.written))
        })
    }

    fn critical_removal(&self) -> Option<&str> {
        let places = &self.policy.places;
        let removals =
            self.script.all_commands().filter(|c| ["rm", "rmdir"].contains(&c.program()));
        let operand = removals.flat_map(Command::operands).find(|word| {
            let text = word.text.replace(['"', '{', '}'], "").replacen("$HOME", "~", 1);
            let emptied = text.strip_suffix("/*");
            let is_whole_variable = emptied.is_some_and(|v| v.starts_with('$') && !v.contains('/'));
            let text = emptied
                .filter(|folder| ["", "~"].contains(folder))
                .map_or(text.clone(), |f| format!("{f}/"));
            is_whole_variable
                || self.targets(&text).any(|target| {
                    let path = target.written;
                    places.cwd.starts_with(&path)
                        || places.home.starts_with(&path)
                        || path.components().count() <= 2
                })
        });
        operand.map(|word| word.written.as_str())
    }

    /// The allow rules that the line still lacks; `None` if it is approved.
    fn missing_approval(&self) -> Option<Vec<String>> {
        let (script, allow) = (self.script, &self.policy.rules.allow);
        if self.policy.mode == Mode::Bypass
            || allow.iter().any(|rule| rule.names_whole(BASH))
            || patterns(allow).any(|(_, pattern)| pattern.is_exactly(&script.text))
        {
            return None;
        }
        let granted =
            |command: &Command| patterns(allow).any(|(_, pattern)| pattern.grants(command));
        let passes =
            |redirect: &Redirect| self.redirect_verdicts(redirect).all(|v| v == Verdict::Allow);
        let unapproved: Vec<_> = script
            .commands
            .iter()
            .filter(|command| {
                !granted(command) && !command.is_inert() && !self.is_plain_cd(command)
            })
            .collect();
        let is_checkable = script.unreadable.is_none() && script.redirects.iter().all(passes);
        if is_checkable && unapproved.is_empty() && script.commands.iter().any(granted) {
            return None;
        }
        let wanting =
            if unapproved.is_empty() { script.commands.iter().collect() } else { unapproved };
        let rules = wanting.into_iter().map(prefix_rule).collect::<Option<Vec<_>>>();
        let mut rules = rules.filter(|_| is_checkable).unwrap_or_else(|| vec![BASH.to_owned()]);
        rules.dedup();
        Some(rules)
    }

    /// Git obeys the configuration of whichever folder it runs in, so `cd` before it is not plain.
    fn is_plain_cd(&self, command: &Command) -> bool {
        let places = &self.policy.places;
        let runs_git = self.script.all_commands().any(|command| command.program() == "git");
        let is_safe = |folder: &PathBuf| {
            if runs_git { *folder == places.cwd } else { places.is_working(folder) }
        };
        command.words.first().is_some_and(|program| program.text == "cd")
            && command.assignments.is_empty()
            && !self.is_lost
            && self.folders.iter().all(is_safe)
    }
}

/// The narrowest prefix rule that a person would write for this command, if one grants it.
fn prefix_rule(command: &Command) -> Option<String> {
    let is_subcommand = |text: &str| {
        text.starts_with(char::is_alphabetic)
            && text.chars().all(|c| c.is_alphanumeric() || c == '-')
    };
    let mut words = command.words.iter().map(|word| word.text.as_str());
    let program = words.next().filter(|program| !program.contains(['*', ',', '(', ')']))?;
    let takes_files = command.reads_operands() || command.writes_operands() || command.is_inert();
    let scope = match words.next().filter(|second| is_subcommand(second) && !takes_files) {
        Some(subcommand) => format!("{program} {subcommand} *"),
        None => format!("{program} *"),
    };
    CommandPattern::new(&scope).grants(command).then(|| format!("{BASH}({scope})"))
}
