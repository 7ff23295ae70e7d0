//! What is known about particular programs.

use super::Command;

/// Programs whose operands are files that they read.
const READERS: &[&str] = &[
    "cat", "head", "tail", "less", "more", "tac", "nl", "sed", "awk", "grep", "egrep", "fgrep",
    "rg", "cut", "sort", "uniq", "diff", "cmp", "od", "xxd", "hexdump", "strings", "base64", "jq",
    "cp", "source", ".",
];
/// Programs whose operands are files that they change.
const WRITERS: &[&str] =
    &["tee", "rm", "rmdir", "mv", "touch", "mkdir", "truncate", "chmod", "ln", "unlink"];

impl Command {
    pub(crate) fn reads_operands(&self) -> bool {
        READERS.contains(&self.program())
    }

    pub(crate) fn writes_operands(&self) -> bool {
        let in_place = || {
            self.arguments().iter().any(|w| w.text.starts_with("-i") || w.text.starts_with("--in"))
        };
        WRITERS.contains(&self.program()) || (self.program() == "sed" && in_place())
    }

    /// Whether it touches nothing but its input and output, so that `cargo test | tail -5` needs
    /// no rule for `tail`.
    pub(crate) fn is_inert(&self) -> bool {
        let Some(program) = self.words.first() else { return self.sets_only_harmless_variables() };
        let only_short_flags = |flags: &str, operands: usize| {
            let is_flag = |text: &str| {
                text.strip_prefix('-')
                    .is_some_and(|f| f.chars().all(|c| c.is_ascii_digit() || flags.contains(c)))
            };
            let mut arguments = self.arguments().iter().peekable();
            let mut seen = 0;
            while let Some(word) = arguments.next() {
                if program.text != "grep"
                    && flags.contains("nc")
                    && ["-n", "-c"].contains(&word.text.as_str())
                {
                    arguments
                        .next_if(|count| count.is_literal && count.text.parse::<i64>().is_ok());
                } else if !word.is_literal || (word.text.starts_with('-') && !is_flag(&word.text)) {
                    return false;
                } else if !word.text.starts_with('-') {
                    seen += 1;
                }
            }
            seen <= operands
        };
        self.sets_only_harmless_variables()
            && match program.text.as_str() {
                "true" | "false" | ":" | "pwd" => true,
                "echo" => self.arguments().iter().all(|w| {
                    w.is_literal
                        || w.text.replace("$?", "").find(['$', '*', '?', '[', '`']).is_none()
                }),
                "head" | "tail" => only_short_flags("nc", 0),
                "wc" => only_short_flags("lwcm", 0),
                "sort" => only_short_flags("rnuhfV", 0),
                "uniq" => only_short_flags("cdui", 0),
                "cat" => only_short_flags("n", 0),
                "grep" => only_short_flags("ivcnoEFwxqABCm", 1),
                _ => false,
            }
    }
}
