//! `Glob`: finds files by name.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use globset::GlobBuilder;
use serde::Deserialize;
use serde_json::json;
use subagent_model::{ToolCall, ToolSpec};
use subagent_policy::Action;

use crate::walk::Search;
use crate::{Output, Prepared, Tool, Workspace, parse_input, spec};

const MAX_FILES: usize = 100;

pub(crate) struct Glob;

#[derive(Deserialize)]
struct Input {
    pattern: String,
    path: Option<String>,
}

impl Tool for Glob {
    fn spec(&self) -> ToolSpec {
        spec(
            "Glob",
            "Find files by a pattern such as src/**/*.{ts,js}, newest first. A pattern with no / matches at any depth.",
            json!({"pattern": {"type": "string"}, "path": {"type": "string", "description": "Folder to search"}}),
            &["pattern"],
        )
    }

    fn runs_in_parallel(&self) -> bool {
        true
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let Input { pattern, path } = parse_input(self, call)?;
        // The pattern's leading folders are part of where the search starts, and are judged as such.
        let literal_end = pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len());
        let (folder, rest) = match pattern[..literal_end].rfind('/') {
            Some(slash) => (&pattern[..=slash], pattern[slash + 1..].to_owned()),
            None if pattern.contains('/') => ("", pattern.clone()),
            None => ("", format!("**/{pattern}")),
        };
        let start = workspace.target(path.as_deref().unwrap_or("."));
        let root = workspace.policy.places.target(&start.written, folder);
        let workspace = workspace.clone();
        Ok(Prepared::blocking(Action::Search(root.clone()), pattern.clone(), move |abandoned| {
            find(
                if rest.is_empty() { "*" } else { &rest },
                &Search { tool: "Glob", root: &root, workspace: &workspace, abandoned },
            )
        }))
    }
}

fn find(pattern: &str, search: &Search) -> Result<Output, String> {
    let glob = GlobBuilder::new(pattern)
        .literal_separator(true)
        .build()
        .map_err(|error| error.to_string())?;
    let matcher = globset::GlobSet::new([glob]).map_err(|error| error.to_string())?;
    let mut walker = search.walker()?;
    walker
        .standard_filters(false)
        .max_depth((!pattern.contains("**")).then(|| pattern.matches('/').count() + 1));
    let root_bytes = search.root.real.as_os_str().len();
    let mut files = search.collect(&walker, || {
        |entry: &ignore::DirEntry| {
            let path = entry.path().to_string_lossy();
            let below = Path::new(path.get(root_bytes..)?.trim_start_matches('/'));
            matcher.is_match(below).then(|| {
                (
                    Reverse(entry.metadata().ok().and_then(|m| m.modified().ok())),
                    entry.path().to_owned(),
                )
            })
        }
    });
    files.sort_unstable();
    let mut room = search.workspace.max_result_bytes;
    let fits = |name: &String| room.checked_sub(name.len() + 1).map(|left| room = left).is_some();
    let names: Vec<_> = files
        .iter()
        .take(MAX_FILES)
        .map(|(_, path)| search.workspace.show(path))
        .take_while(fits)
        .collect();
    let mut text = if files.is_empty() { "No files match.".to_owned() } else { names.join("\n") };
    if files.len() > names.len() {
        text += &format!(
            "\n[{} of {} files; narrow the pattern or the path for the rest]",
            names.len(),
            files.len()
        );
    }
    let details = search.workspace.details(|| json!({"filenames": names, "numFiles": names.len(), "truncated": files.len() > names.len()}));
    Ok(Output { details, ..Output::text(text) })
}
