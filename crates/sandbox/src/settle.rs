//! After a command: decides the fate of each change in the scratch layer.
//!
//! A change that the agent may make is moved into the project. Of the rest, new files and build
//! output stay in the layer for later commands, and changes to the project's own files are dropped.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;
use subagent_policy::Policy;

use crate::layer::remove;
use crate::{Layer, View};

/// Marks a folder that was deleted and made again, so that it hides the one beneath it.
const OPAQUE: &str = "user.overlay.opaque";
const BOOKKEEPING: [&str; 2] = ["user.overlay.origin", "user.overlay.impure"];
/// Deeper than this, a tree is dropped rather than followed.
const MAX_DEPTH: usize = 256;

/// Paths in the project. Build output is in none of these lists.
#[derive(Debug, Default)]
pub struct Settled {
    pub kept: Vec<PathBuf>,
    pub dropped: Vec<PathBuf>,
    /// New files that only later commands of this agent will see.
    pub scratch: Vec<PathBuf>,
}

struct Walk<'a> {
    policy: &'a Policy,
    keeps_writes: bool,
    ignores: Vec<Gitignore>,
    settled: Settled,
}

/// One entry of the layer, and its place in the project.
struct Change {
    upper: PathBuf,
    path: PathBuf,
    metadata: Metadata,
    /// What the project has there now.
    existing: Option<Metadata>,
    is_build_output: bool,
    /// Every folder above it is a real folder of the project, not a link and not only scratch.
    has_home: bool,
}

impl Layer {
    /// No process may still be writing to the layer.
    pub fn settle(
        &mut self,
        view: &View,
        policy: &Policy,
        keeps_writes: bool,
    ) -> io::Result<Settled> {
        let mut walk =
            Walk { policy, keeps_writes, ignores: Vec::new(), settled: Settled::default() };
        for (index, project) in
            view.projects.iter().enumerate().filter(|(index, _)| self.upper(*index).exists())
        {
            fs::set_permissions(self.upper(index), Permissions::from_mode(0o755))?;
            walk.folder(&self.upper(index), project, false, true)?;
        }
        walk.settled.scratch.retain(|path| self.announced.insert(path.clone()));
        Ok(walk.settled)
    }
}

fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    let mut names =
        folder.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

impl Walk<'_> {
    fn may_change(&self, path: &Path) -> bool {
        self.keeps_writes && self.policy.keeps_shell_write(path)
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let verdict = self
            .ignores
            .iter()
            .rev()
            .map(|ignore| ignore.matched(path, is_folder))
            .find(|verdict| !verdict.is_none());
        verdict.is_some_and(|verdict| verdict.is_ignore()) || path.ends_with("__pycache__")
    }

    fn folder(
        &mut self,
        upper: &Path,
        folder: &Path,
        is_build_output: bool,
        has_home: bool,
    ) -> io::Result<()> {
        let names = names_in(upper)?;
        let rules = folder.join(".gitignore");
        let has_rules = has_home && !is_build_output && !names.is_empty() && rules.is_file();
        self.ignores.push(if has_rules { Gitignore::new(rules).0 } else { Gitignore::empty() });
        for name in names {
            let (upper, path) = (upper.join(&name), folder.join(&name));
            let metadata = upper.symlink_metadata()?;
            let existing = path.symlink_metadata().ok().filter(|_| has_home);
            let is_cache = metadata.is_dir()
                && (if existing.is_some() { &path } else { &upper }).join("CACHEDIR.TAG").exists();
            let is_build_output =
                is_build_output || is_cache || self.is_ignored(&path, metadata.is_dir());
            self.change(Change { upper, path, metadata, existing, is_build_output, has_home })?;
        }
        self.ignores.pop();
        Ok(())
    }

    fn change(&mut self, change: Change) -> io::Result<()> {
        let Change { upper, path, metadata, existing, is_build_output, has_home } = &change;
        let may_change = *has_home && self.may_change(path);
        let is_both_folders = metadata.is_dir() && existing.as_ref().is_some_and(Metadata::is_dir);
        if self.ignores.len() > MAX_DEPTH {
            return self.drop_change(&change);
        }
        if *is_build_output && !may_change {
            return Ok(());
        }
        if is_both_folders {
            return self.merge_folder(&change);
        }
        // A deletion is a character device. Other special files are never worth keeping.
        let kind = metadata.file_type();
        if may_change
            && (kind.is_dir() || kind.is_file() || kind.is_symlink() || kind.is_char_device())
        {
            return self.carry_over(&change).or_else(|_| self.drop_change(&change));
        }
        if existing.is_some() || self.policy.is_closed_to_writes(path) {
            return self.drop_change(&change);
        }
        if metadata.is_dir() {
            open_up(upper, metadata)?;
            return self.folder(upper, path, false, false);
        }
        self.settled.scratch.push(path.clone());
        Ok(())
    }

    fn drop_change(&mut self, change: &Change) -> io::Result<()> {
        self.settled.dropped.push(change.path.clone());
        remove(&change.upper)
            .or_else(|error| if subagent_disk::is_absent(&error) { Ok(()) } else { Err(error) })
    }

    fn merge_folder(&mut self, change: &Change) -> io::Result<()> {
        let Change { upper, path, metadata, is_build_output, .. } = change;
        open_up(upper, metadata)?;
        if remove_attribute(upper, OPAQUE) {
            for gone in names_in(path)?
                .iter()
                .filter(|name| upper.join(name).symlink_metadata().is_err())
                .map(|name| path.join(name))
            {
                match self.delete(&gone) {
                    Ok(()) => self.settled.kept.extend((!is_build_output).then_some(gone)),
                    Err(_) => self.settled.dropped.push(gone),
                }
            }
        }
        self.folder(upper, path, *is_build_output, true)?;
        // It is empty unless scratch files are in it.
        _ = fs::remove_dir(upper);
        Ok(())
    }

    fn carry_over(&mut self, change: &Change) -> io::Result<()> {
        let Change { upper, path, metadata, existing, is_build_output, .. } = change;
        let is_deletion = metadata.file_type().is_char_device();
        if existing
            .as_ref()
            .is_some_and(|existing| existing.is_dir() || metadata.is_dir() || is_deletion)
        {
            self.delete(path)?;
        }
        if metadata.is_dir() {
            fs::create_dir(path)?;
            self.merge_folder(change)?;
            return fs::set_permissions(
                path,
                Permissions::from_mode(metadata.permissions().mode() & 0o777 | 0o700),
            );
        }
        if is_deletion {
            fs::remove_file(upper)?
        } else {
            move_file(upper, path, metadata)?
        }
        self.settled.kept.extend((!is_build_output).then(|| path.clone()));
        Ok(())
    }

    /// Deletes from the project all that the agent may, and fails if anything had to stay.
    fn delete(&self, path: &Path) -> io::Result<()> {
        if !self.may_change(path) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        if !path.symlink_metadata()?.is_dir() {
            return fs::remove_file(path);
        }
        names_in(path)?.iter().for_each(|name| _ = self.delete(&path.join(name)));
        fs::remove_dir(path)
    }
}

fn open_up(folder: &Path, metadata: &Metadata) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(metadata.permissions().mode() | 0o700))
}

fn remove_attribute(path: &Path, name: &str) -> bool {
    rustix::fs::lremovexattr(path, name).is_ok()
}

/// Replaces `path` in one step, by a copy where the layer is on another file system.
fn move_file(upper: &Path, path: &Path, metadata: &Metadata) -> io::Result<()> {
    let mode = Permissions::from_mode(metadata.permissions().mode() & 0o777);
    if metadata.is_file() {
        BOOKKEEPING.iter().for_each(|name| _ = remove_attribute(upper, name));
        fs::set_permissions(upper, mode.clone())?;
    }
    match fs::rename(upper, path) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        moved => return moved,
    }
    let copy = |temporary: &Path| match metadata.is_symlink() {
        true => std::os::unix::fs::symlink(fs::read_link(upper)?, temporary),
        false => {
            let mut file = File::create_new(temporary)?;
            io::copy(&mut File::open(upper)?, &mut file)?;
            file.set_permissions(mode.clone())?;
            // Build tools compare these times.
            file.set_modified(metadata.modified()?)
        }
    };
    tempfile::Builder::new()
        .prefix(".subagent-")
        .make_in(path.parent().unwrap_or(path), copy)?
        .persist(path)?;
    fs::remove_file(upper)
}
