//! After a command: decides the fate of each change in the scratch layer.
//!
//! A change that the agent may make is moved into the project. Of the rest, new files and build
//! output stay in the layer for later commands, and changes to the project's own files are dropped.
//!
//! A move is a write and a deletion, so deletions wait until the writes are known to have been kept.

use std::ffi::OsString;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::mem::take;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;
use subagent_policy::{Keeps, Policy};

use crate::layer::remove;
use crate::losses::{Losses, Peril};
use crate::transfer::{move_file, remove_attribute};
use crate::{Layer, View};

/// Marks a folder that was deleted and made again, so that it hides the one beneath it.
const OPAQUE: &str = "user.overlay.opaque";
/// Deeper than this, a tree is dropped rather than followed.
const MAX_DEPTH: usize = 256;

/// Paths in the project. Build output is in none of these lists.
#[derive(Debug, Default)]
pub struct Settled {
    pub kept: Vec<PathBuf>,
    pub dropped: Vec<PathBuf>,
    /// New files that only later commands of this agent will see.
    pub scratch: Vec<PathBuf>,
    /// The same, in its private `/tmp`.
    pub temporary: Vec<PathBuf>,
    /// Not deleted or replaced after all, because the command's copy of them may not have been kept.
    pub spared: Vec<PathBuf>,
}

struct Walk<'a> {
    policy: &'a Policy,
    keeps: Keeps,
    ignores: Vec<Gitignore>,
    /// Changes that would destroy what the project has.
    destructive: Vec<Change>,
    /// What was in a folder that was deleted and made again, and whether it is build output.
    emptied: Vec<(PathBuf, bool)>,
    /// Folders of the layer that only mirror the project's, innermost first.
    mirrors: Vec<PathBuf>,
    losses: Losses<'a>,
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
        script: &str,
        view: &View,
        policy: &Policy,
        keeps: Keeps,
    ) -> io::Result<Settled> {
        let mut walk = Walk {
            policy,
            keeps,
            ignores: Vec::new(),
            destructive: Vec::new(),
            emptied: Vec::new(),
            mirrors: Vec::new(),
            losses: Losses::new(self, view, script),
            settled: Settled::default(),
        };
        for (index, project) in
            view.projects.iter().enumerate().filter(|(index, _)| self.upper(*index).exists())
        {
            fs::set_permissions(self.upper(index), Permissions::from_mode(0o755))?;
            walk.folder(&self.upper(index), project, false, true)?;
        }
        let mut settled = walk.finish()?;
        settled.scratch.retain(|path| self.announced.insert(path.clone()));
        Ok(settled)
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
        self.policy.keeps_shell_write(path, self.keeps)
    }

    fn finish(mut self) -> io::Result<Settled> {
        if !self.destructive.is_empty() || !self.emptied.is_empty() {
            self.destroy_or_spare()?;
        }
        // Each is empty unless scratch files are in it.
        self.mirrors.iter().for_each(|folder| _ = fs::remove_dir(folder));
        self.settled.dropped.extend(self.losses.in_home);
        self.settled.dropped.sort();
        Ok(Settled { temporary: self.losses.in_temporary, ..self.settled })
    }

    fn destroy_or_spare(&mut self) -> io::Result<()> {
        let (overwrites, deletions): (Vec<_>, Vec<_>) =
            take(&mut self.destructive).into_iter().partition(|change| change.metadata.is_file());
        if self.losses.peril() > Peril::None {
            deletions.iter().for_each(|change| self.losses.refuse(&change.upper));
        }
        let doomed = overwrites.iter().chain(&deletions).map(|change| change.path.as_path());
        let doomed: Vec<_> =
            doomed.chain(self.emptied.iter().map(|(path, _)| path.as_path())).collect();
        let peril =
            if self.losses.hold_any_of(&doomed) { Peril::Overwritten } else { self.losses.peril() };
        overwrites
            .iter()
            .try_for_each(|change| self.destroy(change, peril == Peril::Overwritten))?;
        // An overwrite that failed is one more loss.
        let peril = peril.max(self.losses.peril());
        for change in &deletions {
            self.destroy(change, self.spares(&change.path, change.is_build_output, peril))?;
        }
        for (path, is_build_output) in take(&mut self.emptied) {
            if self.may_change(&path) && self.spares(&path, is_build_output, peril) {
                self.settled.spared.push(path);
            } else if self.delete(&path).is_err() {
                self.settled.dropped.push(path);
            } else if !is_build_output {
                self.settled.kept.push(path);
            }
        }
        Ok(())
    }

    fn spares(&self, deleted: &Path, is_build_output: bool, peril: Peril) -> bool {
        match peril {
            Peril::None => false,
            Peril::DeletedSources if is_build_output => false,
            Peril::DeletedSources | Peril::Deleted => !self.losses.was_renamed(deleted),
            Peril::Overwritten => true,
        }
    }

    fn destroy(&mut self, change: &Change, is_spared: bool) -> io::Result<()> {
        if is_spared {
            self.settled.spared.push(change.path.clone());
            return remove(&change.upper);
        }
        self.carry_over(change).or_else(|_| self.drop_change(change))
    }

    fn note_refusal(&mut self, change: &Change) {
        // An observer deletes nothing, and its build output is not worth a walk.
        if self.keeps != Keeps::Nothing {
            self.losses.refuse(&change.upper);
        }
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
        if is_both_folders && (may_change || !is_build_output) {
            return self.merge_folder(&change);
        }
        if *is_build_output && !may_change {
            self.note_refusal(&change);
            return Ok(());
        }
        // A deletion is a character device. Other special files are never worth keeping.
        let kind = metadata.file_type();
        if may_change
            && (kind.is_dir() || kind.is_file() || kind.is_symlink() || kind.is_char_device())
        {
            if existing.is_some() {
                self.destructive.push(change);
                return Ok(());
            }
            return self.carry_over(&change).or_else(|_| self.drop_change(&change));
        }
        if existing.is_some() || self.policy.is_closed_to_writes(path) {
            return self.drop_change(&change);
        }
        if metadata.is_dir() {
            open_up(upper, metadata)?;
            return self.folder(upper, path, false, false);
        }
        self.note_refusal(&change);
        self.settled.scratch.push(path.clone());
        Ok(())
    }

    fn drop_change(&mut self, change: &Change) -> io::Result<()> {
        self.note_refusal(change);
        self.settled.dropped.push(change.path.clone());
        remove(&change.upper)
            .or_else(|error| if subagent_disk::is_absent(&error) { Ok(()) } else { Err(error) })
    }

    fn merge_folder(&mut self, change: &Change) -> io::Result<()> {
        let Change { upper, path, metadata, existing, is_build_output, .. } = change;
        open_up(upper, metadata)?;
        if remove_attribute(upper, OPAQUE) {
            let gone = names_in(path)?
                .into_iter()
                .filter(|name| upper.join(name).symlink_metadata().is_err());
            self.emptied.extend(gone.map(|name| (path.join(name), *is_build_output)));
        }
        self.folder(upper, path, *is_build_output, true)?;
        self.mirrors.push(upper.clone());
        // The owner keeps its own way in, so that the rest of the changes can land.
        let mode = metadata.permissions().mode() & 0o777 | 0o700;
        let before = existing
            .as_ref()
            .filter(|folder| folder.is_dir())
            .map(|folder| folder.permissions().mode() & 0o777 | 0o700);
        if before != Some(mode) && self.may_change(path) {
            fs::set_permissions(path, Permissions::from_mode(mode))?;
        }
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
            return self.merge_folder(change);
        }
        if is_deletion {
            fs::remove_file(upper)?;
        } else {
            move_file(upper, path, metadata)?;
            self.losses.note_carried(metadata);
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
