//! One page of a search's results, and the lines of `content` mode.

use std::io;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch};

use super::Input;

const MAX_LINE_BYTES: usize = 500;

pub(super) struct Page {
    entries: Vec<String>,
    offset: usize,
    skipped: usize,
    max_entries: usize,
    bytes_left: usize,
    has_more: bool,
}

impl Page {
    pub fn new(offset: usize, max_entries: usize, max_bytes: usize) -> Page {
        Page {
            entries: Vec::new(),
            offset,
            skipped: 0,
            max_entries,
            bytes_left: max_bytes,
            has_more: false,
        }
    }

    pub fn is_full(&self) -> bool {
        self.has_more
    }

    pub fn push(&mut self, entry: impl FnOnce() -> String) {
        if self.skipped < self.offset {
            self.skipped += 1;
        } else if self.entries.len() == self.max_entries || self.bytes_left == 0 {
            self.has_more = true;
        } else {
            let entry = entry();
            self.bytes_left = self.bytes_left.saturating_sub(entry.len() + 1);
            self.entries.push(entry);
        }
    }

    pub fn finish(mut self) -> String {
        if self.has_more {
            self.entries.push(format!(
                "[More follows: search again with offset {}]",
                self.offset + self.entries.len()
            ));
        } else if self.entries.is_empty() {
            self.entries.push(format!("[The results end at offset {}]", self.skipped));
        }
        self.entries.join("\n")
    }
}

pub(super) struct Lines<'a> {
    pub name: &'a str,
    pub matcher: &'a RegexMatcher,
    pub input: &'a Input,
    pub page: &'a mut Page,
}

impl Lines<'_> {
    fn push(&mut self, number: u64, separator: char, line: &[u8]) -> bool {
        self.page.push(|| {
            // Of a long line, show the part around the match.
            let found =
                self.matcher.find(line).ok().flatten().filter(|_| line.len() > MAX_LINE_BYTES);
            let start = found.map_or(0, |found| found.start().saturating_sub(MAX_LINE_BYTES / 4));
            let end = line.len().min(start + MAX_LINE_BYTES);
            let dots = |is_cut| if is_cut { "…" } else { "" };
            let text = String::from_utf8_lossy(&line[start..end]);
            let number = if self.input.line_numbers == Some(false) {
                String::new()
            } else {
                format!("{number}{separator}")
            };
            format!(
                "{}{separator}{number}{}{}{}",
                self.name,
                dots(start > 0),
                text.trim_end_matches(['\n', '\r']),
                dots(end < line.len())
            )
        });
        !self.page.is_full()
    }
}

impl Sink for Lines<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        let first = found.line_number().unwrap_or_default();
        if self.input.only_matching {
            let matcher = self.matcher;
            matcher
                .find_iter(found.bytes(), |part| self.push(first, ':', &found.bytes()[part]))
                .map_err(io::Error::other)?;
            return Ok(!self.page.is_full());
        }
        Ok((first..).zip(found.lines()).all(|(number, line)| self.push(number, ':', line)))
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext) -> io::Result<bool> {
        Ok(self.push(context.line_number().unwrap_or_default(), '-', context.bytes()))
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        self.page.push(|| "--".to_owned());
        Ok(!self.page.is_full())
    }
}
