//! Runs that survive faults: of the model, of the machine, and of what a tool is pointed at.

use std::collections::HashMap;
use std::fs;
use std::time::{Duration, Instant};

use crate::support::*;

fn task_of(request: &Request) -> String {
    request.user_text().split("task-").nth(1).unwrap().split('.').next().unwrap().to_owned()
}

/// One delegation's steps, with faults that the seed chooses, and the status that must come of them.
fn faulty_script(number: u64) -> (Vec<Step>, &'static str) {
    let mut random = fastrand::Rng::with_seed(number);
    let mut passing = || {
        let count = random.usize(0..3);
        let faults = [
            Fault::Status(500),
            Fault::Status(529),
            Fault::RetryAfter(0.005),
            Fault::Cut(random.usize(0..9)),
            Fault::ErrorEvent,
        ];
        let stall = (random.u8(..30) == 0).then(|| Fault::Stall(random.usize(0..5)));
        (0..count)
            .map(|_| faults[random.usize(..faults.len())].clone())
            .chain(stall)
            .collect::<Vec<_>>()
    };
    let work = bash(&format!("echo {number} >> log; sleep 600 &")).after(passing());
    let middle = [
        read("log"),
        say("").and_raw("Bash", "{\"command\": \"echo broken >> log"),
        bash("echo cut >> log").cut_off(),
    ][number as usize % 3]
        .clone();
    let answer = say(format!("answer-{number}."));
    let (last, status) = match number % 10 {
        0 => (answer.after([Fault::Status(400)]), "failed"),
        1 => (answer.after(vec![Fault::Cut(3); 20]), "failed"),
        2 => (read("log"), "max_turns"),
        3 => (answer.after([Fault::Empty]), "completed"),
        _ => (answer.after(passing()), "completed"),
    };
    (vec![work, middle.after(passing()), last], status)
}

#[test]
fn every_result_is_delivered_once_with_its_true_status() {
    const DELEGATIONS: u64 = 120;
    for format in BOTH_FORMATS {
        let project = Project::speaking(format);
        project.config("max_retries = 6\nidle_timeout = '2s'").agent("worker", "maxTurns: 5");
        let calls = (0..DELEGATIONS).map(|number| {
            delegate("worker", &format!("task-{number}.")).with("run_in_background", number % 7 < 2)
        });
        project.api.script("main", [calls.collect(), say("ok").after([Fault::Status(503)])]);
        project.api.respond("worker", |request| {
            faulty_script(task_of(request).parse().unwrap()).0[request.turn().min(2)].clone()
        });
        let lines = project
            .run(&["-p", "go", BYPASS[0], "--output-format", "stream-json"])
            .exits(0)
            .json_lines();

        let request = project.api.last("main");
        let received = request.results().into_iter().map(|result| result.text).collect::<String>()
            + &request.user_text();
        let started = lines.iter().filter(|line| line["subtype"] == "task_started");
        let ids: HashMap<_, _> = started
            .map(|line| {
                (
                    line["tool_use_id"].as_str().unwrap().rsplit('_').next().unwrap(),
                    line["task_id"].as_str().unwrap(),
                )
            })
            .collect();
        for number in 0..DELEGATIONS {
            let (id, status) = (ids[number.to_string().as_str()], faulty_script(number).1);
            assert_eq!(received.matches(&format!("id=\"{id}\"")).count(), 1, "task {number}");
            assert_has!(received, format!("id=\"{id}\" status=\"{status}\""));
            assert_eq!(received.contains(&format!("answer-{number}.")), status == "completed");
        }
        let mut log: Vec<u64> =
            project.text("log").lines().map(|line| line.parse().unwrap()).collect();
        log.sort_unstable();
        assert_eq!(log, (0..DELEGATIONS).collect::<Vec<_>>(), "each command ran exactly once");
        assert_eq!(project.processes(), [""; 0]);
    }
}

#[test]
fn under_a_rate_limit_parallel_agents_back_off_together() {
    let project = Project::new();
    project
        .agent("limited", "")
        .agent("other", "")
        .api
        .script("main", [delegate("limited", "go").and(delegate("other", "go")), say("ok")]);
    project
        .api
        .script("limited", [say("ok").after([Fault::RetryAfter(1.5)])])
        .script("other", [read("a").delayed(500), say("ok")]);
    project.run(&["-p", "go"]).exits(0);
    assert!(
        project.api.last("other").arrived - project.api.requests("limited")[0].arrived
            >= Duration::from_millis(1500)
    );
}

#[test]
fn a_signal_stops_the_whole_tree_and_leaves_no_process() {
    for signal in ["-INT", "-TERM"] {
        let project = Project::new();
        let hook = json!({"PreToolUse": [{"matcher": "Read", "hooks": [{"type": "command", "command": "touch hooked; sleep 600"}]}]});
        project
            .settings("~/.claude.json", json!({"mcpServers": {"db": crate::mcp::server("db")}}))
            .settings("~/.claude/settings.json", json!({"hooks": hook}));
        project.agent("shell", "").agent("hooked", "").agent("served", "").agent("stalled", "");
        project.api.script(
            "main",
            [["shell", "hooked", "served", "stalled"]
                .map(|name| delegate(name, "go"))
                .into_iter()
                .collect()],
        );
        project.api.script("shell", [bash("trap '' TERM; (setsid sleep 600 &); timeout 600 sleep 600 & touch started; sleep 600")]).script("hooked", [read("a")]);
        project
            .api
            .script("served", [call("mcp__db__hang", json!({}))])
            .script("stalled", [say("").after([Fault::Stall(2)])]);
        let child = project.spawn(&["-p", "go", BYPASS[0], "--output-format", "json"]);
        wait_until("all are busy", || project.has("started") && project.has("hooked"));
        project.program("kill").args([signal, &child.id().to_string()]).status().unwrap();
        let statuses: Vec<_> = project.finish(child).json()["subagents"]
            .as_array()
            .unwrap()
            .iter()
            .map(|child| child["status"].clone())
            .collect();
        assert_eq!((statuses, project.processes()), (vec![json!("cancelled"); 4], vec![]));
    }
}

#[test]
fn after_a_kill_at_any_point_the_run_resumes_and_repeats_nothing() {
    for seed in 0..12 {
        let project = Project::new();
        let step = |mark: &str| bash(&format!("echo {mark} >> log")).delayed(20);
        project.agent("worker", "").api.respond("worker", move |request| match request.turn() {
            turn @ 0..3 => step(&format!("{}-{turn}", task_of(request))),
            _ => say(format!("answer-{}", task_of(request))),
        });
        let children = delegate("worker", "task-a.")
            .and(delegate("worker", "task-b.").with("run_in_background", true));
        project.api.script("main", [step("first"), children, step("last"), say("all done")]);
        let mut child = project.spawn(&["-p", "go", BYPASS[0]]);
        let deadline = Instant::now() + Duration::from_secs(20);
        while project.api.all_requests().len() <= seed.min(9) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_micros(
            fastrand::Rng::with_seed(seed as u64).u64(..30_000),
        ));
        child.kill().and_then(|()| child.wait()).unwrap();

        assert_eq!(
            project.run(&["-p", "--continue", BYPASS[0]]).exits(0).stdout,
            "all done\n",
            "seed {seed}"
        );
        let mut marks: Vec<_> = project.text("log").lines().map(str::to_owned).collect();
        marks.sort();
        assert!(marks.windows(2).all(|pair| pair[0] != pair[1]), "seed {seed}: {marks:?}");
        let body = project.api.last("main").body.to_string();
        for task in ["a", "b"] {
            let was_started =
                project.api.requests("worker").iter().any(|request| task_of(request) == task);
            assert_eq!(
                body.matches(&format!("answer-{task}")).count(),
                usize::from(was_started),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn an_unwritable_state_folder_is_reported_and_the_run_goes_on() {
    let project = Project::new();
    let outcome = project.file("~/.local/state", "a file in the way").run(&["-p", "go"]).exits(0);
    assert_has!(outcome.stderr, "transcripts cannot be saved", "XDG_STATE_HOME");
}

#[test]
fn a_full_disk_is_reported_and_damages_no_file() {
    let project = Project::new();
    project.api.script("main", [write("disk/file", &"new ".repeat(50_000)), say("ok")]);
    // In a mount namespace of its own, the state folder and the file share a 64 KB disk.
    let script = format!(
        "echo old > disk/file; XDG_STATE_HOME=$PWD/disk '{BINARY}' -p go {}; cat disk/file; ls -A disk",
        BYPASS[0]
    );
    let disk = project.path("disk");
    fs::create_dir(&disk).unwrap();
    let mut command = project.program("bwrap");
    command
        .args(["--dev-bind", "/", "/", "--size", "65536", "--tmpfs"])
        .arg(disk)
        .args(["sh", "-c", &script]);
    let outcome = project.finish(command.spawn().unwrap()).exits(0);
    assert_eq!(outcome.stdout, "ok\nold\nfile\nsubagent\n");
    assert_has!(outcome.stderr, "transcripts cannot be saved", "No space left");
    assert_has!(project.api.last("main").results()[0].text, "was not changed", "No space left");
}

#[test]
fn memory_stays_bounded_whatever_a_tool_or_a_server_pours_out() {
    let project = Project::new();
    fs::File::create(project.path("huge")).unwrap().set_len(8 << 30).unwrap();
    project.file("one-line", vec![b'x'; 100 << 20]).program("mkfifo").arg("pipe").status().unwrap();
    let peak = bash("grep VmHWM /proc/$PPID/status");
    let edit = call("Edit", json!({"file_path": "huge", "old_string": "a", "new_string": "b"}));
    let search = |path: &str| call("Grep", json!({"pattern": "y", "path": path}));
    let calls = [
        read("huge"),
        edit,
        read("pipe"),
        write("pipe", "x"),
        read("/dev/zero"),
        search("pipe"),
        search("huge"),
        read("one-line"),
        bash("head -c 2G /dev/zero"),
    ];
    project.agent("endless", "").api.script("endless", [say("").after([Fault::Endless])]);
    let results =
        project.results_of("", BYPASS, calls.into_iter().chain([delegate("endless", "go"), peak]));
    assert_eq!(
        errors(&results),
        [true, true, true, true, true, false, false, false, false, true, false]
    );
    assert_has!(results[9].text, "more than 64 MiB");
    let kilobytes: u64 = results[10].text.split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(kilobytes < 200_000, "{kilobytes}");
}
