//! Skills: preloaded, loaded on demand, or typed.

use crate::support::*;

fn skill(project: &Project, folder: &str, name: &str, keys: &str, body: &str) {
    project.file(
        &format!("{folder}/skills/{name}/SKILL.md"),
        format!("---\ndescription: About {name}\n{keys}\n---\n{body}"),
    );
}

#[test]
fn listed_skills_are_preloaded_however_the_agent_is_started() {
    for way in EVERY_WAY {
        let project = Project::new();
        skill(&project, ".claude", "style", "", "the project's style");
        skill(&project, "~/.claude", "style", "", "the user's style");
        skill(&project, "kit", "lint", "", "the plugin's lint");
        skill(&project, ".claude", "deploy", "disable-model-invocation: true", "how to deploy");
        project
            .agent("worker", "tools: Read\nskills: [style, kit:lint, deploy, missing]")
            .start_worker(way, &["--plugin-dir", "kit"]);
        let text = project.api.last("worker").user_text();
        assert_has!(text, "the user's style", "the plugin's lint");
        assert_lacks!(text, "the project's style", "how to deploy");
    }
}

#[test]
fn the_skill_tool_loads_others_with_their_arguments_and_files() {
    let project = Project::new();
    skill(
        &project,
        "~/.claude",
        "fix",
        "",
        "Fix $0 in $ARGUMENTS[1] for $5. See ${CLAUDE_SKILL_DIR}/notes.md",
    );
    skill(&project, ".claude", "barred", "", "secret steps");
    project.file("~/.claude/skills/fix/notes.md", "notes");
    let load = |name: &str| call("Skill", json!({"skill": name, "args": "bug-7 api"}));
    let results = project.results_of(
        "skills: missing",
        &["--disallowedTools", "Skill(barred)"],
        [load("fix"), read("~/.claude/skills/fix/notes.md"), load("barred"), load("fixx")],
    );
    assert_has!(
        results[0].text,
        "Fix bug-7 in api for $5.",
        project.path("~/.claude/skills/fix/notes.md").to_string_lossy()
    );
    assert_eq!(errors(&results), [false, false, true, true]);
    assert_has!(results[3].text, "did you mean `fix`");
    assert!(
        project.api.requests("worker")[0].has("- fix: About fix")
            && !project.api.last("worker").has("About barred")
    );
}

#[test]
fn an_inline_command_is_the_agents_own_bash_call() {
    let project = Project::new();
    skill(
        &project,
        ".claude",
        "status",
        "allowed-tools: Bash",
        "Now: !`touch made; echo fresh output`",
    );
    project.results_of("tools: Read\nskills: status", BYPASS, []);
    assert!(!project.has("made") && project.api.last("worker").has("Denied: Bash is not among"));
    project.results_of("skills: status", &[], []);
    assert!(!project.has("made"), "the skill's allowed-tools approves nothing");
    project.results_of("skills: status", BYPASS, []);
    assert!(project.has("made") && project.api.last("worker").has("Now: fresh output"));
}

#[test]
fn arguments_never_become_a_command() {
    let project = Project::new();
    skill(&project, ".claude", "review", "", "Review $ARGUMENTS");
    skill(&project, ".claude", "plain", "", "Review this.");
    skill(&project, ".claude", "show", "", "It says: !`echo $ARGUMENTS`");
    for name in ["/review", "/plain"] {
        project.pipe("+ a line with !`touch made` in it", &["-p", name, BYPASS[0]]).exits(0);
        assert_has!(project.api.last("main").user_text(), "touch made");
    }
    assert_has!(
        project.run(&["-p", "/show a; touch made", BYPASS[0]]).exits(2).stderr,
        "has shell syntax"
    );
    assert!(!project.has("made"));
    project.run(&["-p", "/show HEAD~1 words", BYPASS[0]]).exits(0);
    assert_has!(project.api.last("main").user_text(), "It says: HEAD~1 words");
    skill(&project, ".claude", "join", "", "$0$1");
    project.run(&["-p", "/join ! '`touch made`'", BYPASS[0]]).exits(0);
    assert!(!project.has("made") && project.api.last("main").has("`touch made`"));
}

#[test]
fn a_projects_skill_must_stay_inside_it() {
    let project = Project::new();
    project
        .file("~/private/SKILL.md", "private text")
        .link(".claude/skills/leak", project.path("~/private"))
        .agent("worker", "skills: leak");
    assert_has!(
        project.run(&["run", "worker"]).exits(0).stderr,
        "leads outside the project",
        "not preloaded"
    );
    assert!(!project.api.last("worker").has("private text"));
}

#[test]
fn an_initial_prompt_comes_first_for_the_main_agent_only_and_may_be_a_command() {
    let project = Project::new();
    project
        .file(".claude/commands/greet.md", "Say hello to $ARGUMENTS.")
        .agent("worker", "initialPrompt: /greet everyone");
    project.run(&["--agent", "worker", "-p", "then this"]).exits(0);
    assert!(
        project
            .api
            .last("worker")
            .user_text()
            .ends_with("Say hello to everyone.\n</skill>\n\nthen this")
    );
    project.run(&["--agent", "worker", "-p"]).exits(0);
    project.run(&["run", "worker", "go"]).exits(0);
    assert!(!project.api.last("worker").has("hello to everyone"));
}
