//! The value of one shell word, worked out from its text by the shell's own quoting rules.

use super::Word;

pub(super) fn read_word(written: &str) -> Word {
    let value = literal_value(written);
    let text = value.clone().unwrap_or_else(|| written.to_owned());
    Word { text, written: written.to_owned(), is_literal: value.is_some() }
}

/// `None` if the shell would expand any part. A leading `~/` is kept for the caller to resolve.
fn literal_value(written: &str) -> Option<String> {
    let names_a_user = written.starts_with('~') && written != "~" && !written.starts_with("~/");
    let may_be_brace_list = written.contains(',') || written.contains("..");
    let mut value = String::new();
    let mut chars = written.chars().peekable();
    let mut in_double_quotes = false;
    while let Some(c) = chars.next() {
        match c {
            '"' => in_double_quotes = !in_double_quotes,
            '`' => return None,
            '$' if chars
                .peek()
                .is_some_and(|next| !(in_double_quotes && "\" ".contains(*next))) =>
            {
                return None;
            }
            '\\' => match chars.next()? {
                '\n' => {}
                escaped if !in_double_quotes || "$`\"\\".contains(escaped) => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            _ if in_double_quotes => value.push(c),
            '\'' => value.extend(chars.by_ref().take_while(|c| *c != '\'')),
            '*' | '?' | '[' | '(' | '<' | '>' => return None,
            '{' if may_be_brace_list => return None,
            _ => value.push(c),
        }
    }
    // A quoted `~` is a file of that name, which the caller would take for home.
    let is_quoted_tilde = value.starts_with('~') && !written.starts_with('~');
    (!names_a_user && !is_quoted_tilde).then_some(value)
}

/// Whether text that the parser took for plain holds something that the shell acts on.
pub(super) fn has_live_syntax(text: &str, in_quotes: bool) -> bool {
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let is_live = match c {
            '\\' => chars.next().is_none_or(|escaped| escaped == '\n'),
            '`' => true,
            '$' => chars.peek().is_some_and(|next| "([{\\".contains(*next)),
            '"' => !in_quotes,
            _ => !in_quotes && (c.is_whitespace() || ";&|<>()'".contains(c)),
        };
        if is_live {
            return true;
        }
    }
    false
}
