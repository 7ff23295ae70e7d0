//! What ships beside the binary: completions, man pages and the library's example.

use std::path::Path;

use crate::support::*;

#[test]
fn bash_completes_commands_and_agent_names() {
    let mut project = Project::new();
    project.agent("reviewer", "").agent_at(".claude/agents/odd.md", "rev$(touch made)", "");
    project
        .env("PATH", &format!("{}:/usr/bin:/bin", Path::new(BINARY).parent().unwrap().display()));
    for (words, expected) in [
        ("run rev", "reviewer\n"),
        ("explain rev", "reviewer\n"),
        ("--agent rev", "reviewer\n"),
        ("doc", "doctor\n"),
    ] {
        let script = format!(
            r#"source <(subagent completions bash)
            COMP_WORDS=(subagent {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); COMP_LINE="${{COMP_WORDS[*]}}"; COMP_POINT=${{#COMP_LINE}}
            $(complete -p subagent | sed 's/.* -F \([^ ]*\).*/\1/') subagent "${{COMP_WORDS[-1]}}"
            printf '%s\n' "${{COMPREPLY[@]}}""#
        );
        let outcome =
            project.finish(project.program("bash").args(["-c", &script]).spawn().unwrap());
        assert_eq!(outcome.stdout, expected, "{outcome:?}");
    }
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert_has!(project.run(&["completions", shell]).exits(0).stdout, "SUBAGENT_COMPLETE");
    }
}

#[test]
fn each_command_has_a_man_page() {
    let project = Project::new();
    project.run(&["man", "man1"]).exits(0);
    assert_has!(project.text("man1/subagent.1"), ".TH subagent 1", "permission\\-mode");
    assert_has!(project.text("man1/subagent-run.1"), "shard");
}

#[test]
fn a_mistyped_command_is_not_sent_to_a_model() {
    let project = Project::new();
    assert_has!(project.run(&["docter"]).exits(2).stderr, "did you mean `doctor`");
    assert!(project.api.all_requests().is_empty());
}

#[test]
#[ignore = "needs the examples, which `cargo test --workspace` builds"]
fn the_library_example_adds_a_tool_that_limits_still_bind() {
    for (keys, answer) in
        [("tools: mcp__shop__stock", "12 in stock"), ("tools: Read", "mcp__shop__stock is ")]
    {
        let project = Project::new();
        project.agent("worker", keys);
        project.api.script(
            "worker",
            [call("mcp__shop__stock", json!({"product": "lamp"})), say("counted")],
        );
        let mut example = project.program(Path::new(BINARY).with_file_name("examples/custom_tool"));
        assert_eq!(
            project.finish(example.args(["worker", "count"]).spawn().unwrap()).exits(0).stdout,
            "completed: counted\n"
        );
        assert_has!(project.api.last("worker").results()[0].text, answer);
    }
}
