//! What an agent file means, apart from how it was written.

use std::time::Duration;

use serde_json::Value;

use crate::{Hook, ToolEntry, fold};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Definition {
    pub name: Option<String>,
    pub description: Option<String>,
    /// `None` inherits every tool; an empty list grants none.
    pub tools: Option<Vec<ToolEntry>>,
    pub disallowed_tools: Vec<ToolEntry>,
    /// `None` inherits.
    pub model: Option<String>,
    pub permission_mode: Option<Mode>,
    pub max_turns: Option<u32>,
    pub auto_compact_window: Option<u64>,
    pub skills: Vec<String>,
    pub mcp_servers: Vec<McpServerRef>,
    pub hooks: Vec<Hook>,
    pub memory: Option<MemoryScope>,
    pub background: bool,
    pub omit_claude_md: bool,
    pub effort: Option<Effort>,
    pub worktree: bool,
    pub color: Option<Color>,
    pub initial_prompt: Option<String>,
    pub cache_ttl: Option<CacheTtl>,
    pub output_schema: Option<Value>,
    pub timeout: Option<Duration>,
    pub max_budget_usd: Option<f64>,
    /// The system prompt.
    pub body: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct McpServerRef {
    pub name: String,
    /// The configuration of a private server; `None` shares a server defined elsewhere.
    pub inline: Option<Value>,
}

/// A value that is one of a few fixed words.
pub trait Keyword: Copy + PartialEq + 'static {
    /// Each value with its spelling; later rows for the same value are aliases.
    const WORDS: &'static [(&'static str, Self)];

    fn from_word(word: &str) -> Option<Self> {
        let exact = Self::WORDS.iter().find(|(known, _)| *known == word);
        let found = exact.or_else(|| {
            let word = fold(word);
            Self::WORDS.iter().find(|(known, _)| crate::spelling::folds_to(known, &word))
        });
        found.map(|(_, value)| *value)
    }

    fn word(self) -> &'static str {
        Self::WORDS.iter().find(|(_, value)| *value == self).map_or("", |(word, _)| word)
    }

    /// Like [`Keyword::from_word`], with an error that lists the choices.
    fn expect_word(word: &str) -> Result<Self, String> {
        Self::from_word(word).ok_or_else(|| {
            let choices: Vec<_> = Self::WORDS.iter().map(|(word, _)| *word).collect();
            format!("`{word}` is not one of {}", choices.join(", "))
        })
    }
}

macro_rules! keyword {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal $(| $alias:literal)*),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($variant),* }

        impl $crate::Keyword for $name {
            const WORDS: &'static [(&'static str, Self)] =
                &[$(($word, Self::$variant),)* $($(($alias, Self::$variant),)*)*];
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let word = <String as serde::Deserialize>::deserialize(deserializer)?;
                $crate::Keyword::expect_word(&word).map_err(serde::de::Error::custom)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str($crate::Keyword::word(*self))
            }
        }
    };
}
pub(crate) use keyword;

keyword! {
    /// A permission mode, ordered from the strictest to the loosest.
    Mode {
        Plan = "plan",
        DontAsk = "dontAsk",
        Default = "default" | "manual",
        AcceptEdits = "acceptEdits" | "auto",
        Bypass = "bypassPermissions",
    }
}
keyword!(MemoryScope { User = "user", Project = "project", Local = "local" });
keyword!(Effort { Low = "low", Medium = "medium", High = "high", Xhigh = "xhigh", Max = "max" });
keyword!(CacheTtl { FiveMinutes = "5m", OneHour = "1h" });
keyword!(Color {
    Red = "red",
    Blue = "blue",
    Green = "green",
    Yellow = "yellow",
    Purple = "purple",
    Orange = "orange",
    Pink = "pink",
    Cyan = "cyan",
});
