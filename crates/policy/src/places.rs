//! The folders that matter to one agent. All paths are absolute, with links resolved.

use std::path::{Path, PathBuf};

use crate::{Resolver, Target};

#[derive(Debug, Clone)]
pub struct Places {
    pub cwd: PathBuf,
    /// The root of the checkout that `cwd` is in.
    pub project: PathBuf,
    pub home: PathBuf,
    /// Where reads need no approval, nor edits under `acceptEdits`.
    pub working: Vec<PathBuf>,
    /// Other folders that may be read without asking, such as saved tool output.
    pub readable: Vec<PathBuf>,
    /// Settings and state, which no rule opens for writing.
    pub protected: Vec<PathBuf>,
    pub worktree: Option<Isolation>,
    pub resolve: Resolver,
}

#[derive(Debug, Clone)]
pub struct Isolation {
    pub path: PathBuf,
    /// The checkout that the user started in.
    checkout: PathBuf,
    /// The repository's first checkout, which differs if the user started in a worktree.
    main_checkout: PathBuf,
}

impl Isolation {
    /// Whether the path is in a checkout other than this worktree.
    pub(crate) fn shields(&self, path: &Path) -> bool {
        (path.starts_with(&self.checkout) || path.starts_with(&self.main_checkout))
            && !path.starts_with(&self.path)
    }
}

impl Places {
    /// Takes a path as a tool or a shell would: from `base`, or from home after `~/`.
    pub fn target(&self, base: &Path, path: &str) -> Target {
        let absolute = crate::typed_path(path, base, &self.home);
        let Target { written, real, .. } = Target::new(&absolute, self.resolve);
        self.resolved(written, real)
    }

    /// A target whose links have been followed already.
    pub fn resolved(&self, written: PathBuf, real: PathBuf) -> Target {
        let in_checkout = self.worktree.as_ref().map(|worktree| {
            [&written, &real].map(|path| moved(path, &worktree.path, &worktree.checkout))
        });
        Target { written, real, in_checkout }
    }

    pub(crate) fn without_links(&self, path: &Path) -> Target {
        self.resolved(path.to_owned(), path.to_owned())
    }

    /// The same places for an agent that works in a worktree, and changes nothing outside it.
    pub fn in_worktree(&self, path: &Path, main_checkout: &Path) -> Places {
        let checkout =
            self.worktree.as_ref().map_or(&self.project, |outer| &outer.checkout).clone();
        let cwd = moved(&self.cwd, &self.project, path);
        Places {
            working: vec![cwd.clone()],
            readable: self
                .readable
                .iter()
                .chain(&self.working)
                .cloned()
                .chain([path.to_owned()])
                .collect(),
            worktree: Some(Isolation {
                path: path.to_owned(),
                checkout,
                main_checkout: main_checkout.to_owned(),
            }),
            project: path.to_owned(),
            cwd,
            ..self.clone()
        }
    }

    /// For an isolated agent: whether the path is in a checkout that is not its worktree.
    pub fn is_other_checkout(&self, path: &Path) -> bool {
        self.worktree.as_ref().is_some_and(|worktree| worktree.shields(path))
    }

    /// A path of the checkout, as it is in this agent's worktree.
    pub(crate) fn in_own_checkout(&self, path: &Path) -> PathBuf {
        self.worktree.as_ref().map_or_else(
            || path.to_owned(),
            |worktree| moved(path, &worktree.checkout, &worktree.path),
        )
    }

    pub(crate) fn is_working(&self, path: &Path) -> bool {
        self.working.iter().any(|folder| path.starts_with(folder))
    }

    /// A path for messages and results: relative where it is below the working directory.
    pub fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.cwd) {
            Ok(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
            Ok(relative) => relative.to_string_lossy().into_owned(),
            Err(_) => path.to_string_lossy().into_owned(),
        }
    }
}

fn moved(path: &Path, from: &Path, to: &Path) -> PathBuf {
    path.strip_prefix(from).map_or_else(|_| path.to_owned(), |rest| to.iter().chain(rest).collect())
}
