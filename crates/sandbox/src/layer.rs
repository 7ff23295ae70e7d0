//! The folders that take a confined command's writes. They are deleted when this is dropped.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub struct Layer {
    root: PathBuf,
    /// The scratch files that have been reported already.
    pub(crate) announced: HashSet<PathBuf>,
    /// When the last command with an overlay started, by the file system's own clock.
    pub(crate) started: Option<(i64, i64)>,
}

impl Layer {
    pub(crate) fn new(parent: &Path) -> io::Result<Layer> {
        subagent_disk::create_private_folder(parent)?;
        let private = Permissions::from_mode(0o700);
        let layer = Layer {
            root: tempfile::Builder::new()
                .prefix("subagent-layer-")
                .permissions(private)
                .tempdir_in(parent)?
                .keep(),
            announced: HashSet::new(),
            started: None,
        };
        fs::create_dir(layer.temporary())?;
        Ok(layer)
    }

    pub(crate) fn temporary(&self) -> PathBuf {
        self.root.join("tmp")
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// Each command starts with an empty home.
    #[cfg(target_os = "linux")]
    pub(crate) fn begin_command(&mut self) -> io::Result<()> {
        use std::os::unix::fs::MetadataExt;

        _ = remove(&self.home());
        fs::create_dir(self.home())?;
        self.started = Some(self.home().metadata().map(|home| (home.ctime(), home.ctime_nsec()))?);
        Ok(())
    }

    /// Where the changes to the project at this index of a view land.
    pub(crate) fn upper(&self, index: usize) -> PathBuf {
        self.root.join(format!("upper-{index}"))
    }

    /// The kernel's own working space for that overlay.
    #[cfg(target_os = "linux")]
    pub(crate) fn work(&self, index: usize) -> PathBuf {
        self.root.join(format!("work-{index}"))
    }
}

impl Drop for Layer {
    fn drop(&mut self) {
        _ = remove(&self.root);
    }
}

/// Removes a file or a tree, even one whose folders a command has closed to their owner.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return fs::remove_file(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        let mut folders = vec![path.to_owned()];
        while let Some(folder) = folders.pop() {
            fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
            folders.extend(
                folder
                    .read_dir()?
                    .flatten()
                    .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                    .map(|entry| entry.path()),
            );
        }
        fs::remove_dir_all(path)
    })
}
