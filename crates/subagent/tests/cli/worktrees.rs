//! `isolation: worktree`, with the real git.

use std::path::Path;

use crate::support::*;

const ISOLATED: &str = "isolation: worktree";

fn worktree_count(project: &Project) -> usize {
    project.git(&["worktree", "list"]).lines().count() - 1
}

#[test]
fn changes_stay_in_a_worktree_made_from_the_current_head() {
    for way in EVERY_WAY {
        let project = Project::new();
        project.agent("worker", ISOLATED).commit().git(&["checkout", "-qb", "feature"]);
        project.file("feature.txt", "ahead of main").commit();
        project.api.script("worker", [read("feature.txt"), write("new.txt", "new"), say("ok")]);
        let kept = &project.start_worker(way, &["--permission-mode", "acceptEdits"])["worktree"];
        assert_eq!(errors(&project.api.last("worker").results()), [false, false], "{way:?}");
        assert_eq!(kept["base"], project.git(&["rev-parse", "feature"]));
        assert!(Path::new(kept["path"].as_str().unwrap()).join("new.txt").exists());
        assert_eq!(project.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn only_a_worktree_that_is_proved_unchanged_is_removed() {
    let commit = "git -c user.name=t -c user.email=t@example.invalid commit -qm work --allow-empty";
    for (command, is_kept) in [
        ("cat .env", false),
        ("echo more >> .gitignore", true),
        ("echo changed > .env", true),
        ("touch ignored.log", true),
        (commit, true),
        (&format!("git checkout -q --detach && {commit}"), true),
        (&format!("{commit} && git checkout -q --detach HEAD~"), true),
    ] {
        let project = Project::new();
        project
            .file(".gitignore", "*.log\n.env\n")
            .file(".worktreeinclude", ".env")
            .file(".env", "settings")
            .commit();
        assert!(!project.results_of(ISOLATED, BYPASS, [bash(command)])[0].is_error, "{command}");
        assert_eq!(worktree_count(&project), usize::from(is_kept), "{command}");
        assert_eq!(
            project.git(&["branch", "--list", "worktree-*"]).is_empty(),
            !is_kept,
            "{command}"
        );
    }
}

#[test]
fn file_tools_cannot_write_to_the_checkout_and_rules_follow_into_the_worktree() {
    let project = Project::new();
    project.file("secret/a", "x").commit();
    let in_checkout = project.path("escaped").to_string_lossy().into_owned();
    let flags = [BYPASS[0], "--disallowedTools", "Read(./secret/**)"];
    let results = project.results_of(
        ISOLATED,
        &flags,
        [write(&in_checkout, ""), write("../../../escaped", ""), read("secret/a")],
    );
    assert_eq!((errors(&results), project.has("escaped")), (vec![true; 3], false));
    assert!(
        !project.results_of(ISOLATED, &["--allowedTools", "Edit(docs/**)"], [write("docs/a", "")])
            [0]
        .is_error
    );
}

#[test]
fn it_isolates_from_inside_another_worktree_and_says_what_is_uncommitted() {
    let mut project = Project::new();
    project.agent("worker", ISOLATED).commit().git(&["worktree", "add", "-q", "../linked"]);
    project.cwd = project.home.with_file_name("linked");
    project.file("../linked/draft", "uncommitted");
    let in_first_checkout = project.path("escaped").to_string_lossy().into_owned();
    project.api.script(
        "worker",
        [read("draft"), write("made", ""), write(&in_first_checkout, ""), say("ok")],
    );
    assert_has!(
        project.run(&["run", "worker", BYPASS[0]]).exits(0).stderr,
        "uncommitted changes",
        "changes are kept in the worktree"
    );
    assert_eq!(errors(&project.api.last("worker").results()), [true, false, true]);
    assert!(!project.has("../linked/made") && worktree_count(&project) == 2);
}

#[test]
fn without_a_repository_it_fails_and_does_not_fall_back() {
    let project = Project::new();
    assert_has!(
        project.agent("worker", ISOLATED).run(&["run", "worker"]).exits(2).stderr,
        "needs a git repository"
    );
    assert!(project.api.all_requests().is_empty());
}

#[test]
fn many_run_at_once_and_each_lasts_until_its_last_child_ends() {
    let project = Project::new();
    project.agent("worker", "").agent("helper", "background: true").commit();
    project.api.script(
        "main",
        [
            (0..12).map(|_| delegate("worker", "go").with("isolation", "worktree")).collect(),
            say("ok"),
        ],
    );
    project
        .api
        .script("worker", [delegate("helper", "go"), say("ok")])
        .script("helper", [write("late", "").delayed(300), say("ok")]);
    let result = project.run(&["-p", "go", BYPASS[0], "--output-format", "json"]).exits(0).json();
    let has_late_file = |child: &Value| {
        Path::new(child["worktree"]["path"].as_str().unwrap()).join("late").exists()
    };
    assert!(result["subagents"].as_array().unwrap().iter().all(has_late_file));
    assert_eq!((worktree_count(&project), project.has("late")), (12, false));
    assert_has!(
        project.api.last("main").results()[0].text,
        "not merged",
        "(branch worktree-agent-a"
    );
}

#[test]
fn a_model_is_offered_isolation_only_in_a_repository() {
    let project = Project::new();
    let is_offered = || {
        project.run(&["-p", "go"]).exits(0);
        project.api.last("main").has("isolation")
    };
    assert!(!is_offered());
    project.commit();
    assert!(is_offered());
}
