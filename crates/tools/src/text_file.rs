//! A file that is about to be changed, and how it was saved.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use parking_lot::Mutex;
use subagent_disk::Stamp;
use subagent_policy::Action;

use crate::{Output, Prepared, Workspace};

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

/// The file that a tool is about to change.
pub(crate) struct Subject<'a> {
    pub path: &'a Path,
    pub shown: &'a str,
    pub existing: Option<&'a TextFile>,
    pub workspace: &'a Workspace,
}

/// The new content and the result; or why the file is left as it is.
type Edited = Result<(Vec<u8>, Output), String>;

/// A call that replaces a file with what `edit` makes of it, in its own encoding.
pub(crate) fn prepare(
    path: &str,
    workspace: &Arc<Workspace>,
    edit: impl FnOnce(Subject) -> Edited + Send + 'static,
) -> Prepared {
    let (target, workspace) = (workspace.target(path), workspace.clone());
    let (path, shown) = (target.real.clone(), workspace.show(&target.written));
    Prepared::blocking(Action::Write(target), shown.clone(), move |_| {
        change(&path, &shown, &workspace, edit)
            .map_err(|why| format!("{shown} was not changed: {why}."))
    })
}

fn change(
    path: &Path,
    shown: &str,
    workspace: &Workspace,
    edit: impl FnOnce(Subject) -> Edited,
) -> Result<Output, Box<dyn Error>> {
    let _only_writer = CHANGING.lock();
    expect_unmoved(path)?;
    // Runs in other processes share a memory folder.
    let _memory_lock = workspace.memory_around(path).map(lock_folder).transpose()?;
    let existing = match subagent_disk::read(path, MAX_TEXT_BYTES) {
        Ok(bytes) => Some(TextFile::new(bytes)),
        Err(error) if subagent_disk::is_absent(&error) => None,
        Err(error) => return Err(error.into()),
    };
    let was_current = existing.is_none()
        || workspace.last_seen(path).is_none_or(|seen| Some(seen) == Stamp::of(path));
    let (bytes, output) = edit(Subject { path, shown, existing: existing.as_ref(), workspace })?;
    let bytes = match existing.and_then(|file| file.bom) {
        Some(encoding) => subagent_format::encode_with_bom(&bytes, encoding),
        None => bytes,
    };
    subagent_disk::write_atomically(path, &bytes)?;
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
