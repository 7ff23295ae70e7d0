//! Seeded properties of the parser.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use subagent_format::*;

const FRAGMENTS: &[&str] = &[
    "---",
    "\n",
    "\n",
    "\r\n",
    "\r",
    "  ",
    "\t",
    "name",
    "description",
    "tools",
    "hooks",
    ":",
    ": ",
    "：",
    "#",
    " #",
    "\"",
    "'",
    "[",
    "]",
    "{",
    "}",
    "(",
    ")",
    "|",
    ">",
    "- ",
    "&a ",
    "*a",
    "!",
    "? ",
    "<example>",
    "</example>",
    "<!--",
    "-->",
    "...",
    "Read",
    ",",
    "é",
    "語",
    "\u{a0}",
    "\u{feff}",
    "\0",
    "\\",
    "%",
    "maxTurns",
    "7",
    "\u{2028}",
];
const WORDS: &[&str] =
    &["Use", "when", "it:", "issue #12", "C#", "a---b", "réview", "語", "it's", "(x)", "50%"];
/// Each tool with another way to write it.
const TOOLS: &[(&str, &str)] = &[
    ("Read", "NotebookRead"),
    ("Grep", "grep"),
    ("Glob", "LS"),
    ("Edit", "MultiEdit"),
    ("Agent(a, b)", "Task(a, b)"),
    ("Bash(git diff:*)", "BASH(git diff:*)"),
    ("mcp__db__query", "mcp__db__query"),
];

fn write_description(words: &[&str], form: usize) -> String {
    let text = words.join(" ");
    let (head, tail) = words.split_at(words.len() / 2);
    let (head, tail) = (head.join(" "), tail.join(" "));
    match form {
        0 => serde_json::to_string(&text).unwrap(),
        1 => text,
        2 => format!("'{}'", text.replace('\'', "''")),
        3 => format!(">-\n  {head}\n  {tail}"),
        4 => format!("|\n  {text}"),
        5 => format!("{head}\n  and then {tail}"),
        _ => format!("{head}\nand then {tail}"),
    }
}

fn write_tools(tools: &[&str], form: usize) -> String {
    let json = serde_json::to_string(tools).unwrap();
    match form {
        0 => tools.join(", "),
        1 => tools.join(" "),
        2 => format!("[{}]", tools.join(", ")),
        3 => json,
        4 => format!("'{json}'"),
        5 => tools.iter().map(|tool| format!("\n  - {tool}")).collect(),
        6 => tools.iter().map(|tool| format!("\n\t- {tool}")).collect(),
        _ => {
            tools.iter().map(|tool| format!("\n  {tool}: true")).collect::<String>()
                + "\n  Write: false"
        }
    }
}

fn encode(text: &str, form: usize) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match form {
        0 => text.into(),
        1 => marked.into(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_parses_with_spans_inside_it(
        fragments in prop::collection::vec(select(FRAGMENTS), 0..40),
        frame in select(vec![("", ""), ("---\n", "\n---\n"), ("---\nname: a\ndescription: ", "\n---\n")]),
    ) {
        let text = format!("{}{}{}", frame.0, fragments.concat(), frame.1);
        let parsed = parse(&text);
        let spans = parsed.fields.iter().flat_map(|field| [&field.key_span, &field.value_span]);
        for span in spans.chain(parsed.problems.iter().map(|problem| &problem.span)) {
            prop_assert!(text.get(span.clone()).is_some(), "{span:?} in {text:?}");
        }
    }

    #[test]
    fn saving_a_file_another_way_keeps_its_meaning(
        words in prop::collection::vec(select(WORDS), 2..8),
        tools in subsequence(TOOLS, 0..=TOOLS.len()),
        (description_form, tools_form, encoding) in (0..7usize, 0..8usize, 0..4usize),
        (old_names, crlf) in any::<(bool, bool)>(),
        order in Just(vec![0, 1, 2, 3, 4]).prop_shuffle(),
        keys in select(vec![
            ["tools", "maxTurns", "disallowedTools"],
            ["Tools", "max_turns", "disallowed-tools"],
            ["allowed-tools", "max-turns", "disallowed_tools"],
        ]),
        preamble in select(vec!["", "\n\n", "# Title\n\n", "<!-- a\n---\nb -->\n"]),
        indent in select(vec!["", "  ", "\t"]),
        closing in select(vec!["---", "-----", "---  "]),
    ) {
        let mut meant_words = words.clone();
        if description_form >= 5 {
            meant_words.insert(words.len() / 2, "and then");
        }
        let names: Vec<_> = tools.iter().map(|(name, _)| *name).collect();
        let clean = format!(
            "---\nname: scout\ndescription: {}\ntools: {}\nmaxTurns: 4\ndisallowedTools: Write\n---\nOne.\n\nTwo.\n",
            write_description(&meant_words, 0),
            write_tools(&names, 3),
        );
        let clean = parse(&clean);
        prop_assert_eq!(&clean.problems, &[]);

        let names: Vec<_> = tools.iter().map(|(name, old)| if old_names { *old } else { *name }).collect();
        let lines = [
            "name: scout".to_owned(),
            format!("description: {}", write_description(&words, description_form)),
            format!("{}: {}", keys[0], write_tools(&names, tools_form)),
            format!("{}: 4", keys[1]),
            format!("{}: write", keys[2]),
        ];
        let block: Vec<_> = order.iter().map(|index| lines[*index].as_str()).collect();
        let block = format!("---\n{}\n{closing}", block.join("\n"));
        let block: String = block.lines().map(|line| format!("{indent}{line}\n")).collect();
        let text = format!("{preamble}{block}\nOne.\n\nTwo.");
        let text = if crlf { text.replace('\n', "\r\n") } else { text };

        let resaved = parse(&decode(&encode(&text, encoding)));
        prop_assert_eq!(resaved.definition, clean.definition, "{}", text);
        prop_assert!(resaved.problems.iter().all(|p| p.severity < Severity::Blocker), "{}", text);
    }

    #[test]
    fn damage_never_widens_the_pool_unannounced(
        description in select(vec!["Reviews code.", "Use when: asked", "|\n  Reviews\n  code.", "\"Reviews code.\"", "Go.\n<example>\nuser: hi\n</example>"]),
        tools in select(vec!["Read, Bash(git diff:*)", "[Read, \"Bash(git diff:*)\"]", "\n  - Read\n  - Bash(git diff:*)"]),
        order in Just(vec![0, 1, 2, 3, 4]).prop_shuffle(),
        (at, removed) in (any::<prop::sample::Index>(), 0..2usize),
        // A `#` makes a comment, which is a way to switch a key off on purpose.
        inserted in select([FRAGMENTS, &["", "", "", "", "", "x", " "]].concat()).prop_filter("a comment", |text| !text.contains('#')),
    ) {
        let lines = ["name: a".to_owned(), format!("description: {description}"), format!("tools: {tools}"), "disallowedTools: Read(.env)".into(), "metadata:\n  team: x".into()];
        let mut text = format!("---\n{}\n---\nBody\n", order.iter().map(|index| lines[*index].as_str()).collect::<Vec<_>>().join("\n"));
        let at = at.index(text.len() - 1);
        text.replace_range(at..at + removed, inserted);

        let parsed = parse(&text);
        let is_listed = |entry: &ToolEntry| match entry.name {
            ToolName::Builtin(Tool::Read) => true,
            ToolName::Builtin(Tool::Bash) => entry.scope.is_some(),
            _ => entry.is_unknown(),
        };
        let agent = &parsed.definition;
        let is_as_narrow = agent.tools.as_ref().is_some_and(|tools| tools.iter().all(is_listed)) && !agent.disallowed_tools.is_empty();
        prop_assert!(is_as_narrow || parsed.problems.iter().any(|problem| problem.severity >= Severity::Warning), "{text}");
    }
}
