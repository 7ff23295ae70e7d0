//! Applies fixes. One that would change what the file means is not applied.

use std::io;

use subagent_catalog::Catalog;
use subagent_format::{
    Definition, MAX_FILE_BYTES, Parsed, Severity, ToolEntry, decode, encode_with_bom, parse,
};

use crate::check::{Surroundings, check_file};
use crate::finding::Edit;
use crate::{Checkup, File, Ignored};

/// Fixes that overlap, or that one uncovers for another, take further rounds.
const MAX_ROUNDS: usize = 8;

pub struct Repair<'a> {
    pub file: &'a File,
    pub text: String,
}

/// The new text of each file that has something to mend. Nothing is written yet.
pub fn repair<'a>(checkup: &'a Checkup, catalog: &Catalog, ignored: &Ignored) -> Vec<Repair<'a>> {
    let around = Surroundings::new(catalog);
    let fixable = checkup
        .files
        .iter()
        .filter(|(_, findings)| findings.iter().any(|finding| finding.is_fixable()));
    fixable
        .map(|(file, _)| Repair { file, text: mended(file, &around, ignored) })
        .filter(|repair| repair.text != repair.file.text)
        .collect()
}

fn mended(original: &File, around: &Surroundings, ignored: &Ignored) -> String {
    let mut text = original.text.clone();
    for _ in 0..MAX_ROUNDS {
        let file = File::of(&original.path, &original.tree, text.clone());
        let mut chosen: Vec<Edit> = Vec::new();
        for finding in
            check_file(&file, around, ignored).into_iter().filter(|finding| finding.is_fixable())
        {
            let touches = |(span, _): &Edit| {
                chosen.iter().any(|(other, _)| span.start <= other.end && other.start <= span.end)
            };
            let together = [chosen.as_slice(), &finding.edits].concat();
            if !finding.edits.iter().any(touches) && keeps_meaning(&file, &together) {
                chosen = together;
            }
        }
        if chosen.is_empty() {
            break;
        }
        text = edited(&text, &chosen);
    }
    text
}

fn edited(text: &str, edits: &[Edit]) -> String {
    let mut edits: Vec<_> = edits.iter().collect();
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    for (span, replacement) in edits {
        result.extend([&text[copied..span.start.max(copied)], replacement]);
        copied = span.end.max(copied);
    }
    result + &text[copied..]
}

pub(crate) fn keeps_meaning(file: &File, edits: &[Edit]) -> bool {
    let meaning = |parsed: &Parsed| {
        let as_set = |entries: &Vec<ToolEntry>| {
            let mut entries = entries.clone();
            entries.sort_by_cached_key(|entry| format!("{:?}{:?}", entry.name, entry.scope));
            entries.dedup();
            entries
        };
        let agent = &parsed.definition;
        let is_blocked =
            parsed.problems.iter().any(|problem| problem.severity == Severity::Blocker);
        (
            is_blocked,
            Definition {
                tools: agent.tools.as_ref().map(as_set),
                disallowed_tools: as_set(&agent.disallowed_tools),
                ..agent.clone()
            },
        )
    };
    meaning(&parse(&edited(&file.text, edits))) == meaning(&file.parsed)
}

impl Repair<'_> {
    /// Writes the new frontmatter in the file's own encoding, before its body's own bytes.
    pub fn write(&self) -> io::Result<()> {
        let file = self.file;
        let encode = |text: &str| {
            file.bom.map_or_else(
                || text.as_bytes().to_vec(),
                |encoding| encode_with_bom(text.as_bytes(), encoding),
            )
        };
        let bytes = subagent_disk::read(&file.path, MAX_FILE_BYTES)?;
        if decode(&bytes) != file.text {
            return Err(io::Error::other("it changed while it was being checked"));
        }
        let body = bytes.strip_prefix(encode(&file.text[..file.parsed.body_span.start]).as_slice());
        let body = body.ok_or_else(|| {
            io::Error::other("its frontmatter is not valid UTF-8; save it as UTF-8 first")
        })?;
        let frontmatter = &self.text[..self.text.len() - file.body().len()];
        subagent_disk::write_atomically(&file.path, &[&encode(frontmatter), body].concat())
    }
}
