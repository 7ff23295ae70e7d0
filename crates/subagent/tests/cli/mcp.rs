//! MCP servers, as real processes.

use crate::support::*;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/mcp_server.py");
const EVERYTHING: &str =
    concat!(env!("CARGO_TARGET_TMPDIR"), "/../test-tools/node_modules/.bin/mcp-server-everything");

/// It logs to `NAME.log` in the project.
pub fn server(name: &str) -> Value {
    json!({"command": "python3", "args": [FIXTURE, format!("${{CLAUDE_PROJECT_DIR}}/{name}.log")], "env": {"GREETING": "${WORD:-hello}"}})
}

fn use_tool(server: &str, tool: &str, text: &str) -> Step {
    call(&format!("mcp__{server}__{tool}"), json!({"text": text}))
}

#[test]
fn an_inline_server_lives_with_its_agent_and_is_hidden_from_the_parent() {
    for way in EVERY_WAY {
        let project = Project::new();
        project.agent("worker", &format!("mcpServers: [{}]", json!({"own": server("own")})));
        project.api.script(
            "worker",
            [
                use_tool("own", "variable", "GREETING"),
                use_tool("own", "variable", "ANTHROPIC_API_KEY"),
                say("ok"),
            ],
        );
        project.start_worker(way, &["--trust", "--allowedTools", "mcp__own"]);
        let results = project.api.last("worker").results();
        assert_eq!([&results[0].text, &results[1].text], ["hello", "unset"], "{way:?}");
        assert_eq!(project.text("own.log"), "started\nstopped\n");
        assert!(project.api.requests("main").iter().all(|request| !request.has("mcp__own")));
        project.assert_no_process_is_left();
    }
}

#[test]
fn a_configured_server_is_shared_and_starts_only_if_some_agent_can_use_it() {
    let project = Project::new();
    project.settings(
        "~/.claude.json",
        json!({"mcpServers": {"db": server("db"), "unused": server("unused")}}),
    );
    project.agent("lead", "tools: Agent(worker)").agent(
        "worker",
        "tools: mcp__db__*\ndisallowedTools: mcp__db__hang\nmcpServers: [db, absent]",
    );
    project.api.script("lead", [(0..4).map(|_| delegate("worker", "go")).collect(), say("ok")]);
    assert_has!(project.run(&["run", "lead"]).exits(0).stderr, "no MCP server named `absent`");
    let request = project.api.last("worker");
    assert_eq!(request.tools()[..3], ["mcp__db__echo", "mcp__db__variable", "mcp__db__die"]);
    assert_eq!(
        (project.text("db.log").as_str(), project.has("unused.log")),
        ("started\nstopped\n", false)
    );
}

#[test]
fn a_tool_needs_approval_and_keeps_its_rules_under_a_shortened_name() {
    let project = Project::new();
    let config = json!({"mcpServers": {"db": server("db")}}).to_string();
    let results = project.results_of(
        "tools: mcp__db",
        &["--mcp-config", &config],
        [use_tool("db", "echo", "hi")],
    );
    assert_has!(results[0].text, "--allowedTools 'mcp__db__echo'");
    let shortened = project.api.last("worker").tools().pop().unwrap().to_owned();
    let results = project.results_of(
        "tools: mcp__db",
        &["--mcp-config", &config, "--allowedTools", "mcp__db__long_*"],
        [call(&shortened, json!({"text": "hi"}))],
    );
    assert_eq!(results[0].text, "hi");
}

#[test]
fn a_schema_with_alternatives_is_sent_as_one_object() {
    let project = Project::new();
    project.settings("~/.claude.json", json!({"mcpServers": {"db": server("db")}}));
    project.results_of("tools: mcp__db__echo", &[], []);
    let schema = &project.api.last("worker").body["tools"][0]["input_schema"];
    assert_eq!(
        schema["properties"],
        json!({"count": {"type": "integer"}, "text": {"type": "string"}, "same": {"type": "string"}, "kind": {"anyOf": [{"const": "a"}, {"const": "b"}, {"const": "c"}]}})
    );
    assert_has!(schema["description"], "oneOf");

    project.api.script("worker", [call("StructuredOutput", json!({"value": {"b": 1}}))]);
    project
        .agent("worker", "outputSchema: {type: object, anyOf: [{required: [a]}, {required: [b]}]}");
    assert_eq!(project.start_worker(Way::Named, &[])["structured_output"], json!({"b": 1}));
}

#[test]
fn an_untrusted_project_starts_no_server() {
    let project = Project::new();
    project.settings(".mcp.json", json!({"mcpServers": {"shared": server("shared")}}));
    project.agent("worker", &format!("mcpServers: [{}]", json!({"own": server("own")})));
    assert_has!(
        project.run(&["run", "worker"]).exits(0).stderr,
        ".mcp.json: `mcpServers` left out",
        "worker.md: `mcpServers` left out"
    );
    assert!(!project.has("shared.log") && !project.has("own.log"));
    project.run(&["trust"]).exits(0);
    project.run(&["run", "worker", "--strict-mcp-config"]).exits(0);
    assert!(!project.has("shared.log") && project.has("own.log"));
    project.run(&["run", "worker"]).exits(0);
    assert!(project.has("shared.log"));
}

#[test]
fn a_plugins_server_gets_the_plugins_name() {
    let project = Project::new();
    project.settings("kit/.mcp.json", json!({"db": server("db")}));
    let flags = ["--plugin-dir", "kit", BYPASS[0]];
    assert_eq!(
        project.results_of("", &flags, [use_tool("plugin_kit_db", "echo", "hi")])[0].text,
        "hi"
    );
}

#[test]
fn an_inline_server_is_exempt_from_the_cut_but_not_from_denials() {
    for (lead, is_usable) in [("tools: Read, Agent", true), ("disallowedTools: mcp__*", false)] {
        let project = Project::new();
        project
            .agent("lead", lead)
            .agent("worker", &format!("mcpServers: [{}]", json!({"own": server("own")})));
        project.api.script("lead", [delegate("worker", "go"), say("ok")]);
        project.run(&["run", "lead", "--trust"]).exits(0);
        assert_eq!(
            (project.api.last("worker").has("mcp__own__echo"), project.has("own.log")),
            (is_usable, is_usable)
        );
    }
}

#[test]
fn a_server_that_fails_hangs_or_dies_is_reported_by_name() {
    let project = Project::new();
    project.config("mcp_start_timeout = '3s'\ntool_timeout = '300ms'").agent("worker", "");
    let shell = |line: &str| json!({"command": "sh", "args": ["-c", line]});
    let servers = json!({
        "missing": {"command": "no-such-program"}, "crashing": shell("echo bad token >&2"), "silent": shell("sleep 600"),
        "slow": server("slow"), "frail": server("frail"),
    });
    project.settings("~/.claude.json", json!({"mcpServers": servers}));
    project
        .api
        .script("worker", [use_tool("slow", "hang", ""), use_tool("frail", "die", ""), say("ok")]);
    let stderr = project.run(&["run", "worker", BYPASS[0]]).exits(0).stderr;
    assert_has!(
        stderr,
        "`missing`",
        "`crashing`",
        "bad token",
        "`silent`",
        "`slow` did not answer",
        "`frail` has stopped"
    );
    assert_eq!(errors(&project.api.last("worker").results()), [true, true]);
    project.assert_no_process_is_left();
}

#[test]
#[ignore = "needs server-everything, which scripts/test installs"]
fn the_reference_server_works_over_both_transports() {
    let mut project = Project::new();
    project.env("PATH", &std::env::var("PATH").unwrap());
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut http = project
        .program(EVERYTHING)
        .arg("streamableHttp")
        .env("PORT", port.to_string())
        .spawn()
        .unwrap();
    wait_until("the server listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    let servers = json!({"piped": {"command": EVERYTHING}, "remote": {"type": "http", "url": format!("http://127.0.0.1:{port}/mcp")}});
    project.settings("~/.claude.json", json!({"mcpServers": servers}));
    let calls = ["piped", "remote"].map(|name| {
        call(&format!("mcp__{name}__get-sum"), json!({"a": 2, "b": 40}))
            .and(call(&format!("mcp__{name}__get-tiny-image"), json!({})))
    });
    let results = project.results_of("tools: mcp__piped, mcp__remote", BYPASS, calls);
    http.kill().and_then(|()| http.wait()).unwrap();
    assert!(results[0].text.contains("42") && results[2].text.contains("42"), "{results:?}");
    assert_eq!(project.api.last("worker").body.to_string().matches("image/png").count(), 2);
}
