//! Drives the real binary against a strict fake model. One test binary keeps builds quick.

mod background;
mod bad_input;
mod compaction;
mod context;
mod delegation;
mod discovery;
mod escapes;
mod faults;
mod fields;
mod file_tools;
mod hooks;
mod mcp;
mod memory;
mod models;
mod more_tools;
mod output;
mod permissions;
mod resume;
mod rights;
mod sandbox;
mod skills;
mod support;
mod trust;
mod wire;
mod worktrees;
