//! A history that outgrows its window restarts from the task and a summary.

use crate::support::*;

/// Reads twice, with `second` as the second step; summarises when asked; answers once compacted.
fn long_running(project: &Project, second: Step) {
    project.file("a", "the file's text").api.respond("worker", move |request| {
        match request.turn() {
            _ if request.has("Write that summary now") => say("the summary"),
            _ if request.has("replaced by your own summary") => say("done after all"),
            0 => read("a"),
            _ => second.clone(),
        }
    });
}

#[test]
fn the_files_window_starts_compaction() {
    for (way, keys, compacts) in EVERY_WAY
        .map(|way| (way, "autoCompactWindow: 100000", true))
        .into_iter()
        .chain([(Way::Named, "maxTurns: 3", false)])
    {
        let project = Project::new();
        long_running(
            project.agent("worker", keys).file("CLAUDE.md", "house rules"),
            read("a").costing(90_000),
        );
        project.start_worker(way, &[]);
        let last = project.api.last("worker");
        assert_eq!(last.has("the summary") && last.turn() == 0, compacts, "{way:?}");
        assert_has!(last.user_text(), "house rules", "work");
        assert_eq!(last.has("the file's text"), !compacts);
    }
}

#[test]
fn a_server_that_says_full_starts_it_too_and_hooks_see_it() {
    for format in BOTH_FORMATS {
        let project = Project::speaking(format);
        let log = json!([{"hooks": [{"type": "command", "command": "cat >> log"}]}]);
        project.agent("worker", "").settings(
            "~/.claude/settings.json",
            json!({"hooks": {"PreCompact": log, "PostCompact": log}}),
        );
        project.file("a", "the file's text").api.respond("worker", |request| {
            match request.turn() {
                0 if request.has("replaced by your own summary") => say("done after all"),

                0 => read("a"),
                _ => say("never").after(vec![Fault::ContextFull; 9]),
            }
        });
        // The extract that is summarised instead has no system prompt.
        project.api.script("main", [say("the summary")]);
        let lines = project
            .run(&["run", "worker", "the task", "--output-format", "stream-json"])
            .exits(0)
            .json_lines();
        assert!(lines.iter().any(|line| line["subtype"] == "compact_boundary"));
        assert_eq!(lines.last().unwrap()["result"], "done after all");
        assert!(project.api.last("main").has("[result] 1\tthe file's text"));
        assert_has!(project.text("log"), "PreCompact", "\"compact_summary\":\"the summary\"");

        project.run(&["-p", "--continue", "and then"]).exits(0);
        assert_has!(project.api.last("worker").user_text(), "the task", "the summary", "and then");
    }
}
