//! Answers one question: may this agent make this call?
//!
//! Nothing here does I/O. Where a path must be followed through links, the caller passes a
//! [`Resolver`].

mod action;
mod commands;
mod confinement;
mod files;
mod path_pattern;
mod places;
mod policy;
mod pool;
mod protected;
mod rule;
pub mod shell;
mod verdict;

pub use action::{Action, Call, Resolver, Target, typed_path};
pub use confinement::{Approved, SandboxSettings};
pub use path_pattern::Anchors;
pub use places::{Isolation, Places};
pub use policy::{Policy, Rules};
pub use pool::{Memory, Pool, ToolList};
pub use rule::{Intent, Rule, wildcard};
pub use verdict::{Confinement, Keeps, Question, Verdict};
