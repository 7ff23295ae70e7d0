//! What goes to stdout, stderr, a terminal and the transcripts.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn delegating() -> Project {
    let project = Project::new();
    project.agent("scout", "tools: Read\ncolor: green").file("a", "text of a");
    project.api.script("main", [delegate("scout", "look"), say("the answer")]);
    project.api.script(
        "scout",
        [say("private").and(read("a")).and(write("b", "")), say("found it").delayed(300)],
    );
    project
}

#[test]
fn stream_json_has_claude_codes_shapes() {
    let lines = delegating()
        .run(&["-p", "go", "--output-format", "stream-json", "--verbose"])
        .exits(0)
        .json_lines();
    let kinds: Vec<_> = lines
        .iter()
        .map(|line| line["subtype"].as_str().or(line["type"].as_str()).unwrap())
        .collect();
    let expected = "init assistant task_started assistant task_progress permission_denied user user task_notification user assistant success";
    assert_eq!(kinds.join(" "), expected);
    assert!(
        lines
            .iter()
            .all(|line| line["session_id"] == lines[0]["session_id"] && line["uuid"].is_string())
    );
    assert!(lines[0]["agents"].as_array().unwrap().contains(&json!("scout")));
    assert_eq!(lines[3]["parent_tool_use_id"], lines[1]["message"]["content"][1]["id"]);
    assert_eq!(lines[7]["tool_use_result"]["file"]["content"], "text of a");
    let result = lines.last().unwrap();
    assert_eq!(
        (&result["result"], &result["is_error"], &result["num_turns"]),
        (&json!("the answer"), &json!(false), &json!(2))
    );
    assert_eq!(result["permission_denials"][0]["tool_name"], "Write");
}

#[test]
fn run_adds_piped_input_and_prints_the_answer_alone() {
    let project = delegating();
    let outcome = project.pipe("piped text", &["run", "scout", "the task", "--verbose"]).exits(0);
    assert_eq!(
        (outcome.stdout.as_str(), project.api.last("scout").user_text().as_str()),
        ("found it\n", "the task\n\npiped text")
    );
    assert_has!(outcome.stderr, "scout Read a", "was denied");
}

#[test]
fn a_terminal_gets_a_live_line_in_the_agents_colour() {
    let project = delegating();
    let screen = project.in_terminal(&["-p", "go"]).exp_eof().unwrap();
    assert_has!(
        screen,
        "\x1b[32m\x1b[1mscout",
        "1 turn, 110 tokens",
        "finished: 2 turns",
        "the answer"
    );
}

#[test]
fn each_agent_has_a_private_versioned_transcript() {
    let project = delegating();
    project.run(&["-p", "go"]).exits(0);
    let transcripts = project.transcripts();
    assert_eq!(transcripts.len(), 2);
    assert!(
        transcripts
            .iter()
            .all(|path| path.metadata().unwrap().permissions().mode() & 0o777 == 0o600)
    );
    let records: Vec<Value> = std::fs::read_to_string(&transcripts[0])
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let kinds: Vec<_> = records
        .iter()
        .map(|record| record.as_object().unwrap().keys().next().unwrap().as_str())
        .collect();
    assert_eq!(kinds.join(" "), "start preamble input reply call result result reply end");
    assert_eq!(
        (&records[0]["start"]["version"], &records[1]["preamble"]["system"]),
        (&json!(1), &json!(project.api.last("scout").system()))
    );
    assert!(!project.has("~/.claude"));
}

#[test]
fn escape_sequences_from_a_model_or_a_file_stay_text() {
    let project = Project::new();
    let escape = "\x1b]0;title\x07\u{9b}2J";
    project.file(".claude/agents/a.md", "---\nname: a\ndescription: \"\\e[2J\"\n---\n");
    project.api.script("main", [write(escape, ""), say(escape)]);
    for arguments in [
        &["-p", "go"][..],
        &["-p", "go", "--output-format", "stream-json"],
        &["list"],
        &["run", escape],
    ] {
        let outcome = project.run(arguments);
        assert_lacks!(outcome.stdout + &outcome.stderr, "\x1b", "\x07", "\u{9b}");
    }
}
