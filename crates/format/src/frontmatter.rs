//! Finds the fences around the frontmatter.

use crate::{Key, Keyword, Problem, ProblemKind, Severity, Span};

#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    pub start: usize,
    /// Where the next line starts.
    pub next: usize,
    /// The line without its ending.
    pub text: &'a str,
}

impl<'a> Line<'a> {
    pub fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }

    pub fn span(&self) -> Span {
        self.start + self.indent()..self.start + self.text.trim_end().len().max(self.indent())
    }

    /// The word before the first colon and the text after it, if the line is shaped like a key.
    pub fn key_and_value(&self) -> Option<(&'a str, &'a str)> {
        let (word, value) = self.text.trim_start().split_once([':', '：'])?;
        let word = word.trim_end().trim_matches(['"', '\'']);
        let is_word = word.starts_with(char::is_alphabetic)
            && word.len() <= 40
            && word.chars().all(|c| c.is_alphanumeric() || "-_ ".contains(c));
        is_word.then_some((word, value))
    }

    pub fn key(&self) -> Option<Key> {
        Key::from_word(self.key_and_value()?.0)
    }

    fn is_fence(&self) -> bool {
        let text = self.text.trim();
        text.len() >= 3 && text.bytes().all(|byte| byte == b'-')
    }
}

pub(crate) fn lines(text: &str, span: Span) -> impl Iterator<Item = Line<'_>> + Clone {
    text[span.clone()].split_inclusive('\n').scan(span.start, |next, line| {
        let start = std::mem::replace(next, *next + line.len());
        Some(Line { start, next: *next, text: line.trim_end_matches(['\n', '\r']) })
    })
}

pub(crate) struct Frontmatter {
    pub opening: Span,
    pub closing: Span,
    pub block: Span,
    pub body_start: usize,
}

pub(crate) fn locate(text: &str) -> Result<Frontmatter, Problem> {
    let mut lines = lines(text, 0..text.len());
    let opening = opening_fence(&mut lines).ok_or_else(|| why_no_opening(text))?;
    let closes = |line: &Line| {
        (line.is_fence() || line.text.trim() == "...") && line.indent() <= opening.indent()
    };
    let mut keys = Vec::new();
    let mut key_indent = None;
    let mut ellipsis = None;
    let closing = loop {
        let Some(line) = lines.next() else { break ellipsis };
        if closes(&line) && line.is_fence() {
            break Some(line);
        } else if closes(&line) {
            ellipsis = ellipsis.or(Some(line));
            // Outside a description, `...` can only be YAML's end marker.
            if keys.last() != Some(&Key::Description) {
                break Some(line);
            }
        } else if let Some(key) = line.key()
            && line.indent() <= *key_indent.get_or_insert(line.indent())
        {
            keys.push(key);
        }
    };
    let mut closing = closing.ok_or_else(|| {
        let message = "the frontmatter is never closed; add a `---` line after its last key";
        Problem::new(ProblemKind::BrokenFence, Severity::Fatal, opening.span(), message)
    })?;
    if keys.last() == Some(&Key::Description) {
        closing = fence_after_later_keys(lines, &keys, key_indent.unwrap_or(0)).unwrap_or(closing);
    }
    Ok(Frontmatter {
        opening: opening.span(),
        closing: closing.span(),
        block: opening.next..closing.start,
        body_start: closing.next,
    })
}

/// Passes over blank lines, comments and titles.
fn opening_fence<'a>(lines: &mut impl Iterator<Item = Line<'a>>) -> Option<Line<'a>> {
    let mut in_comment = false;
    for line in lines {
        let text = line.text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if in_comment || text.starts_with("<!--") {
            in_comment = !text.contains("-->");
        } else if (Line { text, ..line }).is_fence() {
            return Some(line);
        } else if !(text.is_empty() || text.starts_with('#') || text.starts_with("//")) {
            return None;
        }
    }
    None
}

fn why_no_opening(text: &str) -> Problem {
    let is_key = |line: &Line| {
        let word = line.key_and_value().map(|(word, _)| word).unwrap_or_default();
        word.starts_with(char::is_lowercase)
            && line.key().is_some_and(|key| key.is_limit() || key <= Key::Description)
    };
    match lines(text, 0..text.len()).take(20).find(is_key) {
        Some(line) => {
            let message = "these keys are not in a frontmatter block; start the file with a `---` \
                           line, and put another after the last key";
            Problem::new(ProblemKind::BrokenFence, Severity::Fatal, line.span(), message)
        }
        None if text.starts_with("---\r") && !text.contains('\n') => {
            let message =
                "its lines end in a bare carriage return; save it with LF or CRLF line endings";
            Problem::new(ProblemKind::BrokenFence, Severity::Fatal, 0..3, message)
        }
        None => {
            let message = "no frontmatter; an agent file starts with `---`, `name:` and \
                           `description:` lines, and another `---`";
            Problem::new(ProblemKind::NoFrontmatter, Severity::Fatal, 0..0, message)
        }
    }
}

/// A `---` line inside a description is not the closing fence if keys that the block still lacks
/// stand right before a later one.
fn fence_after_later_keys<'a>(
    lines: impl Iterator<Item = Line<'a>>,
    seen: &[Key],
    key_indent: usize,
) -> Option<Line<'a>> {
    let mut among_keys = false;
    for line in lines {
        let text = line.text.trim();
        let is_spelt_as_key = line.indent() == key_indent && text.starts_with(char::is_lowercase);
        match line.key().filter(|_| is_spelt_as_key) {
            Some(key) if seen.contains(&key) => return None,
            Some(_) => among_keys = true,
            None if line.is_fence() && among_keys => return Some(line),
            None if text.starts_with("```") || text.starts_with("~~~") => return None,
            None => {
                among_keys &= text.is_empty()
                    || text.starts_with("- ")
                    || line.indent() > key_indent
                    || (is_spelt_as_key && line.key_and_value().is_some());
            }
        }
    }
    None
}

/// Where keys end that stand right after the closing fence, and before a second one.
pub(crate) fn end_of_spilt_keys(text: &str, body_start: usize) -> usize {
    let mut lines = lines(text, body_start..text.len())
        .take(20)
        .skip_while(|line| line.text.is_empty())
        .take_while(|line| !line.text.starts_with(['#', '`']) && !line.text.is_empty());
    lines.find(Line::is_fence).map_or(body_start, |fence| fence.start)
}
