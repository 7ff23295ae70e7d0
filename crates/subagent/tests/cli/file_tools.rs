//! Read, Write, Edit, Glob, Grep and Bash on real files.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn edit(path: &str, old: &str, new: &str) -> Step {
    call("Edit", json!({"file_path": path, "old_string": old, "new_string": new}))
}

fn grep(pattern: &str) -> Step {
    call("Grep", json!({"pattern": pattern}))
}

fn glob(pattern: &str) -> Step {
    call("Glob", json!({"pattern": pattern}))
}

fn texts(results: &[ToolOutcome]) -> Vec<&str> {
    results.iter().map(|result| result.text.as_str()).collect()
}

#[test]
fn read_pages_and_says_how_to_go_on() {
    let project = Project::new();
    project
        .file("long", (1..=2500).map(|n| format!("line {n}\r\n")).collect::<String>())
        .file("empty", "");
    project
        .file("wide", "x".repeat(300_000))
        .file("binary", b"a\0b")
        .file("utf16", b"\xff\xfeh\0i\0");
    let calls = [
        read("long"),
        read("long").with("offset", "2499").with("limit", 1.0),
        read("long").with("offset", 9000),
        read("empty"),
        read("utf16"),
        read("wide"),
    ];
    let results =
        project.results_of("", &[], calls.into_iter().chain(["binary", "missing", "."].map(read)));
    assert!(
        results[0].text.ends_with("2000\tline 2000\n[More follows: Read again with offset 2001]")
    );
    let short = [
        "2499\tline 2499\n[More follows: Read again with offset 2500]",
        "[The file ends at line 2500]",
        "[The file is empty]",
        "1\thi\n",
    ];
    assert_eq!(texts(&results[1..5]), short);
    assert!(results[5].text.len() < 101_000 && results[5].text.contains("is cut"));
    assert_eq!(errors(&results[6..]), [true; 3]);
}

#[test]
fn an_image_reaches_the_model_in_both_formats() {
    for (format, expected) in [
        (Format::Anthropic, "\"media_type\":\"image/png\",\"data\":\"iVBORw0K\""),
        (Format::OpenAi, "data:image/png;base64,iVBORw0K"),
    ] {
        let project = Project::speaking(format);
        project.file("picture", b"\x89PNG\r\n").results_of("", &[], [read("picture")]);
        assert_has!(project.api.last("worker").body.to_string(), expected);
    }
}

#[test]
fn changes_keep_line_endings_encoding_mode_and_links() {
    let project = Project::new();
    project
        .file("dos.sh", "\u{feff}a\r\nb\r\n")
        .file("mixed", b"caf\xe9\r\nx\ny\nz\r\n")
        .file("utf16", b"\xff\xfea\0\r\0\n\0");
    project.link("alias", "dos.sh");
    fs::set_permissions(project.path("dos.sh"), Permissions::from_mode(0o750)).unwrap();
    let calls = [
        write("alias", "c\nd\n"),
        edit("dos.sh", "c\nd", "e\nf\ng"),
        edit("mixed", "x\ny", "Y"),
        edit("utf16", "a", "b"),
        write("new/deep/file", "made"),
    ];
    assert_eq!(errors(&project.results_of("", BYPASS, calls)), [false; 5]);
    assert_eq!(project.text("dos.sh"), "\u{feff}e\r\nf\r\ng\r\n");
    assert_eq!(fs::read(project.path("mixed")).unwrap(), b"caf\xe9\r\nY\nz\r\n");
    assert_eq!(fs::read(project.path("utf16")).unwrap(), b"\xff\xfeb\0\r\0\n\0");
    assert_eq!(fs::metadata(project.path("dos.sh")).unwrap().permissions().mode() & 0o777, 0o750);
    assert!(project.path("alias").is_symlink() && project.text("new/deep/file") == "made");
}

#[test]
fn an_unclear_edit_or_a_stale_write_changes_nothing() {
    let project = Project::new();
    project.file("a", "x x");
    let calls = [
        edit("a", "x", "y"),
        edit("a", "z", "y"),
        edit("a", "x", "y").with("replace_all", true),
        bash("echo ' more' >> a"),
        write("a", "lost"),
    ];
    let results = project.results_of("", BYPASS, calls);
    assert_eq!(errors(&results), [true, true, false, false, true]);
    assert_has!(results[4].text, "changed since you read it");
    assert_eq!(project.text("a"), "y y more\n");
}

#[test]
fn parallel_agents_do_not_lose_each_others_edits() {
    let project = Project::new();
    project
        .agent("editor", "")
        .file("list", (0..12).map(|n| format!("todo-{n};")).collect::<String>());
    project
        .api
        .script("main", [(0..12).map(|n| delegate("editor", &n.to_string())).collect(), say("ok")]);
    project.api.respond("editor", |request| {
        match (request.turn(), request.user_text().rsplit('\n').next().unwrap()) {
            (0, n) => edit("list", &format!("todo-{n};"), "done;"),
            _ => say("ok"),
        }
    });
    project.run(&["-p", "go", BYPASS[0]]).exits(0);
    assert_eq!(project.text("list"), "done;".repeat(12));
}

#[test]
fn grep_has_ripgreps_options() {
    let project = Project::new();
    project
        .file("a.rs", "one\nNeedle 1\nthree\nneedle 2\r\n")
        .file(".hidden/b.py", "needle 3\n")
        .file("built.rs", "needle 4\n");
    project.file(".gitignore", "built.rs").file("blob", b"needle\0").commit();
    let content = |pattern| grep(pattern).with("output_mode", "content");
    let cases = [
        (grep("needle"), ".hidden/b.py\na.rs"),
        (grep("needle").with("path", "built.rs"), "built.rs"),
        (grep("needle").with("type", "py"), ".hidden/b.py"),
        (grep("needle").with("glob", "*.{py,go}"), ".hidden/b.py"),
        (grep("needle").with("glob", "*.rs"), "a.rs"),
        (
            grep("needle").with("-i", true).with("output_mode", "count"),
            ".hidden/b.py:1\na.rs:2\nTotal: 3 matching lines in 2 files.",
        ),
        (content("Needle").with("-C", 1), "a.rs-1-one\na.rs:2:Needle 1\na.rs-3-three"),
        (content("2$").with("-o", true).with("-n", false), "a.rs:2"),
        (content("one.Needle").with("multiline", true), "a.rs:1:one\na.rs:2:Needle 1"),
        (
            content("eedle").with("head_limit", 1).with("offset", 1),
            "a.rs:2:Needle 1\n[More follows: search again with offset 2]",
        ),
        (grep("absent"), "No matches."),
    ];
    let (calls, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(texts(&project.results_of("", &[], calls)), expected);
    assert_has!(project.results_of("", &[], [grep("(")])[0].text, "unclosed group");
}

#[test]
fn glob_finds_by_name_and_is_bounded() {
    let project = Project::new();
    project.file("top.rs", "").file("src/deep/low.rs", "");
    (0..120).for_each(|n| _ = project.file(&format!("many/{n}.txt"), ""));
    let absolute = format!("{}/src/*/*.rs", project.root.display());
    let results = project.results_of(
        "",
        &[],
        ["low.*", "./*.rs", &absolute, "src/**/*.{rs,go}", "*.go", "many/*", "../home/**"]
            .map(glob),
    );
    assert_eq!(
        texts(&results[..5]),
        ["src/deep/low.rs", "top.rs", "src/deep/low.rs", "src/deep/low.rs", "No files match."]
    );
    assert_has!(results[5].text, "[100 of 120 files; narrow");
    assert_has!(results[6].text, "outside the working directories");
}

#[test]
fn bash_reports_its_exit_and_bounds_its_time_and_output() {
    let project = Project::new();
    let calls = [
        bash("echo out; echo err >&2; exit 7"),
        bash("echo begun; sleep 60").with("timeout", 300),
        bash("seq 200000"),
        bash("sleep 60 & echo left"),
    ];
    let results = project.results_of("", BYPASS, calls);
    assert_eq!(
        texts(&results[..2]),
        ["Exit code 7\nout\nerr", "Stopped at its timeout of 300 ms\nbegun"]
    );
    assert!(
        results[2].text.len() < 31_000
            && results[2].text.starts_with("1\n2\n")
            && results[2].text.ends_with("200000")
    );
    let saved = results[2].text.split("Read or Grep ").nth(1).unwrap().split(' ').next().unwrap();
    assert_eq!(
        fs::read_to_string(saved).unwrap(),
        (1..=200_000).map(|n| format!("{n}\n")).collect::<String>()
    );
    assert_eq!(results[3].text, "left");
}

#[test]
fn searches_that_overlap_find_what_one_alone_does() {
    let project = Project::new();
    for number in 0..300 {
        project.file(
            &format!("src/{}/{number}.txt", number % 10),
            if number % 100 == 0 { "needle" } else { "hay" },
        );
    }
    project
        .file(".gitignore", "ignored\n")
        .file("ignored", "needle")
        .file("secret", "needle")
        .commit();
    let grep = || call("Grep", json!({"pattern": "needle"}));
    let overlapping = (0..8).fold(grep(), |step, _| step.and(grep()));
    for result in project.results_of("disallowedTools: Read(secret)", &[], [grep(), overlapping]) {
        assert_eq!(result.text.trim(), "src/0/0.txt\nsrc/0/100.txt\nsrc/0/200.txt");
    }
}
