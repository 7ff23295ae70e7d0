//! Text from a model or a file, made safe and short enough to show.

use std::borrow::Cow;
use std::fmt::Write;

use subagent_model::Usage;

/// Spells out control characters and direction overrides, which could move the cursor, retitle
/// the window or disguise a command.
pub fn plain(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        _ = if is_unsafe(c) {
            write!(shown, "{}", c.escape_default())
        } else {
            shown.write_char(c)
        };
    }
    shown.into()
}

/// Plain text on one line of at most `width` columns.
pub fn one_line(text: &str, width: usize) -> String {
    let start = &text[..text.floor_char_boundary(width.saturating_mul(8))];
    let words: Vec<_> = start.split_whitespace().collect();
    console::truncate_str(&plain(&words.join(" ")), width, "…").into_owned()
}

/// Plain text for HTML or XML, in an element or a quoted attribute.
pub fn markup(text: &str) -> String {
    plain(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

/// `1.2k` for 1,234.
pub fn short_count(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..1_000_000 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// Tokens and, where the price is known, dollars.
pub fn spending(usage: &Usage) -> String {
    format!("{} tokens{}", short_count(usage.total_tokens()), and_cost(usage))
}

/// What follows a count of tokens; empty where the price is not known.
pub fn and_cost(usage: &Usage) -> String {
    usage.cost_usd.map(|dollars| format!(", ${dollars:.4}")).unwrap_or_default()
}
