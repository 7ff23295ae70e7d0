//! What a call would do, in the terms that rules are written in.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use subagent_format::{Keyword, Tool};

use crate::shell::Script;

/// Follows every link in an absolute path, whose end need not exist.
pub type Resolver = fn(&Path) -> PathBuf;

/// A path as the model wrote it and as the file system will take it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    pub written: PathBuf,
    pub real: PathBuf,
    /// For a path in a worktree: the same two in the checkout, which is what rules speak of.
    pub(crate) in_checkout: Option<[PathBuf; 2]>,
}

impl Target {
    pub fn new(absolute: &Path, resolve: Resolver) -> Target {
        Target { written: normalize(absolute), real: resolve(absolute), in_checkout: None }
    }

    /// The written and the real path as they would be in the checkout.
    pub fn for_rules(&self) -> [&Path; 2] {
        self.in_checkout
            .as_ref()
            .map_or([&self.written, &self.real], |[written, real]| [written, real])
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
    Shell {
        script: Script,
        asks_to_leave: bool,
    },
    /// Starts the agent of this name.
    Delegate(String),
    /// Loads the skill of this name.
    Skill(String),
    /// `is_private`: the host is written as an address on this machine or its network.
    Fetch {
        host: String,
        is_private: bool,
    },
    /// Acts through a server, in a way that cannot be inspected here.
    External {
        is_read_only: bool,
    },
    /// Touches only the run's own state.
    Internal,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub tool: &'a str,
    pub input: &'a Value,
    pub action: &'a Action,
}

/// A path as people type it: from `base`, or from home after `~/`.
pub fn typed_path(path: &str, base: &Path, home: &Path) -> PathBuf {
    below_home(path).map_or_else(|| base.join(path), |rest| home.join(rest))
}

pub(crate) fn below_home(path: &str) -> Option<&str> {
    path.strip_prefix("~/").or((path == "~").then_some(""))
}

impl<'a> Call<'a> {
    /// A call that is only supposed, so that it has no input.
    pub fn supposed(tool: Tool, action: &'a Action) -> Call<'a> {
        Call { tool: tool.word(), input: &Value::Null, action }
    }
}
