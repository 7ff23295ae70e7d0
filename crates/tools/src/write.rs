//! `Write`: creates or replaces a whole file.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use subagent_disk::Stamp;
use subagent_model::{ToolCall, ToolSpec};

use crate::{Output, Prepared, Tool, Workspace, parse_input, spec, text_file};

pub(crate) struct Write;

#[derive(Deserialize)]
struct Input {
    file_path: String,
    content: String,
}

impl Tool for Write {
    fn spec(&self) -> ToolSpec {
        spec(
            "Write",
            "Create a file, with its folders, or replace all of one.",
            json!({"file_path": {"type": "string"}, "content": {"type": "string"}}),
            &["file_path", "content"],
        )
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let Input { file_path, content } = parse_input(self, call)?;
        Ok(text_file::prepare(&file_path, workspace, move |file| {
            if file.existing.is_some() && is_stale(&file) {
                return Err("it has changed since you read it. Read it again, so that the change is not lost".to_owned());
            }
            let (kind, verb) = if file.existing.is_some() {
                ("update", "Replaced")
            } else {
                ("create", "Created")
            };
            let details = file.workspace.details(|| {
let original = file.existing.map(|existing| String::from_utf8_lossy(&existing.bytes));
json!({"type": kind, "filePath": file.path, "content": content, "originalFile": original})
});
            let text = file
                .existing
                .map_or_else(|| content.clone(), |existing| existing.in_style(&content));
            Ok((
                text.into_bytes(),
                Output { details, ..Output::text(format!("{verb} {}.", file.shown)) },
            ))
        }))
    }
}

fn is_stale(file: &text_file::Subject) -> bool {
    match file.workspace.last_seen(file.path) {
        Some(seen) => Some(seen) != Stamp::of(file.path),
        // Another run of this agent may have made a memory file that this one has never seen.
        None => file.workspace.memory_around(file.path).is_some(),
    }
}
