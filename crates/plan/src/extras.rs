//! What a file brings along beyond its tools: a memory folder and private MCP servers.

use subagent_catalog::{Catalog, McpServer};
use subagent_format::{Key, MemoryScope};
use subagent_policy::Memory;

use crate::Refusal;
use crate::planner::Subject;

pub(crate) fn memory(
    subject: &Subject,
    catalog: &Catalog,
    is_writable: bool,
    notices: &mut Vec<String>,
) -> Result<Option<Memory>, Refusal> {
    let (agent, host) = (subject.agent, &catalog.host);
    let place = agent.place_of(host, Key::Memory);
    let parent = match agent.definition.memory {
        None => return Ok(None),
        Some(_)
            if catalog.settings.is_memory_off
                || catalog.is_switched_on("CLAUDE_CODE_DISABLE_AUTO_MEMORY") =>
        {
            notices.push(format!("{place}: `memory` has no effect, because memory is turned off"));
            return Ok(None);
        }
        Some(MemoryScope::User) if !subject.is_trusted => return Ok(None),
        Some(MemoryScope::User) => host.claude_dir.join("agent-memory"),
        Some(MemoryScope::Project) => catalog.config_root().join(".claude/agent-memory"),
        Some(MemoryScope::Local) => catalog.config_root().join(".claude/agent-memory-local"),
    };
    let folder = parent.join(folder_name(&agent.name));
    let real = (subject.parent.policy.places.resolve)(&folder);
    // Through a link, a project could aim the right to write memory at any folder.
    if real != folder && !folder.starts_with(&host.claude_dir) {
        return Err(Refusal(format!(
            "{place}: the memory folder {} is behind a link; make it a real folder",
            host.show(&folder)
        )));
    }
    Ok(Some(Memory { folder: real, is_writable }))
}

/// One path component, different for each name.
fn folder_name(name: &str) -> String {
    let escape = |(at, c): (usize, char)| match c {
        '/' | '\\' | '%' | ':' => format!("%{:02X}", c as u32),
        '.' if at == 0 => "%2E".to_owned(),
        c => c.to_string(),
    };
    name.char_indices().map(escape).collect()
}

pub(crate) fn private_servers(
    subject: &Subject,
    catalog: &Catalog,
    notices: &mut Vec<String>,
) -> Vec<McpServer> {
    let place = subject.agent.place_of(&catalog.host, Key::McpServers);
    let listed = subject.agent.definition.mcp_servers.iter().filter(|_| subject.is_trusted);
    listed
        .filter_map(|server| {
            Some(catalog.mcp_server(&server.name, server.inline.as_ref()?, &place, None, notices))
        })
        .collect()
}
