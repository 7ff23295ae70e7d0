//! `Grep`: searches file contents with ripgrep's libraries.

mod lines;

use std::path::PathBuf;
use std::sync::Arc;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::sinks::Bytes;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use ignore::WalkBuilder;
use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::TypesBuilder;
use serde::Deserialize;
use serde_json::json;
use subagent_model::{ToolCall, ToolSpec};
use subagent_policy::Action;

use self::lines::{Lines, Page};
use crate::walk::Search;
use crate::{Output, Prepared, Tool, Workspace, parse_input, spec};

const DEFAULT_ENTRIES: usize = 250;
/// The most that one line, or one file under `multiline`, may take in memory.
const MAX_BUFFER_BYTES: usize = 64 << 20;

pub(crate) struct Grep;

#[derive(Deserialize, Default, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
enum OutputMode {
    #[default]
    FilesWithMatches,
    Content,
    Count,
}

#[derive(Deserialize)]
struct Input {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    #[serde(rename = "type")]
    file_type: Option<String>,
    #[serde(default)]
    output_mode: OutputMode,
    #[serde(default, rename = "-i")]
    ignore_case: bool,
    #[serde(rename = "-n")]
    line_numbers: Option<bool>,
    #[serde(default, rename = "-o")]
    only_matching: bool,
    #[serde(rename = "-A")]
    after: Option<usize>,
    #[serde(rename = "-B")]
    before: Option<usize>,
    #[serde(rename = "-C")]
    around: Option<usize>,
    context: Option<usize>,
    #[serde(default)]
    multiline: bool,
    head_limit: Option<usize>,
    #[serde(default)]
    offset: usize,
}

impl Tool for Grep {
    fn spec(&self) -> ToolSpec {
        spec(
            "Grep",
            "Search file contents with a ripgrep regex; the options are ripgrep's. Lists matching files unless output_mode says otherwise. Skips git-ignored files.",
            json!({
                "pattern": {"type": "string"},
                "path": {"type": "string"},
                "glob": {"type": "string"},
                "type": {"type": "string"},
                "output_mode": {"type": "string", "enum": ["files_with_matches", "content", "count"]},
                "-i": {"type": "boolean"},
                "-o": {"type": "boolean"},
                "-A": {"type": "integer"},
                "-B": {"type": "integer"},
                "-C": {"type": "integer"},
                "multiline": {"type": "boolean"},
                "head_limit": {"type": "integer"},
                "offset": {"type": "integer"},
            }),
            &["pattern"],
        )
    }

    fn runs_in_parallel(&self) -> bool {
        true
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let input: Input = parse_input(self, call)?;
        let (root, workspace) =
            (workspace.target(input.path.as_deref().unwrap_or(".")), workspace.clone());
        Ok(Prepared::blocking(
            Action::Search(root.clone()),
            input.pattern.clone(),
            move |abandoned| {
                grep(
                    &input,
                    &Search { tool: "Grep", root: &root, workspace: &workspace, abandoned },
                )
            },
        ))
    }
}

fn grep(input: &Input, search: &Search) -> Result<Output, String> {
    let matcher = input.matcher()?;
    let (mut files, mut unsearched) = (Vec::new(), Vec::new());
    for (path, count) in matching_files(input, &matcher, search)? {
        match count {
            Ok(count) => files.push((search.workspace.show(&path), path, count)),
            Err(error) => unsearched.push(format!("{} ({error})", search.workspace.show(&path))),
        }
    }
    let max_entries = input
        .head_limit
        .map_or(DEFAULT_ENTRIES, |limit| if limit == 0 { usize::MAX } else { limit });
    let mut page = Page::new(input.offset, max_entries, search.workspace.max_result_bytes);
    let context = |lines: Option<usize>| {
        lines.or(input.around).or(input.context).filter(|_| !input.only_matching).unwrap_or(0)
    };
    let mut searcher = input
        .searcher()
        .before_context(context(input.before))
        .after_context(context(input.after))
        .build();
    for (name, path, count) in &files {
        match input.output_mode {
            _ if page.is_full() => break,
            OutputMode::FilesWithMatches => page.push(|| name.clone()),
            OutputMode::Count => page.push(|| format!("{name}:{count}")),
            OutputMode::Content => {
                let lines = Lines { name, matcher: &matcher, input, page: &mut page };
                searcher
                    .search_path(&matcher, path, lines)
                    .map_err(|error| format!("{name}: {error}"))?;
            }
        }
    }
    let mut text = if files.is_empty() { "No matches.".to_owned() } else { page.finish() };
    let total: u64 = files.iter().map(|(.., count)| count).sum();
    if input.output_mode == OutputMode::Count && total > 0 {
        text += &format!("\nTotal: {total} matching lines in {} files.", files.len());
    }
    if let Some(first) = unsearched.first() {
        text += &format!("\n[{} files could not be searched, such as {first}]", unsearched.len());
    }
    let details = search.workspace.details(|| {
        let names: Vec<_> = files.iter().take(max_entries).map(|(name, ..)| name).collect();
        json!({"filenames": names, "numFiles": files.len(), "content": text})
    });
    Ok(Output { details, ..Output::text(text) })
}

/// In path order. Outside `count` mode, a file's search stops at its first match.
fn matching_files(
    input: &Input,
    matcher: &RegexMatcher,
    search: &Search,
) -> Result<Vec<(PathBuf, std::io::Result<u64>)>, String> {
    let mut walker = search.walker()?;
    let globs = &input.filter(&mut walker, search).map_err(|error| error.to_string())?;
    let mut files = search.collect(&walker, || {
        let (mut searcher, matcher) = (input.searcher().line_number(true).build(), matcher.clone());
        move |entry: &ignore::DirEntry| {
            entry.file_type().filter(|kind| kind.is_file())?;
            let below_root = entry.path().ancestors().take(entry.depth());
            if below_root.enumerate().any(|(up, path)| globs.matched(path, up > 0).is_ignore()) {
                return None;
            }
            let mut count = 0;
            let counter = Bytes(|_, _| {
                count += 1;
                Ok(input.output_mode == OutputMode::Count)
            });
            let searched = searcher.search_path(&matcher, entry.path(), counter);
            (count > 0 || searched.is_err())
                .then(|| (entry.path().to_owned(), searched.map(|()| count)))
        }
    });
    files.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(files)
}

impl Input {
    fn matcher(&self) -> Result<RegexMatcher, String> {
        let mut builder = RegexMatcherBuilder::new();
        builder
            .case_insensitive(self.ignore_case)
            .multi_line(true)
            .dot_matches_new_line(self.multiline);
        // Read hides line endings, so `$` must match before a CRLF too.
        builder.crlf(true).line_terminator((!self.multiline).then_some(b'\n'));
        builder.build(&self.pattern).map_err(|error| format!("The pattern is not valid: {error}"))
    }

    fn searcher(&self) -> SearcherBuilder {
        let mut builder = SearcherBuilder::new();
        builder
            .binary_detection(BinaryDetection::quit(0))
            .multi_line(self.multiline)
            .heap_limit(Some(MAX_BUFFER_BYTES));
        builder
    }

    /// The globs are returned, not set on the walker, where they would bring back ignored files.
    fn filter(&self, walker: &mut WalkBuilder, search: &Search) -> Result<Override, ignore::Error> {
        if let Some(name) = self.file_type.as_deref().filter(|name| !name.is_empty()) {
            walker.types(TypesBuilder::new().add_defaults().select(name).build()?);
        }
        let mut depth = 0;
        let separates = move |c: char| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth == 0 && (c == ',' || c == ' ')
        };
        let mut globs = OverrideBuilder::new(&search.root.real);
        for glob in self
            .glob
            .as_deref()
            .unwrap_or_default()
            .split(separates)
            .filter(|glob| !glob.is_empty())
        {
            globs.add(glob)?;
        }
        globs.build()
    }
}
