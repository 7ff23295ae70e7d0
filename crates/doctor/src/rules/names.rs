//! Names, and who gets one when two files claim it.

use std::collections::HashMap;

use subagent_format::{Key, fold};

use super::{Check, Report, Rule};
use crate::File;
use crate::Level::{Hint, Warning};
use crate::check::Surroundings;
use crate::finding::Lint;

const BUILT_IN: [&str; 3] = ["general-purpose", "Explore", "Plan"];

pub(super) const RULES: &[Rule] = &[
    Rule {
        name: "duplicate-name",
        level: Warning,
        about: "Two files in one folder tree have one name. The last path in byte order wins.",
        check: Check::Together(|files, around, report| losers(files, around, report, true)),
    },
    Rule {
        name: "shadowed",
        level: Warning,
        about: "An agent that never runs here, because a higher scope has its name.",
        check: Check::Together(|files, around, report| losers(files, around, report, false)),
    },
    Rule {
        name: "built-in-name",
        level: Warning,
        about: "A name that replaces a built-in agent, or nearly does.",
        check: Check::Loaded(built_in_name),
    },
    Rule {
        name: "name-style",
        level: Hint,
        about: "A name that is not lowercase words with hyphens.",
        check: Check::Loaded(name_style),
    },
];

fn losers(files: &[&File], around: &Surroundings, report: Report, in_one_tree: bool) {
    let mut winners: HashMap<&Option<String>, &File> = HashMap::new();
    for file in files {
        let winner = winners.entry(&file.name).or_insert(file);
        if winner.tree.root == file.tree.root {
            *winner = file;
        }
    }
    for file in files {
        let winner = winners[&file.name];
        // Paths given one by one stand in no order of scopes.
        let are_ranked = [file, &winner].iter().all(|file| file.tree.root.is_dir());
        if winner.path != file.path
            && (winner.tree.root == file.tree.root) == in_one_tree
            && are_ranked
        {
            let why =
                if in_one_tree { "its path sorts later" } else { "its scope is higher or nearer" };
            let message = format!(
                "this agent is never used: {} has the same name, and {why}; rename or delete one",
                around.catalog.host.show(&winner.path)
            );
            report(file, file.value_span(Key::Name), message);
        }
    }
}

fn built_in_name(file: &File, _: &Surroundings, lint: &mut Lint) {
    let name = file.name.as_deref().unwrap_or_default();
    let span = file.value_span(Key::Name);
    match BUILT_IN.iter().find(|built_in| fold(built_in) == fold(name)) {
        Some(built_in) if *built_in == name => lint.report(span, format!("this replaces the built-in `{name}`")).help("rename it, unless you mean to"),
        Some(built_in) => lint
            .report(span, format!("this does not replace the built-in `{built_in}`; both exist, and are easily confused"))
            .help(format!("name it `{built_in}` to replace it, or choose another name")),
        None => return,
    };
}

fn name_style(file: &File, _: &Surroundings, lint: &mut Lint) {
    let Some(name) = file.agent().name.as_deref().filter(|name| !BUILT_IN.contains(name)) else {
        return;
    };
    let lower = name.to_lowercase();
    let tidy = lower
        .split(|c: char| !c.is_alphanumeric() && c != '.')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    if tidy != name {
        lint.report(
            file.value_span(Key::Name),
            "names are easiest to type and mention as lowercase words with hyphens",
        )
        .help(format!("write `{tidy}`"));
    }
}
