//! What a call would do, in the terms that rules are written in.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::shell::Script;

/// Follows every link in an absolute path, whose end need not exist.
pub type Resolver = fn(&Path) -> PathBuf;

/// A path as the model wrote it and as the file system will take it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    pub written: PathBuf,
    pub real: PathBuf,
}

impl Target {
    pub fn new(absolute: &Path, resolve: Resolver) -> Target {
        Target { written: normalize(absolute), real: resolve(absolute) }
    }

    pub(crate) fn both(&self) -> [&Path; 2] {
        [&self.written, &self.real]
    }
}

/// Removes `.` and `..` without looking at the disk.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = normal.pop(),
            Component::CurDir => {}
            other => normal.push(other),
        }
    }
    normal
}

#[derive(Debug, Clone)]
pub enum Action {
    Read(Target),
    /// Reads below a folder. The tool must pass each file through [`crate::Policy::may_search`].
    Search(Target),
    Write(Target),
    Shell(Script),
    /// Starts the agent of this name.
    Delegate(String),
    /// Touches only the run's own state.
    Internal,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub tool: &'a str,
    pub input: &'a Value,
    pub action: &'a Action,
}
