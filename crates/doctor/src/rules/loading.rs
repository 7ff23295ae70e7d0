//! Whether a file loads, here and in Claude Code.

use subagent_format::{Field, Key, ProblemKind, read_yaml};

use super::{Check, Rule, relay};
use crate::File;
use crate::Level::{Error, Warning};
use crate::finding::Lint;
use crate::requote::{made_valid, rewritten};

pub(super) const RULES: &[Rule] = &[
    Rule {
        name: "unreadable-file",
        level: Error,
        about: "A file that is over 1 MiB, is a dangling link or a pipe, or does not end in `.md`.",
        check: Check::Any(|file, lint| {
            file.fault.iter().for_each(|why| _ = lint.report(0..0, why))
        }),
    },
    Rule {
        name: "no-frontmatter",
        level: Error,
        about: "No frontmatter, a missing fence, or runaway YAML. The file defines no agent.",
        check: Check::Any(|file, lint| {
            [ProblemKind::NoFrontmatter, ProblemKind::BrokenFence, ProblemKind::RunawayYaml]
                .into_iter()
                .for_each(|kind| relay(file, lint, kind));
        }),
    },
    Rule {
        name: "misplaced-frontmatter",
        level: Error,
        about: "Anything before the first `---`, an indented block, or `...` for the closing fence. Claude Code skips the file. Fixable.",
        check: Check::Loaded(|file, _, lint| misplaced_frontmatter(file, lint)),
    },
    Rule {
        name: "invalid-yaml",
        level: Error,
        about: "YAML that Claude Code cannot read: it skips the file, or gives a plugin's agent every tool. Fixable.",
        check: Check::Loaded(|file, _, lint| yaml(file, lint, false)),
    },
    Rule {
        name: "fragile-yaml",
        level: Warning,
        about: "Invalid YAML that Claude Code happens to accept, and other tools do not. Fixable.",
        check: Check::Loaded(|file, _, lint| yaml(file, lint, true)),
    },
    Rule {
        name: "cut-description",
        level: Warning,
        about: "A description that Claude Code ends early, at ` #`, `---` or a line such as `user:`. Fixable.",
        check: Check::Loaded(|file, _, lint| cut_description(file, lint)),
    },
    Rule {
        name: "skipped-by-claude-code",
        level: Error,
        about: "UTF-16, `.MD`, a number for a name or description, or text for `hooks`. These load here only. Partly fixable.",
        check: Check::Loaded(|file, _, lint| skipped_by_claude_code(file, lint)),
    },
    Rule {
        name: "misplaced-skill",
        level: Warning,
        about: "A skill in an agents folder, or an agent's keys in a skill.",
        check: Check::Together(misplaced_skill),
    },
];

fn misplaced_frontmatter(file: &File, lint: &mut Lint) {
    let Some([opening, closing]) = file.parsed.fences.clone() else { return };
    if &file.text[closing.clone()] == "..." {
        lint.report(
            closing.clone(),
            "Claude Code does not take `...` for the end of the frontmatter",
        )
        .fix([(closing.clone(), "---".to_owned())]);
    }
    if opening.start == 0 {
        return;
    }
    let line_start = file.text[..opening.start].rfind('\n').map_or(0, |newline| newline + 1);
    let indent = &file.text[line_start..opening.start];
    // What stood above the block is kept, as comments inside it.
    let above = file.text[..line_start].lines().map(str::trim).filter(|line| !line.is_empty());
    let comments: String = above
        .map(|line| {
            format!("{}{}{line}", file.newline(), if line.starts_with('#') { "" } else { "# " })
        })
        .collect();
    let block = file.text[opening.end..closing.end].replace(&format!("\n{indent}"), "\n");
    let edit = (!comments.contains("---"))
        .then(|| (0..closing.end, format!("{}{comments}{block}", &file.text[opening.clone()])));
    lint.report(opening, "Claude Code skips a file unless `---` is the very first thing in it")
        .help("move the block to the top, unindented")
        .fix(edit);
}

fn has_problem(file: &File, kind: ProblemKind) -> bool {
    file.parsed.problems.iter().any(|problem| problem.kind == kind)
}

fn is_valid_alone(file: &File, field: &Field) -> bool {
    read_yaml(&file.text[file.source_of(field)])
        .is_ok_and(|keys| keys.as_object().is_some_and(|keys| keys.len() == 1))
}

/// Claude Code quotes a one-line value, and untabs an indent, and then tries again.
fn is_tolerated(file: &File, field: &Field) -> bool {
    let source = &file.text[file.source_of(field)];
    let value = source
        .split_once(": ")
        .map(|(_, value)| value.trim())
        .filter(|value| !value.contains('\n'));
    value.is_some_and(|value| {
        !value.starts_with(['"', '\'']) && !value.starts_with('[')
            || value.starts_with('[')
                && !value.ends_with(']')
                && field.key == Some(Key::Description)
    }) || (source.contains('\t') && read_yaml(&source.replace('\t', "  ")).is_ok())
}

fn yaml(file: &File, lint: &mut Lint, tolerated: bool) {
    let Some(problem) =
        file.parsed.problems.iter().find(|problem| problem.kind == ProblemKind::InvalidYaml)
    else {
        return;
    };
    let invalid: Vec<_> =
        file.parsed.fields.iter().filter(|field| !is_valid_alone(file, field)).collect();
    if invalid.is_empty() && !tolerated && !has_problem(file, ProblemKind::MisplacedFrontmatter) {
        lint.report(problem.span.clone(), &problem.message)
            .help("start every key in the same column");
    }
    for field in invalid.into_iter().filter(|field| is_tolerated(file, field) == tolerated) {
        let key = &file.text[field.key_span.clone()];
        let outcome = match (tolerated, &file.tree.plugin) {
            (true, _) => "Claude Code accepts it, but other tools will not",
            (false, None) => "Claude Code skips this agent",
            (false, Some(_)) => "Claude Code loses every key, and gives this agent all tools",
        };
        let finding = lint.report(
            file.first_line(field.value_span.clone()),
            format!("the value of `{key}` is not valid YAML; {outcome}"),
        );
        finding
            .help("put it in quotes, or indent it under `|`")
            .fix((!key.is_empty()).then(|| made_valid(file, field)).flatten());
    }
}

fn cut_description(file: &File, lint: &mut Lint) {
    let Some(field) = file.parsed.field(Key::Description) else { return };

    let value = &field.value_span;
    if let Some(at) = file.text[value.clone()].find("---").map(|at| value.start + at) {
        let message =
            "Claude Code ends the frontmatter at this `---`, and loses every key after it";
        lint.report(at..at + 3, message)
            .help("reword it without three dashes")
            .fix(rewritten(file, field));
    } else if has_problem(file, ProblemKind::CutDescription) {
        let message = "YAML, and so Claude Code, reads only part of this description";
        lint.report(file.first_line(value.clone()), message)
            .help("put it in quotes")
            .fix(rewritten(file, field));
    }
}

fn skipped_by_claude_code(file: &File, lint: &mut Lint) {
    if file.bom.is_some_and(|encoding| encoding != encoding_rs::UTF_8) {
        lint.report(0..0, "Claude Code skips a file in UTF-16").help("save it as UTF-8");
    }
    if file.path.extension().is_some_and(|ending| ending != "md") {
        lint.report(0..0, "Claude Code skips a file whose name does not end in lower-case `.md`")
            .help("rename it");
    }
    for field in &file.parsed.fields {
        match field.key {
            Some(key @ (Key::Name | Key::Description))
                if field.value.is_number() || field.value.is_boolean() =>
            {
                let message =
                    format!("Claude Code skips an agent whose `{key}` YAML does not read as text");
                lint.report(field.value_span.clone(), message)
                    .help("put it in quotes")
                    .fix(rewritten(file, field));
            }
            Some(Key::Hooks)
                if field.value.is_string() && !has_problem(file, ProblemKind::InvalidYaml) =>
            {
                lint.report(
                    field.key_span.clone(),
                    "Claude Code skips an agent whose `hooks` is text",
                )
                .help("make it a map of events, or remove it");
            }
            _ => {}
        }
    }
}

fn misplaced_skill(files: &[&File], _: &crate::check::Surroundings, report: super::Report) {
    const SKILL_KEYS: [&str; 4] =
        ["argument-hint", "disable-model-invocation", "user-invocable", "when_to_use"];
    for file in files {
        let key = file
            .parsed
            .fields
            .iter()
            .find(|field| SKILL_KEYS.contains(&&file.text[field.key_span.clone()]));
        let is_in_skills = file.path.ancestors().take(3).any(|folder| folder.ends_with("skills"))
            && !file.path.iter().any(|name| name == "agents");
        if is_in_skills {
            let message = "this has an agent's keys, but lies among skills, where `tools` limits nothing; move it to an agents folder";
            report(file, file.key_span(Key::Tools), message.to_owned());
        } else if key.is_some() || file.path.ends_with("SKILL.md") {
            let message = "this looks like a skill, but it loads as an agent; move it to skills/NAME/SKILL.md";
            report(
                file,
                key.map_or_else(|| file.key_span(Key::Name), |field| field.key_span.clone()),
                message.to_owned(),
            );
        }
    }
}
