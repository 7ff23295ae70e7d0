//! The items of a batch. They wait in a file, so that memory does not depend on their number.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::str::FromStr;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const MAX_LINE_BYTES: u64 = 1 << 20;

/// One of several equal parts of a list, written `I/N` and counted from 1.
#[derive(Debug, Clone, Copy)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    pub const WHOLE: Shard = Shard { index: 1, count: 1 };
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let parse = || {
            let (index, count) = text.split_once('/')?;
            Some(Shard { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
        };
        let shard = parse().filter(|shard| (1..=shard.count).contains(&shard.index));
        shard.ok_or("give I/N with I from 1 to N, such as 1/4")
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Item {
    /// Its line in the whole list, from 1.
    pub line: u64,
    pub text: String,
}

pub struct ItemList {
    file: File,
    pub(super) count: u64,
    pub(super) digest: String,
}

impl ItemList {
    /// Takes each line that is not blank and belongs to the shard.
    pub fn read(source: impl Read, shard: Shard) -> io::Result<ItemList> {
        let mut source =
            BufReader::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(source));
        let mut spool = BufWriter::new(tempfile::tempfile()?);
        let (mut seen, mut count, mut digest) = (0, 0, Sha256::new());
        for line in 1.. {
            let bad_line =
                |why: &dyn std::fmt::Display| io::Error::other(format!("line {line}: {why}"));
            let mut text = String::new();
            match source
                .by_ref()
                .take(MAX_LINE_BYTES + 1)
                .read_line(&mut text)
                .map_err(|error| bad_line(&error))?
            {
                0 => break,
                length if length as u64 > MAX_LINE_BYTES => {
                    return Err(bad_line(&"it is over 1 MiB"));
                }
                _ if text.contains('\0') => {
                    return Err(bad_line(&"it has a NUL byte; put each item on a line of its own"));
                }
                _ if text.trim().is_empty() => continue,
                _ => seen += 1,
            }
            if (seen - 1) % shard.count + 1 == shard.index {
                let stored = serde_json::to_string(&Item { line, text: text.trim().to_owned() })?;
                digest.update(&stored);
                writeln!(spool, "{stored}")?;
                count += 1;
            }
        }
        let digest = hex::encode(digest.finalize());
        Ok(ItemList { file: spool.into_inner()?, count, digest })
    }

    pub(super) fn store(mut self, path: &Path) -> io::Result<()> {
        self.file.rewind()?;
        io::copy(&mut self.file, &mut subagent_disk::append_private(path)?).map(drop)
    }
}

pub(super) fn stored_items(path: &Path) -> io::Result<impl Iterator<Item = Item> + use<>> {
    let lines = BufReader::new(File::open(path)?).lines();
    Ok(lines.map_while(|line| serde_json::from_str(&line.ok()?).ok()))
}
