//! Reads a subagent file: text in, a typed definition with spans and problems out.
//!
//! Parsing does no I/O and always returns. A form that the author plainly meant is recovered; a
//! limit that cannot be read becomes a [`Severity::Blocker`], so a mistake never grants more.

mod definition;
mod description;
mod entries;
mod fields;
mod frontmatter;
mod hooks;
mod key;
mod parse;
mod problem;
mod spelling;
mod swallowed;
mod tool;
mod tool_list;
pub mod wording;
mod yaml;

pub use definition::{
    CacheTtl, Color, Definition, Effort, Keyword, McpServerRef, MemoryScope, Mode,
};
pub use fields::{read_bool, read_duration, read_names};
pub use hooks::{Handler, HandlerKind, Hook, HookEvent, Hooks, read_hooks};
pub use key::Key;
pub use parse::{
    Document, Field, MAX_FILE_BYTES, Parsed, decode, encode_with_bom, parse, parse_document,
    parse_json,
};
pub use problem::{Problem, ProblemKind, Severity, Span, line_and_column};
pub use spelling::{fold, nearest};
pub use tool::{Effect, Tool, ToolEntry, ToolName};
pub use tool_list::split_tool_list;
pub use yaml::read_yaml;
