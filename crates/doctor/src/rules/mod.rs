//! The rules, by group. `docs/rules.md` is generated from them.

mod extras;
mod keys;
mod loading;
mod names;
mod privilege;
mod prompt;
mod routing;
mod tools;

use subagent_format::{ProblemKind, Severity, Span};

use crate::check::Surroundings;
use crate::finding::Lint;
use crate::prose::Prose;
use crate::{File, Level};

pub struct Rule {
    pub name: &'static str,
    /// A warning becomes an error where the agent would refuse to start.
    pub level: Level,
    pub about: &'static str,
    pub(crate) check: Check,
}

type Report<'a> = &'a mut dyn FnMut(&File, Span, String);

#[derive(Clone, Copy)]
pub(crate) enum Check {
    /// For every file, whether or not it loads.
    Any(fn(&File, &mut Lint)),
    Loaded(fn(&File, &Surroundings, &mut Lint)),
    English(fn(&File, &Prose, &mut Lint)),
    /// For all the files that load, highest scope first.
    Together(fn(&[&File], &Surroundings, Report)),
}

const GROUPS: [(&str, &[Rule]); 8] = [
    ("Loading", loading::RULES),
    ("Keys and values", keys::RULES),
    ("Names", names::RULES),
    ("Tools", tools::RULES),
    ("Skills, servers and plugins", extras::RULES),
    ("Privilege", privilege::RULES),
    ("Routing", routing::RULES),
    ("Prompt", prompt::RULES),
];

pub fn all_rules() -> impl Iterator<Item = &'static Rule> {
    GROUPS.iter().flat_map(|(_, rules)| *rules)
}

pub fn rules_page() -> String {
    let mut page = "# Rules of `subagent doctor`\n\nThis page is generated from the rules; `UPDATE_DOCS=1 cargo test` rewrites it. \
        [authoring.md](authoring.md) says how to run them and turn them off, and how often they are right.\n\
        A warning becomes an error where the agent would refuse to start.\n"
        .to_owned();
    for (title, rules) in GROUPS {
        page += &format!("\n## {title}\n\n| Rule | Level | What it finds |\n|---|---|---|\n");
        page.extend(rules.iter().map(|rule| {
            format!("| `{}` | {} | {} |\n", rule.name, rule.level.label(), rule.about)
        }));
    }
    page
}

/// Reports the parser's own problems of one kind, so that the loader and the doctor agree.
fn relay(file: &File, lint: &mut Lint, kind: ProblemKind) {
    for problem in file.parsed.problems.iter().filter(|problem| problem.kind == kind) {
        let finding = lint.report(file.first_line(problem.span.clone()), &problem.message);
        if problem.severity >= Severity::Blocker {
            finding.level = Level::Error;
        }
    }
}
