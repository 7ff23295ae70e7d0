//! `NotebookEdit`: replaces, inserts or deletes one cell of a Jupyter notebook.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::ser::PrettyFormatter;
use serde_json::{Value, json};
use subagent_model::{ToolCall, ToolSpec};

use crate::text_file::{self, TextFile};
use crate::{Output, Prepared, Tool, Workspace, parse_input, spec};

pub(crate) struct NotebookEdit;

#[derive(Deserialize, Default, PartialEq, Clone, Copy)]
#[serde(rename_all = "lowercase")]
enum EditMode {
    #[default]
    Replace,
    Insert,
    Delete,
}

#[derive(Deserialize, Serialize, Clone, Copy)]
#[serde(rename_all = "lowercase")]
enum CellType {
    Code,
    Markdown,
}

#[derive(Deserialize)]
struct Input {
    notebook_path: String,
    new_source: Option<String>,
    cell_id: Option<String>,
    cell_type: Option<CellType>,
    #[serde(default)]
    edit_mode: EditMode,
}

impl Tool for NotebookEdit {
    fn spec(&self) -> ToolSpec {
        spec(
            "NotebookEdit",
            "Change one cell of a Jupyter notebook. cell_id is its id, or cell-N from 0; insert goes after it, or first.",
            json!({
                "notebook_path": {"type": "string"},
                "new_source": {"type": "string"},
                "cell_id": {"type": "string"},
                "cell_type": {"type": "string", "enum": ["code", "markdown"]},
                "edit_mode": {"type": "string", "enum": ["replace", "insert", "delete"]},
            }),
            &["notebook_path", "new_source"],
        )
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let input: Input = parse_input(self, call)?;
        Ok(text_file::prepare(&input.notebook_path.clone(), workspace, move |file| {
            Ok((rewrite(file.existing, &input)?, Output::text(format!("Edited {}.", file.shown))))
        }))
    }
}

fn rewrite(file: Option<&TextFile>, input: &Input) -> Result<Vec<u8>, String> {
    let file = file.ok_or("it does not exist")?;
    let mut notebook: Value = serde_json::from_slice(&file.bytes)
        .map_err(|error| format!("it is not a notebook: {error}"))?;
    let has_ids = notebook["nbformat_minor"].as_u64() >= Some(5);
    let cells = notebook
        .get_mut("cells")
        .and_then(Value::as_array_mut)
        .filter(|cells| cells.iter().all(Value::is_object));
    edit_cells(cells.ok_or("it has no list of cells")?, input, has_ids)?;

    let second_line = file.bytes.split(|byte| *byte == b'\n').nth(1).unwrap_or(b" ");
    let indent = &second_line[..second_line.len() - second_line.trim_ascii_start().len()];
    let mut bytes = Vec::new();
    let mut writer =
        serde_json::Serializer::with_formatter(&mut bytes, PrettyFormatter::with_indent(indent));
    notebook.serialize(&mut writer).map_err(|error| error.to_string())?;
    bytes.extend(file.bytes.ends_with(b"\n").then_some(b'\n'));
    Ok(file.in_style(&String::from_utf8_lossy(&bytes)).into_bytes())
}

fn edit_cells(cells: &mut Vec<Value>, input: &Input, has_ids: bool) -> Result<(), String> {
    let position = |id: &String| {
        let numbered = id
            .strip_prefix("cell-")
            .and_then(|number| number.parse().ok())
            .filter(|at| *at < cells.len());
        cells
            .iter()
            .position(|cell| cell["id"] == *id)
            .or(numbered)
            .ok_or_else(|| format!("it has no cell `{id}`"))
    };
    let at = match (input.edit_mode, input.cell_id.as_ref().map(position).transpose()?) {
        (EditMode::Insert, after) => {
            let mut cell = json!({"cell_type": input.cell_type.ok_or("insert needs cell_type")?, "metadata": {}});
            if has_ids {
                cell["id"] = format!("{:08x}", fastrand::u32(..)).into();
            }
            let at = after.map_or(0, |after| after + 1);
            cells.insert(at, cell);
            at
        }
        (_, None) => return Err("cell_id is needed".to_owned()),
        (EditMode::Delete, Some(at)) => {
            cells.remove(at);
            return Ok(());
        }
        (EditMode::Replace, Some(at)) => at,
    };
    let cell = &mut cells[at];
    cell["source"] =
        input.new_source.as_ref().ok_or("new_source is needed")?.split_inclusive('\n').collect();
    if let Some(kind) = input.cell_type {
        cell["cell_type"] = json!(kind);
    }
    // The old outputs belong to the old source.
    if cell["cell_type"] == "code" {
        (cell["execution_count"], cell["outputs"]) = (Value::Null, json!([]));
    } else if let Some(fields) = cell.as_object_mut() {
        fields.retain(|name, _| name != "execution_count" && name != "outputs");
    }
    Ok(())
}
