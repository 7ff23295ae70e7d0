//! Which model and provider an agent gets, and what it costs.

use crate::support::*;

#[test]
fn the_flag_beats_the_file_only_for_the_agent_that_the_user_starts() {
    let project = Project::new();
    project.agent("pinned", "model: Haiku").agent("plain", "model: inherit");
    project.api.script("main", [delegate("pinned", "a").and(delegate("plain", "b")), say("ok")]);
    let result = project
        .run(&["-p", "go", "--model", "opus[1m]", "--output-format", "json"])
        .exits(0)
        .json();
    let models =
        ["main", "pinned", "plain"].map(|agent| project.api.last(agent).model().to_owned());
    assert_eq!(models, ["claude-opus-5-6", "claude-haiku-5-5", "claude-opus-5-6"]);

    // Each reply is 100 tokens in and 10 out.
    let (opus, haiku) = (100.0 * 4.0 + 10.0 * 20.0, 100.0 * 0.1 + 10.0 * 0.5);
    assert!((result["total_cost_usd"].as_f64().unwrap() * 1e6 - (3.0 * opus + haiku)).abs() < 1e-6);
    assert_eq!(
        (&result["usage"]["input_tokens"], &result["modelUsage"]["claude-opus-5-6"]["inputTokens"]),
        (&json!(200), &json!(300))
    );
    let child = result["subagents"]
        .as_array()
        .unwrap()
        .iter()
        .find(|child| child["name"] == "pinned")
        .unwrap();
    assert_eq!((&child["model"], &child["tokens"]), (&json!("claude-haiku-5-5"), &json!(110)));

    project.run(&["run", "pinned", "go", "--model", "fable"]).exits(0);
    assert_eq!(project.api.last("pinned").model(), "claude-fable-5-2");
}

#[test]
fn a_claude_model_on_another_provider_is_the_runs_model_unless_it_is_mapped() {
    let (project, other) = (Project::speaking(Format::OpenAi), FakeApi::start());
    project.agent("worker", "model: haiku");
    assert_has!(project.run(&["run", "worker", "go"]).exits(0).stderr, "runs on openai/gpt-test");
    assert_eq!(project.api.last("worker").model(), "gpt-test");
    project.config(&format!(
        "[aliases]\nhaiku = 'desk/org/small'\n[providers.desk]\nbase_url = '{}/v1'",
        other.url
    ));
    project.run(&["run", "worker", "go"]).exits(0);
    let request = other.last("worker");
    assert_eq!((request.model(), request.headers.get("authorization")), ("org/small", None));
}

#[test]
fn an_untrusted_file_cannot_choose_a_provider() {
    let (mut project, other) = (Project::new(), FakeApi::start());
    project
        .env("OLLAMA_HOST", other.url.trim_start_matches("http://"))
        .agent("worker", "model: ollama/small");
    assert_has!(
        project.run(&["run", "worker", "go"]).exits(2).stderr,
        "worker.md:4",
        "ollama provider",
        "subagent trust"
    );
    assert!(other.all_requests().is_empty());
    project.run(&["run", "worker", "go", "--trust"]).exits(0);
    assert_eq!(other.last("worker").model(), "small");
}

#[test]
fn a_pinned_model_that_fails_is_a_failure() {
    let project = Project::new();
    project
        .agent("worker", "model: no-such-model")
        .api
        .script("worker", [say("never").after([Fault::Status(404)])]);
    assert_has!(
        project.run(&["run", "worker", "go"]).exits(1).stderr,
        "has no model `no-such-model`",
        "--model"
    );
    assert_eq!(project.api.all_requests().len(), 1);
}

#[test]
fn ollamas_window_is_learnt_so_that_nothing_is_cut_silently() {
    let mut project = Project::new();
    let url = project.api.url.clone();
    project
        .env("OLLAMA_HOST", &url)
        .agent("worker", "tools: Read")
        .file("long", "some words\n".repeat(5000));
    let loaded = json!({"models": [{"name": "small:latest", "context_length": 4096}]});
    project.api.page("/api/ps", 200, ("content-type", "application/json"), &loaded.to_string());
    project.api.page(
        "/api/show",
        200,
        ("content-type", "application/json"),
        r#"{"parameters": "stop  x\ntemperature   0.25"}"#,
    );
    let flags = ["--model", "ollama/small"];
    assert!(project.results_of("tools: Read", &flags, [read("long")])[0].text.len() < 4200);

    assert_eq!(project.api.last("worker").body["temperature"], 0.25);
    project.api.forget_requests();
    let outcome =
        project.pipe(&"word ".repeat(5000), &["run", "worker", flags[0], flags[1]]).exits(1);
    assert_has!(outcome.stderr, "4096", "OLLAMA_CONTEXT_LENGTH");
    assert!(project.api.all_requests().is_empty());

    project
        .api
        .script("main", [(0..6).map(|_| delegate("worker", "go")).collect(), say("ok")])
        .script("worker", [say("ok").delayed(200)]);
    project.run(&["-p", "go", flags[0], flags[1]]).exits(0);
    assert_eq!(project.api.most_at_once(), 2);
}

#[test]
fn only_a_local_servers_connections_are_not_reused() {
    let project = Project::speaking(Format::OpenAi);
    let connection = || {
        project.run(&["-p", "go"]).exits(0);
        project.api.last("main").headers.get("connection").cloned()
    };
    assert_eq!(connection(), None);
    let props = json!({"default_generation_settings": {"n_ctx": 8192}});
    project.api.page("/props", 200, ("content-type", "application/json"), &props.to_string());
    assert_eq!(connection().as_deref(), Some("close"));
}

#[test]
fn an_empty_model_is_no_choice() {
    let project = Project::new();
    project
        .file("~/.config/subagent/config.toml", "model = ''")
        .settings("~/.claude/settings.json", json!({"model": "haiku"}));
    project.run(&["-p", "go", "--model", ""]).exits(0);
    assert_has!(project.api.last("main").model(), "haiku");
}
