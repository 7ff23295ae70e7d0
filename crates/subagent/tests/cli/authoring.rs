//! `explain`, `new` and `test`.

use crate::support::*;

#[test]
fn explain_shows_what_a_run_then_sends_and_runs_nothing() {
    let mut project = Project::new();
    project
        .agent_at("~/.claude/agents/old.md", "worker", "")
        .file("CLAUDE.md", "house rules")
        .file(".claude/skills/s/SKILL.md", "!`touch ran`");
    project.settings("~/.claude.json", json!({"mcpServers": {"db": crate::mcp::server("db")}}));
    project.agent("worker", "tools: Read, Bash(git diff:*), Write, Agent, mcp__db\ndisallowedTools: Write\nmodel: haiku\nskills: s");
    project.env("ANTHROPIC_API_KEY", "");
    let plan = project.run(&["explain", "worker", "--json"]).exits(0).json();
    let text = project.run(&["explain", "worker"]).exits(0).stdout;
    assert!(
        project.api.all_requests().is_empty()
            && !project.has("db.log")
            && !project.has("~/.local/state")
    );
    assert_has!(
        text,
        "~/.claude/agents/old.md",
        "claude-haiku-5-5  .claude/agents/worker.md:6",
        "denied by `Write` (.claude/agents/worker.md:5)"
    );
    assert_has!(
        text,
        "scratch layer",
        "Cut to this agent's tools: Explore",
        "instructions: CLAUDE.md",
        "preloaded skill: s"
    );

    project.run(&["run", "worker"]).exits(0);
    let request = project.api.last("worker");
    let explained: Vec<_> = plan["tools"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|tool| tool["available"] == true)
        .map(|tool| tool["name"].as_str().unwrap())
        .collect();
    let mut sent: Vec<_> =
        request.tools().into_iter().filter(|tool| !tool.starts_with("mcp__")).collect();
    sent.sort_unstable();
    assert_eq!((explained, &plan["mcp_servers"]), (sent, &json!(["db"])));
    assert_eq!(plan["context"][0]["tokens"], request.system().len().div_ceil(4));
}

#[test]
fn explain_says_why_a_name_did_not_load() {
    let project = Project::new();
    project.file(".claude/agents/scout.md", "---\nname: scout\n").agent("blocked", "maxTurns: 0");
    assert_has!(project.run(&["explain", "scout"]).exits(2).stderr, "scout.md", "never closed");
    assert_has!(project.run(&["explain", "blocked"]).exits(2).stderr, "blocked.md:4");
}

#[test]
fn new_writes_a_file_that_passes_doctor_and_never_overwrites() {
    let project = Project::new();
    assert_eq!(
        project.run(&["new", "log-reader"]).exits(0).stdout,
        ".claude/agents/log-reader.md\n"
    );
    project
        .run(&[
            "new",
            "fixer",
            "--user",
            "--when",
            "a build fails: see #1 --- now",
            "--tools",
            "read,edit",
            "--max-turns",
            "5",
        ])
        .exits(0);
    assert_eq!(project.run(&["doctor", "--format", "json"]).json()["findings"], json!([]));
    assert_has!(
        project.text("~/.claude/agents/fixer.md"),
        "tools: Read, Edit\nmaxTurns: 5",
        "NOT for"
    );
    assert_has!(project.run(&["list", "--json"]).stdout, "Use when a build fails: see #1 --- now.");
    project.file(".claude/agents/draft.md", "mine");
    for name in ["draft", "fixer", "../up", "Upper", "explore"] {
        project.run(&["new", name]).exits(2);
    }
    assert_eq!(project.text(".claude/agents/draft.md"), "mine");
}

#[test]
fn new_asks_on_a_terminal() {
    let project = Project::new();
    let mut terminal = project.in_terminal(&["new", "checker", "--role", "You check."]);
    for (question, answer) in [
        ("agent when", "a migration changes"),
        ("not for", ""),
        ("tools", "Read"),
        ("answer with", "one line"),
    ] {
        terminal.exp_string(question).and_then(|_| terminal.send_line(answer)).unwrap();
    }
    terminal.exp_eof().unwrap();
    assert_has!(
        project.text(".claude/agents/checker.md"),
        "Use when a migration changes.",
        "tools: Read\n",
        "You check.",
        "with one line"
    );
}

#[test]
fn routing_tests_ask_the_model_once_and_name_who_took_the_request() {
    let project = Project::new();
    project.agent("scout", "").agent("other", "").file(
        ".claude/agents/scout.test.yaml",
        "routed:\n  - find: a\n  - steal <b>\nnotRouted: chat",
    );
    project.api.respond("main", |request| match request.user_text().rsplit('\n').next().unwrap() {
        "find: a" => delegate("Scout", "go"),
        "chat" => say("hello"),
        _ => delegate("other", "go"),
    });
    let arguments = ["test", "--repeat", "2", "--junit", "out.xml"];
    let report = project.run(&arguments).exits(1).stdout;
    assert_has!(
        report,
        "ok   scout gets \"find: a\"",
        "FAIL scout gets \"steal <b>\"",
        "it went to other (2 of 2)",
        "2 passed, 1 failed"
    );
    assert_has!(project.text("out.xml"), "tests=\"3\" failures=\"1\"", "steal &lt;b&gt;");
    assert!(
        project.api.all_requests().len() == 6
            && project.api.last("main").has("- other: Use for other work.")
    );

    assert_has!(project.run(&arguments).exits(1).stdout, "(0 new tokens)");
    assert_eq!(project.api.all_requests().len(), 6);
    project.agent("third", "").run(&["test"]).exits(1);
    assert_eq!(project.api.all_requests().len(), 9, "a changed listing is a new request");
}

#[test]
fn task_tests_run_in_a_scratch_copy_and_check_answer_tools_and_files() {
    let project = Project::new();
    project.agent("fixer", "tools: Read, Write, Bash").file("code", "original").commit();
    let suite = "tasks:\n  - task: fix\n    files: {input: given}\n    answerHas: FIXED\n    uses: [read, Bash]\n    changes: [code, by-shell]\n\
        \x20 - task: fix\n    answerLacks: fixed\n    answerMatches: ^no\n    neverUses: Write\n    changes: []";
    project.file(".claude/agents/fixer.test.yaml", suite);
    project.api.script(
        "fixer",
        [read("input").and(write("code", "changed")).and(bash("touch by-shell")), say("fixed it")],
    );
    let report = project.run(&["test", "fixer"]).exits(1).stdout;
    assert_has!(
        report,
        "ok   fixer",
        "the answer has \"fixed\"",
        "does not match /^no/",
        "it used Write",
        "it changed {\"by-shell\", \"code\"}, not {}"
    );
    assert!(
        project.text("code") == "original" && !project.has("by-shell") && !project.has("input")
    );
    assert_has!(project.run(&["test"]).exits(1).stdout, "(0 new tokens)");
}

#[test]
fn neither_the_model_nor_a_hook_is_pointed_at_the_real_project() {
    let project = Project::new();
    let hook =
        json!({"type": "command", "command": "sh \"$CLAUDE_PROJECT_DIR/.claude/hooks/tidy.sh\""});
    project
        .settings(".claude/settings.json", json!({"hooks": {"SubagentStop": [{"hooks": [hook]}]}}));
    project
        .file(".claude/hooks/tidy.sh", "touch link/here \"$CLAUDE_PROJECT_DIR/there\"")
        .link("link", &project.root)
        .file(".claude/hooks/tracked.sh", "")
        .file("own.json", "{}")
        .file(".gitignore", "tidy.sh\nown.json")
        .file("CLAUDE.md", "house rules");
    project
        .agent("fixer", "")
        .file(".claude/agents/fixer.test.yaml", "tasks: [{task: go, changes: [here, there]}]");
    project.run(&["test", "--trust", "--settings", "own.json"]).exits(0);
    assert!(!project.has("here") && !project.has("there"));
    let request = project.api.last("fixer");
    assert!(request.has("from=\"CLAUDE.md\"") && !request.has(&project.root.to_string_lossy()));

    project.api.script("fixer", [read("/etc/hostname"), say("no")]);
    project.file(".claude/agents/fixer.test.yaml", "tasks: [{task: read it, uses: Read}]");
    assert_has!(
        project.run(&["test"]).exits(1).stdout,
        "never used Read",
        "denied Read /etc/hostname"
    );
}

#[test]
fn a_test_grants_no_trust_and_a_bad_suite_is_named() {
    let project = Project::new();
    project
        .agent("fixer", "")
        .settings(".claude/settings.json", json!({"permissions": {"allow": ["Edit"]}}));
    project
        .file(".claude/agents/fixer.test.yaml", "tasks: [{task: go}]")
        .api
        .script("fixer", [write("~/escaped", ""), say("ok")]);
    project.run(&["test"]).exits(0);
    assert!(!project.has("~/escaped"));
    for (suite, fault) in [
        ("routd: [a]", "unknown field `routd`"),
        ("routed: [a\nb: c", "line 2"),
        ("tasks: [{task: a, files: {../x: y}}]", "inside the project"),
    ] {
        assert_has!(
            project.file(".claude/agents/fixer.test.yaml", suite).run(&["test"]).exits(2).stderr,
            "fixer.test.yaml",
            fault
        );
    }
}

#[test]
fn the_examples_tests_are_readable_and_can_fail() {
    let project = Project::new();
    project
        .program("cp")
        .arg("-R")
        .arg(crate::workspace::repository().join("examples/shop/."))
        .arg(".")
        .status()
        .unwrap();
    assert_has!(project.run(&["test"]).exits(1).stdout, "3 passed, 7 failed");
}

#[test]
fn one_budget_covers_all_the_checks() {
    let project = Project::new();
    let requests: Vec<_> = (0..20).map(|n| format!("request {n}")).collect();
    project.agent("scout", "").file(
        ".claude/agents/scout.test.yaml",
        json!({"notRouted": requests, "tasks": [{"task": "go"}]}).to_string(),
    );
    // Each reply costs just over 0.20, and four are on their way at once.
    project.api.script("main", [say("no").costing(100_000)]);
    assert_has!(
        project.run(&["test", "--max-budget-usd", "0.5"]).exits(3).stdout,
        "budget of $0.5"
    );
    assert!((3..=6).contains(&project.api.all_requests().len()));
}
