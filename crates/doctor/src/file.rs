//! One file under examination.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::Encoding;
use subagent_catalog::AgentTree;
use subagent_format::{
    Definition, Field, Key, MAX_FILE_BYTES, Parsed, Span, Tool, ToolEntry, ToolName, decode, parse,
};

pub struct File {
    pub path: PathBuf,
    pub text: String,
    pub(crate) tree: Arc<AgentTree>,
    pub(crate) parsed: Parsed,
    /// The name that it loads under, if it loads.
    pub(crate) name: Option<String>,
    pub(crate) bom: Option<&'static Encoding>,
    /// Why it has no text.
    pub(crate) fault: Option<String>,
}

impl File {
    pub(crate) fn read(path: &Path, tree: &Arc<AgentTree>) -> File {
        match subagent_disk::read(path, MAX_FILE_BYTES) {
            Ok(bytes) => File {
                bom: Encoding::for_bom(&bytes).map(|(encoding, _)| encoding),
                ..File::of(path, tree, decode(&bytes).into_owned())
            },
            Err(error) => File::unreadable(path, tree, format!("cannot be read: {error}")),
        }
    }

    pub(crate) fn unreadable(path: &Path, tree: &Arc<AgentTree>, why: String) -> File {
        File {
            path: path.to_owned(),
            text: String::new(),
            tree: tree.clone(),
            parsed: Parsed::default(),
            name: None,
            bom: None,
            fault: Some(why),
        }
    }

    pub(crate) fn of(path: &Path, tree: &Arc<AgentTree>, text: String) -> File {
        let mut parsed = parse(&text);
        let name = tree.name_of(path, &text, &mut parsed).ok();
        File {
            path: path.to_owned(),
            text,
            tree: tree.clone(),
            parsed,
            name,
            bom: None,
            fault: None,
        }
    }

    pub(crate) fn agent(&self) -> &Definition {
        &self.parsed.definition
    }

    pub(crate) fn key_span(&self, key: Key) -> Span {
        self.parsed
            .field(key)
            .or(self.parsed.field(Key::Name))
            .map_or(0..0, |field| field.key_span.clone())
    }

    /// The first line of the key's value.
    pub(crate) fn value_span(&self, key: Key) -> Span {
        self.parsed
            .field(key)
            .map_or_else(|| self.key_span(key), |field| self.first_line(field.value_span.clone()))
    }

    pub(crate) fn first_line(&self, span: Span) -> Span {
        span.start..span.start + self.text[span].lines().next().unwrap_or_default().len()
    }

    /// From the start of the key's line to the end of its value.
    pub(crate) fn source_of(&self, field: &Field) -> Span {
        let line_start =
            self.text[..field.key_span.start].rfind('\n').map_or(0, |newline| newline + 1);
        let colon = self.text[field.key_span.end..].find(':').map_or(0, |at| at + 1);
        line_start..field.value_span.end.max(field.key_span.end + colon)
    }

    pub(crate) fn newline(&self) -> &'static str {
        if self.text[..self.parsed.body_span.start].contains("\r\n") { "\r\n" } else { "\n" }
    }

    pub(crate) fn body(&self) -> &str {
        &self.text[self.parsed.body_span.clone()]
    }

    /// Each entry of a tool list with where it is written, or with the whole value if it is not found.
    pub(crate) fn entries(&self, key: Key) -> Vec<(&ToolEntry, Span)> {
        let entries = if key == Key::Tools {
            self.agent().tools.as_deref().unwrap_or_default()
        } else {
            &self.agent().disallowed_tools
        };
        let value = self.parsed.field(key).map_or(0..0, |field| field.value_span.clone());
        let mut from = value.start;
        let locate = |entry: &'_ ToolEntry| {
            let is_in_comment = |at: usize| {
                self.text[..at]
                    .rsplit('\n')
                    .next()
                    .is_some_and(|line| line.contains(" #") || line.starts_with('#'))
            };
            let found = self.text[from..value.end]
                .match_indices(&entry.written)
                .map(|(at, _)| from + at)
                .find(|at| !is_in_comment(*at));
            from = found.map_or(from, |at| at + entry.written.len());
            found.map_or_else(|| self.first_line(value.clone()), |at| at..from)
        };
        entries.iter().zip(entries.iter().map(locate)).collect()
    }

    pub(crate) fn inherits_everything(&self) -> bool {
        self.agent()
            .tools
            .as_ref()
            .is_none_or(|tools| tools.iter().any(|entry| entry.name == ToolName::All))
    }

    pub(crate) fn lists(&self, tool: Tool) -> bool {
        self.agent().tools.iter().flatten().any(|entry| entry.name == ToolName::Builtin(tool))
    }

    fn denies(&self, tool: Tool) -> bool {
        let names = |entry: &ToolEntry| {
            entry.scope.is_none() && [ToolName::All, ToolName::Builtin(tool)].contains(&entry.name)
        };
        self.agent().disallowed_tools.iter().any(names)
    }

    /// Whether the file itself leaves the agent this tool, with a scope or without.
    pub(crate) fn has(&self, tool: Tool) -> bool {
        (self.inherits_everything() || self.lists(tool)) && !self.denies(tool)
    }

    pub(crate) fn has_unscoped(&self, tool: Tool) -> bool {
        let is_whole =
            |entry: &ToolEntry| entry.name == ToolName::Builtin(tool) && entry.scope.is_none();
        (self.inherits_everything() || self.agent().tools.iter().flatten().any(is_whole))
            && !self.denies(tool)
    }
}
