//! Keys and their values.

use subagent_format::{Key, Keyword, ProblemKind, Severity};
use subagent_model::CLAUDE_FAMILIES;

use super::{Check, Rule, relay};
use crate::File;
use crate::Level::{Error, Hint, Warning};
use crate::check::Surroundings;
use crate::finding::Lint;
use crate::ignored::{expect_rule, named_in};

pub(super) const RULES: &[Rule] = &[
    Rule {
        name: "bad-name",
        level: Error,
        about: "No `name`, or one with `:`, a leading `-` or over 256 characters.",
        check: Check::Any(|file, lint| {
            [ProblemKind::MissingName, ProblemKind::BadName]
                .into_iter()
                .for_each(|kind| relay(file, lint, kind))
        }),
    },
    Rule {
        name: "missing-description",
        level: Error,
        about: "No `description`. No model picks the agent, and outside a plugin Claude Code skips it.",
        check: Check::Loaded(|file, _, lint| {
            if file.agent().description.is_none() {
                let message = format!(
                    "`{}` has no description, so no model will pick it",
                    file.name.as_deref().unwrap_or_default()
                );
                lint.report(file.key_span(Key::Description), message)
                    .help("add `description: Use when …`");
            }
        }),
    },
    Rule {
        name: "key-spelling",
        level: Warning,
        about: "A key in another case or spelling, such as `allowed-tools`. It works here; Claude Code ignores it. Fixable.",
        check: Check::Loaded(|file, _, lint| key_spelling(file, lint)),
    },
    Rule {
        name: "misspelt-key",
        level: Warning,
        about: "An unknown key that is close to a real one, or a line that is no key at all.",
        check: Check::Any(|file, lint| unknown_keys(file, lint, true)),
    },
    Rule {
        name: "unknown-key",
        level: Hint,
        about: "Any other key that neither this nor Claude Code reads.",
        check: Check::Loaded(|file, _, lint| unknown_keys(file, lint, false)),
    },
    Rule {
        name: "repeated-key",
        level: Warning,
        about: "A key that is given twice. Claude Code keeps only the last; here, limits add up.",
        check: Check::Loaded(|file, _, lint| relay(file, lint, ProblemKind::RepeatedKey)),
    },
    Rule {
        name: "bad-value",
        level: Warning,
        about: "A value that its key does not take. Claude Code ignores it without a word.",
        check: Check::Loaded(|file, _, lint| {
            relay(file, lint, ProblemKind::BadValue);
            for why in named_in(file).filter_map(|name| expect_rule(name).err()) {
                lint.report(file.key_span(Key::Name), format!("in `# doctor: ignore`, {why}"));
            }
        }),
    },
    Rule {
        name: "swallowed-limit",
        level: Warning,
        about: "A limit that has slipped into another key's value, where it limits nothing.",
        check: Check::Loaded(|file, _, lint| relay(file, lint, ProblemKind::SwallowedLimit)),
    },
    Rule {
        name: "bad-model",
        level: Warning,
        about: "A retired model ID, or a display name in place of an ID.",
        check: Check::Loaded(bad_model),
    },
    Rule {
        name: "pinned-model",
        level: Hint,
        about: "A Claude ID, which will be retired one day. Aliases do not age.",
        check: Check::Loaded(pinned_model),
    },
];

fn key_spelling(file: &File, lint: &mut Lint) {
    for problem in
        file.parsed.problems.iter().filter(|problem| problem.kind == ProblemKind::KeySpelling)
    {
        let key = file
            .parsed
            .fields
            .iter()
            .find(|field| field.key_span == problem.span)
            .and_then(|field| field.key);
        let is_only_one = |key: &Key| {
            file.parsed.fields.iter().filter(|field| field.key == Some(*key)).count() == 1
        };
        lint.report(problem.span.clone(), &problem.message)
            .fix(key.filter(is_only_one).map(|key| (problem.span.clone(), key.word().to_owned())));
    }
}

fn unknown_keys(file: &File, lint: &mut Lint, misspelt: bool) {
    for problem in file.parsed.problems.iter().filter(|problem| {
        problem.kind == ProblemKind::UnknownKey && (problem.severity > Severity::Note) == misspelt
    }) {
        let finding = lint.report(problem.span.clone(), &problem.message);
        match problem.severity {
            Severity::Note => _ = finding.help("move what the agent should know into its body"),
            Severity::Blocker => finding.level = Error,
            _ => {}
        }
    }
}

fn use_an_alias(model: &str) -> String {
    let family = CLAUDE_FAMILIES.iter().find(|family| model.to_lowercase().contains(*family));
    format!("write `model: {}`", family.unwrap_or(&"inherit"))
}

fn bad_model(file: &File, around: &Surroundings, lint: &mut Lint) {
    let Some(model) = file.agent().model.as_deref().filter(|model| !around.models.knows(model))
    else {
        return;
    };
    let fault = match model {
        _ if model.contains(' ') => "is a display name, not a model ID",
        _ if around.models.is_retired(model) => "has been retired",
        _ if subagent_format::nearest(model, CLAUDE_FAMILIES)
            .iter()
            .any(|family| family.len().abs_diff(model.len()) <= 1) =>
        {
            "is not an alias"
        }
        _ => return,
    };
    lint.report(file.value_span(Key::Model), format!("`{model}` {fault}, so requests for it fail"))
        .help(use_an_alias(model));
}

fn pinned_model(file: &File, around: &Surroundings, lint: &mut Lint) {
    if let Some(model) = file
        .agent()
        .model
        .as_deref()
        .filter(|model| model.starts_with("claude-") && !around.models.is_retired(model))
    {
        lint.report(
            file.value_span(Key::Model),
            format!("`{model}` will stop working when it is retired"),
        )
        .help(use_an_alias(model));
    }
}
