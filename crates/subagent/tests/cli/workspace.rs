//! The shape of the repository: its layers, the size of its files and its generated page.

use std::fs;
use std::path::{Path, PathBuf};

/// Each crate may use only those before it.
const LAYERS: [&str; 11] = [
    "disk", "format", "policy", "model", "catalog", "plan", "doctor", "sandbox", "tools",
    "runtime", "subagent",
];
const MAX_LINES: usize = 500;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

fn dependencies(name: &str) -> String {
    let manifest =
        fs::read_to_string(repository().join(format!("crates/{name}/Cargo.toml"))).unwrap();
    manifest
        .split("[dependencies]")
        .nth(1)
        .unwrap()
        .split("[dev-dependencies]")
        .next()
        .unwrap()
        .to_owned()
}

#[test]
fn each_crate_uses_only_the_layers_below_it() {
    for (index, name) in LAYERS.iter().enumerate() {
        for used in dependencies(name)
            .lines()
            .filter_map(|line| line.strip_prefix("subagent-")?.split('.').next())
        {
            assert!(LAYERS[..index].contains(&used), "{name} uses {used}");
        }
    }
    for pure in ["format", "policy", "plan"] {
        assert!(
            !["tokio", "reqwest", "subagent-disk"].iter().any(|io| dependencies(pure).contains(io)),
            "{pure} does I/O"
        );
    }
}

#[test]
fn no_source_file_is_too_long() {
    let files =
        ignore::Walk::new(repository().join("crates")).map(|entry| entry.unwrap().into_path());
    let sources = files.filter(|path| path.extension().is_some_and(|ending| ending == "rs"));
    let long: Vec<_> = sources
        .filter(|path| fs::read_to_string(path).unwrap().lines().count() > MAX_LINES)
        .collect();
    assert!(long.is_empty(), "{long:?}");
}

#[test]
fn the_page_of_rules_is_up_to_date() {
    let path = repository().join("docs/rules.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, subagent_doctor::rules_page()).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == subagent_doctor::rules_page(),
        "run UPDATE_DOCS=1 cargo test"
    );
}
