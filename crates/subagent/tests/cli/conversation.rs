//! The conversation, in tmux.

use std::os::unix::fs::PermissionsExt;

use crate::support::tmux::Terminal;
use crate::support::*;

fn numbered_answers(project: &Project) {
    project.api.respond("main", |request| say(format!("answer {}", request.turn() + 1)));
}

#[test]
#[ignore = "needs tmux"]
fn it_keeps_history_over_turns_and_restarts() {
    let project = Project::new();
    numbered_answers(&project);
    let terminal = Terminal::open(&project, 80, &[]);
    terminal.enter("write to me@example.invalid").sees("answer 1");
    terminal
        .ends_with("\n>")
        .press(&["one", "M-Enter", "two\\"])
        .sees("two")
        .press(&["Enter", "three"])
        .sees("three")
        .press(&["Enter"])
        .sees("answer 2");
    assert_has!(project.api.last("main").user_text(), "me@example.invalid", "one\ntwo\nthree");
    terminal.ends_with("\n>").press(&["C-d"]).sees("subagent --resume").sees("exited with 0");
    drop(terminal);
    let mode =
        project.path("~/.local/state/subagent/history").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    let terminal = Terminal::open(&project, 80, &["--continue"]);
    terminal.ends_with("\n>").press(&["Up"]).sees("three").press(&["Enter"]).sees("answer 3");
}

#[test]
#[ignore = "needs tmux"]
fn an_agent_is_completed_and_shows_in_the_live_tree() {
    let project = Project::new();
    project.agent("worker", "color: purple\ntools: Read, Bash").file("a", "");
    project.api.script("main", [delegate("worker", "work"), say("all done")]);
    project.api.script("worker", [bash("until [ -e go ]; do sleep 0.05; done"), say("ok")]);
    let terminal = Terminal::open(&project, 100, BYPASS);
    terminal
        .ends_with("\n>")
        .press(&["@wor"])
        .sees("Use for worker work.")
        .press(&["Enter"])
        .ends_with("> @worker");
    terminal.press(&["do it"]).sees("@worker do it").press(&["Enter"]).sees("Bash until");
    let tree = terminal.screen_with_styles();
    assert_has!(
        tree.lines().find(|line| line.contains("Bash until")).unwrap(),
        "\u{1b}[35mworker",
        "1 turn,",
        "tokens"
    );
    project.file("go", "");
    terminal
        .sees("all done")
        .enter("/tasks")
        .sees("completed: 2 turns")
        .enter("/cost")
        .sees("worker: ")
        .sees("In all: ");
    assert_lacks!(terminal.screen(), "Bash until");
}

#[test]
#[ignore = "needs tmux"]
fn markdown_fits_a_narrow_terminal_without_colour_and_stays_text() {
    let mut project = Project::new();
    project.env("NO_COLOR", "1").agent("worker", "color: red");
    let words = "each of these words must stay whole ".repeat(3);
    let reply = format!(
        "# Title\n- **bold phrase that is rather long and so is split** {words}\n1. see [docs](http://x) `a*b`\n```sh\n# not a title\n```\n\u{1b}[31mred &#27;[31m snake_case_name"
    );
    project.api.script("main", [say(reply)]);
    let terminal = Terminal::open(&project, 30, &["hello there"]);
    terminal.sees("snake_case_name").ends_with("\n>");
    let screen = terminal.screen();
    assert_has!(
        screen,
        "\nTitle\n• bold phrase that is rather\n  long and so is split each\n",
        "\n1. see docs (http://x) `a*b`\n",
        "\n# not a title\n",
        "\\u{1b}[31mred \\u{1b}[31m"
    );
    assert_eq!(screen.matches("whole").count(), 3);
    assert_lacks!(terminal.screen_with_styles(), "\u{1b}");
}

#[test]
#[ignore = "needs tmux"]
fn a_question_names_the_agent_and_shows_the_change_or_the_command() {
    for start in [&["go"][..], &["run", "worker"]] {
        let project = Project::new();
        project
            .agent("worker", "")
            .file("a", "old\nsame\n")
            .api
            .script("main", [delegate("worker", "work"), say("over")]);
        let edit =
            call("Edit", json!({"file_path": "a", "old_string": "old", "new_string": "new"}));
        project.api.script(
            "worker",
            [
                edit,
                bash("touch refused\ntouch hidden"),
                bash("touch made"),
                bash("touch made"),
                say("over"),
            ],
        );
        let terminal = Terminal::open(&project, 100, start);
        terminal
            .sees("worker wants to use Edit")
            .sees("│ -old\n  │ +new\n  │  same")
            .ends_with("[n]o:")
            .press(&["what", "Enter", "y", "Enter"]);
        terminal
            .sees("│ touch refused\n  │ touch hidden")
            .ends_with("[n]o:")
            .press(&["n", "Enter"]);
        terminal.sees("│ touch made").ends_with("[n]o:").press(&["a", "Enter"]).sees("\nover");
        assert_eq!(errors(&project.api.last("worker").results()), [false, true, false, false]);
        assert!(
            project.text("a") == "new\nsame\n" && project.has("made") && !project.has("refused")
        );
    }
}

#[test]
#[ignore = "needs tmux"]
fn ctrl_c_cancels_the_turn_and_keeps_the_conversation() {
    let project = Project::new();
    project.agent("worker", "").api.script("worker", [bash("touch started; sleep 61")]);
    project
        .api
        .script("main", [delegate("worker", "work"), write("never", "x"), say("still here")]);
    let terminal = Terminal::open(&project, 80, &["the first", "--allowedTools", "Bash"]);
    wait_until("the command runs", || project.has("started"));
    terminal.press(&["C-c"]).sees("Cancelled.");
    assert!(!project.processes().iter().any(|command| command.contains("sleep\u{0}61")));
    terminal.enter("second").ends_with("[n]o:").press(&["C-c"]).enter("third").sees("still here");
    assert_has!(project.api.last("main").user_text(), "first", "second", "third");
    assert!(!project.has("never"));
}

#[test]
#[ignore = "needs tmux"]
fn a_background_agent_asks_and_reports_while_the_user_types() {
    let project = Project::new();
    project.agent("worker", "background: true");
    project
        .api
        .script("main", [delegate("worker", "work"), say("it is running"), say("it has reported")]);
    project.api.script(
        "worker",
        [bash("until [ -e go ]; do sleep 0.05; done"), write("b", "x"), say("the findings")],
    );
    let terminal = Terminal::open(&project, 80, &["start", "--allowedTools", "Bash"]);
    terminal
        .sees("it is running")
        .enter("/tasks")
        .sees("running for")
        .ends_with("\n>")
        .press(&["half a thought"])
        .ends_with("half a thought");
    project.file("go", "");
    terminal.sees("worker wants to use Write").ends_with("[n]o:").press(&["y", "Enter"]);
    terminal.sees("it has reported").ends_with("> half a thought");
    assert!(project.has("b") && project.api.last("main").has("the findings"));
    assert_eq!(terminal.screen().matches("half a thought").count(), 1, "{}", terminal.screen());
}

#[test]
#[ignore = "needs tmux"]
fn trust_is_asked_for_at_the_start() {
    for (answer, runs_hook) in [("n", false), ("y", true)] {
        let project = Project::new();
        let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}});
        project.settings(".claude/settings.json", hooks);
        let terminal = Terminal::open(&project, 120, &[]);
        terminal
            .sees("touch hooked")
            .sees("[y/N]")
            .press(&[answer, "Enter"])
            .enter("hello")
            .sees("main is done");
        assert_eq!(project.has("hooked"), runs_hook);
    }
}

#[test]
#[ignore = "needs tmux"]
fn its_commands_work() {
    let mut project = Project::new();
    project.env("EDITOR", "sed -i s/Use/Edited/").agent("worker", "tools: Raed, Grep");
    project.api.respond("main", |request| match request.turn() {
        _ if request.has("Write that summary now") => say("the summary"),
        _ if request.has("the summary") => say("after the summary"),
        turn => say(format!("answer {}", turn + 1)),
    });
    let terminal = Terminal::open(&project, 100, &[]);
    terminal
        .enter("/help")
        .sees("Alt-Enter")
        .enter("/nonsense")
        .sees("not a command")
        .enter("/doctor")
        .sees("unknown-tool");
    terminal.enter("/agents edit worker").enter("/agents").sees("Edited for worker work.");
    terminal
        .enter("/agents new fresh")
        .sees("Use this agent when")
        .press(&["it rains", "Enter", "Enter", "Enter", "Enter", "Enter"])
        .sees("fresh.md");
    terminal.enter("@nobody hello").sees("there is no agent").enter("first").sees("answer 1");
    assert!(project.api.last("main").has("Use when it rains"));
    terminal
        .enter("/compact")
        .sees("summarised its history")
        .enter("second")
        .sees("after the summary");
    terminal.enter("/clear").sees("new conversation;").enter("third");
    wait_until("it is asked", || project.api.last("main").has("third"));
    assert_lacks!(project.api.last("main").user_text(), "second");
    terminal.enter("/exit").sees("exited with 0");
}

#[test]
#[ignore = "needs tmux"]
fn fast_typing_is_neither_lost_nor_drawn_over_a_turn() {
    let project = Project::new();
    project.api.script(
        "main",
        [bash("until [ -e go ]; do sleep 0.05; done"), say("first answer"), say("second answer")],
    );
    let terminal = Terminal::open(&project, 80, BYPASS);
    terminal
        .ends_with("\n>")
        .press(&["@"])
        .sees("@Explore")
        .press(&["BSpace", "ask @nobody this", "Enter"])
        .sees("Bash until");
    terminal.press(&["typed ahead", "Enter"]);
    project.file("go", "");
    terminal.sees("second answer");
    assert_eq!(terminal.screen().matches("typed ahead").count(), 1, "{}", terminal.screen());
    assert_has!(project.api.last("main").user_text(), "ask @nobody this", "typed ahead");
}

#[test]
#[ignore = "needs tmux"]
fn closing_the_terminal_ends_a_turn_in_order() {
    let project = Project::new();
    project
        .agent("worker", "")
        .api
        .script("main", [delegate("worker", "work")])
        .script("worker", [bash("sleep 60")]);
    Terminal::open(&project, 80, &["go on", BYPASS[0]]).sees("Bash sleep");
    assert_eq!(project.run(&["runs", "--json"]).json()["runs"][0]["status"], "cancelled");
}

#[test]
#[ignore = "needs tmux"]
fn hooks_hear_why_a_conversation_starts_and_ends() {
    let project = Project::new();
    let logging = |words: [&str; 2]| {
        words.map(|word| json!({"matcher": word, "hooks": [{"type": "command", "command": format!("echo {word} >> log")}]}))
    };
    let hooks = json!({"SessionStart": logging(["startup", "clear"]), "SessionEnd": logging(["clear", "prompt_input_exit"])});
    project.settings("~/.claude/settings.json", json!({"hooks": hooks}));
    Terminal::open(&project, 80, &[])
        .enter("one")
        .enter("/clear")
        .enter("two")
        .enter("/exit")
        .sees("exited with 0");
    assert_eq!(project.text("log"), "startup\nclear\nclear\nprompt_input_exit\n");
}

#[test]
#[ignore = "needs tmux"]
fn clearing_renews_neither_the_budget_nor_what_a_resumed_run_was_denied() {
    let project = Project::new();
    project.run(&["-p", "one", "--disallowedTools", "Write"]).exits(0);
    project.api.script("main", [say("costly").costing(200_000)]);
    let terminal = Terminal::open(&project, 100, &["--continue", "--max-budget-usd", "0.5"]);
    terminal
        .enter("two")
        .enter("/clear")
        .enter("three")
        .enter("/clear")
        .enter("four")
        .sees("is spent");
    let request = project.api.last("main");
    assert!(request.has("three") && request.turn() == 0 && !request.tools().contains(&"Write"));
}
