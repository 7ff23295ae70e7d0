//! YAML events to JSON values, keeping repeated top-level keys and their spans.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};
use serde_json::{Map, Number, Value};

use crate::Span;

const MAX_DEPTH: usize = 64;
/// How much text aliases may copy in all, counting each node as [`NODE_WEIGHT`] bytes.
const MAX_ALIASED_BYTES: usize = 1 << 20;
const NODE_WEIGHT: usize = 32;

pub(crate) enum YamlError {
    Syntax { offset: usize, message: String },
    Runaway(&'static str),
}

pub(crate) struct Pair {
    pub key: String,
    pub key_span: Span,
    pub value: Value,
    pub value_span: Span,
    /// Whether the value is a scalar in quotes or after `|` or `>`.
    pub delimited: bool,
}

/// Reads a document that is one mapping. Spans are byte ranges of `text`.
pub(crate) fn read_pairs(text: &str) -> Result<Vec<Pair>, YamlError> {
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        char_offsets: (!text.is_ascii()).then(|| text.char_indices().map(|(at, _)| at).collect()),
        length: text.len(),
        anchors: HashMap::new(),
        weight: 0,
        copied: 0,
        content_end: 0,
    };
    let mut pairs = Vec::new();
    let mut seen_mapping = false;
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(pairs),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (Event::MappingStart(..), _) if !seen_mapping => {
                seen_mapping = true;
                while let Some(pair) = reader.pair(1)? {
                    pairs.push(pair);
                }
            }
            (_, span) => return Err(syntax(span.start, "expected `key: value` lines")),
        }
    }
}

/// Reads a mapping strictly, with no recovery. The error names the line.
pub fn read_yaml(text: &str) -> Result<Value, String> {
    let at = |offset, message: &str| {
        format!("line {}: {message}", crate::line_and_column(text, offset).0)
    };
    let pairs = read_pairs(text).map_err(|error| match error {
        YamlError::Syntax { offset, message } => at(offset, &message),
        YamlError::Runaway(what) => format!("it has runaway {what}"),
    })?;
    let mut keys = Map::new();
    for pair in pairs {
        if keys.insert(pair.key, pair.value).is_some() {
            return Err(at(pair.key_span.start, "this key is repeated"));
        }
    }
    Ok(keys.into())
}

fn syntax(offset: usize, message: &str) -> YamlError {
    YamlError::Syntax { offset, message: message.to_owned() }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// The parser counts characters; this maps them to bytes where the two differ.
    char_offsets: Option<Vec<usize>>,
    length: usize,
    anchors: HashMap<usize, (Value, usize)>,
    weight: usize,
    copied: usize,
    /// Where the last event that stood for any text ended.
    content_end: usize,
}

impl<'a> Reader<'a> {
    fn byte_offset(&self, index: usize) -> usize {
        match &self.char_offsets {
            Some(offsets) => offsets.get(index).copied().unwrap_or(self.length),
            None => index.min(self.length),
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span), YamlError> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                let span = self.byte_offset(span.start.index())..self.byte_offset(span.end.index());
                if !span.is_empty() {
                    self.content_end = span.end;
                }
                Ok((event, span))
            }
            Some(Err(error)) if error.info().contains("recursion limit") => {
                Err(YamlError::Runaway("nesting"))
            }
            Some(Err(error)) => Err(syntax(self.byte_offset(error.marker().index()), error.info())),
            None => Err(syntax(self.length, "unexpected end")),
        }
    }

    fn pair(&mut self, depth: usize) -> Result<Option<Pair>, YamlError> {
        let (key, key_span) = match self.next()? {
            (Event::MappingEnd, _) => return Ok(None),
            (Event::Scalar(key, ..), span) => (key.into_owned(), span),
            (_, span) => return Err(syntax(span.start, "a key must be text")),
        };
        self.weight += key.len();
        let (event, span) = self.next()?;
        let delimited = matches!(event, Event::Scalar(_, style, ..) if style != ScalarStyle::Plain);
        let value = self.value(event, span.start, depth)?;
        let value_span = span.start.min(self.content_end)..self.content_end;
        Ok(Some(Pair { key, key_span, value, value_span, delimited }))
    }

    fn value(&mut self, event: Event<'a>, at: usize, depth: usize) -> Result<Value, YamlError> {
        if depth > MAX_DEPTH {
            return Err(YamlError::Runaway("nesting"));
        }
        let weight_before = self.weight;
        self.weight += NODE_WEIGHT;
        let (value, anchor) = match event {
            Event::Scalar(_, _, _, Some(tag)) if !tag.is_yaml_core_schema() => {
                return Err(syntax(at, "a value that starts with `!` needs quotes"));
            }
            Event::Scalar(text, style, anchor, _) => {
                self.weight += text.len();
                (if style == ScalarStyle::Plain { plain(&text) } else { text.into() }, anchor)
            }
            Event::SequenceStart(anchor, _) => {
                let mut items = Vec::new();
                loop {
                    match self.next()? {
                        (Event::SequenceEnd, _) => break (Value::Array(items), anchor),
                        (item, span) => items.push(self.value(item, span.start, depth + 1)?),
                    }
                }
            }
            Event::MappingStart(anchor, _) => {
                let mut map = Map::new();
                while let Some(pair) = self.pair(depth + 1)? {
                    // Keeping only the last of two `PreToolUse` keys would drop a guard.
                    if map.insert(pair.key, pair.value).is_some() {
                        return Err(syntax(pair.key_span.start, "this key is repeated"));
                    }
                }
                (Value::Object(map), anchor)
            }
            Event::Alias(anchor) => return self.alias(anchor, at, depth),
            _ => return Err(syntax(at, "expected a value")),
        };
        if anchor != 0 {
            let weight = self.weight - weight_before;
            self.copy(weight)?;
            self.anchors.insert(anchor, (value.clone(), weight));
        }
        Ok(value)
    }

    fn alias(&mut self, anchor: usize, at: usize, depth: usize) -> Result<Value, YamlError> {
        let (value, weight) =
            self.anchors.get(&anchor).cloned().ok_or_else(|| syntax(at, "unknown alias"))?;
        self.weight += weight;
        // Charging for depth also bounds how deeply chained aliases can nest.
        self.copy(weight * depth)?;
        Ok(value)
    }

    fn copy(&mut self, weight: usize) -> Result<(), YamlError> {
        self.copied += weight;
        if self.copied > MAX_ALIASED_BYTES { Err(YamlError::Runaway("aliases")) } else { Ok(()) }
    }
}

/// Types an unquoted scalar. `007` and `1.10` stay text, because a number would not spell them.
fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => match text.parse::<Number>() {
            Ok(number) if number.to_string() == text => number.into(),
            _ => text.into(),
        },
    }
}
