//! Finds what is on disk: settings, trust, plugins, agents and instruction files.

mod agent;
mod agents;
mod catalog;
mod config;
mod discovery;
mod files;
mod framing;
mod host;
mod instructions;
mod listing;
mod mcp;
mod plugins;
mod ranking;
mod settings;
mod skills;
mod trust;

pub use agent::{Agent, Finding, Scope, Skipped};
pub use agents::{Agents, Listed};
pub use catalog::{Catalog, Sources};
pub use config::{Config, Limits};
pub use discovery::AgentTree;
pub use files::{Error, is_inline_json, json_or_file, markdown_files};
pub use framing::framed;
pub use host::Host;
pub use instructions::{Instruction, Instructions};
pub use listing::{LISTING_BUDGET_TOKENS, Listing, describe, without_examples};
pub use mcp::{McpServer, McpServers};
pub use plugins::{Plugin, with_variables};
pub use ranking::rank;
pub use settings::{HookSource, SettingSource, Settings};
pub use skills::{Skill, Skills};
pub use trust::{Grant, Trust};
