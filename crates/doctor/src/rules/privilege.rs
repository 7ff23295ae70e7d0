//! Agents that can do more than their job needs.

use subagent_format::{Key, Mode, Tool};

use super::{Check, Rule};
use crate::File;
use crate::Level::{Hint, Warning};
use crate::check::Surroundings;
use crate::finding::Lint;
use crate::prose::{Prose, pattern};

pub(super) const RULES: &[Rule] = &[
    Rule {
        name: "read-only-can-write",
        level: Warning,
        about: "An agent that calls itself read-only, and has Write or Edit.",
        check: Check::English(read_only_can_write),
    },
    Rule {
        name: "inherits-all-tools",
        level: Hint,
        about: "No `tools` and no `disallowedTools`: the agent gets everything.",
        check: Check::Loaded(inherits_all_tools),
    },
    Rule {
        name: "reviewer-with-bash",
        level: Hint,
        about: "An agent with Bash but neither Write nor Edit. Its shell is confined here; in Claude Code it can change files.",
        check: Check::Loaded(reviewer_with_bash),
    },
    Rule {
        name: "bash-without-max-turns",
        level: Hint,
        about: "Bash with no `maxTurns`, which in Claude Code means no cap.",
        check: Check::Loaded(bash_without_max_turns),
    },
];

fn read_only_can_write(file: &File, prose: &Prose, lint: &mut Lint) {
    if !(file.has_unscoped(Tool::Write) || file.has_unscoped(Tool::Edit))
        || file.agent().permission_mode == Some(Mode::Plan)
    {
        return;
    }
    let claim = pattern!(
        r"(^|[.;:] )(strictly )?read-only( [a-z-]+){0,3} (agent|reviewer|auditor|analyst|assistant)\b|(^|[.;:] )(strictly )?read-only[.;]"
        r"|\b(you are|this agent is) (an? )?(strictly )?(\*\*)?read-only\b"
    );
    let in_description =
        claim.is_match(&prose.description).then(|| file.value_span(Key::Description));
    if let Some(span) = in_description.or_else(|| {
        prose.find(pattern!(r"\b(you are|this agent is) (an? )?(strictly )?(\*\*)?read-only\b"))
    }) {
        let how =
            if file.inherits_everything() { "inherits every tool" } else { "lists Write or Edit" };
        lint.report(span, format!("this agent calls itself read-only, but it {how}"))
            .help("give it only what it needs, such as `tools: Read, Grep, Glob`");
    }
}

fn inherits_all_tools(file: &File, _: &Surroundings, lint: &mut Lint) {
    if file.agent().tools.is_none() && file.agent().disallowed_tools.is_empty() {
        lint.report(
            file.key_span(Key::Name),
            "this agent gets every tool, MCP tools included, and pays for them on each turn",
        )
        .help("list the few that it needs under `tools`");
    }
}

fn reviewer_with_bash(file: &File, _: &Surroundings, lint: &mut Lint) {
    let name = file.name.as_deref().unwrap_or_default().to_lowercase();
    let is_reviewer =
        ["review", "audit", "analy", "critic", "inspect"].iter().any(|word| name.contains(word));
    if is_reviewer
        && file.has_unscoped(Tool::Bash)
        && !file.has(Tool::Write)
        && !file.has(Tool::Edit)
    {
        lint.report(file.value_span(Key::Tools), "its shell is confined here, but in Claude Code this reviewer can change files through Bash")
            .help("if it also runs there, drop Bash, or guard it with a PreToolUse hook");
    }
}

fn bash_without_max_turns(file: &File, _: &Surroundings, lint: &mut Lint) {
    if file.lists(Tool::Bash) && file.agent().max_turns.is_none() {
        lint.report(
            file.key_span(Key::Tools),
            "with Bash and no `maxTurns`, a failing command can be retried at length",
        )
        .help("add `maxTurns: 30`, or what the job needs");
    }
}
