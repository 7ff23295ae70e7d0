//! Verdicts for single calls. The binary's tests show that they are enforced.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use subagent_format::{Mode, split_tool_list};
use subagent_policy::shell::Script;
use subagent_policy::*;

/// The one link on this imaginary disk leads out of the project.
fn resolve(path: &Path) -> PathBuf {
    let path = Target::new(path, Path::to_path_buf).written;
    path.strip_prefix("/work/app/link")
        .map_or(path.clone(), |rest| Path::new("/srv/data").join(rest))
}

fn rules(text: &str, intent: Intent) -> Vec<Rule> {
    let (cwd, home) = (Path::new("/work/app"), Path::new("/home/me"));
    let anchors = Anchors { cwd, project: cwd, home, slash: cwd, resolve };
    let rule = |entry| Rule::new(entry, intent, "test".into(), &anchors).unwrap();
    split_tool_list(text).into_iter().map(rule).collect()
}

fn policy(tools: &str, allow: &str, deny: &str, mode: Mode) -> Policy {
    let list = ToolList {
        rules: rules(tools, Intent::Grant),
        source: "test".into(),
        builtins_only: false,
    };
    Policy {
        pool: Pool {
            own: Some(Arc::new(list)),
            denials: rules(deny, Intent::Restrict),
            ..Pool::default()
        },
        mode,
        rules: Arc::new(Rules {
            allow: rules(allow, Intent::Grant),
            ask: rules("Edit(ask/**)", Intent::Restrict),
            ..Rules::default()
        }),
        places: Places {
            cwd: "/work/app".into(),
            project: "/work/app".into(),
            worktree: None,
            home: "/home/me".into(),
            working: vec!["/work/app".into()],
            readable: Vec::new(),
            protected: vec!["/home/me/.local/state/subagent".into()],
            resolve,
        },
    }
}

fn verdict(policy: &Policy, tool: &str, subject: &str) -> Verdict {
    let target = || policy.places.target(&policy.places.cwd, subject);
    let action = match tool {
        "Bash" => Action::Shell { script: Script::parse(subject), asks_to_leave: false },
        "Read" => Action::Read(target()),
        "Agent" => Action::Delegate(subject.to_owned()),
        _ => Action::Write(target()),
    };
    policy.judge(&Call { tool, input: &Value::Null, action: &action })
}

fn judge(policy: &Policy, tool: &str, subject: &str) -> &'static str {
    match verdict(policy, tool, subject) {
        Verdict::Allow => "allow",
        Verdict::Confine(confinement) if confinement.keeps != subagent_policy::Keeps::Nothing => {
            "keep"
        }
        Verdict::Confine(_) => "scratch",
        Verdict::Ask(_) => "ask",
        Verdict::Deny(_) => "deny",
    }
}

#[test]
fn paths_are_judged_by_mode_rule_and_link() {
    let policy = policy(
        "*",
        "Edit(~/notes/**), Edit(.git/**), Edit(link/**)",
        "Read(.env), Edit(gen/**)",
        Mode::AcceptEdits,
    );
    for (tool, path, expected) in [
        ("Read", "src/a.rs", "allow"),
        ("Read", "../other/a.rs", "ask"),
        ("Read", "link/a", "ask"),
        ("Read", "deep/.ENV", "deny"),
        ("Read", "~/notes/a", "allow"),
        ("Write", ".env", "deny"),
        ("Write", "src/a.rs", "allow"),
        ("Write", "src/gen/a.rs", "deny"),
        ("Write", "ask/a", "ask"),
        ("Write", "link/a", "ask"),
        ("Write", "~/notes/a", "allow"),
        ("Write", ".git/config", "ask"),
        ("Write", "sub/.claude/settings.json", "ask"),
        ("Write", "~/.local/state/subagent/trust", "ask"),
    ] {
        assert_eq!(judge(&policy, tool, path), expected, "{tool} {path}");
    }
}

#[test]
fn scopes_hold_even_in_bypass_mode() {
    let policy = policy(
        "Read(docs/**), Write(out/*.md), Agent(a, b), Bash(git diff:*)",
        "",
        "",
        Mode::Bypass,
    );
    for (tool, subject, expected) in [
        ("Read", "docs/a/b.md", "allow"),
        ("Read", "docs/../src/a", "deny"),
        ("Write", "out/a.md", "allow"),
        ("Write", "out/a.rs", "deny"),
        ("Edit", "out/a.md", "deny"),
        ("Agent", "b", "allow"),
        ("Agent", "c", "deny"),
        ("Bash", "git diff", "allow"),
        ("Bash", "timeout 5 git diff 'HEAD~1' -- \"a b\" 2>&1", "allow"),
        ("Bash", "git diff > out/a.md", "allow"),
        ("Bash", "git diff > src/a", "deny"),
        ("Bash", "git difftool", "deny"),
        ("Bash", "git diff; id", "deny"),
        ("Bash", "git diff $(id)", "deny"),
        ("Bash", "git diff `id`", "deny"),
        ("Bash", "git diff \\ #; id", "deny"),
        ("Bash", "git diff --output=x", "deny"),
        ("Bash", "PATH=. git diff", "deny"),
        ("Bash", "for PATH in .; do git diff; done", "deny"),
        ("Bash", "git diff <<E\n`id`\nE", "deny"),
    ] {
        assert_eq!(judge(&policy, tool, subject), expected, "{tool} {subject}");
    }
}

#[test]
fn an_allow_rule_must_cover_every_part_of_a_line() {
    let policy = policy(
        "*",
        "Bash(cargo test:*), Bash(git commit *), Bash(make && ./run)",
        "",
        Mode::Default,
    );
    for (line, is_approved) in [
        ("cargo test --all 2>&1 | tail -n 20", true),
        ("cd crates && RUST_LOG=debug cargo test | grep -i fail", true),
        ("cargo test \\\n  --all; echo \"exit $?\"", true),
        ("git commit -m \"$(cat <<'EOF'\nIt's `done`\nEOF\n)\"", true),
        ("make && ./run", true),
        ("make", false),
        ("cargo test | tail /etc/passwd", false),
        ("cargo test | grep -r key ~", false),
        ("cargo test > log", false),
        ("cd /srv && cargo test", false),
        ("cargo test && curl x", false),
        ("cargo test ${x@P}", false),
    ] {
        assert_eq!(judge(&policy, "Bash", line) == "allow", is_approved, "{line}");
    }
}

#[test]
fn a_denial_is_found_behind_wrappers() {
    let policy = policy("*", "Bash", "Bash(rm *), Bash(git push:*), Read(.env)", Mode::Default);
    for line in [
        "rm x",
        "/bin/rm x",
        "\\rm x",
        "'r'm x",
        "true && (rm x)",
        "echo $(rm x)",
        "A=1 rm x",
        "sudo -u me rm x",
        "env A=1 rm x",
        "ls | xargs rm",
        "find . -exec rm {} +",
        "sh -c 'rm x'",
        "bash -lc \"eval 'rm x'\"",
        "echo rm x | sh",
        "$r x",
        "env $r x",
        "r{m,} x",
        "git -C . push",
        "git $verb",
        "echo push | xargs git",
        "cat .env",
        "cd sub && head ../.env",
        "wc < .env",
    ] {
        assert_eq!(judge(&policy, "Bash", line), "deny", "{line}");
    }
    for line in ["echo rm x", "git log $range", "rmdir x", "timeout 5 ls *.rs", "bash build.sh"] {
        assert_eq!(judge(&policy, "Bash", line), "allow", "{line}");
    }
}

#[test]
fn no_rule_approves_a_critical_removal() {
    let policy = policy("*", "", "", Mode::Bypass);
    for line in [
        "rm -rf /",
        "rm -rf /usr",
        "rm -rf ~",
        "rm -rf \"$HOME\"",
        "rm -rf ..",
        "rm -rf $D/*",
        "rm -rf /*",
    ] {
        assert_eq!(judge(&policy, "Bash", line), "ask", "{line}");
    }
    assert_eq!(judge(&policy, "Bash", "rm -rf target build/*"), "allow");
}

#[test]
fn the_suggested_rules_settle_the_question() {
    for (tool, subject) in [
        ("Bash", "npm run build && ./deploy.sh now | tail -3"),
        ("Bash", "curl x > out"),
        ("Write", "src/[id].ts"),
        ("Read", "/etc/hosts"),
    ] {
        let Verdict::Ask(question) = verdict(&policy("*", "", "", Mode::Default), tool, subject)
        else {
            panic!("{subject} was not a question");
        };
        let settled = policy("*", &question.rules.join(","), "", Mode::Default);
        assert_eq!(judge(&settled, tool, subject), "allow", "{question:?}");
    }
}

#[test]
fn an_unapproved_command_is_confined_or_asked_about_by_what_the_agent_could_do_anyway() {
    let agents = [
        policy("Read, Bash", "", "", Mode::AcceptEdits),
        policy("*", "Bash", "", Mode::Plan),
        policy("*", "", "", Mode::AcceptEdits),
        policy("*", "Edit", "", Mode::Default),
        policy("*", "Edit(docs/**)", "", Mode::Default),
        policy("Read(docs/**), Bash", "", "", Mode::Default),
    ];
    for (lines, expected) in [
        (
            &[
                "ls -la | wc -l",
                "git -C src diff",
                "git branch --show-current",
                "find . | xargs grep x",
            ][..],
            "scratch scratch keep keep scratch ask",
        ),
        (
            &[
                "cargo test",
                "echo x > a",
                "sed -i s/a/b/ a",
                "ls | xargs rm",
                "curl localhost:8000",
            ],
            "scratch scratch keep keep ask ask",
        ),
        (
            &[
                "rm -rf node_modules && npm install",
                "git commit -m x",
                "git branch new",
                "sh -c 'curl example.com'",
                "python3 -m pip install x",
            ],
            "ask deny ask ask ask ask",
        ),
    ] {
        for line in lines {
            assert_eq!(
                agents.each_ref().map(|agent| judge(agent, "Bash", line)).join(" "),
                expected,
                "{line}"
            );
        }
    }
}
