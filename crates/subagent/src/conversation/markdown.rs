//! Renders Markdown as it streams in, one finished row of the terminal at a time.

use std::sync::LazyLock;

use console::{Style, measure_text_width, style};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::text::plain;

/// With this much of a line, its kind is clear.
const LOOKAHEAD_BYTES: usize = 40;
/// An emphasis that is still open after this much was not meant as one.
const MAX_SPAN_BYTES: usize = 1000;

static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^( *)(#{1,6} |[-*+] |[0-9]{1,9}[.)] |> ?)?").expect("the pattern is valid")
});

#[derive(Default)]
pub struct Markdown {
    pub columns: usize,
    /// Text of the current line that has not been rendered.
    pending: String,
    /// The fence that opened the code block that we are in.
    fence: Option<String>,
    paragraph: Option<Paragraph>,
    finished_rows: Vec<String>,
}

/// A line of prose that is being wrapped.
struct Paragraph {
    style: Style,
    /// What its later rows start with.
    hanging: String,
    row: String,
    has_words: bool,
}

impl Markdown {
    /// Takes the next piece, and returns the rows that it completes.
    pub fn push(&mut self, text: &str) -> Vec<String> {
        for piece in text.split_inclusive('\n') {
            self.pending.push_str(piece.trim_end_matches(['\n', '\r']));
            if piece.ends_with('\n') {
                self.end_line();
            } else if piece.contains(' ')
                && self.pending.len() > LOOKAHEAD_BYTES
                && !self.is_verbatim()
            {
                self.render_whole_words();
            }
        }
        std::mem::take(&mut self.finished_rows)
    }

    pub fn finish(&mut self) -> Vec<String> {
        if !self.pending.is_empty() || self.paragraph.is_some() {
            self.end_line();
        }
        self.fence = None;
        std::mem::take(&mut self.finished_rows)
    }

    fn is_verbatim(&self) -> bool {
        let starts_block =
            || ["```", "~~~", "|"].iter().any(|start| self.pending.trim_start().starts_with(start));
        self.paragraph.is_none() && (self.fence.is_some() || starts_block())
    }

    fn end_line(&mut self) {
        let is_verbatim = self.is_verbatim();
        let line = std::mem::take(&mut self.pending);
        let bare = line.trim();
        if !is_verbatim {
            self.render(&line);
            self.finished_rows
                .extend(self.paragraph.take().map(|paragraph| paragraph.row.trim_end().to_owned()));
            return;
        }
        // Code is neither wrapped nor indented, so that it can be copied.
        let shown = style(plain(&line));
        let shown = match &self.fence {
            Some(fence) if bare.starts_with(fence) && bare.trim_matches(['`', '~']).is_empty() => {
                self.fence = None;
                shown.dim()
            }
            Some(_) => shown.cyan(),
            None if bare.starts_with('|') => shown,
            None => {
                self.fence = Some(bare.chars().take_while(|c| "`~".contains(*c)).collect());
                shown.dim()
            }
        };
        self.finished_rows.push(shown.to_string());
    }

    fn render_whole_words(&mut self) {
        let Some((words, rest)) = self.pending.rsplit_once(' ') else { return };
        let count = |mark: &str| words.trim_start().trim_start_matches("* ").matches(mark).count();
        let is_closed =
            ["`", "*", "**"].iter().all(|mark| count(mark) % 2 == 0) && count("[") == count("]");
        if (is_closed && words.trim().contains(' ')) || words.len() > MAX_SPAN_BYTES {
            let words = words.to_owned();
            self.pending = rest.to_owned();
            self.render(&words);
        }
    }

    fn render(&mut self, mut text: &str) {
        let paragraph = self.paragraph.get_or_insert_with(|| Paragraph::begin(&mut text));
        for word in styled_words(text, &paragraph.style) {
            if paragraph.has_words
                && measure_text_width(&paragraph.row) + 1 + measure_text_width(&word) > self.columns
            {
                self.finished_rows
                    .push(std::mem::replace(&mut paragraph.row, paragraph.hanging.clone()));
            } else if paragraph.has_words {
                paragraph.row.push(' ');
            }
            paragraph.row.push_str(&word);
            paragraph.has_words = true;
        }
    }
}

impl Paragraph {
    /// Takes the indent and any block marker off the start of a line.
    fn begin(text: &mut &str) -> Paragraph {
        let found = MARKER.captures(text).expect("the pattern fits any text");
        let (indent, marker) = (&found[1], found.get(2).map_or("", |marker| marker.as_str()));
        let (lead, style) = match marker.chars().next() {
            Some('#') => ("", Style::new().bold().underlined()),
            Some('>') => ("│ ", Style::new().italic()),
            Some('-' | '*' | '+') => ("• ", Style::new()),
            _ => (marker, Style::new()),
        };
        let row = format!("{indent}{lead}");
        let hanging = if marker.starts_with('>') {
            row.clone()
        } else {
            " ".repeat(measure_text_width(&row))
        };
        *text = &text[found[0].len()..];
        Paragraph { style, hanging, row, has_words: false }
    }
}

fn styled_words(text: &str, base: &Style) -> Vec<String> {
    // After a first word, nothing can be taken for the start of a block.
    let source = format!("x {text}");
    let (mut styles, mut links, mut words) = (vec![base.clone()], Vec::new(), vec![String::new()]);
    for event in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH) {
        let current = styles.last().cloned().unwrap_or_default();
        let mut write = |text: &str, style: Style| {
            for (index, part) in plain(text).split([' ', '\t', '\n']).enumerate() {
                words.extend((index > 0).then(String::new));
                if let Some(word) = words.last_mut().filter(|_| !part.is_empty()) {
                    word.push_str(&style.apply_to(part).to_string());
                }
            }
        };
        match event {
            Event::Text(text) | Event::InlineHtml(text) => write(&text, current),
            Event::Code(code) if console::colors_enabled() => write(&code, current.cyan()),
            Event::Code(code) => write(&format!("`{code}`"), current),
            Event::SoftBreak | Event::HardBreak => write(" ", current),
            Event::Start(Tag::Strong) => styles.push(current.bold()),
            Event::Start(Tag::Emphasis) => styles.push(current.italic()),
            Event::Start(Tag::Strikethrough) => styles.push(current.strikethrough()),
            Event::End(TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough) => {
                _ = styles.pop()
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                links.push(dest_url)
            }
            Event::End(TagEnd::Link | TagEnd::Image) => links
                .pop()
                .iter()
                .for_each(|url| write(&format!(" ({url})"), current.clone().dim())),
            _ => {}
        }
    }
    words.into_iter().skip(1).filter(|word| !word.is_empty()).collect()
}
