//! Background agents and commands, steering, and forks.

use crate::support::*;

fn in_background(agent: &str, task: &str) -> Step {
    delegate(agent, task).with("run_in_background", true).with("name", task)
}

fn send(to: &str, message: &str) -> Step {
    call("SendMessage", json!({"to": to, "message": message}))
}

#[test]
fn background_agents_that_finish_together_each_report_once() {
    for format in BOTH_FORMATS {
        let project = Project::speaking(format);
        project.agent("worker", "background: true").file("a", "a");
        project.api.respond("worker", |request| {
            say(format!("answer to {}", request.user_text().rsplit('\n').next().unwrap()))
                .delayed(400)
        });
        project.api.script(
            "main",
            [
                ["x", "y", "z"].map(|task| delegate("worker", task)).into_iter().collect(),
                read("a"),
                say("all in"),
            ],
        );
        assert_eq!(project.run(&["-p", "go"]).exits(0).stdout, "all in\n");
        assert!(!project.api.requests("main")[1].has("answer to"), "the parent went on meanwhile");
        let text = project.api.last("main").user_text();
        assert_eq!(
            ["x", "y", "z"].map(|task| text.matches(&format!("answer to {task}")).count()),
            [1; 3]
        );
    }
}

#[test]
fn a_message_steers_a_running_agent() {
    let project = Project::new();
    project.agent("worker", "").api.script(
        "main",
        [in_background("worker", "job"), send("job", "look in src").delayed(200), say("ok")],
    );
    project.api.script("worker", [say("first thoughts").delayed(1000), say("steered")]);
    project.run(&["-p", "go"]).exits(0);
    assert_has!(
        project.api.last("worker").user_text(),
        "<agent-message from=\"main\"",
        "look in src"
    );
    assert_has!(project.api.last("main").user_text(), "steered");
}

#[test]
fn an_agent_that_ran_out_of_turns_can_be_continued_with_its_history() {
    for flags in [&[][..], &["--no-session-persistence"]] {
        let project = Project::new();
        project.agent("worker", "maxTurns: 1").file("a", "what it read");
        project.api.script(
            "main",
            [
                delegate("worker", "begin"),
                send("worker", "go on"),
                send("nobody", "hello"),
                say("ok"),
            ],
        );
        project.api.script("worker", [read("a"), say("finished now")]);
        project.run(&[&["-p", "go"], flags].concat()).exits(0);
        let (child, results) = (project.api.last("worker"), project.api.last("main").results());
        assert!(child.has("what it read") && child.has("go on") && child.has("signed-"));
        assert_has!(results[1].text, "status=\"completed\"", "finished now");
        assert!(results[2].is_error);
        assert_eq!(project.has("~/.local/state/subagent"), flags.is_empty());
    }
}

#[test]
fn a_hung_agent_can_be_stopped_and_does_not_hide_its_sibling() {
    let project = Project::new();
    project.agent("hung", "").agent("quick", "").api.script("hung", [bash("sleep 600")]);
    let stop = call("TaskStop", json!({"task_id": "stuck"}));
    project.api.script(
        "main",
        [
            in_background("hung", "stuck").and(in_background("quick", "fine")),
            stop.delayed(500),
            say("ok"),
        ],
    );
    project.run(&["-p", "go", BYPASS[0]]).exits(0);
    assert_has!(project.api.last("main").user_text(), "quick is done", "status=\"cancelled\"");
    project.assert_no_process_is_left();
}

#[test]
fn a_background_command_can_be_read_and_stopped_and_dies_with_its_agent() {
    let project = Project::new();
    project.agent("worker", "").api.respond("worker", |request| {
        let results = request.results();
        let word_after = |index: usize, marker: &str| {
            results[index]
                .text
                .split(marker)
                .nth(1)
                .unwrap()
                .split([' ', ','])
                .next()
                .unwrap()
                .to_owned()
        };
        match request.turn() {
            0 => ["echo serving; sleep 600", "sleep 600", "echo brief; exit 3"]
                .map(|line| bash(line).with("run_in_background", true))
                .into_iter()
                .collect(),
            1 => read(&word_after(0, "Read ")).delayed(500),
            2 => call("TaskStop", json!({"task_id": word_after(0, "task ")})),
            _ => say("ok"),
        }
    });
    project.run(&["run", "worker", BYPASS[0]]).exits(0);
    let request = project.api.last("worker");
    assert_eq!(
        [&request.results()[3].text, &request.results()[4].text],
        ["1\tserving\n", "Stopped."]
    );
    assert_has!(request.user_text(), "status=\"failed\">\nExit code 3\nbrief");
    project.assert_no_process_is_left();
}

#[test]
fn a_fork_sees_the_conversation_keeps_its_limits_and_cannot_fork() {
    let project = Project::new();
    project.agent("worker", "tools: Read, Agent").api.respond("worker", |request| {
        match (request.has("You are now a fork"), request.turn()) {
            (false, 0) => delegate("fork", "the side task"),
            (true, 1) => delegate("fork", "again").and(write("made", "")),
            (true, _) => say("the fork's answer"),
            (false, _) => say("ok"),
        }
    });
    project.run(&["run", "worker", "the first task", BYPASS[0]]).exits(0);
    let requests = project.api.requests("worker");
    assert!(
        requests[1].has("the first task")
            && requests[1].has("signed-")
            && requests[1].system() == requests[0].system()
    );
    assert_eq!(errors(&requests[2].results()), [false, true, true]);
    assert_has!(requests[3].results()[0].text, "agent=\"fork\"", "the fork's answer");
}
