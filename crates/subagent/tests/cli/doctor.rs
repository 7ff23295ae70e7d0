//! `subagent doctor`: each rule, each fix and each format.

use std::collections::BTreeSet;
use std::fs;

use crate::support::*;

const AGENT: &str = ".claude/agents/scout.md";
const CLEAN: &str = "---\nname: scout\ndescription: Use when a file must be found.\ntools: Read, Grep\nmaxTurns: 9\n---\nYou find the file.\n\nAnswer with its path.\n";

fn rules_found(project: &Project, arguments: &[&str]) -> Vec<String> {
    let report = project.run(&[&["doctor", "--format", "json"], arguments].concat()).json();
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["rule"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn each_rule_fires_alone_on_its_own_fault() {
    let persona =
        format!("You are a senior expert {}.", "in the finding of files and of folders ".repeat(9));
    let long = format!("found. {}", "Use it. ".repeat(9000));
    let in_one_file = [
        ("no-frontmatter", "---\nname", "name"),
        ("misplaced-frontmatter", "---\nname", "\n---\nname"),
        ("invalid-yaml", "found.", "found.\nOr lost."),
        ("fragile-yaml", "Use when", "Use when:"),
        ("cut-description", "found.", "found, as in #12."),
        ("skipped-by-claude-code", "name: scout", "name: 7"),
        (
            "misplaced-skill",
            "maxTurns: 9",
            "skills: []\nargument-hint: x\n# doctor: ignore unknown-key",
        ),
        ("bad-name", "name: scout", "name: a:b"),
        ("missing-description", "description: Use when a file must be found.\n", ""),
        ("key-spelling", "maxTurns", "max_turns"),
        ("misspelt-key", "maxTurns", "maxTrns"),
        ("unknown-key", "maxTurns", "version"),
        ("repeated-key", "maxTurns: 9", "maxTurns: 9\nmaxTurns: 8"),
        ("bad-value", "maxTurns: 9", "color: teal"),
        ("swallowed-limit", "maxTurns: 9", "limits:\n  maxTurns: 9\n# doctor: ignore unknown-key"),
        ("bad-model", "maxTurns: 9", "model: claude-sonnet-4-5-20250929"),
        ("pinned-model", "maxTurns: 9", "model: claude-opus-5-6"),
        ("built-in-name", "name: scout", "name: explore"),
        ("name-style", "name: scout", "name: File Scout"),
        ("no-usable-tool", "Read, Grep", "codebase"),
        ("unknown-tool", "Grep", "BashOutput"),
        ("tool-spelling", "Grep", "LS"),
        ("tools-form", "Read, Grep", "{Read: true}"),
        ("tool-in-both-lists", "maxTurns: 9", "disallowedTools: Grep"),
        ("unenforced-scope", "Grep", "Bash(git diff:*)"),
        ("skill-in-tools", "Grep", "Skill(style)"),
        ("missing-skill", "maxTurns: 9", "skills: style"),
        ("missing-server", "Grep", "mcp__db__query"),
        ("children-are-cut", "Grep", "Agent"),
        ("body-needs-tool", "You find the file.", "You review the changes from `git diff`."),
        ("read-only-can-write", "found.\ntools: Read", "found. Read-only.\ntools: Edit"),
        ("inherits-all-tools", "tools: Read, Grep\n", ""),
        (
            "reviewer-with-bash",
            "scout\ndescription: Use when a file must be found.\ntools: Read",
            "reviewer\ndescription: Use when it is due.\ntools: Bash",
        ),
        ("bash-without-max-turns", "Grep\nmaxTurns: 9", "Bash"),
        ("no-trigger", "Use when a file must be found", "An expert in the files"),
        (
            "trigger-in-body",
            "Use when a file must be found.\ntools: Read, Grep\nmaxTurns: 9\n---\n",
            "An expert\ntools: Read\n---\n## When to use\n",
        ),
        ("description-budget", "found.", &long),
        ("unseen-conversation", "You find the file.", "Read the conversation so far."),
        ("long-persona", "You find the file.", &persona),
        ("no-answer-shape", "Answer with its path.", ""),
    ];
    let project = Project::new();
    assert_eq!(
        rules_found(project.file(AGENT, CLEAN).file(".claude/agents/README.md", "About"), &[]),
        [""; 0]
    );
    for (rule, old, new) in in_one_file {
        assert_eq!(rules_found(project.file(AGENT, CLEAN.replacen(old, new, 1)), &[]), [rule]);
    }
    let with_another_file = [
        ("duplicate-name", ".claude/agents/z.md", CLEAN.to_owned()),
        ("shadowed", "~/.claude/agents/z.md", CLEAN.to_owned()),
        ("alike-descriptions", ".claude/agents/z.md", CLEAN.replace("scout", "seeker")),
        ("unreadable-file", ".claude/agents/z.markdown", CLEAN.to_owned()),
        (
            "ignored-in-plugin",
            "kit/agents/z.md",
            CLEAN.replace("maxTurns: 9", "permissionMode: plan"),
        ),
        (
            "misplaced-skill",
            ".claude/skills/z/SKILL.md",
            CLEAN.replace("scout", "z").replace("a file must", "it has to"),
        ),
    ];
    for (rule, path, text) in &with_another_file {
        let project = Project::new();
        project.file(AGENT, CLEAN).file("kit/.keep", "").file(path, text);
        assert_eq!(rules_found(&project, &["--plugin-dir", "kit"]), [*rule]);
    }
    let covered: BTreeSet<_> = in_one_file
        .iter()
        .map(|case| case.0)
        .chain(with_another_file.iter().map(|case| case.0))
        .collect();
    assert_eq!(covered, subagent_doctor::all_rules().map(|rule| rule.name).collect());
}

#[test]
fn wording_is_not_judged_in_a_language_that_the_rules_cannot_read() {
    for (description, body) in [
        ("Experte für Dateien", "Du findest Dateien und gibst ihren Pfad an."),
        ("ファイルの専門家", "ファイルを探します。"),
    ] {
        let project = Project::new();
        project.file(
            AGENT,
            format!("---\nname: scout\ndescription: {description}\ntools: Read\n---\n{body}"),
        );
        assert_eq!(rules_found(&project, &[]), [""; 0]);
    }
}

#[test]
fn a_fix_changes_only_what_it_must_and_settles_in_one_pass() {
    for (before, after) in [
        (
            "---\nname: a # kept\ndescription: Use when: \"x\"\n---\n",
            "---\nname: a # kept\ndescription: \"Use when: \\\"x\\\"\"\n---\n",
        ),
        (
            "---\nname: a\ndescription: Use it.\n<example>\nuser: hi\n</example>\n# kept\n---\n",
            "---\nname: a\ndescription: |-\n  Use it.\n  <example>\n  user: hi\n  </example>\n# kept\n---\n",
        ),
        (
            "---\nname: a\ndescription: Use a---b\n---\n",
            "---\nname: a\ndescription: \"Use a-\\x2d-b\"\n---\n",
        ),
        (
            "---\nname: a\ndescription: d\nallowed-tools:\n\t- read # kept\n\t- Task(b)\n---\n",
            "---\nname: a\ndescription: d\ntools:\n  - Read # kept\n  - Agent(b)\n---\n",
        ),
        (
            "---\nname: a\ndescription: d\ntools:[\"LS\", \"Glob\", \"NotebookRead\"]\n---\n",
            "---\nname: a\ndescription: d\ntools: [\"Glob\", \"Read\"]\n---\n",
        ),
        (
            "\n# Title\n  ---\n  name: a\n  description: d\n  tools: *\n  ---\n",
            "---\n# Title\nname: a\ndescription: d\ntools: \"*\"\n---\n",
        ),
    ] {
        type Saver = fn(&str) -> Vec<u8>;
        let savers: [Saver; 3] = [
            |text| [text.as_bytes(), b"Caf\xe9  \n"].concat(),
            |text| format!("\u{feff}{text}Body").replace('\n', "\r\n").into(),
            |text| {
                format!("\u{feff}{text}Body").encode_utf16().flat_map(u16::to_le_bytes).collect()
            },
        ];
        for save in savers {
            let project = Project::new();
            let described = |project: &Project| {
                project.run(&["list", "--json"]).json()["agents"]
                    .to_string()
                    .split("\"scope\":\"project\"")
                    .next()
                    .unwrap()
                    .to_owned()
            };
            let meaning = described(project.file(AGENT, save(before)));
            assert_has!(
                project.run(&["doctor", "--diff"]).exits(1).stdout,
                "--- .claude/agents/scout.md",
                "\n+"
            );
            assert_eq!(fs::read(project.path(AGENT)).unwrap(), save(before));
            project.run(&["doctor", "--fix"]);
            assert_eq!(
                String::from_utf8_lossy(&fs::read(project.path(AGENT)).unwrap()),
                String::from_utf8_lossy(&save(after))
            );
            assert_eq!(
                (described(&project), project.run(&["doctor", "--diff"]).exits(0).stdout),
                (meaning, String::new())
            );
        }
    }
}

#[test]
fn a_fix_never_guesses_at_a_limit() {
    let project = Project::new();
    for text in [
        "---\nname: a\ndescription: Use it\n  tools: Read\n---\n",
        "---\nname: a\ndescription: d\ntols: Read\n---\n",
    ] {
        project.file(AGENT, text).run(&["doctor", "--fix"]).exits(1);
        assert_eq!(project.text(AGENT), text);
    }
}

#[test]
fn text_marks_the_span_and_sums_up_hints() {
    let project = Project::new();
    project.file(AGENT, CLEAN.replace("Grep", "Gerp\x1b[2J").replace("Answer with its path.", ""));
    let report = project.run(&["doctor"]).exits(0).stdout;
    assert_has!(
        report,
        "warning[unknown-tool]",
        "--> .claude/agents/scout.md:4:14",
        "4 | tools: Read, Gerp",
        "^^^^",
        "no-answer-shape (1)"
    );
    assert_lacks!(report, "\x1b", "hint[");
    assert_has!(
        project.run(&["doctor", "--hints", "--strict"]).exits(1).stdout,
        "hint[no-answer-shape]"
    );
}

#[test]
fn a_fault_that_repeats_is_counted_after_the_first_few_and_still_mended() {
    let project = Project::new();
    let tools = |name: &str| {
        (0..50).map(|n| format!("{name}(folder{n}/**)")).collect::<Vec<_>>().join(", ")
    };
    project.file(AGENT, CLEAN.replace("Read, Grep", &tools("read")));
    let report = project.run(&["doctor"]).stdout;
    assert_eq!(report.matches("[tool-spelling]").count(), 20);
    assert_has!(report, "and 30 more like it");
    project.run(&["doctor", "--fix"]);
    assert_has!(project.text(AGENT), tools("Read"));
}

#[test]
fn rules_can_be_turned_off_by_flag_or_project() {
    let project = Project::new();
    project
        .file(AGENT, CLEAN.replace("Grep", "LS"))
        .run(&["doctor", "--strict", "--ignore", "tool-spelling"])
        .exits(0);
    project
        .file(".claude/doctor.toml", "ignore = ['tool-spelling']")
        .run(&["doctor", "--strict", "--fix"])
        .exits(0);
    assert_has!(project.text(AGENT), "LS");
    assert_has!(
        project.run(&["doctor", "--ignore", "tool-speling"]).exits(2).stderr,
        "did you mean `tool-spelling`"
    );
}

#[test]
fn a_path_may_be_a_file_a_folder_or_a_plugin_and_each_format_has_the_place() {
    let project = Project::new();
    project
        .file("kit/.claude-plugin/plugin.json", "{}")
        .file("kit/commands/go.md", "Not an agent")
        .file("kit/agents/a b,c.md", CLEAN.replace("name: scout", "tols: Read"));
    for path in ["kit", ".", "kit/agents/a b,c.md"] {
        assert_eq!(rules_found(&project, &[path]), ["misspelt-key"], "{path}");
    }
    assert_has!(
        project.run(&["doctor", "kit", "--format", "github"]).exits(1).stdout,
        "::error file=kit/agents/a b%2Cc.md,line=2,col=1,title=misspelt-key::"
    );
    let sarif = project.run(&["doctor", "kit", "--format", "sarif"]).json();
    let region = json!({"startLine": 2, "startColumn": 1, "endLine": 2, "endColumn": 5});
    assert_eq!(
        sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "kit/agents/a%20b%2Cc.md"}, "region": region})
    );
    assert_has!(project.run(&["doctor", "nowhere"]).exits(2).stderr, "nowhere does not exist");
}

#[test]
fn the_example_agents_are_clean() {
    let examples = crate::workspace::repository().join("examples/shop");
    assert_eq!(rules_found(&Project::new(), &[&examples.to_string_lossy()]), [""; 0]);
}
