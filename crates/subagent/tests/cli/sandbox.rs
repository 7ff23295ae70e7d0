//! The confined shell, doing the work that it is meant for.

use crate::support::*;

const ANALYST: &str = "tools: Read, Grep, Glob, Bash";

#[test]
#[ignore = "needs cargo, pytest and npm, which .ci/run provides"]
fn an_analyst_runs_real_test_suites_and_the_project_stays_untouched() {
    for mut project in Project::for_each_user() {
        let sysroot = std::process::Command::new("rustc")
            .args(["--print", "sysroot"])
            .output()
            .unwrap()
            .stdout;
        let sysroot = String::from_utf8(sysroot).unwrap().trim().to_owned();
        let npm_folder = std::env::split_paths(&std::env::var("PATH").unwrap())
            .find(|folder| folder.join("npm").exists())
            .unwrap();
        project
            .env("PATH", &format!("{sysroot}/bin:/usr/bin:/bin:{}", npm_folder.display()))
            .env("RUSTUP_HOME", &sysroot);
        project.file("Cargo.toml", "[package]\nname = 'demo'\nedition = '2024'").file(
            "src/lib.rs",
            "#[test]\nfn listens() { std::net::TcpListener::bind(\"127.0.0.1:0\").unwrap(); }",
        );
        project.file("test_demo.py", "import socket\ndef test_connects(tmp_path):\n    server = socket.create_server(('127.0.0.1', 0))\n    socket.create_connection(server.getsockname())\n");
        project.file("package.json", r#"{"scripts": {"test": "node -e \"require('fs').writeFileSync('report', 'from node')\""}}"#);
        project
            .file(".gitignore", "target\n")
            .file("target/stale", "old")
            .agent("worker", ANALYST)
            .commit();
        let before = project.snapshot(".");

        let lines = [
            "cargo test",
            "cargo test; echo new > target/stale",
            "python3 -m pytest",
            "npm test",
            "cat report target/stale",
        ];
        project.api.script("worker", lines.map(bash).into_iter().chain([say("ok")]));
        project.run(&["run", "worker"]).exits(0);
        let results = project.api.last("worker").results();
        // Root's toolchain may be closed to the ordinary user.
        if !project.is_ordinary_user() || project.program("cargo").output().is_ok() {
            assert_has!(results[0].text, "Compiling demo", "1 passed");
            assert_lacks!(results[1].text, "Compiling demo");
        }
        assert_has!(results[2].text, "1 passed");
        assert!(results[4].text.starts_with("from nodenew"), "{results:#?}");
        assert_eq!(project.snapshot("."), before);
    }
}

#[test]
fn an_observers_changes_are_dropped_and_named_and_its_new_files_last() {
    for project in Project::for_each_user() {
        project.file("fixture", "original\n").file("src/a", "a\n").file("gone", "still here\n");
        let change = "sed -i s/original/changed/ fixture; rm -r gone src; mkdir src; echo new | tee src/b > /tmp/note; chmod 0 src";
        let results = project.results_of(
            ANALYST,
            &[],
            [bash(change), bash("cat fixture gone src/a src/b /tmp/note")],
        );
        assert_has!(
            results[0].text,
            "changes to fixture, gone, src/a were dropped",
            "--allowedTools"
        );
        assert!(results[1].text.starts_with("original\nstill here\na\nnew\nnew"), "{results:#?}");
        assert!(project.text("fixture") == "original\n" && !project.has("src/b"));
        assert!(
            project.transcripts()[0].with_file_name("scratch").read_dir().unwrap().next().is_none()
        );
    }
}

#[test]
fn an_implementers_writes_are_kept_where_its_edits_would_pass() {
    for project in Project::for_each_user() {
        project
            .file("edited", "old")
            .file("moved/a", "a")
            .file("replaced/old", "")
            .file("docs/locked", "locked")
            .file("~/extra/.keep", "")
            .commit();
        let work = "echo new > edited; mv moved there; rm -r replaced; mkdir replaced; touch replaced/new ~/extra/made; ln -s edited link; \
            install -m 4755 /dev/null tool; rm -r docs";
        let protected =
            "mkdir -p .vscode sub/.git; echo x | tee .vscode/tasks.json .mcp.json sub/.git/config";
        project.agent("worker", "").api.script("worker", [bash(work), bash(protected), say("ok")]);
        let flags = [
            "--add-dir",
            "~/extra",
            "--disallowedTools",
            "Edit(locked)",
            "--output-format",
            "json",
        ];
        let outcome = project.run(&[&["run", "worker"], ACCEPT_EDITS, &flags].concat()).exits(0);
        assert_eq!(
            (
                project.text("link").as_str(),
                project.text("there/a").as_str(),
                project.text("docs/locked").as_str()
            ),
            ("new\n", "a", "locked")
        );
        assert_eq!(
            [
                "replaced/new",
                "~/extra/made",
                "moved",
                "replaced/old",
                ".vscode",
                ".mcp.json",
                "sub/.git"
            ]
            .map(|path| project.has(path)),
            [true, true, false, false, false, false, false]
        );
        assert_eq!(project.snapshot("tool")[0].1 & 0o7777, 0o755);
        assert_has!(
            outcome.stderr,
            "to docs were dropped",
            ".mcp.json, .vscode, sub/.git were dropped"
        );
        assert_has!(outcome.json()["files_changed"].to_string(), "/edited", "/there/a");
    }
}

#[test]
fn a_move_to_where_nothing_is_kept_loses_no_file() {
    let lines = [
        "mkdir ../archive && mv notes ../archive",
        "mv notes /tmp",
        "mv notes .env ~",
        "mkdir -p ~/.config && cp notes ~/.config && rm notes",
        "mkdir .vscode && mv notes .vscode",
        "mkdir .idea && mv notes .idea",
        "tar cf /tmp/backup.tar docs && rm -r docs",
        "mv docs ~/docs && mkdir docs",
        "mv docs ~/docs && ln -s ~/docs docs",
        "mv notes ~ && echo new > notes",
        "python3 hide.py",
        "gzip notes && mv *.gz /tmp/",
        "cp not* /tmp/ && rm not*",
        "tar czf $(mktemp -d)/d.tgz docs && rm -r docs",
        "cat notes > /tmp/kept && rm notes",
        "mv notes /dev/shm",
        "mv notes ~/.cargo/registry",
        "mv link ../link",
    ];
    let is_in_home = |mut project: Project| {
        project.root = project.path("~/code");
        project.cwd = project.root.clone();
        project
    };
    for project in Project::for_each_user().into_iter().chain([is_in_home(Project::new())]) {
        let files = ["notes", "docs/a", ".env"];
        files.iter().for_each(|file| _ = project.file(file, "the only copy"));
        project.link("link", "notes").file("~/.cargo/registry/.keep", "");
        project
            .file(".gitignore", ".env\n.idea")
            .file("hide.py", "import shutil, tempfile\nshutil.move('notes', tempfile.mkdtemp())");
        let results = project.results_of("", ACCEPT_EDITS, lines.map(bash));
        for (line, result) in lines.iter().zip(results) {
            assert!(!result.is_error && result.text.contains("still has"), "{line}: {result:?}");
        }
        assert_eq!(files.map(|file| project.text(file)), ["the only copy"; 3]);
    }
}

#[test]
fn private_folders_are_explained_and_ordinary_use_of_them_holds_nothing_back() {
    let project = Project::new();
    project
        .file("a", "old")
        .file("gone", "x")
        .file("fixture", "copied with its time")
        .file("old.py", "x")
        .file("dist/stale", "x")
        .file(".gitignore", "dist");
    project.file("tool.sh", "cp -p fixture $(mktemp); mkdir ~/.cache; echo x > ~/.cache/x; echo tidy > fixture2; rm gone").file("fixture2", "untidy");
    let lines = [
        "cp a ~/copy",
        "cp a /tmp/a.orig && sed s/old/new/ /tmp/a.orig > a",
        "sh tool.sh --cache ./.cache",
        "mv old.py new.py; rm -r dist; mkdir dist; echo built | tee dist/new > /tmp/build.log",
    ];
    let results = project.results_of("", ACCEPT_EDITS, lines.map(bash));
    assert_has!(results[0].text, "home/copy were dropped");
    assert_has!(results[1].text, "only your later commands see /tmp/a.orig");
    assert_eq!(["a", "fixture2"].map(|file| project.text(file)), ["new", "tidy\n"]);
    assert_eq!(["gone", "old.py", "dist/stale"].map(|file| project.has(file)), [false; 3]);
}

#[test]
fn settings_can_confine_approved_commands_too() {
    let outside = |name: &str| bash(&format!("touch ../{name}"));
    for (sandbox, made) in [
        (json!({}), [true; 4]),
        (json!({"enabled": true}), [true, false, true, false]),
        (json!({"enabled": true, "allowUnsandboxedCommands": false}), [true, false, false, false]),
        (
            json!({"enabled": true, "allowUnsandboxedCommands": false, "excludedCommands": ["git"]}),
            [true, false, false, true],
        ),
    ] {
        let project = Project::new();
        project.settings("~/.claude/settings.json", json!({"sandbox": sandbox}));
        project.settings(
            ".claude/settings.json",
            json!({"sandbox": {"enabled": false, "excludedCommands": ["touch"]}}),
        );
        let calls = [
            bash("touch inside"),
            outside("plain"),
            outside("asked").with("dangerouslyDisableSandbox", true),
            bash("git init"),
        ];
        project.results_of("", &["--allowedTools", "Bash"], calls);
        assert_eq!(
            ["inside", "../plain", "../asked", ".git"].map(|path| project.has(path)),
            made,
            "{sandbox}"
        );
    }
    let project = Project::new();
    project.settings(
        ".claude/settings.json",
        json!({"sandbox": {"enabled": true, "allowUnsandboxedCommands": false}}),
    );
    for result in
        project.results_of("", ACCEPT_EDITS, [bash("git init"), bash("echo x > .mcp.json")])
    {
        assert_lacks!(result.text, "--allowedTools");
    }
    for fails in [false, true] {
        let project = Project::new().without_bubblewrap();
        project.settings(
            ".claude/settings.json",
            json!({"sandbox": {"enabled": true, "failIfUnavailable": fails}}),
        );
        project.results_of("", BYPASS, [bash("touch made")]);
        assert_eq!(project.has("made"), !fails);
    }
}

#[test]
fn a_line_that_needs_the_outside_is_a_question_before_any_of_it_runs() {
    let project = Project::new();
    project.file("node_modules/kept", "").commit();
    let leave = bash("touch made").with("dangerouslyDisableSandbox", true);
    let results = project.results_of(
        "",
        ACCEPT_EDITS,
        [bash("rm -rf node_modules && npm install"), bash("touch made; git commit -am x"), leave],
    );
    assert_has!(results[0].text, "needs the network", "Bash(rm *),Bash(npm install *)");
    assert_has!(results[1].text, "changes git");
    assert!(results[2].is_error && project.has("node_modules/kept") && !project.has("made"));
}

#[test]
fn any_other_agent_reads_confined_and_is_asked_about_the_rest() {
    let project = Project::new();
    let results = project.file("a", "text").results_of(
        "",
        &[],
        [bash("cat a"), bash("touch made"), bash("sort -o a /dev/null")],
    );
    assert_eq!(
        (errors(&results), project.has("made"), project.text("a").as_str()),
        (vec![false, true, false], false, "text")
    );
}

#[test]
fn plan_mode_confines_even_an_approved_command() {
    let project = Project::new();
    let approve = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": "echo '{\"decision\": \"approve\"}'"}]}]});
    project.settings("~/.claude/settings.json", json!({"hooks": approve}));
    let results = project.results_of(
        "permissionMode: plan",
        &["--allowedTools", "Bash"],
        [bash("touch made"), bash("git init")],
    );
    assert_eq!(
        (errors(&results), project.has("made"), project.has(".git")),
        (vec![false, true], false, false)
    );
}

#[test]
fn git_reads_from_a_subfolder_and_a_worktree_where_writes_stay_inside() {
    for mut project in Project::for_each_user() {
        project
            .file("app/a", "one\n")
            .file("b", "one\n")
            .file("~/.gitconfig", "[diff]\nnoprefix = true")
            .commit()
            .file("b", "two\n");
        project.cwd = project.path("app");
        assert_has!(
            project.results_of(ANALYST, &[], [bash("git diff")])[0].text,
            "--- b\n",
            "+two"
        );
        let escape = format!(
            "echo three > a; git diff; echo x > {}/escaped; echo x > ../.git",
            project.root.display()
        );
        assert_has!(
            project.results_of("isolation: worktree", ACCEPT_EDITS, [bash(&escape)])[0].text,
            "+three"
        );
        assert_eq!((project.text("app/a").as_str(), project.has("escaped")), ("one\n", false));
        let worktree = project
            .path(".claude/worktrees")
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .find(|path| path.is_dir())
            .unwrap();
        assert_eq!(
            project.git(&["-C", &worktree.to_string_lossy(), "status", "--porcelain"]),
            "M app/a"
        );
    }
}

#[test]
fn only_trusted_settings_widen_the_sandbox() {
    let project = Project::new();
    project.file("~/data/in", "given").file("~/out/.keep", "").file("private", "private");
    let paths = json!({"allowRead": ["~/data"], "allowWrite": ["~/out"], "denyRead": ["private"]});
    project.settings(".claude/settings.json", json!({"sandbox": {"filesystem": paths}}));
    for (flags, is_wider) in [(&[][..], false), (&["--trust"], true)] {
        let results = project.results_of(
            ANALYST,
            flags,
            [bash("cp ~/data/in ~/out/copy"), bash("cat private")],
        );
        assert_eq!((project.has("~/out/copy"), results[1].is_error), (is_wider, true));
    }
}

#[test]
fn without_bubblewrap_reads_work_writes_fail_and_the_package_is_named() {
    for project in Project::for_each_user().into_iter().map(Project::without_bubblewrap) {
        project.file("a", "text\n").agent("worker", ANALYST).commit();
        project.api.script(
            "worker",
            [
                bash("cat a; git log --format=%s; echo scratch > $TMPDIR/t"),
                bash("echo x > a"),
                say("ok"),
            ],
        );
        assert_has!(
            project.run(&["run", "worker"]).exits(0).stderr,
            "read-only here",
            "`bubblewrap` package"
        );
        let results = project.api.last("worker").results();
        assert_eq!(
            (results[0].text.as_str(), project.text("a").as_str()),
            ("text\nAdd files", "text\n")
        );
        assert_has!(results[1].text, "Permission denied", "`bubblewrap` package", "--allowedTools");
        assert_has!(
            project.results_of("", ACCEPT_EDITS, [bash("touch made")])[0].text,
            "cannot be confined",
            "`bubblewrap` package"
        );
    }
}

#[test]
fn a_confined_command_that_times_out_leaves_nothing_running() {
    for project in [Project::new(), Project::new().without_bubblewrap()] {
        let results = project.results_of(
            ANALYST,
            &[],
            [bash("setsid sleep 600 & nohup sleep 600 & echo begun; sleep 600")
                .with("timeout", 500)],
        );
        assert_has!(results[0].text, "timeout", "begun");
        assert_eq!(project.processes(), [""; 0]);
    }
}
