//! What a command wrote that will not be kept: in its private home or `/tmp`, which it may have
//! taken for the real ones, or where the project refuses it.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::mentions::Mentions;
use crate::{Layer, View};

/// A move keeps a file's length and time.
type Fingerprint = (u64, i64, i64);

pub(crate) struct Losses<'a> {
    layer: &'a Layer,
    mentions: Mentions<'a>,
    /// As the command saw them.
    pub in_home: Vec<PathBuf>,
    pub in_temporary: Vec<PathBuf>,
    refused: HashSet<Fingerprint>,
    /// New files that did reach the project.
    carried: HashSet<Fingerprint>,
}

/// How much of what the command destroyed may live on only in what is lost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Peril {
    None,
    /// Its output went to `/tmp`. That may be a file that it deleted, though hardly build output.
    DeletedSources,
    Deleted,
    Overwritten,
}

impl<'a> Losses<'a> {
    pub fn new(layer: &'a Layer, view: &'a View, script: &'a str) -> Self {
        let mentions = Mentions { script, view };
        let strays = |backing: PathBuf, seen_as: &Path, is_meant: &dyn Fn(&str) -> bool| {
            let entries = backing.read_dir().into_iter().flatten().flatten().filter(|entry| {
                is_meant(&entry.file_name().to_string_lossy())
                    || view.cwd.starts_with(seen_as.join(entry.file_name()))
            });
            let files = entries.flat_map(|entry| written_below(&entry.path(), layer));
            let seen =
                files.filter_map(|(path, _)| Some(seen_as.join(path.strip_prefix(&backing).ok()?)));
            // The sandbox itself makes some of these as links.
            seen.filter(|path| !view.read_only.contains(path)).collect()
        };
        let (temporary, is_all_meant) = (Path::new("/tmp"), mentions.temporary_folder());
        Losses {
            layer,
            in_home: strays(layer.home(), &view.home, &|name| {
                !name.starts_with('.') || mentions.in_home(name)
            }),
            in_temporary: strays(layer.temporary(), temporary, &|name| {
                is_all_meant || mentions.as_output(&temporary.join(name))
            }),
            mentions,
            refused: HashSet::new(),
            carried: HashSet::new(),
        }
    }

    /// Notes a file or a tree of the layer that will not reach the project.
    pub fn refuse(&mut self, upper: &Path) {
        self.refused.extend(written_below(upper, self.layer).map(|(_, file)| fingerprint(&file)));
    }

    pub fn note_carried(&mut self, file: &Metadata) {
        self.carried.insert(fingerprint(file));
    }

    /// Whether all that is at this path of the project has another place in it now.
    pub fn was_renamed(&self, path: &Path) -> bool {
        files_below(path).all(|(_, file)| self.carried.contains(&fingerprint(&file)))
    }

    /// By where the command wrote, whatever it destroyed.
    pub fn peril(&self) -> Peril {
        // A copy in /tmp is an ordinary step before an edit. One in home was meant to last.
        if !self.in_home.is_empty() && self.mentions.home() {
            Peril::Overwritten
        } else if !self.in_home.is_empty()
            || !self.refused.is_empty()
            || self.mentions.vanishing_place()
            || !self.in_temporary.iter().all(|path| self.mentions.as_output(path))
        {
            Peril::Deleted
        } else if !self.in_temporary.is_empty() {
            Peril::DeletedSources
        } else {
            Peril::None
        }
    }

    /// Whether the command moved any file at or below these paths to a place that is not kept.
    pub fn hold_any_of(&self, paths: &[&Path]) -> bool {
        let private = [self.layer.home(), self.layer.temporary()];
        let aside = private.iter().flat_map(|folder| written_below(folder, self.layer));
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

/// Links, and files with content, which a mount point has not.
fn files_below(root: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
    let mut pending = vec![root.to_owned()];
    std::iter::from_fn(move || {
        loop {
            let path = pending.pop()?;
            match path.symlink_metadata() {
                Ok(entry) if entry.is_dir() => pending.extend(
                    path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()),
                ),
                Ok(entry) if entry.len() > 0 => return Some((path, entry)),
                _ => {}
            }
        }
    })
}

/// The files that the layer's last command wrote.
fn written_below(root: &Path, layer: &Layer) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
    let since = |started| {
        files_below(root).filter(move |(_, file)| (file.ctime(), file.ctime_nsec()) >= started)
    };
    layer.started.map(since).into_iter().flatten()
}
