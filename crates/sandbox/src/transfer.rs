//! Moves one file from a layer into the project.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const BOOKKEEPING: [&str; 2] = ["user.overlay.origin", "user.overlay.impure"];

pub(crate) fn remove_attribute(path: &Path, name: &str) -> bool {
    rustix::fs::lremovexattr(path, name).is_ok()
}

/// Replaces `path` in one step, by a copy where the layer is on another file system.
pub(crate) fn move_file(upper: &Path, path: &Path, metadata: &Metadata) -> io::Result<()> {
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
