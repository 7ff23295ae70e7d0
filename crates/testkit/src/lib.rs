//! A strict fake of both model APIs, served over HTTP on loopback. For tests only.
//!
//! It refuses what the real servers refuse, so every test also checks the wire format.

mod request;
mod response;
mod script;
mod server;
mod stream;
mod strict;

pub use request::{Format, Request, ToolOutcome};
pub use script::{Fault, Step, bash, call, delegate, read, say, write};
pub use server::{FakeApi, KEY};

/// The body to give an agent so that its requests follow the script of that name.
pub fn body_of(agent: &str) -> String {
    format!("[body of {agent}]")
}
