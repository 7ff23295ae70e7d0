//! Pools, children, modes and rules, as the gate enforces them.

use crate::support::*;

#[test]
fn an_unlisted_tool_is_not_sent_and_is_refused_when_called() {
    for format in BOTH_FORMATS {
        for keys in [
            "tools: Read",
            "disallowedTools: write, bash",
            "tools: []",
            "tools: Read, Write\ndisallowedTools: \"*\"",
        ] {
            let project = Project::speaking(format);
            let results = project.results_of(keys, BYPASS, [write("a", "x"), bash("touch b")]);
            assert_eq!(errors(&results), [true, true], "{keys}");
            assert_has!(results[0].text, "Denied", "worker.md:");
            assert!(!project.has("a") && !project.has("b"));
            assert!(
                !project
                    .api
                    .last("worker")
                    .tools()
                    .iter()
                    .any(|tool| ["Write", "Bash"].contains(tool))
            );
        }
    }
}

#[test]
fn a_list_that_resolves_to_nothing_fails_the_launch() {
    let project = Project::new();
    for (tools, named) in
        [("codebase, fetch", "`codebase`, `fetch`"), ("Read, mcp__db__query", "`mcp__db__query`")]
    {
        project.agent("worker", &format!("tools: {tools}"));
        assert_has!(project.run(&["run", "worker", "go"]).exits(2).stderr, "worker.md:4", named);
    }
    project.agent("worker", "tools: Read, Raed, LSP");
    assert_has!(
        project.run(&["run", "worker", "go"]).exits(0).stderr,
        "`Raed` is not a tool (did you mean `Read`?)",
        "`LSP` not available"
    );
}

#[test]
fn scopes_are_enforced_in_both_lists() {
    let project = Project::new();
    project.file("docs/a", "public words").file("src/b", "private words").commit();
    let search = call("Grep", json!({"pattern": "words"}));
    let calls = [
        read("docs/a"),
        read("src/b"),
        search,
        bash("git diff"),
        bash("git diff; touch x"),
        bash("git diff --stat"),
    ];
    let results = project.results_of(
        "tools: Read(docs/**), Grep, Bash(git diff:*)\ndisallowedTools: Bash(git diff --stat)",
        BYPASS,
        calls,
    );
    assert_eq!(errors(&results), [false, true, false, false, true, true]);
    assert_eq!(results[2].text, "docs/a");
    assert!(!project.has("x"));
}

#[test]
fn with_nobody_to_ask_a_question_is_a_denial_that_names_the_flag() {
    let project = Project::new();
    project.agent("worker", "tools: Read, Write");
    project.api.script("worker", [write("out/a.txt", "x"), say("done")]);
    let outcome = project.run(&["run", "worker", "go"]).exits(4);
    assert_has!(outcome.stderr, "add --allowedTools 'Write'", "--allowedTools 'Edit(./out/a.txt)'");
    assert!(!project.has("out/a.txt") && outcome.stdout == "done\n");
    project.run(&["run", "worker", "go", "--allowedTools", "Edit(./out/a.txt)"]).exits(0);
    assert!(project.has("out/a.txt"));
}

#[test]
fn denials_follow_links_and_filter_searches() {
    let project = Project::new();
    project.file("secrets/key", "words").file("open", "words").file("~/outside", "words");
    project
        .link("shortcut", "secrets")
        .link("out", project.path("~/outside"))
        .link("dangling", project.path("~/planted"));
    project
        .settings(".claude/settings.json", json!({"permissions": {"deny": ["Read(secrets/**)"]}}));
    let searches =
        [call("Grep", json!({"pattern": "words"})), call("Glob", json!({"pattern": "**/key"}))];
    let calls = [
        read("shortcut/key"),
        read("out"),
        write("dangling", "x"),
        write("secrets/key", "x"),
        write(".claude/settings.json", "{}"),
    ];
    let results = project.results_of(
        "",
        &["--permission-mode", "acceptEdits"],
        searches.into_iter().chain(calls),
    );
    assert_eq!((results[0].text.as_str(), results[1].text.as_str()), ("open", "No files match."));
    assert_eq!(errors(&results[2..]), [true; 5]);
    assert!(!project.has("~/planted"));
}

/// Whether a child with `Write` gets to write under a parent with these keys.
fn child_writes(parent_keys: &str, flags: &[&str]) -> bool {
    let project = Project::new();
    project.agent("middle", "tools: Agent, Write").agent("writer", "tools: Write");
    project
        .api
        .script("middle", [delegate("writer", "go"), say("ok")])
        .script("writer", [write("made", "x"), say("ok")]);
    project.results_of(
        parent_keys,
        &[flags, &["--permission-mode", "acceptEdits"]].concat(),
        [delegate("middle", "go")],
    );
    project.has("made")
}

#[test]
fn a_child_gains_only_where_its_parent_or_the_user_says_so() {
    for (parent, flags, writes) in [
        ("tools: Read, Agent", &[][..], false),
        ("tools: Write(docs/**), Agent", &[], false),
        ("tools: Read, Agent(m*)", &[], false),
        ("disallowedTools: Write", &[], false),
        ("tools: Agent(middle)\ndisallowedTools: Edit(made)", &[], false),
        ("tools: Agent(other), Write", &[], false),
        ("tools: Agent(middle)\npermissionMode: plan", &[], false),
        ("", &["--disallowedTools", "Agent(writer)"], false),
        ("", &["--tools", "Agent,Read"], false),
        ("tools: Agent(middle)", &[], true),
        ("tools: Edit, Agent", &[], true),
        ("tools: Read, Agent", &["--allowedTools", "Agent(middle)"], true),
    ] {
        assert_eq!(child_writes(parent, flags), writes, "{parent} {flags:?}");
    }
}

#[test]
fn the_stricter_mode_wins_and_only_a_trusted_file_loosens_an_unstated_one() {
    for (in_file, flags, writes) in [
        ("acceptEdits", &[][..], false),
        ("acceptEdits", &["--trust"], true),
        ("auto", &["--trust"], true),
        ("acceptEdits", &["--trust", "--permission-mode", "default"], false),
        ("plan", &["--allowedTools", "Write"], false),
        ("default", BYPASS, false),
        ("acceptEdits", BYPASS, true),
        ("dontAsk", &["--allowedTools", "Write"], true),
    ] {
        let project = Project::new();
        project.results_of(&format!("permissionMode: {in_file}"), flags, [write("made", "x")]);
        assert_eq!(project.has("made"), writes, "{in_file} {flags:?}");
    }
    let project = Project::new();
    let results = project.results_of(
        "permissionMode: bypassPermissions",
        &["--trust"],
        [write("made", "x"), write("~/made", "x")],
    );
    assert_eq!(errors(&results), [false, true]);
}

#[test]
fn settings_combine_with_deny_over_ask_over_allow() {
    let mut project = Project::new();
    project.commit().settings(
        "~/.claude/settings.json",
        json!({"model": "haiku", "permissions": {"allow": ["Edit"]}}),
    );
    project.settings(
        ".claude/settings.json",
        json!({"model": "opus", "permissions": {"deny": ["Edit(/app/denied)"]}}),
    );
    project.settings(
        ".claude/settings.local.json",
        json!({"model": "fable", "permissions": {"ask": ["Edit(asked)"]}}),
    );
    project.file("app/.keep", "").agent("worker", "");
    project.cwd = project.path("app");
    let calls = || ["allowed", "asked", "denied"].map(|name| write(name, "x"));
    assert_eq!(errors(&project.results_of("", &["--trust"], calls())), [false, true, true]);
    assert_eq!(project.api.last("worker").model(), "claude-fable-5-2");
    project.results_of("", &["--trust", "--settings", r#"{"model": "sonnet"}"#], []);
    assert_eq!(project.api.last("worker").model(), "claude-sonnet-5-6");

    let managed = project.path("~/managed");
    project.env("SUBAGENT_MANAGED_DIR", &managed.to_string_lossy());
    project.settings(
        "~/managed/managed-settings.d/a.json",
        json!({"permissions": {"disableBypassPermissionsMode": "disable"}}),
    );
    assert_has!(
        project.run(&["-p", "go", BYPASS[0]]).exits(2).stderr,
        "a.json disables bypassPermissions"
    );
}

#[test]
fn home_is_not_a_working_directory() {
    let mut project = Project::new();
    project.file("~/diary", "private").api.script("main", [read("diary"), say("ok")]);
    project.cwd = project.home.clone();
    assert_has!(project.run(&["-p", "go"]).exits(0).stderr, "not a working directory");
    assert!(!project.api.last("main").has("private"));
}

#[test]
fn provider_keys_reach_no_shell() {
    let mut project = Project::new();
    project
        .env("OWN_KEY", KEY)
        .env("HARMLESS", "kept")
        .config("[providers.own]\nbase_url = 'http://127.0.0.1:1'\napi_key_env = 'OWN_KEY'");
    let results = project.results_of("", BYPASS, [bash("env; cat /proc/$PPID/environ")]);
    assert_has!(results[0].text, "HARMLESS=kept");
    assert_lacks!(results[0].text, KEY);
}
