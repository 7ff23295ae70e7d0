//! Files that a command left in its private home or `/tmp`, which it may have taken for the real ones.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Layer, View};

/// Paths as the command saw them. What tools keep for themselves, such as caches, is left out.
#[derive(Default)]
pub(crate) struct Strays {
    pub in_home: Vec<PathBuf>,
    pub in_temporary: Vec<PathBuf>,
}

impl Layer {
    pub(crate) fn strays(&self, view: &View, script: &str) -> Strays {
        let is_own_file =
            |name: &str| !name.starts_with('.') || script.contains(&format!("/{name}"));
        Strays {
            in_home: self.strays_in(&self.home(), &view.home, view, is_own_file),
            in_temporary: self.strays_in(&self.temporary(), Path::new("/tmp"), view, |name| {
                script.contains(name)
            }),
        }
    }

    /// Looks below the entries of `backing` that are wanted, or that the project lies in.
    fn strays_in(
        &self,
        backing: &Path,
        seen_as: &Path,
        view: &View,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<PathBuf> {
        let entries = backing.read_dir().into_iter().flatten().flatten().filter(|entry| {
            is_wanted(&entry.file_name().to_string_lossy())
                || view.cwd.starts_with(seen_as.join(entry.file_name()))
        });
        let files = entries.flat_map(|entry| self.written_below(&entry.path()));
        let mut paths: Vec<_> = files
            .filter_map(|(path, _)| Some(seen_as.join(path.strip_prefix(backing).ok()?)))
            .collect();
        paths.sort();
        paths
    }

    /// Whether any file there is older than the command that wrote it, as a moved one is.
    pub(crate) fn has_moved_file(&self) -> bool {
        let mut files = [self.home(), self.temporary()]
            .into_iter()
            .flat_map(|folder| self.written_below(&folder));
        files.any(|(_, file)| Some((file.mtime(), file.mtime_nsec())) <= self.started)
    }

    /// The files with content that the last command wrote. A mount point has none.
    pub(crate) fn written_below(
        &self,
        root: &Path,
    ) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
        let started = self.started.filter(|_| !root.is_symlink());
        let walk = started.map(|_| ignore::WalkBuilder::new(root).standard_filters(false).build());
        walk.into_iter().flatten().filter_map(move |entry| {
            let path = entry.ok()?.into_path();
            let file = path.symlink_metadata().ok()?;
            let is_new = Some((file.ctime(), file.ctime_nsec())) >= started;
            (is_new && file.is_file() && file.len() > 0).then_some((path, file))
        })
    }
}
