//! `Write`: creates or replaces a whole file.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use subagent_disk::Stamp;
use subagent_model::{ToolCall, ToolSpec};
use subagent_policy::Action;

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
        let (target, workspace) = (workspace.target(&file_path), workspace.clone());
        let (path, shown) = (target.real.clone(), workspace.show(&target.written));
        Ok(Prepared::blocking(Action::Write(target), shown.clone(), move |_| {
            text_file::change(&path, &workspace, |existing| {
                // Another run of this agent may have made a memory file that this one has never seen.
                let is_stale = workspace
                    .last_seen(&path)
                    .map_or(workspace.memory_around(&path).is_some(), |seen| {
                        Some(seen) != Stamp::of(&path)
                    });
                if existing.is_some() && is_stale {
                    return Err(format!(
                        "{shown} has changed since you read it. Read it again, so that the change is not lost."
                    ));
                }
                let (kind, verb) =
                    if existing.is_some() { ("update", "Replaced") } else { ("create", "Created") };
                let details = workspace.details(|| {
                    let original = existing.map(|file| String::from_utf8_lossy(&file.bytes));
                    json!({"type": kind, "filePath": path, "content": content, "originalFile": original})
                });
                let text = existing.map_or_else(|| content.clone(), |file| file.in_style(&content));
                Ok((
                    text.into_bytes(),
                    Output { details, ..Output::text(format!("{verb} {shown}.")) },
                ))
            })
        }))
    }
}
