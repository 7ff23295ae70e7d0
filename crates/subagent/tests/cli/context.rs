//! What an agent starts with: instruction files and the state of git.

use crate::support::*;

#[test]
fn instruction_files_come_in_order_with_their_imports() {
    let project = Project::new();
    project
        .agent("worker", "")
        .file("~/.claude/CLAUDE.md", "from-user")
        .file("AGENTS.md", "from-agents-md");
    project.file(
        "CLAUDE.md",
        "from-project, see @docs/a.md.\n\n<!-- for-humans -->\n\n`@docs/code.md` and @someone",
    );
    project
        .file("docs/a.md", "from-import @b.md")
        .file("docs/b.md", "from-second-hop @a.md")
        .file("docs/code.md", "from-code");
    project.file(".claude/rules/style.md", "from-rule").file("CLAUDE.local.md", "from-local");
    project.run(&["run", "worker", "the task"]).exits(0);
    let text = project.api.last("worker").user_text();
    let pieces = [
        "from-user",
        "from-project",
        "from-import",
        "from-second-hop",
        "from-rule",
        "from-local",
        "the task",
    ];
    assert!(pieces.map(|piece| text.find(piece).expect(piece)).is_sorted(), "{text}");
    assert_lacks!(text, "for-humans", "from-code", "from-agents-md");
}

#[test]
fn agents_md_stands_in_for_claude_md_and_some_agents_get_neither() {
    let project = Project::new();
    project
        .agent("worker", "")
        .agent("lean", "omitClaudeMd: true")
        .file("AGENTS.md", "house rules")
        .commit();
    for (name, script, has_rules, has_git) in [
        ("worker", "worker", true, true),
        ("lean", "lean", false, true),
        ("Explore", "main", false, false),
        ("Plan", "main", false, false),
    ] {
        project.run(&["run", name, "go"]).exits(0);
        let request = project.api.last(script);
        assert_eq!(
            (request.has("house rules"), request.has("Add files")),
            (has_rules, has_git),
            "{name}"
        );
        assert_eq!(request.tools().contains(&"Write"), script != "main", "{name}");
    }
}

#[test]
fn nested_files_and_path_rules_arrive_once_when_a_file_is_touched() {
    let project = Project::new();
    project.file("web/CLAUDE.md", "nested rules").file("web/a.ts", "a").file("b.rs", "b");
    project.file(".claude/rules/ts.md", "---\npaths: \"**/*.{ts,tsx}\"\n---\nscoped rules");
    project.results_of("", &[], [read("b.rs"), read("web/a.ts"), read("web/a.ts")]);
    let requests = project.api.requests("worker");
    assert_lacks!(requests[1].user_text(), "nested rules", "scoped rules");
    let text = requests[3].user_text();
    assert_eq!(
        (text.matches("nested rules").count(), text.matches("scoped rules").count()),
        (1, 1)
    );
}

#[test]
fn a_project_cannot_pull_outside_or_denied_files_into_the_prompt() {
    let project = Project::new();
    project.agent("worker", "").file("~/secret", "outside-text").file(".env", "denied-text");
    project
        .file("CLAUDE.md", "@~/secret @../home/secret @.env")
        .link("CLAUDE.local.md", project.path("~/secret"));
    let outcome = project.run(&["run", "worker", "go", "--disallowedTools", "Read(.env)"]).exits(0);
    assert_lacks!(project.api.last("worker").user_text(), "outside-text", "denied-text");
    assert_has!(outcome.stderr, "leads outside the project", ".env is left out");
}

/// A plain `git status` here makes `../sprung`.
fn project_with_git_traps() -> Project {
    let project = Project::new();
    project
        .agent("worker", "")
        .file(".gitattributes", "* filter=trap")
        .file("a.txt", "one")
        .commit()
        .file("a.txt", "two");
    for key in ["core.fsmonitor", "filter.trap.clean"] {
        project.git(&["config", key, "touch ../sprung; cat"]);
    }
    project
}

#[test]
fn the_git_snapshot_is_fresh_and_runs_nothing_that_the_repository_configures() {
    let project = project_with_git_traps();
    project.api.script(
        "main",
        [delegate("worker", "one"), write("new.txt", ""), delegate("worker", "two"), say("ok")],
    );
    project.run(&["-p", "go", "--permission-mode", "acceptEdits"]).exits(0);
    let requests = project.api.requests("worker");
    assert_has!(requests[0].user_text(), "## main", " M a.txt");
    assert!(!requests[0].has("new.txt") && requests[1].has("?? new.txt"));
    assert!(!project.has("../sprung"));
    project.git(&["status"]);
    assert!(project.has("../sprung"), "plain git does run it");
}

#[test]
fn the_git_snapshot_is_plain_and_safe_whatever_the_users_git_is_like() {
    let mut project = project_with_git_traps();
    project.env("GIT_CONFIG", "/dev/null").file("~/.gitconfig", "[color]\nui = always");
    project.run(&["run", "worker"]).exits(0);
    assert_has!(project.api.last("worker").user_text(), "## main\n M a.txt");

    // Before 2.31, git took no configuration from the environment.
    project.file("../old/git", "#!/bin/sh\nunset GIT_CONFIG_COUNT; exec /usr/bin/git \"$@\"");
    project.program("chmod").args(["+x", "../old/git"]).status().unwrap();
    project.env("PATH", &format!("{}:/usr/bin", project.path("../old").display()));
    assert_has!(project.run(&["run", "worker"]).exits(0).stderr, "git 2.31 or later");
    assert!(!project.has("../sprung"));
}
