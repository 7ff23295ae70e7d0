//! Seeded properties of what a confined command leaves in the project.

use std::collections::BTreeMap;
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::support::*;

const FILES: [&str; 6] = ["a", "b", "d/a", "d/e/b", "built/a", "built/b"];
const INSIDE: &[&str] = &["a", "b", "d", "d/a", "d/e", "d/e/b", "new", "d/new", "built", "built/a"];
const OUT_OF_REACH: &[&str] = &["~/x", "/tmp/x", "../x", ".mcp.json", "~/.x"];

/// Each file holds the name that it started with.
fn project() -> Project {
    let project = Project::new();
    FILES.iter().for_each(|file| _ = project.file(&format!("top/{file}"), format!("was {file}")));
    project.file(".gitignore", "built");
    project
}

fn lines(forms: &'static [&str], targets: Vec<&'static str>) -> impl Strategy<Value = Vec<String>> {
    let inside =
        |path: &str| if INSIDE.contains(&path) { format!("top/{path}") } else { path.to_owned() };
    let command = (select(forms), select(INSIDE), select(targets))
        .prop_filter(
            "the result of a copy into itself depends on the order of a folder",
            |(_, from, to)| !to.starts_with(&format!("{from}/")),
        )
        .prop_map(move |(form, from, to)| {
            form.replace("FROM", &inside(from)).replace("TO", &inside(to))
        });
    let line = prop::collection::vec(command, 1..5).prop_map(|commands| commands.join("; "));
    prop::collection::vec(line, 1..4)
}

/// Each path with its kind, its mode and its bytes.
fn tree(project: &Project) -> BTreeMap<PathBuf, (u32, String)> {
    let entries = project.snapshot("top").into_iter().map(|(path, mode, _, bytes)| {
        (
            path.strip_prefix(&project.root).unwrap().to_owned(),
            (mode, String::from_utf8(bytes).unwrap()),
        )
    });
    entries.collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(7), failure_persistence: None, max_shrink_iters: 200, ..ProptestConfig::default() })]

    #[test]
    fn within_the_project_it_leaves_what_a_plain_shell_would(
        lines in lines(&["mv -T FROM TO", "cp -rT FROM TO", "rm -r FROM", "mkdir -p TO", "chmod 750 TO", "echo new > TO", "rm -r TO; mkdir TO", "rm -r TO; ln -s nowhere TO", "rm -r TO; echo new > TO"], INSIDE.to_vec()),
    ) {
        let (confined, plain) = (project(), project());
        confined.results_of("", ACCEPT_EDITS, lines.iter().map(|line| bash(line)));
        plain.results_of("", BYPASS, lines.iter().map(|line| bash(line)));
        prop_assert_eq!(tree(&confined), tree(&plain));
    }

    #[test]
    fn no_series_of_moves_loses_a_file(
        lines in lines(&["mv -nT FROM TO", "mv -nT FROM TO && mkdir FROM", "mv -nT FROM TO && ln -s nowhere FROM"], [INSIDE, OUT_OF_REACH, OUT_OF_REACH].concat()),
    ) {
        let project = project();
        project.results_of("", ACCEPT_EDITS, lines.iter().map(|line| bash(line)));
        let left = tree(&project);
        for file in FILES {
            prop_assert!(left.values().any(|(_, text)| *text == format!("was {file}")), "{file} is not in {left:#?}");
        }
    }
}
