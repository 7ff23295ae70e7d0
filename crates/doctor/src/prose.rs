//! A file's wording, for rules that can read only English.

use regex::Regex;
use subagent_format::Span;

use crate::File;

const COMMON_WORDS: [&str; 16] = [
    "the", "and", "you", "your", "to", "of", "for", "with", "is", "are", "when", "that", "this",
    "use", "it", "or",
];

/// ASCII letters are in lower case, so offsets are those of the file.
pub(crate) struct Prose {
    pub description: String,
    pub body: String,
    body_start: usize,
}

impl Prose {
    pub fn in_english(file: &File) -> Option<Prose> {
        let description =
            file.agent().description.as_deref().unwrap_or_default().to_ascii_lowercase();
        let body = file.body().to_ascii_lowercase();
        let sample = format!("{description:.300} {body:.600}");
        let words: Vec<_> =
            sample.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
        let common = words.iter().filter(|word| COMMON_WORDS.contains(word)).count();
        let foreign = words.iter().filter(|word| !word.is_ascii()).count();
        (common * 14 >= words.len() && foreign * 25 <= words.len()).then_some(Prose {
            description,
            body,
            body_start: file.parsed.body_span.start,
        })
    }

    /// Much quicker than a pattern that starts with common words, so it is asked first.
    pub fn has_any(&self, words: &[&str]) -> bool {
        words
            .iter()
            .any(|word| memchr::memmem::find(self.body.as_bytes(), word.as_bytes()).is_some())
    }

    /// The first match in the body that is not in a code block.
    pub fn find(&self, pattern: &Regex) -> Option<Span> {
        let (mut fences, mut counted_to) = (0, 0);
        pattern.find_iter(&self.body).map(|found| found.range()).find_map(|span| {
            fences += self.body[counted_to..span.start].matches("```").count();
            counted_to = span.start;
            (fences % 2 == 0).then(|| self.in_file(span))
        })
    }

    pub fn in_file(&self, span: Span) -> Span {
        self.body_start + span.start..self.body_start + span.end
    }
}

/// A pattern for lower-case prose, compiled at its first use.
macro_rules! pattern {
    ($($piece:literal)+) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(&concat!($($piece),+).replace(r"\b", r"(?-u:\b)")).expect("the pattern is valid")
        });
        &PATTERN
    }};
}
pub(crate) use pattern;
