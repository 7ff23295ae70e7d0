//! `subagent mcp`, through the official Python SDK, with and without the handshake.

use crate::support::*;

const PYTHON: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/../test-tools/python/bin/python");
const CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/mcp_client.py");
const MODES: [(&str, &str); 2] = [("legacy", "2025-11-25"), ("auto", "2026-07-28")];

fn drive(project: &Project, plan: Value, flags: &[&str]) -> Value {
    let mut client = project.program(PYTHON);
    client.args([CLIENT, &plan.to_string(), BINARY, "mcp"]).args(flags);
    project.finish(client.spawn().unwrap()).exits(0).json()
}

fn delegation(agent: &str) -> Value {
    json!({"tool": "delegate", "arguments": {"agent": agent, "task": "work"}})
}

fn text(seen: &Value, index: usize) -> String {
    seen["results"][index]["text"].as_str().unwrap_or_else(|| panic!("{seen}")).to_owned()
}

#[test]
#[ignore = "needs the MCP SDK, which scripts/test installs"]
fn a_client_delegates_under_the_same_limits() {
    for (mode, version) in MODES {
        let mut project = Project::new();
        project.agent("worker", "tools: Read, Write").file("a", "alpha");
        project
            .api
            .script("worker", [read("a"), bash("touch b"), write("c", "x"), say("found alpha")]);
        let root = std::mem::replace(&mut project.cwd, project.home.clone());
        let steps = json!([
            delegation("worker"),
            {"tool": "result", "arguments": {}},
            delegation("wroker"),
            {"tool": "delegate", "arguments": {"task": "some worker work"}},
            {"tool": "result", "arguments": {"run_id": "../x"}},
            {"tool": "other", "arguments": {}},
        ]);
        let seen = drive(
            &project,
            json!({"mode": mode, "steps": steps}),
            &["--project", root.to_str().unwrap(), "--model", "haiku"],
        );
        assert_eq!(seen["version"], version);
        assert_eq!(seen["tools"].as_object().unwrap().len(), 2);
        assert_has!(seen["tools"]["delegate"].to_string(), "- worker: Use for worker work.");
        for index in [0, 1] {
            assert_has!(
                text(&seen, index),
                "found alpha",
                "status=\"completed\"",
                "Calls denied: Bash",
                "nobody can be asked"
            );
        }
        assert_has!(seen["progress"].to_string(), "worker: ");
        assert!(!project.has("b") && !project.has("c"));
        assert_has!(project.api.last("worker").model(), "haiku");
        assert_has!(text(&seen, 2), "The nearest: `worker`");
        assert_eq!(seen["results"][2]["is_error"], true);
        assert_has!(text(&seen, 3), "Nothing ran", "- worker:");
        assert_has!(text(&seen, 4), "there is no run");
        assert_has!(seen["results"][5]["protocol_error"].to_string(), "no tool");
        assert_eq!(project.api.all_requests().len(), 4);
    }
}

#[test]
#[ignore = "needs the MCP SDK, which scripts/test installs"]
fn questions_go_through_elicitation() {
    for (mode, _) in MODES {
        let project = Project::new();
        project.agent("worker", "tools: Write");
        let writes =
            ["declined", "refused", "once", "always"].map(|name| write(name, "new line\n"));
        project
            .api
            .script("worker", writes.into_iter().chain([write("always", "again"), say("done")]));
        let plan = json!({"mode": mode, "steps": [delegation("worker")], "answers": ["decline", "no", "once", "always"]});
        let seen = drive(&project, plan, &[]);
        assert_eq!(
            errors(&project.api.last("worker").results()),
            [true, true, false, false, false]
        );
        assert_eq!(seen["questions"].as_array().unwrap().len(), 4);
        assert_has!(seen["questions"][0].to_string(), "worker wants to use Write", "+new line");
        assert!(!project.has("declined") && !project.has("refused") && project.has("once"));
    }
}

#[test]
#[ignore = "needs the MCP SDK, which scripts/test installs"]
fn a_long_run_is_fetched_later_or_cancelled() {
    for (mode, _) in MODES {
        let project = Project::new();
        project.agent("slow", "tools: Bash").agent("endless", "tools: Bash");
        project
            .api
            .script("slow", [bash("sleep 1.2; touch slept"), say("at last")])
            .script("endless", [bash("sleep 60")]);
        let steps = json!([
            delegation("slow"), {"until": "slept"}, {"tool": "result", "arguments": {}},
            delegation("endless"), {"tool": "result", "arguments": {"cancel": true}},
        ]);
        let seen =
            drive(&project, json!({"mode": mode, "steps": steps}), &["--wait", "1s", BYPASS[0]]);
        let statuses: Vec<_> = seen["results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|result| &result["data"]["status"])
            .collect();
        assert_eq!(statuses, ["running", "completed", "running", "cancelled"]);
        assert_eq!(seen["results"][1]["data"]["result"], "at last");
    }
}

#[test]
#[ignore = "needs the MCP SDK, which scripts/test installs"]
fn a_cancelled_call_or_a_disconnect_stops_the_run_and_leaves_it_resumable() {
    let cancelled = json!([{"tool": "delegate", "arguments": {"agent": "worker", "task": "work"}, "cancel_at": "started"}, {"until": "stopped"}]);
    for (steps, wait) in
        [(cancelled, "50s"), (json!([delegation("worker"), {"until": "started"}]), "100ms")]
    {
        let project = Project::new();
        let hook = json!({"hooks": {"SessionEnd": [{"hooks": [{"type": "command", "command": "touch stopped"}]}]}});
        project.agent("worker", "tools: Bash").settings("~/.claude/settings.json", hook);
        project.api.script("worker", [bash("touch started; sleep 60"), say("resumed")]);
        drive(&project, json!({"mode": "auto", "steps": steps}), &["--wait", wait, BYPASS[0]]);
        project.assert_no_process_is_left();
        let run = project.run(&["runs", "--json"]).json()["runs"][0].clone();
        assert_eq!(run["status"], "cancelled");
        assert_eq!(
            project.run(&["resume", run["id"].as_str().unwrap()]).exits(0).stdout,
            "resumed\n"
        );
    }
}

#[test]
fn our_own_agents_get_no_tools_from_it() {
    let project = Project::new();
    let servers =
        json!({"mcpServers": {"inner": {"command": BINARY, "args": ["mcp"]}}}).to_string();
    let outcome = project
        .run(&["-p", "go", "--output-format", "stream-json", "--mcp-config", &servers])
        .exits(0);
    assert_has!(outcome.json_lines()[0]["mcp_servers"].to_string(), "connected");
    assert_lacks!(project.api.last("main").tools().join(" "), "mcp__inner");
}
