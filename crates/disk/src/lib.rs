//! File access that stays safe around links, pipes, huge files and crashes.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::OFlags;

/// The kernel's own limit on links in one path.
const MAX_LINKS: usize = 40;

/// Follows every link in an absolute path, dangling ones too. Its end need not exist.
pub fn resolve(path: &Path) -> PathBuf {
    let mut links_left = MAX_LINKS;
    let mut real = PathBuf::new();
    follow(&mut real, path, &mut links_left);
    real
}

fn follow(real: &mut PathBuf, path: &Path, links_left: &mut usize) {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            Component::Normal(name) => {
                real.push(name);
                if let (1.., Ok(target)) = (*links_left, fs::read_link(&real)) {
                    *links_left -= 1;
                    real.pop();
                    follow(real, &target, links_left);
                }
            }
            root => real.push(root),
        }
    }
}

/// Opens a regular file. A pipe or a device, which could block or never end, is an error.
pub fn open_regular(path: &Path) -> io::Result<(File, fs::Metadata)> {
    let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed();
    let file = OpenOptions::new().read(true).custom_flags(flags).open(path)?;
    let metadata = file.metadata()?;
    expect_regular(&metadata)?;
    Ok((file, metadata))
}

fn expect_regular(metadata: &fs::Metadata) -> io::Result<()> {
    match metadata {
        _ if metadata.is_file() => Ok(()),
        _ if metadata.is_dir() => {
            Err(io::Error::new(io::ErrorKind::IsADirectory, "it is a folder"))
        }
        _ => Err(io::Error::other("it is a pipe, a socket or a device, not a file")),
    }
}

/// Reads a regular file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let (file, metadata) = open_regular(path)?;
    let too_large = || {
        io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is larger than {} MiB", limit >> 20),
        )
    };
    if metadata.len() > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// Whether an error only says that there is nothing at the path.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Replaces or creates a file in one step, through any link, keeping its mode and owner.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = resolve(&std::path::absolute(path)?);
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let existing = fs::metadata(&path).ok();
    if let Some(existing) = &existing {
        expect_regular(existing)?;
        // Renaming needs only the folder's permission, and would replace a read-only file.
        rustix::fs::access(&path, rustix::fs::Access::WRITE_OK)?;
    }
    fs::create_dir_all(folder)?;
    let first_mode = Permissions::from_mode(if existing.is_some() { 0o600 } else { 0o666 });
    let mut temporary = tempfile::Builder::new()
        .prefix(".subagent-")
        .permissions(first_mode)
        .tempfile_in(folder)?;
    temporary.as_file_mut().write_all(bytes)?;
    if let Some(existing) = existing {
        // Only root can give a file away; anyone else keeps what the kernel allows.
        _ = std::os::unix::fs::fchown(&temporary, Some(existing.uid()), Some(existing.gid()));
        temporary.as_file().set_permissions(existing.permissions())?;
    }
    temporary.as_file().sync_all()?;
    temporary.persist(&path)?;
    Ok(())
}

/// Creates a folder, and any above it, that only this user can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Opens a file that only this user can read, to add to its end.
pub fn append_private(path: &Path) -> io::Result<File> {
    let open = || OpenOptions::new().append(true).create(true).mode(0o600).open(path);
    open().or_else(|error| {
        create_private_folder(path.parent().ok_or(error)?)?;
        open()
    })
}

/// Changes whenever a file's content may have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    length: u64,
    modified: (i64, i64),
}

impl From<&fs::Metadata> for Stamp {
    fn from(metadata: &fs::Metadata) -> Stamp {
        Stamp {
            inode: metadata.ino(),
            length: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
        }
    }
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Stamp> {
        fs::metadata(path).ok().as_ref().map(Stamp::from)
    }
}
