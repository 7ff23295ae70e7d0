//! `NotebookEdit`: replaces, inserts or deletes one cell of a Jupyter notebook.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::ser::PrettyFormatter;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use subagent_model::{ToolCall, ToolSpec};

use crate::text_file::{self, TextFile};
use crate::{Output, Prepared, Tool, Workspace, parse_input, spec};

const FIRST_MINOR_WITH_IDS: u64 = 5;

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

#[derive(Deserialize)]
struct Notebook<'a> {
    #[serde(borrow)]
    cells: &'a RawValue,
    #[serde(default)]
    nbformat_minor: u64,
}

#[derive(Deserialize)]
struct CellName {
    id: Option<String>,
}

/// Other cells keep their text, since parsing would round the numbers in their outputs.
fn rewrite(file: Option<&TextFile>, input: &Input) -> Result<Vec<u8>, String> {
    let file = file.ok_or("it does not exist")?;
    let text = str::from_utf8(&file.bytes).map_err(not_a_notebook)?;
    let notebook: Notebook = serde_json::from_str(text).map_err(not_a_notebook)?;
    let list = notebook.cells.get();
    let cells: Vec<&RawValue> = serde_json::from_str(list).map_err(not_a_notebook)?;
    let mut cells: Vec<_> = cells.iter().map(|cell| cell.get().to_owned()).collect();

    let second_line = text.lines().nth(1).unwrap_or(" ");
    let indent = &second_line[..second_line.len() - second_line.trim_start().len()];
    let new_line = |depth: usize| file.in_style("\n") + &indent.repeat(depth);
    let written = |cell: Value| pretty(&cell, indent).replace('\n', &new_line(2));
    match (input.edit_mode, input.cell_id.as_deref().map(|id| position(&cells, id)).transpose()?) {
        (EditMode::Insert, after) => {
            let kind = input.cell_type.ok_or("insert needs cell_type")?;
            let mut cell = json!({"cell_type": kind, "metadata": {}});
            if notebook.nbformat_minor >= FIRST_MINOR_WITH_IDS {
                cell["id"] = format!("{:08x}", fastrand::u32(..)).into();
            }
            cells.insert(after.map_or(0, |after| after + 1), written(filled(cell, input)?));
        }
        (_, None) => return Err("cell_id is needed".to_owned()),
        (EditMode::Delete, Some(at)) => _ = cells.remove(at),
        (EditMode::Replace, Some(at)) => {
            let cell = Value::Object(serde_json::from_str(&cells[at]).map_err(not_a_notebook)?);
            cells[at] = written(filled(cell, input)?);
        }
    }

    let cells: Vec<_> = cells.iter().map(|cell| new_line(2) + cell).collect();
    let start = list.as_ptr().addr() - text.as_ptr().addr();
    let (before, after) = (&text[..start], &text[start + list.len()..]);
    Ok(format!("{before}[{}{}]{after}", cells.join(","), new_line(1)).into_bytes())
}

fn not_a_notebook(why: impl std::fmt::Display) -> String {
    format!("it is not a notebook: {why}")
}

fn position(cells: &[String], id: &str) -> Result<usize, String> {
    let has_id = |cell: &String| {
        serde_json::from_str::<CellName>(cell).is_ok_and(|cell| cell.id.as_deref() == Some(id))
    };
    let numbered = id
        .strip_prefix("cell-")
        .and_then(|number| number.parse().ok())
        .filter(|at| *at < cells.len());
    cells.iter().position(has_id).or(numbered).ok_or_else(|| format!("it has no cell `{id}`"))
}

fn pretty(value: &Value, indent: &str) -> String {
    let mut writer = serde_json::Serializer::with_formatter(
        Vec::new(),
        PrettyFormatter::with_indent(indent.as_bytes()),
    );
    value.serialize(&mut writer).expect("a JSON value always serialises");
    String::from_utf8_lossy(&writer.into_inner()).into_owned()
}

fn filled(mut cell: Value, input: &Input) -> Result<Value, String> {
    cell["source"] =
        input.new_source.as_ref().ok_or("new_source is needed")?.split_inclusive('\n').collect();
    if let Some(kind) = input.cell_type {
        cell["cell_type"] = json!(kind);
    }
    // The old outputs belong to the old source.
    let is_code = cell["cell_type"] == "code";
    if is_code {
        (cell["execution_count"], cell["outputs"]) = (Value::Null, json!([]));
    }
    let of_other_kinds: &[&str] =
        if is_code { &["attachments"] } else { &["execution_count", "outputs"] };
    if let Some(fields) = cell.as_object_mut() {
        fields.retain(|name, _| !of_other_kinds.contains(&name.as_str()));
    }
    Ok(cell)
}
