//! What a command wrote that will not be kept: in its private home or `/tmp`, which it may have
//! taken for the real ones, or where the project refuses it.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Layer, View};

/// A move keeps a file's length and time.
type Fingerprint = (u64, i64, i64);

pub(crate) struct Losses<'a> {
    layer: &'a Layer,
    /// As the command saw them. What tools keep for themselves, such as caches, is left out of both.
    pub in_home: Vec<PathBuf>,
    pub in_temporary: Vec<PathBuf>,
    refused: HashSet<Fingerprint>,
}

impl<'a> Losses<'a> {
    pub fn new(layer: &'a Layer, view: &View, script: &str) -> Self {
        let meant = |backing: PathBuf, seen_as: &Path, is_meant: &dyn Fn(&str) -> bool| {
            let entries = backing.read_dir().into_iter().flatten().flatten().filter(|entry| {
                is_meant(&entry.file_name().to_string_lossy())
                    || view.cwd.starts_with(seen_as.join(entry.file_name()))
            });
            let files = entries.flat_map(|entry| written_below(&entry.path(), layer));
            let seen =
                files.filter_map(|(path, _)| Some(seen_as.join(path.strip_prefix(&backing).ok()?)));
            seen.collect()
        };
        let is_own_file =
            |name: &str| !name.starts_with('.') || script.contains(&format!("/{name}"));
        Losses {
            layer,
            in_home: meant(layer.home(), &view.home, &is_own_file),
            in_temporary: meant(layer.temporary(), Path::new("/tmp"), &|name| {
                script.contains(name)
            }),
            refused: HashSet::new(),
        }
    }

    /// Notes a file or a tree of the layer that will not reach the project.
    pub fn refuse(&mut self, upper: &Path) {
        self.refused.extend(written_below(upper, self.layer).map(|(_, file)| fingerprint(&file)));
    }

    pub fn is_empty(&self) -> bool {
        self.in_home.is_empty() && self.in_temporary.is_empty() && self.refused.is_empty()
    }

    /// Whether the command moved any file at or below these paths of the project to such a place.
    pub fn hold_any_of(&self, paths: &[&Path]) -> bool {
        let private =
            [self.layer.home(), self.layer.temporary()].into_iter().filter(|_| !paths.is_empty());
        let aside = private.flat_map(|folder| written_below(&folder, self.layer));
        let lost: HashSet<_> =
            aside.map(|(_, file)| fingerprint(&file)).chain(self.refused.iter().copied()).collect();
        !lost.is_empty()
            && paths
                .iter()
                .flat_map(|path| files_below(path))
                .any(|(_, file)| lost.contains(&fingerprint(&file)))
    }
}

fn fingerprint(file: &Metadata) -> Fingerprint {
    (file.len(), file.mtime(), file.mtime_nsec())
}

/// Those with content, which a mount point has not.
fn files_below(root: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
    let walk = (!root.is_symlink())
        .then(|| ignore::WalkBuilder::new(root).standard_filters(false).build());
    walk.into_iter().flatten().filter_map(|entry| {
        let path = entry.ok()?.into_path();
        let file = path.symlink_metadata().ok().filter(|file| file.is_file() && file.len() > 0)?;
        Some((path, file))
    })
}

/// The files that the layer's last command wrote.
fn written_below(root: &Path, layer: &Layer) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
    let since = |started| {
        files_below(root).filter(move |(_, file)| (file.ctime(), file.ctime_nsec()) >= started)
    };
    layer.started.map(since).into_iter().flatten()
}
