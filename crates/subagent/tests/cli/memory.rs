//! An agent's memory folder.

use crate::support::*;

#[test]
fn memory_lasts_between_runs_in_each_scope() {
    let scopes = [
        ("project", ".claude/agent-memory"),
        ("local", ".claude/agent-memory-local"),
        ("user", "~/.claude/agent-memory"),
        ("project", ".claude/agent-memory"),
    ];
    for ((scope, folder), way) in scopes.into_iter().zip(EVERY_WAY) {
        let project = Project::new();
        project.agent("worker", &format!("tools: Grep\nmemory: {scope}"));
        project.api.script(
            "worker",
            [write(&format!("{folder}/worker/MEMORY.md"), "a lesson"), say("ok")],
        );
        project.start_worker(way, &["--trust"]);
        project.api.script("worker", [say("ok")]);
        project.start_worker(way, &["--trust"]);
        assert_has!(project.api.last("worker").user_text(), "<memory>\na lesson\n</memory>");
    }
}

#[test]
fn memory_grants_its_own_folder_and_nothing_else() {
    let project = Project::new();
    project.file("source", "code").link(".claude/agent-memory/worker/out", project.path("source"));
    let paths = [
        "source",
        ".claude/agent-memory/other/MEMORY.md",
        ".claude/agent-memory/worker/out",
        ".claude/agent-memory/worker/../x",
    ];
    let results = project.results_of(
        "tools: Grep\nmemory: project",
        BYPASS,
        paths.map(|path| write(path, "x")).into_iter().chain([read("source")]),
    );
    assert_eq!((errors(&results), project.text("source").as_str()), (vec![true; 5], "code"));

    let own = || [write(".claude/agent-memory/worker/a.md", "x")];
    assert!(project.results_of("memory: project\ndisallowedTools: Write", &[], own())[0].is_error);
    assert!(
        project.results_of("memory: project", &["--permission-mode", "plan"], own())[0].is_error
    );
    assert!(
        project.results_of("memory: user", &[], [write("~/.claude/agent-memory/worker/a.md", "x")])
            [0]
        .is_error,
        "it needs trust"
    );
}

#[test]
fn neither_a_link_nor_a_name_moves_the_folder() {
    let project = Project::new();
    project.file(
        ".claude/agents/a.md",
        format!("---\nname: ../../src\nmemory: project\n---\n{}", body_of("odd")),
    );
    project.run(&["run", "../../src"]).exits(0);
    assert_has!(project.api.last("odd").user_text(), "/.claude/agent-memory/%2E.%2F..%2Fsrc.");
    project
        .file("src/a", "")
        .link(".claude/agent-memory/worker", "../../src")
        .agent("worker", "memory: project");
    assert_has!(project.run(&["run", "worker"]).exits(2).stderr, "behind a link");
}

#[test]
fn overlapping_runs_lose_nothing_of_each_other() {
    const INDEX: &str = ".claude/agent-memory/worker/MEMORY.md";
    let project = Project::new();
    project.agent("worker", "tools: Grep\nmemory: project");
    // Each run writes back what it last saw with its own line added, and rereads when refused.
    project.api.respond("worker", |request| {
        let own = request.user_text().rsplit('\n').next().unwrap().to_owned();
        match request.results().last() {
            None => write(INDEX, &format!("{own}\n")).delayed(500),
            Some(result) if result.is_error => read(INDEX),
            Some(result) if result.text.starts_with("1\t") => write(
                INDEX,
                &result
                    .text
                    .lines()
                    .map(|line| line.split_once('\t').unwrap().1)
                    .chain([own.as_str()])
                    .map(|line| format!("{line}\n"))
                    .collect::<String>(),
            ),
            Some(_) => say("saved"),
        }
    });
    let runs: Vec<_> =
        ["one", "two", "three", "four"].map(|task| project.spawn(&["run", "worker", task])).into();
    runs.into_iter().for_each(|run| _ = project.finish(run).exits(0));
    assert_has!(project.text(INDEX), "one", "two", "three", "four");
}
