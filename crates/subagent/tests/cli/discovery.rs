//! Which file gets a name.

use crate::support::*;

fn listed<'a>(list: &'a Value, name: &str) -> &'a Value {
    list["agents"]
        .as_array()
        .unwrap()
        .iter()
        .find(|agent| agent["name"] == name)
        .unwrap_or(&Value::Null)
}

#[test]
fn each_scope_beats_the_next() {
    let mut project = Project::new();
    let managed = project.path("~/managed");
    project.env("SUBAGENT_MANAGED_DIR", &managed.to_string_lossy()).commit();
    project.cwd = project.path("app");
    let files = [
        ("managed", "~/managed/.claude/agents/a.md"),
        ("cli", "agents.json"),
        ("project", "app/.claude/agents/a.md"),
        ("project", ".claude/agents/deep/a.md"),
        ("project", "~/added/.claude/agents/a.md"),
        ("user", "~/.claude/agents/a.md"),
    ];
    for (_, path) in files {
        project.file(path, format!("---\nname: Explore\ndescription: d\n---\nfrom {path}"));
    }
    project.settings(
        "agents.json",
        json!({"Explore": {"description": "d", "prompt": "from agents.json"}}),
    );
    let flags = ["--agents", "../agents.json", "--add-dir", "~/added"];
    for (index, (scope, path)) in files.into_iter().enumerate() {
        let list = project.run(&[&["list", "--json"], &flags[..]].concat()).exits(0).json();
        assert_eq!(listed(&list, "Explore")["scope"], scope);
        assert_eq!(
            listed(&list, "Explore")["shadows"].as_array().unwrap().len(),
            files.len() - index
        );
        project.run(&[&["run", "Explore", "go"], &flags[..]].concat()).exits(0);
        assert!(project.api.last("main").system().starts_with(&format!("from {path}")));
        project.file(path, if scope == "cli" { "{}" } else { "" });
    }
    assert_eq!(listed(&project.run(&["list", "--json"]).json(), "Explore")["scope"], "built-in");
}

#[test]
fn the_last_path_in_a_tree_wins_with_a_warning() {
    let project = Project::new();
    project.agent_at(".claude/agents/a2/z.md", "twin", "tools: Read").agent_at(
        ".claude/agents/z2.MD",
        "twin",
        "tools: Grep",
    );
    assert_has!(
        project.run(&["run", "twin", "go"]).exits(0).stderr,
        "z2.MD and .claude/agents/a2/z.md are both named"
    );
    assert_eq!(project.api.last("twin").tools(), ["Grep"]);
}

#[test]
fn plugins_are_named_by_plugin_and_folder() {
    let project = Project::new();
    project.settings("kit/.claude-plugin/plugin.json", json!({"name": "tidy"}));
    project.agent_at("kit/agents/web/a.md", "linter", "permissionMode: acceptEdits");
    project.file("kit/agents/bare.md", "See ${CLAUDE_PLUGIN_ROOT}/x and ${HOME}");
    for name in ["on", "off"] {
        project.agent_at(&format!("~/cache/{name}/agents/a.md"), "helper", "");
    }
    let install = |name: &str| json!([{"scope": "user", "installPath": project.path(&format!("~/cache/{name}"))}]);
    project.settings(
        "~/.claude/plugins/installed_plugins.json",
        json!({"version": 2, "plugins": {"on@m": install("on"), "off@m": install("off")}}),
    );
    project.settings("~/.claude/settings.json", json!({"enabledPlugins": {"off@m": false}}));

    let list = project.run(&["list", "--json", "--plugin-dir", "kit"]).exits(0).json();
    for (name, scope) in [
        ("tidy:web:linter", json!("plugin")),
        ("on:helper", json!("plugin")),
        ("off:helper", Value::Null),
    ] {
        assert_eq!(listed(&list, name)["scope"], scope, "{name}");
    }
    assert_has!(
        project.run(&["run", "linter", "go", "--plugin-dir", "kit"]).exits(0).stderr,
        "`permissionMode` is ignored in a plugin"
    );
    project.run(&["run", "tidy:bare", "go", "--plugin-dir", "kit"]).exits(0);
    assert_has!(
        project.api.last("main").system(),
        format!("See {}/x and ${{HOME}}", project.path("kit").display())
    );
}

#[test]
fn claude_config_dir_replaces_the_user_folder() {
    let mut project = Project::new();
    let other = project.path("~/other");
    project.env("CLAUDE_CONFIG_DIR", &other.to_string_lossy());
    project.agent_at("~/other/agents/a.md", "moved", "").agent_at(
        "~/.claude/agents/a.md",
        "left",
        "",
    );
    let list = project.run(&["list", "--json"]).json();
    assert_eq!(
        (&listed(&list, "moved")["scope"], listed(&list, "left")),
        (&json!("user"), &Value::Null)
    );
}

#[test]
fn a_bad_file_is_named_and_affects_no_other() {
    let project = Project::new();
    project.agent("good", "tools: read, Bash(ls:*)\ncolor: mauve").agent("typo", "tols: Read");
    project
        .file(".claude/agents/huge.md", vec![b'x'; (1 << 20) + 1])
        .file(".claude/agents/notes.md", "Notes");
    project.link(".claude/agents/dangling.md", "nowhere");
    project.program("mkfifo").arg(".claude/agents/pipe.md").status().unwrap();
    let list = project.run(&["list", "--json"]).exits(0).json();
    assert_eq!(listed(&list, "good")["tools"], json!(["read", "Bash(ls:*)"]));
    assert_has!(
        list["skipped"].to_string(),
        "larger than 1 MiB",
        "no frontmatter",
        "dangling.md",
        "a pipe"
    );
    assert_has!(project.run(&["list"]).stdout, "will not start", "typo.md:4", "Skipped");
    project.run(&["run", "good", "go"]).exits(0);
    assert_has!(
        project.run(&["run", "typo", "go"]).exits(2).stderr,
        "typo.md:4",
        "did you mean `tools`"
    );
    assert_has!(
        project.run(&["run", "notes", "go"]).exits(2).stderr,
        "did not load",
        "no frontmatter"
    );
}

#[test]
fn a_broken_file_does_not_let_a_lower_scope_stand_in_unannounced() {
    let project = Project::new();
    project.agent_at("~/.claude/agents/scout.md", "scout", "");
    project.file(".claude/agents/scout.md", "---\nname: scout\ntools: Read\n");
    assert_has!(
        project.run(&["run", "scout", "go"]).exits(0).stderr,
        "because .claude/agents/scout.md did not load"
    );
    project.agent("scout", "maxTurns: 0");
    project.run(&["run", "scout", "go"]).exits(2);
}

#[test]
fn an_agent_without_a_description_runs_by_name_only() {
    let project = Project::new();
    project.file(".claude/agents/a.md", "---\nname: quiet\n---\nBody");
    project.run(&["-p", "go"]).exits(0);
    assert!(!project.api.last("main").has("quiet"));
    project.run(&["run", "quiet"]).exits(0);
}

#[test]
fn a_listing_over_budget_loses_examples_and_then_descriptions() {
    let project = Project::new();
    let library = |description: &dyn Fn(usize) -> String| {
        for n in 0..300 {
            project.file(
                &format!(".claude/agents/{n}.md"),
                format!(
                    "---\nname: expert-{n}x\ndescription: {}\n---\n{}",
                    description(n),
                    body_of("expert")
                ),
            );
        }
    };
    library(&|n| format!("Knows topic{n}. <example>{}</example>", "sample ".repeat(40)));
    assert_has!(project.run(&["-p", "go"]).exits(0).stderr, "<example> blocks are left out");
    assert!(
        project.api.last("main").has("- expert-7x: Knows topic7.\n")
            && !project.api.last("main").has("sample")
    );

    library(&|n| {
        format!(
            "Knows {}. {}",
            ["zebras", "walruses", "cats"][n.min(2)],
            "Filler words. ".repeat(20)
        )
    });
    project.api.script(
        "main",
        [
            call("FindAgents", json!({"query": "walruses"})),
            delegate("expert-299x", "go"),
            say("ok"),
        ],
    );
    let outcome = project.run(&["-p", "zebras"]).exits(0);
    assert_eq!(outcome.stderr.matches("over the budget").count(), 1);
    let request = project.api.last("main");
    assert!(
        request.user_text().len() < 35_100
            && (0..300).all(|n| request.has(&format!("expert-{n}x")))
    );
    assert_has!(request.user_text(), "- expert-0x: Knows zebras");
    assert_lacks!(request.user_text(), "walruses");
    assert_has!(request.results()[0].text, "- expert-1x: Knows walruses");
    assert_has!(request.results()[1].text, "expert is done");
}

#[test]
fn an_edit_applies_at_the_next_delegation_and_is_appended_to_the_listing() {
    let project = Project::new();
    project.agent("scout", "tools: Read").agent_at("new.md", "newcomer", "");
    let edit =
        bash("sed -i.bak 's/Read/Grep, Glob/' .claude/agents/scout.md; mv new.md .claude/agents");
    project
        .api
        .script("main", [delegate("scout", "one"), edit, delegate("scout", "two"), say("ok")]);
    project.run(&["-p", "go", "--dangerously-skip-permissions"]).exits(0);
    let requests = project.api.requests("scout");
    assert_eq!((requests[0].tools(), requests[1].tools()), (vec!["Read"], vec!["Glob", "Grep"]));
    assert_has!(project.api.last("main").user_text(), "<agents changed=\"true\">\n- newcomer");
}
