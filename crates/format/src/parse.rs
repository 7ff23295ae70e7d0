//! The entry points: a file's text, or an `--agents` object, to a [`Parsed`].

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::entries::{Entry, read_entries};
use crate::swallowed::{find_stray_tool_list, find_swallowed_limits};
use crate::{Definition, Key, Keyword, Problem, ProblemKind, Severity, Span, fields, frontmatter};

/// Larger agent files are refused without being read.
pub const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Default)]
pub struct Parsed {
    pub definition: Definition,
    /// Every key in the order written, known or not.
    pub fields: Vec<Field>,
    /// The opening and the closing `---`.
    pub fences: Option<[Span; 2]>,
    pub body_span: Span,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Clone)]
pub struct Field {
    pub key: Option<Key>,
    pub key_span: Span,
    pub value_span: Span,
    pub value: Value,
}

impl Parsed {
    /// Where the value in effect for `key` was written.
    pub fn field(&self, key: Key) -> Option<&Field> {
        self.fields.iter().rfind(|field| field.key == Some(key))
    }
}

/// UTF-8, or UTF-16 where a byte order mark says so.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The way back from [`decode`], for a file that had a byte order mark.
pub fn encode_with_bom(utf8: &[u8], encoding: &'static encoding_rs::Encoding) -> Vec<u8> {
    let marked = ["\u{feff}".as_bytes(), utf8].concat();
    if encoding == encoding_rs::UTF_8 {
        return marked;
    }
    let to_bytes =
        if encoding == encoding_rs::UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
    String::from_utf8_lossy(&marked).encode_utf16().flat_map(to_bytes).collect()
}

pub fn parse(text: &str) -> Parsed {
    let mut parsed = Parsed::default();
    let mut body_start = 0;
    match frontmatter::locate(text) {
        Err(problem) => parsed.problems.push(problem),
        Ok(found) => {
            body_start = found.body_start;
            parsed.fences = Some([found.opening.clone(), found.closing]);
            if found.opening.start > 0 {
                let (kind, span) = (ProblemKind::MisplacedFrontmatter, found.opening.clone());
                let message = "Claude Code needs `---` to be the very first thing in the file";
                parsed.problems.push(Problem::new(kind, Severity::Note, span, message));
            }
            let entries = read_entries(text, found.block.clone(), &mut parsed.problems);
            find_swallowed_limits(text, &entries, &mut parsed.problems);
            apply_all(&entries, &mut parsed);
            find_stray_tool_list(
                text,
                found.block.start..frontmatter::end_of_spilt_keys(text, body_start),
                &entries,
                &mut parsed.problems,
            );
            let is_refused = parsed.problems.iter().any(|p| p.severity == Severity::Fatal);
            if parsed.definition.name.is_none() && !is_refused {
                let (kind, message) =
                    (ProblemKind::MissingName, "no `name`; add one to the frontmatter");
                parsed.problems.push(Problem::new(kind, Severity::Fatal, found.opening, message));
            }
        }
    }
    parsed.body_span = body_start..text.len();
    parsed.definition.body = clean_body(&text[body_start..]);
    parsed
}

/// One agent of `--agents`, where `prompt` is the body. Its spans are empty.
pub fn parse_json(name: &str, object: &Map<String, Value>) -> Parsed {
    let entry = |key: &str, value: Value| Entry {
        key: key.to_owned(),
        key_span: 0..0,
        value,
        value_span: 0..0,
        unreadable: None,
    };
    let keys = object.iter().filter(|(key, _)| !matches!(key.as_str(), "prompt" | "name"));
    let mut entries = vec![entry("name", name.into())];
    entries.extend(keys.map(|(key, value)| entry(key, value.clone())));
    let mut parsed = Parsed::default();
    apply_all(&entries, &mut parsed);
    let prompt = object.get("prompt").and_then(Value::as_str);
    parsed.definition.body = clean_body(prompt.unwrap_or_default());
    parsed
}

/// Any other Markdown file with optional frontmatter, such as a rule or a skill.
#[derive(Debug, Clone, Default)]
pub struct Document {
    pub keys: Map<String, Value>,
    pub body: String,
}

pub fn parse_document(text: &str) -> Document {
    // A title and two rules look like late frontmatter, and a document loses nothing by keeping them.
    let found =
        frontmatter::locate(text).ok().filter(|f| text[..f.opening.start].trim().is_empty());
    let Some(found) = found else {
        return Document { keys: Map::new(), body: clean_body(text) };
    };
    let entries = read_entries(text, found.block, &mut Vec::new());
    let keys = entries.into_iter().map(|entry| (entry.key, entry.value)).collect();
    Document { keys, body: clean_body(&text[found.body_start..]) }
}

fn clean_body(body: &str) -> String {
    let body = body.trim_start_matches(['\r', '\n']).trim_end();
    if body.contains('\r') { body.replace("\r\n", "\n") } else { body.to_owned() }
}

fn apply_all(entries: &[Entry], parsed: &mut Parsed) {
    let mut seen = Vec::new();
    for entry in entries {
        let key = Key::from_word(&entry.key);
        let (key_span, value_span) = (entry.key_span.clone(), entry.value_span.clone());
        parsed.fields.push(Field { key, key_span, value_span, value: entry.value.clone() });
        let mut report = |kind, severity, message: String| {
            parsed.problems.push(Problem::new(kind, severity, entry.key_span.clone(), message));
        };
        let written = &entry.key;
        let Some(key) = key else {
            let (severity, message) = match Key::misspelt_as(written) {
                Some(near) if near.is_limit() => {
                    (Severity::Blocker, format!("`{written}` is not a key; did you mean `{near}`?"))
                }
                Some(near)
                    if !entry.value.is_object()
                        && (near == Key::Skills || !entry.value.is_array()) =>
                {
                    (Severity::Warning, format!("`{written}` is ignored; did you mean `{near}`?"))
                }
                _ if entry.unreadable.is_some()
                    || !entry.key.chars().all(|c| c.is_alphanumeric() || "-_$.".contains(c)) =>
                {
                    (
                        Severity::Warning,
                        "this line is not a key with a value, and is ignored".to_owned(),
                    )
                }
                _ => (Severity::Note, format!("`{written}` is not a known key, and is ignored")),
            };
            report(ProblemKind::UnknownKey, severity, message);
            continue;
        };
        if written != key.word() {
            let message =
                format!("`{written}` is read as `{key}`; Claude Code ignores this spelling");
            report(ProblemKind::KeySpelling, Severity::Warning, message);
        }
        if seen.contains(&key) {
            let outcome = if key.is_limit() { "both apply" } else { "the last one wins" };
            report(
                ProblemKind::RepeatedKey,
                Severity::Warning,
                format!("`{key}` is repeated; {outcome}"),
            );
        } else {
            seen.push(key);
        }
        fields::apply(key, entry, &mut parsed.definition, &mut parsed.problems);
    }
}
