//! `Read`: a page of numbered lines, or an image.

use std::fmt::Write;
use std::io::{self, BufRead, BufReader, Read as _};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;
use subagent_disk::Stamp;
use subagent_model::{Block, ImageSource, ToolCall, ToolSpec};
use subagent_policy::Action;

use crate::text_file::{MAX_TEXT_BYTES, expect_unmoved};
use crate::{Output, Prepared, Tool, Workspace, parse_input, spec};

const DEFAULT_LINES: usize = 2000;
/// Encoded, this is the 5 MB that Anthropic takes.
const MAX_IMAGE_BYTES: u64 = 3_750_000;

pub(crate) struct Read;

#[derive(Deserialize)]
struct Input {
    file_path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

impl Tool for Read {
    fn spec(&self) -> ToolSpec {
        spec(
            "Read",
            "Read a text file as numbered lines, or view an image. Give only file_path, unless the file proves too long.",
            json!({
                "file_path": {"type": "string"},
                "offset": {"type": "integer", "description": "First line, from 1"},
                "limit": {"type": "integer", "description": "Number of lines"},
            }),
            &["file_path"],
        )
    }

    fn runs_in_parallel(&self) -> bool {
        true
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let input: Input = parse_input(self, call)?;
        let (target, workspace) = (workspace.target(&input.file_path), workspace.clone());
        let (path, shown) = (target.real.clone(), workspace.show(&target.written));
        Ok(Prepared::blocking(Action::Read(target), shown.clone(), move |abandoned| {
            read(&path, &input, &workspace, abandoned).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => format!(
                    "{shown} does not exist. Relative paths start at {}.",
                    workspace.cwd().display()
                ),
                _ => format!("{shown} cannot be read: {error}."),
            })
        }))
    }
}

fn read(
    path: &Path,
    input: &Input,
    workspace: &Workspace,
    abandoned: &AtomicBool,
) -> io::Result<Output> {
    let (file, metadata) = subagent_disk::open_regular(path)?;
    expect_unmoved(path)?;
    workspace.remember(path, Stamp::from(&metadata));
    let mut reader = BufReader::with_capacity(32 << 10, file);
    let start = reader.fill_buf()?;
    if let Some(media_type) = image_type(start) {
        return image(path, media_type, metadata.len());
    }
    let page = if encoding_rs::Encoding::for_bom(start).is_some()
        && metadata.len() <= MAX_TEXT_BYTES
    {
        let bytes = subagent_disk::read(path, MAX_TEXT_BYTES)?;
        Page::take(
            subagent_format::decode(&bytes).as_bytes(),
            input,
            workspace.max_result_bytes,
            abandoned,
        )?
    } else if start.contains(&0) || start.starts_with(b"%PDF-") {
        return Err(io::Error::other(format!("it is a binary file of {} bytes", metadata.len())));
    } else {
        Page::take(reader, input, workspace.max_result_bytes, abandoned)?
    };
    let details = workspace.details(|| {
        let lines = page.text.lines().take(page.lines).map(|line| line.split_once('\t').map_or(line, |(_, text)| text));
        let content = lines.collect::<Vec<_>>().join("\n");
        json!({"type": "text", "file": {"filePath": path, "content": content, "numLines": page.lines, "startLine": page.first}})
    });
    Ok(Output { details, ..Output::text(page.text) })
}

struct Page {
    text: String,
    first: usize,
    lines: usize,
}

impl Page {
    fn take(
        mut reader: impl BufRead,
        input: &Input,
        max_bytes: usize,
        abandoned: &AtomicBool,
    ) -> io::Result<Page> {
        let first = input.offset.unwrap_or(1).max(1);
        let max_lines = input.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LINES);
        let mut page = Page { text: String::new(), first, lines: 0 };
        let mut skipped = 0;
        while skipped + 1 < first
            && !abandoned.load(Ordering::Relaxed)
            && reader.skip_until(b'\n')? > 0
        {
            skipped += 1;
        }
        let mut line = Vec::new();
        while reader.by_ref().take(max_bytes as u64).read_until(b'\n', &mut line)? > 0 {
            let number = first + page.lines;
            if page.lines == max_lines
                || (page.lines > 0 && page.text.len() + line.len() > max_bytes)
            {
                _ = write!(page.text, "[More follows: Read again with offset {number}]");
                return Ok(page);
            }
            let text = String::from_utf8_lossy(&line);
            _ = writeln!(page.text, "{number}\t{}", text.trim_end_matches(['\n', '\r']));
            page.lines += 1;
            if line.len() == max_bytes && !line.ends_with(b"\n") {
                _ = write!(
                    page.text,
                    "[This line is cut at {max_bytes} bytes: search it with Grep and -o. Any next line is at offset {}]",
                    number + 1
                );
                return Ok(page);
            }
            line.clear();
        }
        if page.lines == 0 {
            page.text = match skipped {
                0 => "[The file is empty]".to_owned(),
                last => format!("[The file ends at line {last}]"),
            };
        }
        Ok(page)
    }
}

fn image_type(start: &[u8]) -> Option<&'static str> {
    match start {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

fn image(path: &Path, media_type: &str, size: u64) -> io::Result<Output> {
    if size > MAX_IMAGE_BYTES {
        return Err(io::Error::other(format!(
            "the image has {size} bytes, and a model takes {MAX_IMAGE_BYTES}; scale it down"
        )));
    }
    let data = BASE64_STANDARD.encode(subagent_disk::read(path, MAX_IMAGE_BYTES)?);
    let mut output = Output::text(format!("An image ({media_type})."));
    output
        .content
        .push(Block::Image { source: ImageSource { media_type: media_type.to_owned(), data } });
    Ok(output)
}
