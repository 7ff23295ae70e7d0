//! Keeps the two ends of an output of any length in memory, and the middle on disk.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

const MAX_SAVED_BYTES: u64 = 64 << 20;

pub struct Capture {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
    /// Where the whole output goes once it is over the limit.
    path: Option<PathBuf>,
    file: Option<File>,
    saves_all: bool,
}

impl Capture {
    pub fn new(limit: usize, save_in: Option<&Path>) -> Capture {
        let path = save_in.map(Capture::fresh_path);
        Capture {
            limit,
            head: Vec::new(),
            tail: VecDeque::new(),
            total: 0,
            path,
            file: None,
            saves_all: false,
        }
    }

    pub(crate) fn fresh_path(folder: &Path) -> PathBuf {
        folder.join(format!("{:016x}.txt", fastrand::u64(..)))
    }

    /// Saves from the first byte, so that the file can be read while the output is still coming.
    pub(crate) fn live(limit: usize, path: &Path) -> Capture {
        let mut capture =
            Capture { path: Some(path.to_owned()), saves_all: true, ..Capture::new(limit, None) };
        capture.push(&[]);
        capture
    }

    pub fn is_cut(&self) -> bool {
        self.total > self.limit as u64
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let saved_so_far = self.total;
        self.total += bytes.len() as u64;
        if (self.saves_all || self.is_cut())
            && saved_so_far < MAX_SAVED_BYTES
            && self.save(bytes).is_none()
        {
            self.path = None;
        }
        let (head, rest) = bytes.split_at(bytes.len().min(self.limit / 2 - self.head.len()));
        self.head.extend(head);
        let room = self.limit.div_ceil(2);
        self.tail.extend(&rest[rest.len().saturating_sub(room)..]);
        self.tail.drain(..self.tail.len().saturating_sub(room));
    }

    fn save(&mut self, bytes: &[u8]) -> Option<()> {
        let path = self.path.as_ref()?;
        if self.file.is_none() {
            let file = self.file.insert(subagent_disk::append_private(path).ok()?);
            file.write_all(&self.head)
                .and_then(|()| file.write_all(self.tail.make_contiguous()))
                .ok()?;
        }
        self.file.as_mut()?.write_all(bytes).ok()
    }

    /// The text, with a line in place of what was left out that says how to get it.
    pub fn finish(mut self) -> String {
        if self.is_cut() {
            let rest = match &self.path {
                Some(path) if self.total > MAX_SAVED_BYTES => {
                    format!("; the first 64 MiB are in {}", path.display())
                }
                Some(path) => format!("; Read or Grep {} for all of it", path.display()),
                None => String::new(),
            };
            self.head.extend(
                format!("\n[{} bytes left out{rest}]\n", self.total - self.limit as u64).bytes(),
            );
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}
