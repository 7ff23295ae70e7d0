//! Puts arguments into a skill's text, where they stay text.

/// Patterns and `~` only name files and commits, so they may pass.
const SHELL_SYNTAX: &str = ";&|<>$`\\'\"(){}#\n";

/// Replaces `$ARGUMENTS`, `$ARGUMENTS[N]`, `$N` and `$name`; arguments that nothing took follow the text.
pub(super) fn fill(text: &str, arguments: &str, names: &[String]) -> Result<String, String> {
    let quoted = arguments.contains(['"', '\'']).then(|| shlex::split(arguments)).flatten();
    let words = quoted.unwrap_or_else(|| arguments.split_whitespace().map(str::to_owned).collect());
    let value_of = |word: &str| {
        let named =
            || names.iter().flat_map(|names| names.split(' ')).position(|name| name == word);
        if word == "ARGUMENTS" {
            Some(arguments)
        } else {
            words.get(word.parse().ok().or_else(named)?).map(String::as_str)
        }
    };
    let mut pieces = text.split('$');
    let (mut filled, mut is_used) = (pieces.next().unwrap_or_default().to_owned(), false);
    for piece in pieces {
        let (word, rest) = piece.split_at(
            piece.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(piece.len()),
        );
        let indexed = rest
            .strip_prefix('[')
            .and_then(|rest| rest.split_once(']'))
            .filter(|_| word == "ARGUMENTS");
        let (word, rest) = indexed.unwrap_or((word, rest));
        match value_of(word) {
            Some(value)
                if value.contains(|c| SHELL_SYNTAX.contains(c)) && ends_in_command(&filled) =>
            {
                return Err(format!(
                    "`{value:.60}` has shell syntax, and the skill would put it into a command; give plain words"
                ));
            }
            Some(value) => {
                append(&mut filled, &defused(value));
                append(&mut filled, rest);
                is_used = true;
            }
            None => filled.extend(["$", piece]),
        }
    }
    if !is_used && !words.is_empty() {
        filled.extend(["\n\nARGUMENTS: ", &defused(arguments)]);
    }
    Ok(filled)
}

/// Two pieces must not make a command between them.
fn append(filled: &mut String, piece: &str) {
    if filled.ends_with('!') && piece.starts_with('`') {
        filled.push('\\');
    }
    filled.push_str(piece);
}

fn ends_in_command(text: &str) -> bool {
    text.rfind(['`', '\n']).is_some_and(|at| text[..=at].ends_with("!`"))
}

/// Only the skill's own `` !`command` `` may run, not one in a piped diff.
fn defused(value: &str) -> String {
    value.replace("!`", "!\\`")
}
