//! Tool lists.

use subagent_format::wording::quoted_names;
use subagent_format::{Key, Tool, ToolEntry, ToolName};

use super::{Check, Rule};
use crate::File;
use crate::Level::{Error, Hint, Warning};
use crate::check::Surroundings;
use crate::finding::Lint;
use crate::prose::{Prose, pattern};
use crate::requote::rewritten;

const LISTS: [Key; 2] = [Key::Tools, Key::DisallowedTools];
/// Claude Code has dropped these too.
const REMOVED: [&str; 9] = [
    "BashOutput",
    "BashOutputTool",
    "AgentOutputTool",
    "TaskOutput",
    "TodoRead",
    "TeamCreate",
    "TeamDelete",
    "MCPSearch",
    "exit_plan_mode",
];

pub(super) const RULES: &[Rule] = &[
    Rule {
        name: "no-usable-tool",
        level: Error,
        about: "No entry of `tools` is a tool, so the agent cannot start.",
        check: Check::Loaded(no_usable_tool),
    },
    Rule {
        name: "unknown-tool",
        level: Warning,
        about: "An entry of `tools` that is no tool, or one that has been removed.",
        check: Check::Loaded(unknown_tool),
    },
    Rule {
        name: "tool-spelling",
        level: Warning,
        about: "An old or wrongly cased tool name. It works here; Claude Code drops most such names. Fixable.",
        check: Check::Loaded(tool_spelling),
    },
    Rule {
        name: "tools-form",
        level: Warning,
        about: "`tools` as a map, quoted JSON or `all`, or `disallowedTools: \"*\"`, which Claude Code misreads. Mostly fixable.",
        check: Check::Loaded(tools_form),
    },
    Rule {
        name: "tool-in-both-lists",
        level: Warning,
        about: "A tool that is both listed and denied. It is denied.",
        check: Check::Loaded(tool_in_both_lists),
    },
    Rule {
        name: "unenforced-scope",
        level: Warning,
        about: "A scope such as `Bash(git diff:*)`. It holds here; Claude Code grants, or removes, the whole tool.",
        check: Check::Loaded(unenforced_scope),
    },
    Rule {
        name: "skill-in-tools",
        level: Warning,
        about: "A skill named under `tools`, where `skills` was meant.",
        check: Check::Loaded(skill_in_tools),
    },
    Rule {
        name: "children-are-cut",
        level: Warning,
        about: "A delegator that cannot write, so that here its children get only its own tools.",
        check: Check::Loaded(children_are_cut),
    },
    Rule {
        name: "body-needs-tool",
        level: Hint,
        about: "A body that tells the agent to use a tool which it lacks.",
        check: Check::English(body_needs_tool),
    },
];

fn is_dead(entry: &ToolEntry) -> bool {
    matches!(entry.name, ToolName::Unknown(_) | ToolName::Wildcard(_))
        || matches!(entry.name, ToolName::ClaudeCodeOnly(name) if REMOVED.contains(&name))
}

fn has_only_dead_tools(file: &File) -> bool {
    file.agent().tools.as_ref().is_some_and(|tools| !tools.is_empty() && tools.iter().all(is_dead))
}

fn no_usable_tool(file: &File, _: &Surroundings, lint: &mut Lint) {
    if has_only_dead_tools(file) {
        lint.report(
            file.value_span(Key::Tools),
            "none of these is a tool, so the agent fails to start",
        )
        .help("use Claude Code's names, such as Read, Grep, Glob, Edit, Write and Bash");
    }
}

fn unknown_tool(file: &File, around: &Surroundings, lint: &mut Lint) {
    let dead = file
        .entries(Key::Tools)
        .into_iter()
        .filter(|(entry, _)| is_dead(entry) && !names_a_skill(entry, file, around));
    let dead: Vec<_> = dead.filter(|_| !has_only_dead_tools(file)).collect();
    let Some((first, span)) = dead.first() else { return };
    let others = quoted_names(dead[1..].iter().map(|(entry, _)| &entry.written));
    let more = match dead.len() {
        1 => String::new(),
        2 => format!("; nor is {others}"),
        _ => format!("; nor are {others}"),
    };
    let message = if first.is_unknown() {
        first.unknown_message()
    } else {
        format!("`{}` is no longer a tool", first.written)
    };
    lint.report(span.clone(), message + &more)
        .help("remove it, or write an MCP tool as mcp__SERVER__TOOL");
}

fn tool_spelling(file: &File, _: &Surroundings, lint: &mut Lint) {
    for entries in LISTS.map(|key| file.entries(key)) {
        for (index, (entry, span)) in entries.iter().enumerate() {
            let (ToolName::Builtin(tool), written) =
                (&entry.name, entry.written.split('(').next().unwrap_or_default().trim())
            else {
                continue;
            };
            if written == tool.to_string() {
                continue;
            }
            let is_repeat = entries
                .iter()
                .any(|(other, _)| other == entry && other.written == other.canonical());
            let with_separator = match index {
                0 => entries.get(1).map(|(_, next)| span.start..next.start),
                _ => Some(entries[index - 1].1.end..span.end),
            };
            let removal = with_separator.filter(|gap| {
                is_repeat && file.text.get(gap.clone()).is_some_and(|text| !text.contains('#'))
            });
            let edit = removal.map_or_else(
                || (span.start..span.start + written.len(), tool.to_string()),
                |gap| (gap, String::new()),
            );
            let fate = if ["Task", "KillShell", "KillBash"].contains(&written) {
                "is an old name"
            } else {
                "is dropped by Claude Code"
            };
            let finding = lint.report(span.clone(), format!("`{written}` {fate}"));
            finding
                .help(format!("write `{tool}`"))
                .fix(file.text[span.clone()].starts_with(written).then_some(edit));
        }
    }
}

fn tools_form(file: &File, _: &Surroundings, lint: &mut Lint) {
    for (key, field) in LISTS.into_iter().filter_map(|key| Some((key, file.parsed.field(key)?))) {
        let is_quoted_list = file.text[field.value_span.clone()].starts_with(['"', '\''])
            && field.value.as_str().is_some_and(|text| text.starts_with(['[', '{']));
        let all = file.entries(key).into_iter().find(|(entry, _)| entry.name == ToolName::All);
        let fault = match all {
            _ if field.value.is_object() => "Claude Code reads a map as an empty list",
            _ if is_quoted_list => "Claude Code does not read a list that is inside quotes",
            Some((_, span)) if key == Key::DisallowedTools => {
                lint.report(span, "in Claude Code this denies nothing").help("write `tools: []`");
                continue;
            }
            Some((entry, _)) if entry.written != "*" => "Claude Code knows only `*` for all tools",
            _ => continue,
        };
        lint.report(file.value_span(key), fault)
            .help("write the names with commas between them")
            .fix(rewritten(file, field));
    }
}

fn tool_in_both_lists(file: &File, _: &Surroundings, lint: &mut Lint) {
    let is_denied = |entry: &ToolEntry| {
        file.agent()
            .disallowed_tools
            .iter()
            .any(|denial| denial.name == entry.name && (denial.scope.is_none() || denial == entry))
    };
    for (entry, span) in file.entries(Key::Tools).into_iter().filter(|(entry, _)| is_denied(entry))
    {
        lint.report(span, format!("`{}` is also in `disallowedTools`, which wins", entry.written))
            .help("remove it from one list");
    }
}

fn unenforced_scope(file: &File, _: &Surroundings, lint: &mut Lint) {
    for key in LISTS {
        let is_scoped = |entry: &ToolEntry| {
            entry.scope.is_some()
                && matches!(entry.name, ToolName::Builtin(tool) if tool != Tool::Skill)
        };
        let Some((entry, span)) = file.entries(key).into_iter().find(|(entry, _)| is_scoped(entry))
        else {
            continue;
        };
        let tool = entry.written.split('(').next().unwrap_or_default();
        let effect = if key == Key::Tools { "gives a subagent" } else { "takes away" };
        lint.report(span, format!("this scope holds here, but Claude Code {effect} all of {tool}"))
            .help("if it also runs there, add a permission rule or a PreToolUse hook");
    }
}

fn names_a_skill(entry: &ToolEntry, file: &File, around: &Surroundings) -> bool {
    entry.is_unknown()
        && (entry.written.eq_ignore_ascii_case("skills") || around.has_skill(&entry.written, file))
}

fn skill_in_tools(file: &File, around: &Surroundings, lint: &mut Lint) {
    let only_permits = |entry: &ToolEntry| {
        entry.name == ToolName::Builtin(Tool::Skill)
            && entry.scope.is_some()
            && file.agent().skills.is_empty()
    };
    for (entry, span) in file
        .entries(Key::Tools)
        .into_iter()
        .filter(|(entry, _)| names_a_skill(entry, file, around) || only_permits(entry))
    {
        let name = entry.scope.as_deref().unwrap_or(&entry.written);
        lint.report(span, "`tools` does not put a skill into the agent's context")
            .help(format!("to preload it, write `skills: [{name}]`"));
    }
}

fn children_are_cut(file: &File, _: &Surroundings, lint: &mut Lint) {
    let bare = file
        .entries(Key::Tools)
        .into_iter()
        .find(|(entry, _)| entry.name == ToolName::Builtin(Tool::Agent) && entry.scope.is_none());
    if let Some((_, span)) =
        bare.filter(|_| !file.has_unscoped(Tool::Write) && !file.has_unscoped(Tool::Edit))
    {
        lint.report(span, "this agent cannot write, so here its children get only its own tools")
            .help("name the children that may have their own, as in `Agent(a, b)`");
    }
}

fn body_needs_tool(file: &File, prose: &Prose, lint: &mut Lint) {
    // A list in another product's names says nothing of what its author meant to give.
    if file.inherits_everything() || file.agent().tools.iter().flatten().any(ToolEntry::is_unknown)
    {
        return;
    }
    let is_negated = |span: &subagent_format::Span| {
        let line =
            file.text[..span.start].rsplit(['\n', '.']).next().unwrap_or_default().to_lowercase();
        ["not", "n't", "never", "user", "assistant", "suggest", "recommend", "\"", "they"]
            .iter()
            .any(|word| line.contains(word))
    };
    let needs: [(_, &[&str], _); _] = [
        (
            Tool::Bash,
            &["git ", "npm ", "pytest", "cargo ", "go ", "bash"],
            pattern!(
                r"\b(run|execute|changes from|review) `?(git (diff|log|status|show)|npm (test|run|audit)|pytest|cargo (test|check|build)|go (test|vet))\b|\buse (the )?`?bash\b"
            ),
        ),
        (Tool::Write, &[" tool"], pattern!(r"\b(use|using|with) the `?write`? tool")),
        (Tool::Edit, &[" tool"], pattern!(r"\b(use|using|with) the `?(multi)?edit`? tool")),
        (Tool::WebFetch, &["webfetch"], pattern!(r"\b(use|using) (the )?`?webfetch")),
        (Tool::WebSearch, &["websearch"], pattern!(r"\b(use|using) (the )?`?websearch")),
        (Tool::Agent, &[" tool"], pattern!(r"\b(use|using|via) the `?(task|agent)`? tool")),
    ];
    for (tool, _, pattern) in
        needs.into_iter().filter(|(tool, cues, _)| !file.has(*tool) && prose.has_any(cues))
    {
        if let Some(span) = prose.find(pattern).filter(|span| !is_negated(span)) {
            lint.report(span, format!("this needs {tool}, which the agent does not have"))
                .help(format!("add {tool} to `tools`, or change the instruction"));
        }
    }
}
