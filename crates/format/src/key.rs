//! The frontmatter keys, and how a misspelt one is recognised.

use crate::definition::keyword;
use crate::{Keyword, fold};

keyword!(Key {
    Name = "name",
    Description = "description",
    Tools = "tools" | "allowedTools",
    DisallowedTools = "disallowedTools",
    Model = "model",
    PermissionMode = "permissionMode",
    MaxTurns = "maxTurns",
    AutoCompactWindow = "autoCompactWindow",
    Skills = "skills",
    McpServers = "mcpServers",
    Hooks = "hooks",
    Memory = "memory",
    Background = "background",
    OmitClaudeMd = "omitClaudeMd",
    Effort = "effort",
    Isolation = "isolation",
    Color = "color" | "colour",
    InitialPrompt = "initialPrompt",
    Experimental = "experimental",
    OutputSchema = "outputSchema",
    Timeout = "timeout",
    MaxBudgetUsd = "maxBudgetUsd",
});

/// What people call `disallowedTools` when they guess.
const DENIAL_STEMS: [&str; 7] =
    ["disal", "deny", "denied", "block", "forbid", "exclude", "disable"];

impl Key {
    pub const LOST_IN_PLUGINS: [Key; 4] =
        [Key::Hooks, Key::McpServers, Key::PermissionMode, Key::InitialPrompt];

    /// Whether losing this key would let the agent do more than its author meant.
    pub fn is_limit(self) -> bool {
        matches!(
            self,
            Key::Tools
                | Key::DisallowedTools
                | Key::PermissionMode
                | Key::MaxTurns
                | Key::Hooks
                | Key::Isolation
                | Key::OutputSchema
                | Key::Timeout
                | Key::MaxBudgetUsd
        )
    }

    /// The key that an unknown word is probably a slip for.
    pub fn misspelt_as(written: &str) -> Option<Key> {
        let written = fold(written);
        if written.len() > 32 {
            return None;
        }
        let denies = DENIAL_STEMS.iter().any(|stem| written.contains(stem));
        if (denies && written.contains("tool")) || written == "disallowed" {
            return Some(Key::DisallowedTools);
        }
        Key::WORDS
            .iter()
            .map(|(word, key)| (strsim::damerau_levenshtein(&written, &fold(word)), word, *key))
            .filter(|(slips, word, _)| *slips <= 1 + word.len() / 8)
            .min_by_key(|(slips, ..)| *slips)
            .map(|(.., key)| key)
    }
}
