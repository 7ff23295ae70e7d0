//! `Edit`: replaces exact text, and leaves every other byte as it is.

use std::sync::Arc;

use memchr::memmem;
use serde::Deserialize;
use serde_json::json;
use subagent_model::{ToolCall, ToolSpec};

use crate::text_file::{self, MAX_TEXT_BYTES, TextFile};
use crate::{Output, Prepared, Tool, Workspace, parse_input, spec};

pub(crate) struct Edit;

#[derive(Deserialize)]
struct Input {
    file_path: String,
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

impl Tool for Edit {
    fn spec(&self) -> ToolSpec {
        spec(
            "Edit",
            "Replace exact text in a file. old_string, without Read's line numbers, must occur once unless replace_all.",
            json!({
                "file_path": {"type": "string"},
                "old_string": {"type": "string"},
                "new_string": {"type": "string"},
                "replace_all": {"type": "boolean"},
            }),
            &["file_path", "old_string", "new_string"],
        )
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let input: Input = parse_input(self, call)?;
        if input.old_string == input.new_string {
            return Err("old_string and new_string are the same.".to_owned());
        }
        Ok(text_file::prepare(&input.file_path.clone(), workspace, move |file| {
            let (bytes, count) = replace(file.existing, &input)?;
            let details = file.workspace.details(|| json!({
    "filePath": file.path, "oldString": input.old_string, "newString": input.new_string, "replaceAll": input.replace_all,
    "originalFile": file.existing.map(|existing| String::from_utf8_lossy(&existing.bytes)),
}));
            let places = if count == 1 { String::new() } else { format!(" in {count} places") };
            Ok((
                bytes,
                Output { details, ..Output::text(format!("Edited {}{places}.", file.shown)) },
            ))
        }))
    }
}

fn replace(file: Option<&TextFile>, input: &Input) -> Result<(Vec<u8>, usize), String> {
    if input.old_string.is_empty() {
        let is_new = file.is_none_or(|file| file.bytes.is_empty());
        return if is_new {
            Ok((input.new_string.clone().into_bytes(), 1))
        } else {
            Err("old_string is empty".to_owned())
        };
    }
    let file = file.ok_or("it does not exist")?;
    // Read shows no line endings, so the model cannot know which a line has. A file may mix them.
    let [lf, crlf] = ["\n", "\r\n"].map(|ending| {
        [&input.old_string, &input.new_string]
            .map(|text| text.replace("\r\n", "\n").replace('\n', ending))
    });
    let [old, new] = (if file.is_crlf { [crlf, lf] } else { [lf, crlf] })
        .into_iter()
        .find(|[old, _]| memmem::find(&file.bytes, old.as_bytes()).is_some())
        .ok_or("old_string is not in it. Read the file, and copy the text exactly")?;
    let count = memmem::find_iter(&file.bytes, &old).count();
    if count > 1 && !input.replace_all {
        return Err(format!(
            "old_string occurs {count} times. Add the lines around it, or set replace_all"
        ));
    }
    if count.saturating_mul(new.len()) as u64 > MAX_TEXT_BYTES {
        return Err("it would grow past 64 MiB".to_owned());
    }
    let (mut edited, mut copied) = (Vec::with_capacity(file.bytes.len() + new.len()), 0);
    for at in memmem::find_iter(&file.bytes, &old) {
        edited.extend(&file.bytes[copied..at]);
        edited.extend(new.as_bytes());
        copied = at + old.len();
    }
    edited.extend(&file.bytes[copied..]);
    Ok((edited, count))
}
