//! Fields and flags that shape a request or bound a run, in every way of starting an agent.

use crate::support::*;

#[test]
fn model_effort_and_cache_lifetime_reach_only_models_that_take_them() {
    let cases = [
        ("opus", "xhigh", json!("xhigh"), true),
        ("claude-sonnet-4-6", "xhigh", json!("high"), true),
        ("claude-haiku-4-5", "low", Value::Null, true),
        ("local-model", "low", Value::Null, false),
    ];
    for ((model, effort, sent, has_ttl), way) in cases.into_iter().zip(EVERY_WAY) {
        let project = Project::new();
        project
            .agent(
                "worker",
                &format!("model: {model}\neffort: {effort}\nexperimental:\n  cacheTtl: 1h"),
            )
            .start_worker(way, &[]);
        let request = project.api.last("worker");
        assert!(request.model().contains(model));
        assert_eq!(
            (
                &request.body["output_config"]["effort"],
                request.body["system"][0]["cache_control"]["ttl"] == "1h"
            ),
            (&sent, has_ttl),
            "{model}"
        );
    }
}

#[test]
fn an_answer_is_validated_against_the_schema_and_retried() {
    for way in EVERY_WAY {
        let project = Project::new();
        project.agent("worker", "outputSchema:\n  type: array\n  items: {type: integer}");
        let answer = |value: Value| call("StructuredOutput", json!({"value": value}));
        project
            .api
            .script("worker", [say("one and two"), answer(json!(["one"])), answer(json!([1, 2]))]);
        assert_eq!(project.start_worker(way, &[])["structured_output"], json!([1, 2]), "{way:?}");
        assert_has!(project.api.last("worker").results()[0].text, "at `/0`");
    }
}

#[test]
fn the_schema_flag_fails_a_run_that_never_fits() {
    let project = Project::new();
    let run = |schema: &str| {
        project.run(&["-p", "go", "--json-schema", schema, "--output-format", "json"])
    };
    let schema = r#"{"type": "object", "required": ["n"]}"#;
    project.api.script("main", [say("{}")]);
    assert_eq!(run(schema).exits(1).json()["subtype"], "error_max_structured_output_retries");
    assert_eq!(project.api.all_requests().len(), 6);
    project.api.script("main", [say("```json\n{\"n\": 1}\n```")]);
    assert_eq!(run(schema).exits(0).json()["structured_output"], json!({"n": 1}));
    assert_has!(
        run(&json!({"$ref": format!("{}/schema", project.api.url)}).to_string()).exits(2).stderr,
        "--json-schema: not a usable"
    );
    assert!(project.api.visits("/schema").is_empty());
}

#[test]
fn a_timeout_stops_the_agent_and_its_commands() {
    for way in EVERY_WAY {
        let project = Project::new();
        project
            .agent("worker", "timeout: 400ms")
            .api
            .script("worker", [say("so far").and(bash("sleep 600"))]);
        assert_eq!(project.start_worker(way, BYPASS)["status"], "timeout", "{way:?}");
        project.assert_no_process_is_left();
    }
    let project = Project::new();
    project.api.script("main", [say("never").after([Fault::Stall(1)])]);
    assert_has!(project.run(&["-p", "go", "--timeout", "200ms"]).exits(3).stderr, "(--timeout)");
}

#[test]
fn a_budget_covers_the_whole_tree_and_needs_a_price() {
    // On sonnet, each of these replies costs just over 0.20.
    let costly = || read("a").costing(100_000);
    for way in EVERY_WAY {
        let project = Project::new();
        project.agent("worker", "maxBudgetUsd: 0.5").api.script("worker", [costly()]);
        assert_eq!(
            (&project.start_worker(way, &[])["status"], project.api.requests("worker").len()),
            (&json!("budget"), 3),
            "{way:?}"
        );
    }
    let project = Project::new();
    project
        .agent("worker", "")
        .api
        .script("main", [delegate("worker", "go")])
        .script("worker", [costly()]);
    let result = project
        .run(&["-p", "go", "--max-budget-usd", "0.5", "--output-format", "json"])
        .exits(3)
        .json();
    assert_eq!(
        (&result["subtype"], project.api.all_requests().len()),
        (&json!("error_max_budget_usd"), 4)
    );

    let unpriced = ["run", "worker", "--max-budget-usd", "0.5", "--model", "mystery"];
    assert_has!(project.run(&unpriced).exits(2).stderr, "mystery has no known price");
    project.config("[models.mystery]\ninput = 2\noutput = 2").run(&unpriced).exits(3);
}

#[test]
fn a_fallback_takes_over_from_the_runs_model_but_not_from_a_pinned_one() {
    for (keys, code) in [("", 0), ("model: claude-sonnet-4-6", 1)] {
        let project = Project::new();
        project.config("max_retries = 3").agent("worker", keys).file("a", "a").api.respond(
            "worker",
            |request| match request.turn() {
                0 => read("a"),
                _ if request.model().contains("haiku") => say("rescued"),
                _ => say("never").after(vec![Fault::Status(529); 9]),
            },
        );
        let outcome = project.run(&["run", "worker", "--fallback-model", "haiku"]).exits(code);
        assert_eq!(outcome.stderr.contains("fallback model claude-haiku-5-5"), code == 0);
    }
}

#[test]
fn prompt_flags_reach_only_the_agent_that_the_user_starts() {
    let project = Project::new();
    project.agent("worker", "").start_worker(
        Way::Foreground,
        &["--system-prompt", "Replaced.", "--append-system-prompt", "Added."],
    );
    assert!(
        project.api.last("main").system().starts_with("Replaced.\n\nAdded.")
            && !project.api.last("worker").has("Added.")
    );
}

#[test]
fn bare_discovers_nothing_and_setting_sources_choose() {
    let project = Project::new();
    project
        .agent("worker", "")
        .agent_at("~/.claude/agents/a.md", "personal", "")
        .file("CLAUDE.md", "house rules");
    for (flags, expected) in [
        (&["--bare"][..], [false; 3]),
        (&["--setting-sources", "user"], [false, true, false]),
        (&["--setting-sources", "project"], [true, false, true]),
    ] {
        project.run(&[&["-p", "go"], flags].concat()).exits(0);
        assert_eq!(
            ["- worker", "- personal", "house rules"]
                .map(|text| project.api.last("main").has(text)),
            expected,
            "{flags:?}"
        );
    }
}

#[test]
fn a_key_helper_runs_only_from_trusted_settings() {
    let mut project = Project::new();
    project.env("ANTHROPIC_API_KEY", "").settings(
        ".claude/settings.json",
        json!({"apiKeyHelper": format!("touch ran; echo {KEY}")}),
    );
    project.run(&["-p", "go"]).exits(0);
    assert!(!project.has("ran"));
    project.run(&["-p", "go", "--trust"]).exits(0);
    assert_eq!(project.api.last("main").headers["x-api-key"], KEY);
}
