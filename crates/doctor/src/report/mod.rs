//! A checkup in each output format.

mod machine;
mod text;

pub use machine::{github, json, sarif};
pub use text::{TextOptions, text};
