//! `run --each`.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const EACH: [&str; 5] = ["run", "worker", "check <{}>", "--each", "list"];

fn item_of(request: &Request) -> String {
    request.user_text().rsplit_once("check <").unwrap().1.split('>').next().unwrap().to_owned()
}

fn echoing(list: impl AsRef<[u8]>) -> Project {
    let project = Project::new();
    project.agent("worker", "").file("list", list);
    project.api.respond("worker", |request| match item_of(request).as_str() {
        "bad" => say("mended").after([Fault::Status(400)]),
        item => say(format!("saw {item}")).costing(100_000),
    });
    project
}

fn column(outcome: &Outcome, key: &str) -> Vec<Value> {
    let mut lines = outcome.json_lines();
    lines.sort_by_key(|line| line["line"].as_u64());
    lines.iter().map(|line| line[key].clone()).collect()
}

fn latest_id(project: &Project) -> String {
    project.run(&["runs", "--json"]).json()["runs"][0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn a_list_gives_the_same_tasks_however_it_was_saved() {
    let utf16: Vec<u8> =
        "\u{feff}a\r\n\r\né {}\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for list in ["a\n\né {}\n".as_bytes(), "\u{feff}a \r\n \r\né {}".as_bytes(), &utf16] {
        let outcome = echoing(list).run(&EACH).exits(0);
        assert_eq!(column(&outcome, "result"), ["saw a", "saw é {}"]);
        assert_eq!(column(&outcome, "line"), [1, 3]);
    }
    let piped = echoing("").pipe("x\n", &["run", "worker", "check <{}>", "--each", "-"]).exits(0);
    assert_eq!(column(&piped, "item"), ["x"]);
}

#[test]
fn bad_input_is_refused_before_any_request() {
    let long = "x".repeat(2 << 20);
    for (list, why) in
        [(&b"a\n\xe9\n"[..], "line 2"), (b"a\0b\0", "NUL"), (long.as_bytes(), "1 MiB")]
    {
        let project = echoing(list);
        assert_has!(project.run(&EACH).exits(2).stderr, why);
        assert!(project.api.all_requests().is_empty());
    }
    let project = echoing("a\n");
    assert_has!(project.run(&["run", "nobody", "--each", "list"]).exits(2).stderr, "no agent");
    for shard in ["0/2", "3/2", "1/0", "1"] {
        assert_has!(
            project.run(&[&EACH[..], &["--shard", shard]].concat()).exits(2).stderr,
            "from 1 to N"
        );
    }
}

#[test]
fn a_failure_stops_nothing_and_only_it_is_run_again() {
    let project = echoing("a\nbad\nc\n");
    let outcome = project.run(&EACH).exits(1);
    assert_eq!(column(&outcome, "status"), ["completed", "failed", "completed"]);
    project.api.forget_requests();
    let again = project.run(&["resume", &latest_id(&project)]).exits(0);
    assert_eq!(column(&again, "result"), ["saw a", "mended", "saw c"]);
    assert_eq!(column(&again, "from_earlier"), [true, false, true]);
    assert_eq!(project.api.all_requests().len(), 1);
}

#[test]
fn shards_share_out_every_item_once_and_jobs_bound_the_overlap() {
    let project = echoing((0..20).map(|n| format!("{n}\n\n")).collect::<String>());
    project.api.script("worker", [say("ok").delayed(40)]);
    let shards = ["1/3", "2/3", "3/3"].map(|shard| {
        column(
            &project.run(&[&EACH[..], &["--shard", shard, "--jobs", "3"]].concat()).exits(0),
            "line",
        )
    });
    assert_eq!(shards.each_ref().map(Vec::len), [7, 7, 6]);
    let mut lines: Vec<_> = shards.iter().flatten().map(|line| line.as_u64().unwrap()).collect();
    lines.sort();
    assert_eq!(lines, (1..40).step_by(2).collect::<Vec<_>>());
    assert_eq!(project.api.most_at_once(), 3);
}

#[test]
fn one_budget_covers_the_batch_and_its_continuations() {
    // Each reply costs just over 0.20.
    let project = echoing("a\nb\nc\nd\ne\n");
    let outcome =
        project.run(&[&EACH[..], &["--jobs", "1", "--max-budget-usd", "0.5"]].concat()).exits(3);
    assert_has!(outcome.stderr, "3 of 5", "budget of $0.5");
    let id = latest_id(&project);
    project.run(&["resume", &id]).exits(3);
    assert_eq!(project.api.all_requests().len(), 3);
    project.run(&["resume", &id, "--jobs", "1", "--max-budget-usd", "0.7"]).exits(3);
    assert_eq!(project.api.all_requests().len(), 4);
}

#[test]
fn an_interrupted_batch_goes_on_without_repeating_work() {
    for (signal, code) in [(Signal::INT, 130), (Signal::KILL, -1)] {
        let project = echoing("a\nslow\nc\n");
        project.api.respond("worker", |request| match (request.turn(), item_of(request)) {
            (0, item) => bash(&format!("echo {item} >> log; [ {item} != slow ] || sleep 3")),
            _ => say("done"),
        });
        let command = [&EACH[..], &["--jobs", "1", "--continue"], BYPASS].concat();
        let child = project.spawn(&command);
        wait_until("the slow task runs", || {
            project.has("log") && project.text("log").contains("slow")
        });
        assert_has!(project.run(&command).exits(2).stderr, "another subagent process");
        kill_process(Pid::from_child(&child), signal).unwrap();
        project.finish(child).exits(code);
        assert_eq!(column(&project.run(&command).exits(0), "from_earlier"), [true, false, false]);
        assert_eq!(project.text("log"), "a\nslow\nc\n");
        // Another list is another batch.
        assert_eq!(
            column(&project.file("list", "a\n").run(&command).exits(0), "from_earlier"),
            [false]
        );
    }
}

#[test]
fn a_terminal_gets_a_progress_bar() {
    let project = echoing("a\nb\n");
    project.api.script("worker", [say("ok").delayed(200)]);
    let mut terminal = project.in_terminal(&[&EACH[..], &["--jobs", "1"]].concat());
    terminal.exp_string("1/2 tasks").unwrap();
    terminal.exp_string("2 of 2 tasks completed").unwrap();
}
