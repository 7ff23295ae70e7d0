//! `subagent runs`: listing, showing and pruning.

use std::time::Duration;

use crate::support::*;

const HOSTILE: &str = "</pre><script>alert('x')</script>\"><img src=x>\u{1b}]0;title\u{7}";

fn runs(project: &Project, flags: &[&str]) -> Vec<Value> {
    project.run(&[&["runs", "--json"], flags].concat()).exits(0).json()["runs"]
        .as_array()
        .unwrap()
        .clone()
}

fn delegated(task: &str, answer: &str) -> (Project, String, Value) {
    let project = Project::new();
    project
        .agent("worker", "tools: Read, Write\nmodel: haiku")
        .file("big", "many words here\n".repeat(1000));
    project.api.script("main", [delegate("worker", task), say(answer)]);
    project
        .api
        .script("worker", [read("big"), read(task), write("out", "x"), bash(task), say(answer)]);
    let result = project
        .run(&["-p", task, "--permission-mode", "acceptEdits", "--output-format", "json"])
        .exits(0)
        .json();
    (project, result["session_id"].as_str().unwrap().to_owned(), result)
}

#[test]
fn a_run_shows_as_a_tree_that_agrees_with_its_result() {
    let (project, id, result) = delegated("look", "short");
    assert_has!(project.run(&["runs"]).exits(0).stdout, &id[28..], "completed", "main: look");
    let shown = project.run(&["runs", &id[28..]]).exits(0).stdout;
    assert_has!(
        shown,
        "│ worker completed",
        "haiku",
        "5 turns",
        "Read big",
        "denied    Bash",
        "changed   out",
        "Delegation kept about"
    );
    let tree = project.run(&["runs", &id, "--json"]).json();
    assert_eq!(tree["usage"]["cost_usd"], result["total_cost_usd"]);
    assert_eq!(
        tree["agents"][1]["usage"]["output_tokens"],
        result["subagents"][0]["usage"]["output_tokens"]
    );
    // The worker read 16 KB, with line numbers.
    assert!((4000..8000).contains(&tree["tokens_kept_out"].as_u64().unwrap()), "{tree}");
}

#[test]
fn a_runs_text_stays_text_on_the_page_and_the_terminal() {
    let (project, id, _) = delegated(HOSTILE, HOSTILE);
    project.run(&["runs", &id, "--html", "run.html"]).exits(0);
    let page = project.text("run.html");
    assert_has!(page, "Timeline", "&lt;script&gt;alert(&#39;x&#39;)", "default-src 'none'");
    assert_lacks!(page, "<script", "<img", "\u{1b}", "http://", "https://");
    assert_lacks!(
        project.run(&["runs", &id]).stdout + &project.run(&["runs"]).stdout,
        "\u{1b}",
        "\u{7}"
    );
}

#[test]
fn pruning_takes_only_old_idle_runs_of_this_project() {
    let mut project = Project::new();
    project.agent("worker", "").commit().file("../other/a", "");
    project.api.script("worker", [say("late").delayed(60_000)]);
    project.run(&["-p", "finished"]).exits(0);
    let mut running = project.spawn(&["run", "worker"]);
    wait_until("it runs", || !project.api.requests("worker").is_empty());
    project.cwd = project.path("../other");
    project.run(&["-p", "elsewhere"]).exits(0);
    project.cwd = project.root.clone();
    std::thread::sleep(Duration::from_millis(30));
    assert_eq!(project.run(&["runs", "--prune", "1d"]).exits(0).stdout, "");
    assert_has!(project.run(&["runs", "--prune", "1ms", "--dry-run"]).stdout, "would delete");
    assert_eq!((runs(&project, &[]).len(), runs(&project, &["--all"]).len()), (2, 3));
    project.run(&["runs", "--prune", "1ms"]).exits(0);
    let statuses =
        || runs(&project, &["--all"]).iter().map(|run| run["status"].clone()).collect::<Vec<_>>();
    assert_eq!(statuses(), ["completed", "running"]);
    running.kill().unwrap();
    running.wait().unwrap();
    assert_eq!(statuses(), ["completed", "interrupted"]);
}

#[test]
fn pruning_worktrees_loses_no_commit_and_no_file_unless_forced() {
    let project = Project::new();
    let commit = "touch new; git add new; git -c user.name=t -c user.email=t@example.invalid commit -qm work";
    project.agent("worker", "isolation: worktree").commit();
    for command in [
        "touch loose",
        commit,
        &format!("git checkout -q --detach; {commit} --allow-empty -m detached"),
    ] {
        project.api.script("worker", [bash(command), say("done")]);
        project.run(&[&["run", "worker"], BYPASS].concat()).exits(0);
    }
    let kept = || {
        project.run(&["runs", "--worktrees", "--json"]).json()["worktrees"]
            .as_array()
            .unwrap()
            .clone()
    };
    let committed = kept()[1]["branch"].as_str().unwrap().to_owned();
    std::thread::sleep(Duration::from_millis(30));
    assert_has!(project.run(&["runs", "--prune", "1ms"]).stderr, "until its worktrees are gone");
    assert_has!(
        project.run(&["runs", "--worktrees", "--prune", "1ms"]).exits(1).stderr,
        "not committed",
        "on no branch"
    );
    assert_eq!(kept().len(), 2);
    assert_eq!(project.git(&["log", "-1", "--format=%s", &committed]), "work");
    project.run(&["runs", "--worktrees", "--prune", "1ms", "--force"]).exits(1);
    assert_eq!(kept().len(), 1);
}
