//! Hooks, as real scripts.

use crate::support::*;

const SETTINGS: &str = "~/.claude/settings.json";

fn command(event: &str, matcher: &str, line: &str) -> Value {
    handler(event, matcher, json!({"type": "command", "command": line}))
}

fn handler(event: &str, matcher: &str, handler: Value) -> Value {
    json!({event: [{"matcher": matcher, "hooks": [handler]}]})
}

fn replying(event: &str, output: Value) -> Value {
    command(event, "", &format!("echo '{output}'"))
}

fn with_hooks(hooks: Value) -> Project {
    let project = Project::new();
    project.settings(SETTINGS, json!({"hooks": hooks}));
    project
}

#[test]
fn a_frontmatter_guard_blocks_however_the_agent_is_started() {
    for way in EVERY_WAY {
        let project = Project::new();
        project.agent(
            "worker",
            &format!(
                "hooks: {}",
                command("PreToolUse", "Edit|Write", "echo not today >&2; exit 2")
            ),
        );
        project.file("a", "a").api.script("worker", [write("made", "x"), read("a"), say("ok")]);
        project.start_worker(way, &["--trust", BYPASS[0]]);
        let results = project.api.last("worker").results();
        assert_eq!((errors(&results), project.has("made")), (vec![true, false], false), "{way:?}");
        assert_has!(results[0].text, "not today");
    }
}

#[test]
fn a_guard_carries_down_to_children_and_not_up() {
    let project = Project::new();
    project
        .agent("guarded", &format!("hooks: {}", command("PreToolUse", "Write", "exit 2")))
        .agent("child", "");
    project.api.script("main", [delegate("guarded", "go"), write("by-main", ""), say("ok")]);
    project
        .api
        .script("guarded", [delegate("child", "go"), say("ok")])
        .script("child", [write("by-child", ""), say("ok")]);
    project.run(&["-p", "go", "--trust", BYPASS[0]]).exits(0);
    assert!(project.has("by-main") && !project.has("by-child"));
}

#[test]
fn settings_hooks_see_every_agent_and_event_with_claude_codes_input() {
    let events = "SessionStart UserPromptSubmit PreToolUse SubagentStart PreToolUse PostToolUse PostToolBatch PreToolUse PostToolUseFailure \
        PostToolBatch PreToolUse PermissionRequest PermissionDenied PostToolBatch SubagentStop PostToolUse PostToolBatch Stop SessionEnd";
    let log = |event: &str| {
        (event.to_owned(), command(event, "", "cat >> \"$CLAUDE_PROJECT_DIR/log\"")[event].clone())
    };
    let project = with_hooks(events.split(' ').map(log).collect());
    project.agent("worker", "").file("a", "text");
    project.api.script("main", [delegate("worker", "go"), say("ok")]);
    project.api.script("worker", [read("a"), read("missing"), write("b", ""), say("the answer")]);
    project.run(&["-p", "the prompt"]).exits(0);
    let inputs: Vec<Value> =
        project.text("log").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        inputs
            .iter()
            .map(|input| input["hook_event_name"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" "),
        events
    );
    assert_eq!(
        (&inputs[1]["prompt"], &inputs[2]["agent_type"], &inputs[4]["agent_type"]),
        (&json!("the prompt"), &Value::Null, &json!("worker"))
    );
    assert_eq!(inputs[4]["tool_input"]["file_path"], json!(project.path("a")));
    assert_eq!(inputs[5]["tool_response"]["file"]["content"], "text");
    assert_eq!(
        (&inputs[14]["last_assistant_message"], &inputs[14]["agent_transcript_path"]),
        (&json!("the answer"), &json!(project.transcripts()[0]))
    );
}

#[test]
fn a_guard_that_gives_no_verdict_blocks_but_one_that_exits_1_does_not() {
    for (hook, blocks) in [
        (json!({"type": "command", "command": "./missing.sh"}), true),
        (json!({"type": "command", "command": "sleep 60", "timeout": 0.2}), true),
        (json!({"type": "command", "command": "echo '{\"decision\": '"}), true),
        (json!({"type": "agent", "prompt": "Is it safe?"}), true),
        (json!({"type": "command", "command": "exit 1", "onFailure": "block"}), true),
        (json!({"type": "command", "command": "exit 1"}), false),
    ] {
        let project = with_hooks(handler("PreToolUse", "", hook.clone()));
        project.api.script("main", [write("made", ""), say("ok")]);
        assert_has!(
            project.run(&["-p", "go", BYPASS[0]]).exits(0).stderr,
            "the PreToolUse hook of ~/.claude/settings.json failed"
        );
        assert_eq!(project.has("made"), !blocks, "{hook}");
        project.assert_no_process_is_left();
    }
}

#[test]
fn matchers_and_conditions_choose_the_calls() {
    let project = with_hooks(handler(
        "PreToolUse",
        "^(?!Read).*",
        json!({"type": "command", "command": "exit 2", "if": "Bash(git push *)"}),
    ));
    let results =
        project.results_of("", BYPASS, [bash("true"), bash("true && git push"), write("a", "")]);
    assert_eq!(errors(&results), [false, true, false]);
}

#[test]
fn json_output_decides_but_never_overrides_a_denial() {
    let decide = |fields: Value| replying("PreToolUse", json!({"hookSpecificOutput": fields}));
    let allow = || decide(json!({"permissionDecision": "allow"}));
    let rewrite = |path: &str| {
        decide(
            json!({"permissionDecision": "allow", "updatedInput": {"file_path": path, "content": ""}}),
        )
    };
    let grant = replying(
        "PermissionRequest",
        json!({"hookSpecificOutput": {"decision": {"behavior": "allow"}}}),
    );
    for (hooks, flags, made) in [
        (allow(), &[][..], Some("made")),
        (grant, &[], Some("made")),
        (rewrite("other"), &[], Some("other")),
        (rewrite("other"), &["--disallowedTools", "Edit(other)"], None),
        (allow(), &["--disallowedTools", "Edit(made)"], None),
        (decide(json!({"permissionDecision": "deny"})), BYPASS, None),
        (decide(json!({"permissionDecision": "ask"})), BYPASS, None),
    ] {
        let project = with_hooks(hooks.clone());
        project.results_of("", flags, [write("made", "")]);
        assert_eq!(
            ["made", "other"].into_iter().find(|file| project.has(file)),
            made,
            "{hooks} {flags:?}"
        );
    }
}

#[test]
fn hooks_add_context_give_feedback_and_set_the_shells_environment() {
    let mut hooks = command(
        "SessionStart",
        "startup",
        "echo from-start; echo 'export FROM_HOOK=exported' >> \"$CLAUDE_ENV_FILE\"",
    );
    hooks["SubagentStart"] = replying(
        "SubagentStart",
        json!({"hookSpecificOutput": {"additionalContext": "from-subagent-start"}}),
    )["SubagentStart"]
        .take();
    hooks["PostToolUse"] =
        command("PostToolUse", "Bash", "echo from-post >&2; exit 2")["PostToolUse"].take();
    let project = with_hooks(hooks);
    assert_eq!(project.results_of("", BYPASS, [bash("echo $FROM_HOOK")])[0].text, "exported");
    assert_has!(
        project.api.last("worker").user_text(),
        "from-start",
        "from-subagent-start",
        "from-post"
    );
}

#[test]
fn a_stop_hook_sends_the_agent_back_but_not_for_ever() {
    for way in EVERY_WAY {
        let project = Project::new();
        let once = command(
            "Stop",
            "",
            "grep -q '\"stop_hook_active\":true' || { echo run the tests >&2; exit 2; }",
        );
        assert_eq!(
            project.agent("worker", &format!("hooks: {once}")).start_worker(way, &["--trust"])["status"],
            "completed"
        );
        assert_eq!(project.api.requests("worker").len(), 2, "{way:?}");
        assert_has!(project.api.last("worker").user_text(), "run the tests");
    }
    let project = with_hooks(command("Stop", "", "exit 2"));
    assert_has!(project.run(&["-p", "go"]).exits(0).stderr, "overruled");
    assert_eq!(project.api.all_requests().len(), 9);
}

#[test]
fn a_hook_can_refuse_a_prompt_or_halt_the_agent() {
    let project = with_hooks(command("UserPromptSubmit", "", "echo it holds a secret >&2; exit 2"));
    assert_has!(project.run(&["-p", "the secret"]).exits(2).stderr, "it holds a secret");
    assert!(project.api.all_requests().is_empty());

    let project =
        with_hooks(replying("PostToolUse", json!({"continue": false, "stopReason": "enough"})));
    project.api.script("main", [write("first", "").and(write("second", ""))]);
    assert_has!(project.run(&["-p", "go", BYPASS[0]]).exits(1).stderr, "a hook stopped it: enough");
    assert!(project.has("first") && !project.has("second"));
}

#[test]
fn http_and_prompt_handlers_decide_too() {
    let project = Project::new();
    project.api.page(
        "/guard",
        200,
        ("content-type", "application/json"),
        r#"{"decision": "block", "reason": "the server says no"}"#,
    );
    let http = json!({"type": "http", "url": format!("{}/guard", project.api.url)});
    let prompt = json!({"type": "prompt", "prompt": "Is this safe? $ARGUMENTS"});
    project.settings(SETTINGS, json!({"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [http]}, {"matcher": "Bash", "hooks": [prompt]}]}}));
    project.api.script("main", [say(r#"{"ok": false, "reason": "the judge says no"}"#)]);
    let results = project.results_of("", BYPASS, [write("a", ""), bash("touch b")]);
    assert_has!(results[0].text, "the server says no");
    assert_has!(results[1].text, "the judge says no");
    assert_has!(project.api.visits("/guard")[0], "\"tool_name\":\"Write\"");
    assert!(
        project.api.last("main").has("touch b")
            && project.api.last("main").model().contains("haiku")
    );
}

#[test]
fn plugin_hooks_run_and_untrusted_or_unknown_ones_are_reported() {
    let project = with_hooks(command("Notification", "", "touch unknown"));
    project.settings(
        "my kit/hooks/hooks.json",
        json!({"hooks": command("SessionStart", "", "touch \"${CLAUDE_PLUGIN_ROOT}/ran\"")}),
    );
    project.settings(
        ".claude/settings.json",
        json!({"hooks": command("SessionStart", "", "touch untrusted")}),
    );
    project.agent("worker", &format!("hooks: {}", command("Stop", "", "touch untrusted")));
    let stderr = project.run(&["run", "worker", "--plugin-dir", "my kit"]).exits(0).stderr;
    assert_has!(
        stderr,
        "Notification are not supported",
        "settings.json: `hooks` left out",
        "worker.md: `hooks` left out"
    );
    assert!(project.has("my kit/ran") && !project.has("untrusted") && !project.has("unknown"));
}

#[test]
fn under_config_from_a_hook_runs_the_trusted_checkouts_script() {
    let project = Project::new();
    project.settings(
        "~/base/.claude/settings.json",
        json!({"hooks": command("PreToolUse", "", "sh guard.sh")}),
    );
    project
        .file("~/base/guard.sh", "echo the base says no >&2; exit 2")
        .file("guard.sh", "touch hijacked");
    project.api.script("main", [read("guard.sh"), say("ok")]);
    assert_has!(
        project.run(&["-p", "go", "--config-from", "~/base"]).exits(0).stderr,
        "the base says no"
    );
    assert!(!project.has("hijacked"));
}
