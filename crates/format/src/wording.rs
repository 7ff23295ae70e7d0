//! Phrases that the messages of every crate share.

use std::fmt::Display;

/// `1 file`, `2 files`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// The first `most` items, and how many more there are.
pub fn first_few(items: impl IntoIterator<Item: Display>, most: usize, separator: &str) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => {}
        more => shown.push(format!("and {more} more")),
    }
    shown.join(separator)
}

/// Names in backticks, between commas.
pub fn quoted_names(names: impl IntoIterator<Item: Display>) -> String {
    first_few(names.into_iter().map(|name| format!("`{name}`")), 15, ", ")
}

/// The end of a message about a wrong name; empty without a suggestion.
pub fn did_you_mean(suggestion: Option<impl Display>) -> String {
    suggestion.map(|name| format!(" (did you mean `{name}`?)")).unwrap_or_default()
}
