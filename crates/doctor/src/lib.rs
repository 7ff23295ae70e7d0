//! Checks agent files with the loader's own parser, and mends what it can. It needs no model.

mod check;
mod file;
mod finding;
mod fix;
mod ignored;
mod prose;
pub mod report;
mod requote;
mod rules;
mod targets;

pub use check::{Checkup, check};
pub use file::File;
pub use finding::{Finding, Level};
pub use fix::{Repair, repair};
pub use ignored::Ignored;
pub use requote::scalar;
pub use rules::{Rule, all_rules, rules_page};
