//! Each message names the file, line or flag, and the way out.

use crate::support::*;

#[test]
fn an_unknown_agent_comes_with_the_nearest_names() {
    let project = Project::new();
    project.agent("code-reviewer", "");
    for arguments in [
        &["run", "code-reveiwer"][..],
        &["run", "reviewer"],
        &["--agent", "code-reveiwer", "-p", "go"],
        &["-p", "@code-reveiwer go"],
    ] {
        assert_has!(
            project.run(arguments).exits(2).stderr,
            "The nearest: `code-reviewer`",
            "subagent list"
        );
    }
    assert!(project.api.all_requests().is_empty());
}

#[test]
fn bad_flags_are_named() {
    let project = Project::new();
    for (flag, value, expected) in [
        ("--agents", "{\"a\": {\"prompt\": }}", "--agents:1:18"),
        ("--agents", "{\"a\": {\"description\": \"d\"}}", "`a` has no `prompt`"),
        ("--agents", "{\"a\": {\"prompt\": \"\", \"maxTurns\": 0}}", "in `a`, `maxTurns`"),
        ("--agents", "missing.json", "neither a JSON object nor a file"),
        ("--permission-mode", "redonly", "plan, dontAsk"),
        ("--disallowedTools", "Wirte", "did you mean `Write`"),
        ("--disallowedTools", "Bash(rm *", "parentheses"),
        ("--tools", "Raed", "did you mean `Read`"),
        ("--model", "olama/x", "no provider `olama`"),
        ("--add-dir", "nowhere", "not a folder"),
    ] {
        assert_has!(project.run(&["-p", "go", flag, value]).exits(2).stderr, flag, expected);
    }
    assert_has!(project.run(&["-p"]).exits(2).stderr, "needs a prompt");
    assert_has!(project.pipe(&"x".repeat(11 << 20), &["-p"]).exits(2).stderr, "over 10 MiB");
}

#[test]
fn broken_settings_stop_the_run() {
    for (path, text, expected) in [
        (
            ".claude/settings.json",
            "{\n  \"model\": \"opus\",\n}",
            ".claude/settings.json:3:1: trailing comma",
        ),
        (
            "~/.claude/settings.json",
            "{\"permissions\": {\n\"deny\": \"Bash\"}}",
            "~/.claude/settings.json:2:",
        ),
        (".claude/settings.json", "{\"permisions\": {}}", "did you mean `permissions`"),
        (".claude/settings.json", "{\"deny\": [\"Bash\"]}", "move it into `permissions`"),
        (
            "~/.config/subagent/config.toml",
            "[limits]\nmax_turn = 3",
            "config.toml:2:1: unknown field `max_turn`",
        ),
    ] {
        let project = Project::new();
        assert_has!(project.file(path, text).run(&["-p", "go"]).exits(2).stderr, expected);
    }
    Project::new()
        .file(".claude/settings.json", "\u{feff}{\"theme\": 1}\r\n")
        .file(".claude/settings.local.json", "")
        .run(&["-p", "go"])
        .exits(0);
}

#[test]
fn no_model_gets_three_lines_on_how_to_have_one() {
    let mut project = Project::new();
    let message = project
        .env("ANTHROPIC_BASE_URL", "")
        .env("ANTHROPIC_API_KEY", "")
        .run(&["-p", "go"])
        .exits(2)
        .stderr;
    assert_has!(message, "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "ollama/");
    assert_eq!(message.lines().count(), 3);
}

#[test]
fn a_refused_key_is_named_but_not_shown() {
    let mut project = Project::new();
    let message =
        project.env("ANTHROPIC_API_KEY", "a-wrong-secret").run(&["-p", "go"]).exits(1).stderr;
    assert_has!(message, "refused the key in ANTHROPIC_API_KEY");
    assert_lacks!(message, "a-wrong-secret", "retries");
}

#[test]
fn an_unreachable_server_is_named_with_its_variable() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut project = Project::new();
    let message = project
        .env("ANTHROPIC_BASE_URL", &format!("http://me:hunter2@{closed}"))
        .run(&["-p", "go"])
        .exits(1)
        .stderr;
    assert_has!(message, format!("cannot reach http://{closed}"), "ANTHROPIC_BASE_URL");
    assert_lacks!(message, "hunter2");
}

#[test]
fn a_closed_pipe_stops_the_run_without_a_panic() {
    let project = Project::new();
    project.api.script("main", [read("a").delayed(50)]);
    for arguments in [&["-p", "go", "--output-format", "stream-json"][..], &["list"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let outcome = project
            .finish(project.program(BINARY).args(arguments).stdout(writer).spawn().unwrap())
            .exits(1);
        assert_has!(outcome.stderr, "stdout was closed");
    }
    assert!(project.api.all_requests().len() < 3);
}

#[test]
fn a_signal_stops_the_run_with_its_status() {
    for (signal, code) in [("-INT", 130), ("-TERM", 143)] {
        let project = Project::new();
        project.api.script("main", [say("so far").and(bash("touch started; sleep 60"))]);
        let child = project.spawn(&["-p", "go", "--allowedTools", "Bash"]);
        wait_until("the command starts", || project.has("started"));
        project.program("kill").args([signal, &child.id().to_string()]).status().unwrap();
        assert_eq!(project.finish(child).exits(code).stdout, "so far\n");
    }
}

#[test]
fn a_file_that_did_not_load_is_pointed_to_with_its_cause() {
    let project = Project::new();
    project.file(".claude/agents/a.md", "---\rname: worker\rdescription: Use it.\r---\rBody\r");
    assert_has!(project.run(&["run", "worker"]).exits(2).stderr, "why some files did not load");
    assert_has!(project.run(&["list"]).stdout, "carriage return");
}
