//! Each way that people write an agent file, with the value that it must give.

use std::time::Duration;

use subagent_format::*;

fn with(keys: &str) -> Parsed {
    parse(&format!("---\nname: scout\n{keys}\n---\nBody.\n"))
}

fn tools(parsed: &Parsed) -> Option<Vec<String>> {
    let show = |entry: &ToolEntry| {
        let name = match &entry.name {
            ToolName::Builtin(tool) => tool.to_string(),
            other => format!("{other:?}"),
        };
        entry.scope.as_ref().map_or(name.clone(), |scope| format!("{name}({scope})"))
    };
    Some(parsed.definition.tools.as_ref()?.iter().map(show).collect())
}

fn worst(parsed: &Parsed) -> Option<Severity> {
    parsed.problems.iter().map(|problem| problem.severity).max()
}

#[test]
fn a_description_is_whole_and_later_keys_still_apply() {
    for (written, meant) in [
        ("Use when: tests fail", "Use when: tests fail"),
        ("fix issue #12 now", "fix issue #12 now"),
        ("first\n  second", "first second"),
        ("first\n  #12 second", "first #12 second"),
        ("first\nsecond line", "first second line"),
        ("a: b\n  then c: d", "a: b then c: d"),
        ("first\n\nsecond", "first\nsecond"),
        ("a\\nb", "a\nb"),
        ("\"a\\\\nb\"", "a\nb"),
        ("a --- b", "a --- b"),
        ("a\n---\nb", "a\n--- b"),
        ("|\n  a\n  ---\n  b", "a\n---\nb"),
        (">\n  a\n  b", "a b"),
        ("|\na\nb", "a\nb"),
        ("[x] done", "[x] done"),
        ("[draft]", "[draft]"),
        ("*Bold* start", "*Bold* start"),
        ("&co start", "&co start"),
        ("!now start", "!now start"),
        ("\"a\" then b", "\"a\" then b"),
        ("\"\\d\"", "\\d"),
        ("'quoted' # comment", "quoted"),
        ("42", "42"),
        ("日本語: です", "日本語: です"),
        ("Go.\nuser: \"x\"\nassistant: y", "Go.\nuser: \"x\"\nassistant: y"),
        (
            "Go.\n<example>\nContext: c\nname: n\n</example>",
            "Go.\n<example>\nContext: c\nname: n\n</example>",
        ),
    ] {
        let parsed = with(&format!("description: {written}\ntools: Read"));
        assert_eq!(parsed.definition.description.as_deref(), Some(meant), "{written}");
        assert_eq!(parsed.definition.name.as_deref(), Some("scout"), "{written}");
        assert_eq!(tools(&parsed).unwrap(), ["Read"], "{written}");
        assert_eq!(parsed.definition.body, "Body.", "{written}");
        assert!(worst(&parsed) <= Some(Severity::Note), "{written}: {:?}", parsed.problems);
    }
}

#[test]
fn a_body_that_shows_frontmatter_stays_the_body() {
    for body in
        ["Write:\n```\n---\ntools: Read\n---\n```", "Like\n\n---\nname: x\ntools: Read\n---\nthat"]
    {
        let parsed = parse(&format!("---\nname: maker\ndescription: Makes agents\n---\n{body}\n"));
        assert_eq!((parsed.definition.body.as_str(), tools(&parsed)), (body, None));
    }
}

#[test]
fn tool_lists_are_read_as_listed() {
    for (written, meant) in [
        ("Read, Grep", &["Read", "Grep"][..]),
        ("Read Grep", &["Read", "Grep"]),
        ("[Read, \"Grep\"]", &["Read", "Grep"]),
        ("'[\"Read\", \"Grep\"]'", &["Read", "Grep"]),
        ("\n  - Read\n  - Grep # why", &["Read", "Grep"]),
        ("\n\t- Read\n\t- Grep", &["Read", "Grep"]),
        ("\n- Read\n- Grep", &["Read", "Grep"]),
        ("[Read, Grep", &["Read", "Grep"]),
        ("\"Read\", \"Grep\"", &["Read", "Grep"]),
        ("Agent(a, b), Bash(git diff:*)", &["Agent(a, b)", "Bash(git diff:*)"]),
        ("[Agent(a, b), Read]", &["Agent(a, b)", "Read"]),
        ("Read Bash (git diff:*)", &["Read", "Bash(git diff:*)"]),
        ("*", &["All"]),
        ("all", &["All"]),
        ("All tools", &["All"]),
        ("[]", &[]),
        ("", &[]),
        ("{Read: true, Write: false}", &["Read"]),
        ("read, WEBFETCH", &["Read", "WebFetch"]),
        (
            "Task, MultiEdit, NotebookRead, KillShell, LS",
            &["Agent", "Edit", "Read", "TaskStop", "Glob"],
        ),
        ("Read, Grep, Bash\ntools: Grep, Bash(ls), Write", &["Grep", "Bash(ls)"]),
    ] {
        let parsed = with(&format!("tools: {written}"));
        assert_eq!(tools(&parsed).unwrap(), meant, "{written}");
        assert!(worst(&parsed) < Some(Severity::Blocker), "{written}");
    }
}

#[test]
fn another_spelling_is_the_real_key_with_a_warning() {
    for line in ["Tools: Read", "allowed-tools: Read", "allowedTools: Read"] {
        let parsed = with(line);
        assert_eq!(
            (tools(&parsed).unwrap(), worst(&parsed)),
            (vec!["Read".into()], Some(Severity::Warning))
        );
    }
    assert_eq!(tools(&with("tools:Read")).unwrap(), ["Read"]);
    assert_eq!(with("max_turns: 2 turns").definition.max_turns, Some(2));
    assert_eq!(
        with("disallowed-tools: bash\ndisallowedTools: Edit").definition.disallowed_tools.len(),
        2
    );
}

#[test]
fn a_limit_that_cannot_be_read_blocks_the_agent() {
    for keys in [
        "tols: Read",
        "denyTools: Bash",
        "maxTurns: 0",
        "maxTurns: 2.5",
        "permissionMode: redonly",
        "isolation: yes",
        "disallowedTools: Wirte",
        "disallowedTools: Bash(rm *",
        "tools: all except Write, Edit",
        "tools: true",
        &format!("tools: {}", "Read, ".repeat(501)),
        &format!("disallowedTools: {}\n", "Read, ".repeat(300)).repeat(2),
        "timeout: 300",
        "maxBudgetUsd: lots",
        "hooks:\n  PreToolUse: ./guard.sh",
        "hooks:\n  PreTooluse2: []",
        "description: Reviews\n  tools: Read",
        "description: Reviews\ntools Read",
        "description: Reviews\ntools = Read, Grep",
        "description: Reviews. tools: Read, Grep",
        "description: Go\n<example>\nmaxTurns: 3\n</example>",
        "color: red\n  disallowedTools: Bash",
    ] {
        assert_eq!(worst(&with(keys)), Some(Severity::Blocker), "{keys}");
    }
}

#[test]
fn harmless_oddities_load() {
    for keys in [
        "color: '#ff0000'",
        "version: 2",
        "hooks:\n  pre: |\n    echo hi",
        "description: Knows these tools: React, Vue",
        "description: Uses tools: read the docs first",
        "memory: forever",
    ] {
        assert!(worst(&with(keys)) < Some(Severity::Blocker), "{keys}");
    }
}

#[test]
fn a_file_that_defines_no_agent_says_why() {
    let laughs: String = (0..12)
        .map(|n| format!("k{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n},").repeat(9)))
        .collect();
    for (text, kind) in [
        ("# Notes".to_owned(), ProblemKind::NoFrontmatter),
        ("name: a\ntools: Read\n---\nBody".to_owned(), ProblemKind::BrokenFence),
        ("---\nname: a\nBody".to_owned(), ProblemKind::BrokenFence),
        ("---\ndescription: d\n---\n".to_owned(), ProblemKind::MissingName),
        ("---\nname: a:b\n---\n".to_owned(), ProblemKind::BadName),
        ("---\nname: -a\n---\n".to_owned(), ProblemKind::BadName),
        (format!("---\nname: {}\n---\n", "a".repeat(257)), ProblemKind::BadName),
        (format!("---\nname: a\n{}---\n", "k: v\n".repeat(200)), ProblemKind::RunawayYaml),
        (format!("---\nname: a\n{}---\n", "k: a: b\n".repeat(200)), ProblemKind::RunawayYaml),
        (format!("---\nname: a\nk: &a0 x\n{laughs}---\n"), ProblemKind::RunawayYaml),
        (format!("---\nname: a\nk: {}\n---\n", "[".repeat(100_000)), ProblemKind::RunawayYaml),
        (format!("---\nname: a\nk:\n{}x\n---\n", "- ".repeat(100_000)), ProblemKind::RunawayYaml),
    ] {
        let fatal = parse(&text).problems.into_iter().find(|p| p.severity == Severity::Fatal);
        assert_eq!(fatal.map(|problem| problem.kind), Some(kind), "{:.60}", text);
    }
}

#[test]
fn every_field_is_known_and_has_a_span() {
    let text = "---\nname: é\ndescription: d\ntools: [Read]\ndisallowedTools: Bash\nmodel: opus\n\
        permissionMode: manual\nmaxTurns: \"3\"\nautoCompactWindow: 200000\nskills: a, b\n\
        mcpServers:\n  - shared\n  - own:\n      command: x\n\
        hooks:\n  Stop:\n    - hooks:\n        - {type: command, command: x}\n\
        memory: local\nbackground: true\nomitClaudeMd: yes\neffort: HIGH\nisolation: worktree\n\
        color: pink\ninitialPrompt: Go\nexperimental: {cacheTtl: 1h}\noutputSchema: {type: object}\n\
        timeout: 10m\nmaxBudgetUsd: 0.50\n---\n\nBody\n";
    let parsed = parse(text);
    assert_eq!(parsed.problems, []);
    for (word, key) in Key::WORDS.iter().filter(|(word, key)| key.word() == *word) {
        assert_eq!(&text[parsed.field(*key).unwrap().key_span.clone()], *word);
    }
    let value_of = |key| &text[parsed.field(key).unwrap().value_span.clone()];
    assert_eq!((value_of(Key::Tools), value_of(Key::Effort)), ("[Read]", "HIGH"));
    assert_eq!(line_and_column(text, parsed.field(Key::Model).unwrap().value_span.start), (6, 8));
    let agent = parsed.definition;
    assert_eq!((agent.permission_mode, agent.max_turns), (Some(Mode::Default), Some(3)));
    assert_eq!((agent.timeout, agent.max_budget_usd), (Some(Duration::from_secs(600)), Some(0.5)));
    assert_eq!((agent.skills.len(), agent.mcp_servers.len(), agent.hooks.len()), (2, 2, 1));
    assert_eq!((agent.effort, agent.cache_ttl), (Some(Effort::High), Some(CacheTtl::OneHour)));
    assert!(agent.background && agent.omit_claude_md && agent.worktree);
}
