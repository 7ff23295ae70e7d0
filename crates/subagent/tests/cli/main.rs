//! Drives the real binary against a strict fake model. One test binary keeps builds quick.

mod bad_input;
mod context;
mod delegation;
mod discovery;
mod file_tools;
mod models;
mod output;
mod permissions;
mod support;
mod trust;
mod wire;
