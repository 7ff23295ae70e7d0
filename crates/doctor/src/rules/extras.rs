//! What a file brings along that may not be there: skills, MCP servers and keys that a plugin loses.

use subagent_catalog::McpServer;
use subagent_format::{Key, ToolName};

use super::{Check, Rule};
use crate::File;
use crate::Level::Warning;
use crate::check::Surroundings;
use crate::finding::Lint;

pub(super) const RULES: &[Rule] = &[
    Rule {
        name: "missing-skill",
        level: Warning,
        about: "An entry of `skills` that is not installed.",
        check: Check::Loaded(missing_skill),
    },
    Rule {
        name: "missing-server",
        level: Warning,
        about: "An MCP server, or its tool, that nothing on this machine configures.",
        check: Check::Loaded(missing_server),
    },
    Rule {
        name: "ignored-in-plugin",
        level: Warning,
        about: "A key that a plugin's agent loses.",
        check: Check::Loaded(ignored_in_plugin),
    },
];

fn missing_skill(file: &File, around: &Surroundings, lint: &mut Lint) {
    for name in file.agent().skills.iter().filter(|name| !around.has_skill(name, file)) {
        lint.report(
            file.value_span(Key::Skills),
            format!("there is no skill `{name}`, so it is passed over"),
        )
        .help(format!("add .claude/skills/{name}/SKILL.md, or correct the name"));
    }
}

fn missing_server(file: &File, around: &Surroundings, lint: &mut Lint) {
    let servers = &file.agent().mcp_servers;
    let named = servers
        .iter()
        .filter(|server| server.inline.is_none())
        .map(|server| (McpServer::name_for(&server.name), file.value_span(Key::McpServers)));
    let of_tools =
        file.entries(Key::Tools).into_iter().filter_map(|(entry, span)| match &entry.name {
            ToolName::Mcp(name) => Some((
                name.split("__").nth(1).filter(|server| !server.contains('*'))?.to_owned(),
                span,
            )),
            _ => None,
        });
    let mut seen = std::collections::HashSet::new();
    for (name, span) in named.chain(of_tools).filter(|(name, _)| seen.insert(name.clone())) {
        let is_it = |configured: &str| {
            configured.split("__").next().is_some_and(|first| first.eq_ignore_ascii_case(&name))
        };
        let is_inline = servers
            .iter()
            .any(|server| server.inline.is_some() && is_it(&McpServer::name_for(&server.name)));
        if !is_inline && !around.has_server(is_it, file) {
            lint.report(span, format!("no MCP server `{name}` is configured here"))
                .help("add it to .mcp.json, or under `mcpServers` in this file");
        }
    }
}

fn ignored_in_plugin(file: &File, _: &Surroundings, lint: &mut Lint) {
    for key in Key::LOST_IN_PLUGINS
        .into_iter()
        .filter(|key| file.tree.plugin.is_some() && file.parsed.field(*key).is_some())
    {
        lint.report(file.key_span(key), format!("`{key}` is ignored in a plugin's agent"))
            .help("remove it, or ship the agent in .claude/agents");
    }
}
