//! A file that is about to be changed, and how it was saved.

use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use parking_lot::Mutex;
use subagent_disk::Stamp;

use crate::{Output, Workspace};

pub(crate) const MAX_TEXT_BYTES: u64 = 64 << 20;

/// Two agents that edit one file at once must not lose each other's change.
pub(crate) static CHANGING: Mutex<()> = Mutex::new(());

pub(crate) struct TextFile {
    /// As UTF-8, except that bytes which are not valid in it are kept as they are.
    pub bytes: Vec<u8>,
    pub is_crlf: bool,
    bom: Option<&'static Encoding>,
}

impl TextFile {
    fn new(raw: Vec<u8>) -> TextFile {
        let (bom, bytes) = match Encoding::for_bom(&raw) {
            Some((encoding, length)) if encoding == UTF_8 => {
                (Some(encoding), raw[length..].to_vec())
            }
            Some((encoding, _)) => {
                (Some(encoding), encoding.decode(&raw).0.into_owned().into_bytes())
            }
            None => (None, raw),
        };
        let crlf_lines = memchr::memmem::find_iter(&bytes, "\r\n").count();
        TextFile {
            is_crlf: crlf_lines * 2 > memchr::memchr_iter(b'\n', &bytes).count(),
            bytes,
            bom,
        }
    }

    /// `text` with this file's line endings.
    pub fn in_style(&self, text: &str) -> String {
        if self.is_crlf {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text.to_owned()
        }
    }
}

/// Replaces the file at `path` with what `edit` makes of it, in its own encoding.
pub(crate) fn change(
    path: &Path,
    workspace: &Workspace,
    edit: impl FnOnce(Option<&TextFile>) -> Result<(Vec<u8>, Output), String>,
) -> Result<Output, String> {
    let _only_writer = CHANGING.lock();
    let failed = |error| format!("{} was not changed: {error}.", workspace.show(path));
    expect_unmoved(path).map_err(failed)?;
    // Runs in other processes share a memory folder.
    let _memory_lock =
        workspace.memory_around(path).map(lock_folder).transpose().map_err(failed)?;
    let existing = match subagent_disk::read(path, MAX_TEXT_BYTES) {
        Ok(bytes) => Some(TextFile::new(bytes)),
        Err(error) if subagent_disk::is_absent(&error) => None,
        Err(error) => return Err(failed(error)),
    };
    let was_current = existing.is_none()
        || workspace.last_seen(path).is_none_or(|seen| Some(seen) == Stamp::of(path));
    let (bytes, output) = edit(existing.as_ref())?;
    let bytes = match existing.and_then(|file| file.bom) {
        Some(encoding) => subagent_format::encode_with_bom(&bytes, encoding),
        None => bytes,
    };
    subagent_disk::write_atomically(path, &bytes).map_err(failed)?;
    if let Some(stamp) = Stamp::of(path).filter(|_| was_current) {
        workspace.remember(path, stamp);
    }
    Ok(Output { changed_files: vec![path.to_owned()], ..output })
}

fn lock_folder(folder: &Path) -> std::io::Result<std::fs::File> {
    std::fs::create_dir_all(folder)?;
    let handle = std::fs::File::open(folder)?;
    handle.lock().map(|()| handle)
}

/// A command may have put a link in the way since the call was judged.
pub(crate) fn expect_unmoved(real: &Path) -> std::io::Result<()> {
    if subagent_disk::resolve(real) == real {
        Ok(())
    } else {
        Err(std::io::Error::other("its path now leads through a link"))
    }
}
