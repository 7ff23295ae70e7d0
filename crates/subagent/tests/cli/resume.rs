//! Continuing a stored run.

use std::fs;

use crate::support::*;

fn session_of(outcome: &Outcome) -> String {
    outcome.json()["session_id"].as_str().unwrap().to_owned()
}

#[test]
fn a_conversation_goes_on_with_its_history_and_its_model() {
    let mut project = Project::new();
    let url = format!("{}/v1", project.api.url);
    project
        .env("OPENAI_BASE_URL", &url)
        .file("a", "what was read")
        .api
        .script("main", [read("a"), say("first"), say("second"), say("third")]);
    let id = session_of(
        &project.run(&["-p", "one", "--model", "openai/own", "--output-format", "json"]).exits(0),
    );
    assert_eq!(project.run(&["resume", &id]).exits(0).stdout, "first\n");
    assert_eq!(
        project.api.all_requests().len(),
        2,
        "a finished run needs no model to repeat its answer"
    );
    assert_eq!(project.run(&["-p", "two", "--continue"]).exits(0).stdout, "second\n");
    project.cwd = project.home.clone();
    assert_eq!(project.run(&["-p", "three", "--resume", &id[28..]]).exits(0).stdout, "third\n");
    let request = project.api.last("main");
    assert!(request.has("what was read") && request.model() == "own");
    assert_eq!(request.body.to_string().matches("signed-").count(), 3);
    assert_has!(project.run(&["-p", "four", "--continue"]).exits(2).stderr, "none to continue");
    assert_has!(project.run(&["resume", "nonesuch"]).exits(2).stderr, "no run `nonesuch`");
}

#[test]
fn after_a_kill_a_started_call_is_not_run_again_and_a_child_goes_on() {
    let project = Project::new();
    project.agent("worker", "").api.script("main", [delegate("worker", "go"), say("all done")]);
    project.api.script("worker", [bash("echo once >> log; sleep 600"), say("the child's answer")]);
    let mut first = project.spawn(&["-p", "go", BYPASS[0]]);
    wait_until("the command starts", || project.has("log"));
    assert_has!(project.run(&["-p", "--continue"]).exits(2).stderr, "another subagent process");
    first.kill().and_then(|()| first.wait()).unwrap();
    for transcript in project.transcripts() {
        fs::write(&transcript, fs::read_to_string(&transcript).unwrap() + "{\"reply\":{\"torn")
            .unwrap();
    }

    assert_eq!(project.run(&["-p", "--continue", BYPASS[0]]).exits(0).stdout, "all done\n");
    assert_eq!(project.text("log"), "once\n");
    assert_has!(project.api.last("worker").results()[0].text, "outcome unknown");
    project.run(&["-p", "--continue", "thanks"]).exits(0);
    assert_eq!(project.api.last("main").user_text().matches("the child's answer").count(), 1);
    project.assert_no_process_is_left();
}

#[test]
fn a_resumed_agent_has_todays_limits() {
    let project = Project::new();
    project
        .agent("worker", "maxTurns: 1")
        .api
        .script("worker", [write("first", ""), write("second", ""), say("ok")]);
    let stopped = project.run(&["run", "worker", BYPASS[0], "--output-format", "json"]).exits(3);
    assert_has!(stopped.stderr, "subagent resume");
    project
        .agent("worker", "tools: Read")
        .run(&["resume", &session_of(&stopped), BYPASS[0]])
        .exits(0);
    assert!(project.has("first") && !project.has("second"));
    assert_eq!(project.api.last("worker").tools(), ["Read"]);
}

#[test]
fn a_resumed_agent_has_todays_prompt_but_keeps_yesterdays_date() {
    let project = Project::new();
    project.run(&["-p", "one"]).exits(0);
    let (transcript, system) = (&project.transcripts()[0], project.api.last("main").system());
    let date = system.rsplit_once("Date: ").unwrap().1;
    // The fake's signature covers the date, so it has to go with it.
    let earlier = fs::read_to_string(transcript)
        .unwrap()
        .replace(date, "2020-01-01.")
        .replace("signature", "unsigned");
    fs::write(transcript, earlier).unwrap();
    project.run(&["-p", "two", "--continue"]).exits(0);
    assert_has!(project.api.last("main").system(), "2020-01-01");
    project.run(&["-p", "three", "--continue", "--append-system-prompt", "Added."]).exits(0);
    assert_has!(project.api.last("main").system(), "Added.");
}

#[test]
fn a_resumed_agent_returns_to_its_worktree() {
    let project = Project::new();
    project
        .agent("worker", "isolation: worktree\nmaxTurns: 1")
        .commit()
        .api
        .script("worker", [write("draft", "kept"), read("draft")]);
    project.run(&["run", "worker", BYPASS[0]]).exits(3);
    project.run(&["-p", "--continue"]).exits(3);
    project.run(&["-p", "--continue"]).exits(3);
    assert_eq!(project.api.last("worker").results()[1].text, "1\tkept\n");
}

#[test]
fn a_child_that_fails_before_any_output_has_that_in_its_record() {
    let project = Project::new();
    project.agent("worker", "tools: nonsense");
    assert_eq!(project.start_worker(Way::Foreground, &[])["status"], "failed");
    assert_has!(
        fs::read_to_string(&project.transcripts()[0]).unwrap(),
        "\"status\":\"failed\"",
        "`nonsense` not available"
    );
}

#[test]
fn the_way_to_continue_names_the_flags_to_repeat_but_not_their_values() {
    let project = Project::new();
    project.api.script("main", [read("a")]);
    let agents = r#"{"passing": {"description": "Use it.", "prompt": "a secret"}}"#;
    let stopped = project
        .run(&[
            "run",
            "passing",
            "--max-turns",
            "1",
            "--agents",
            agents,
            "--disallowedTools",
            "Bash",
            "--allowedTools",
            "Edit",
        ])
        .exits(3);
    assert_has!(stopped.stderr, ", and the same --allowedTools, --agents\n");
    assert_lacks!(stopped.stderr, "secret");
    assert_has!(project.run(&["-p", "--continue"]).exits(2).stderr, "--agents as JSON");
}

#[test]
fn a_resumed_run_keeps_its_limits_and_loses_its_approvals() {
    let limits: [&[&str]; 7] = [
        &[],
        &["--disallowedTools", "Write"],
        &["--tools", "Read"],
        &["--permission-mode", "plan"],
        &["--settings", "strict.json"],
        &["--config-from", "~/base"],
        &["--plugin-dir", "kit"],
    ];
    for flags in limits {
        let mut project = Project::new();
        let guard = json!({"PreToolUse": [{"matcher": "Write", "hooks": [{"type": "command", "command": "exit 2"}]}]});
        project.agent("worker", "").agent_at("~/base/.claude/agents/a.md", "worker", "tools: Read");
        project
            .settings("strict.json", json!({"permissions": {"deny": ["Write"]}}))
            .settings("kit/hooks/hooks.json", json!({"hooks": guard}));
        project
            .api
            .script("worker", [read("a"), read("a"), write("made", ""), bash("touch ../approved")]);
        let start = [
            "run",
            "worker",
            "--max-turns",
            "1",
            "--allowedTools",
            "Bash",
            "--output-format",
            "json",
        ];
        let id = session_of(&project.run(&[&start, flags].concat()).exits(3));
        project.cwd = project.home.clone();
        project.run(&["resume", &id]).exits(3);
        assert_eq!(project.api.all_requests().len(), 2);
        project
            .run(&[
                "resume",
                &id,
                "--max-turns",
                "2",
                "--allowedTools",
                "Write",
                "--disallowedTools",
                "Grep",
            ])
            .exits(3);
        assert_eq!(
            (project.has("made"), project.has("../approved")),
            (flags.is_empty(), false),
            "{flags:?}"
        );
        project.run(&["resume", &id]).exits(3);
        assert!(!project.api.last("worker").tools().contains(&"Grep"));
    }
}

#[test]
fn settings_given_as_json_are_not_stored_and_must_be_given_again() {
    let project = Project::new();
    let settings = r#"{"env": {"TOKEN": "a secret"}, "permissions": {"deny": ["Write"]}}"#;
    project.run(&["-p", "one", "--settings", settings]).exits(0);
    assert_lacks!(fs::read_to_string(&project.transcripts()[0]).unwrap(), "a secret");
    assert_has!(project.run(&["-p", "two", "--continue"]).exits(2).stderr, "--settings '{}'");
    project
        .file("other.json", "{}")
        .run(&["-p", "two", "--continue", "--settings", "other.json"])
        .exits(2);
    project.run(&["-p", "two", "--continue", "--settings", "{}"]).exits(0);
}

#[test]
fn a_later_model_is_kept_and_so_is_a_mode_that_is_stricter_than_the_settings() {
    let project = Project::new();
    project.settings(
        "~/.claude/settings.json",
        json!({"permissions": {"defaultMode": "bypassPermissions"}}),
    );
    project.api.script("main", [say("one"), say("two"), write("../outside", ""), say("three")]);
    project.run(&["-p", "one", "--permission-mode", "acceptEdits"]).exits(0);
    project.run(&["-p", "two", "--continue", "--model", "haiku"]).exits(0);
    project.run(&["-p", "three", "--continue"]).exits(0);
    assert!(project.api.last("main").model().contains("haiku") && !project.has("../outside"));
}
