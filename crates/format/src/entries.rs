//! Splits the frontmatter into keys and values: as YAML where that is faithful, else key by key.

use serde_json::Value;

use crate::description::{inside_examples, is_prose_label, join_prose, strip_quotes};
use crate::frontmatter::{Line, lines};
use crate::yaml::{Pair, YamlError, read_pairs};
use crate::{Key, Keyword, Problem, ProblemKind, Severity, Span};

/// No real file comes near this, and each key can bring a finding.
const MAX_KEYS: usize = 200;

pub(crate) struct Entry {
    pub key: String,
    pub key_span: Span,
    pub value: Value,
    pub value_span: Span,
    /// Why YAML could not read the value, which is then its raw text.
    pub unreadable: Option<String>,
}

pub(crate) fn read_entries(text: &str, block: Span, problems: &mut Vec<Problem>) -> Vec<Entry> {
    let shift = |span: Span| span.start + block.start..span.end + block.start;
    let source = &text[block.clone()];
    let problem = match read_pairs(source) {
        Ok(pairs) if pairs.len() > MAX_KEYS => return too_many_keys(block, problems),
        Ok(pairs) => match cut_description(source, &pairs) {
            Some(span) => {
                let message = "YAML reads only part of this description; put it in quotes";
                Problem::new(ProblemKind::CutDescription, Severity::Note, shift(span), message)
            }
            None => {
                let entry = |pair: Pair| Entry {
                    key: pair.key,
                    key_span: shift(pair.key_span),
                    value: pair.value,
                    value_span: shift(pair.value_span),
                    unreadable: None,
                };
                return pairs.into_iter().map(entry).collect();
            }
        },
        Err(YamlError::Syntax { offset, message }) => {
            let message = format!("not valid YAML ({message}); it was read key by key");
            Problem::new(ProblemKind::InvalidYaml, Severity::Note, shift(offset..offset), message)
        }
        Err(YamlError::Runaway(what)) => {
            problems.push(runaway(what, block));
            return Vec::new();
        }
    };
    problems.push(problem);
    let lines: Vec<Line> = lines(text, block.clone()).collect();
    let groups = group_by_key(&lines);
    if groups.len() > MAX_KEYS {
        return too_many_keys(block, problems);
    }
    groups.iter().filter_map(|group| recover(group, problems)).collect()
}

fn too_many_keys(block: Span, problems: &mut Vec<Problem>) -> Vec<Entry> {
    problems.push(runaway(&format!("of over {MAX_KEYS} keys"), block));
    Vec::new()
}

fn runaway(what: &str, span: Span) -> Problem {
    let message = format!("the frontmatter has runaway YAML {what}");
    Problem::new(ProblemKind::RunawayYaml, Severity::Fatal, span, message)
}

/// The span of a description that YAML ends at a ` #` or at a line of dialogue.
fn cut_description(source: &str, pairs: &[Pair]) -> Option<Span> {
    let index =
        pairs.iter().position(|pair| Key::from_word(&pair.key) == Some(Key::Description))?;
    let (pair, next) = (&pairs[index], pairs.get(index + 1));
    if pair.delimited {
        return None;
    }
    let key_indent =
        pair.key_span.start - source[..pair.key_span.start].rfind('\n').map_or(0, |n| n + 1);
    let end = next.map_or(source.len(), |next| next.key_span.start).max(pair.value_span.end);
    let mut after = lines(source, pair.value_span.end..end);
    let has_lost_text = after.next().is_some_and(|rest| rest.text.contains('#'))
        || after.any(|line| line.indent() > key_indent && !line.text.trim().is_empty());
    let is_cut = has_lost_text
        || pair.value.is_array()
        || pair.value.is_object()
        || source[pair.key_span.end..].trim_start_matches([':', ' ', '\t']).starts_with('&')
        || next.is_some_and(|next| is_prose_label(&next.key));
    is_cut.then(|| pair.value_span.clone())
}

/// Each key's line with the lines that continue it. Text above the first key is a group too.
fn group_by_key<'a>(lines: &[Line<'a>]) -> Vec<Vec<Line<'a>>> {
    let first_key = lines.iter().find(|line| line.key_and_value().is_some());
    let mut key_indent = first_key.map_or(0, Line::indent);
    let in_example = inside_examples(lines);
    let mut groups: Vec<Vec<Line>> = Vec::new();
    let mut in_description = false;
    for (line, in_example) in lines.iter().zip(in_example) {
        let is_outermost = line.indent() <= key_indent && !(in_description && in_example);
        if is_outermost && line.text.trim_start().starts_with('#') {
            continue;
        }
        let starts_key = is_outermost
            && line
                .key_and_value()
                .is_some_and(|(word, _)| !(in_description && is_prose_label(word)));
        if starts_key {
            in_description = line.key() == Some(Key::Description);
            key_indent = line.indent();
        }
        match groups.last_mut() {
            Some(group) if !starts_key => group.push(*line),
            _ => groups.push(vec![*line]),
        }
    }
    groups
}

fn recover(group: &[Line], problems: &mut Vec<Problem>) -> Option<Entry> {
    let last = group.iter().rposition(|line| !line.text.trim().is_empty())?;
    let (line, rest) = (group[0], &group[1..=last]);
    let (word, first) = line.key_and_value().unwrap_or(("", line.text));
    let key_start = line.start + line.text.find(word).unwrap_or(0);
    let value_start = line.start + line.text.len() - first.trim_start().len();
    let value_end = group[last].span().end;
    let mut entry = Entry {
        key: word.to_owned(),
        key_span: key_start..key_start + word.len(),
        value: Value::Null,
        value_span: value_start.min(value_end)..value_end,
        unreadable: None,
    };
    let is_description = Key::from_word(word) == Some(Key::Description);
    let why = match read_pairs(&as_yaml(first, rest, line.indent())).map(<[Pair; 1]>::try_from) {
        Ok(Ok([pair])) if pair.delimited || !(is_description || word.is_empty()) => {
            return Some(Entry { value: pair.value, ..entry });
        }
        Ok(_) => "its lines are not one value".to_owned(),
        Err(YamlError::Syntax { message, .. }) => message,
        Err(YamlError::Runaway(what)) => {
            problems.push(runaway(what, entry.value_span));
            return None;
        }
    };
    entry.value =
        if is_description { join_prose(first, rest) } else { raw_value(first, rest) }.into();
    entry.unreadable = Some(why);
    Some(entry)
}

/// One entry as its own document, with the usual slips in spacing mended.
fn as_yaml(first: &str, rest: &[Line], key_indent: usize) -> String {
    let mut yaml = format!("key: {}\n", first.trim());
    for line in rest {
        let indent = &line.text[..line.indent()];
        let indent = &indent[indent.floor_char_boundary(key_indent)..];
        yaml.extend(indent.chars().map(|c| if c == '\t' { "  " } else { " " }));
        yaml.push_str(line.text.trim_start());
        yaml.push('\n');
    }
    yaml
}

fn raw_value(first: &str, rest: &[Line]) -> String {
    let lines = std::iter::once(first).chain(rest.iter().map(|line| line.text));
    let uncommented = lines.map(|line| line.split_once(" #").map_or(line, |(text, _)| text).trim());
    let text = uncommented.collect::<Vec<_>>().join("\n");
    strip_quotes(text.trim()).to_owned()
}
