//! `config.toml`: our own settings, which only the user writes.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use subagent_format::{line_and_column, read_duration};
use subagent_model::{Facts, ModelConfig, Patience, ProviderConfig, Variables};

use crate::files::read_text;
use crate::{Error, Host};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub model: Option<String>,
    pub limits: Limits,
    providers: BTreeMap<String, ProviderConfig>,
    aliases: BTreeMap<String, String>,
    models: BTreeMap<String, Facts>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// For one prompt, with everything that it delegates.
    pub max_agents: u32,
    pub max_requests: u32,
    /// For one agent.
    pub max_turns: NonZeroU32,
    pub max_depth: u32,
    pub max_concurrent_agents: NonZeroU32,
    pub max_retries: u32,
    #[serde(deserialize_with = "duration")]
    pub first_backoff: Duration,
    #[serde(deserialize_with = "duration")]
    pub idle_timeout: Duration,
    #[serde(deserialize_with = "duration")]
    pub tool_timeout: Duration,
    #[serde(deserialize_with = "duration")]
    pub bash_timeout: Duration,
    #[serde(deserialize_with = "duration")]
    pub bash_max_timeout: Duration,
    #[serde(deserialize_with = "duration")]
    pub mcp_start_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            max_agents: 256,
            max_requests: 2000,
            max_turns: const { NonZeroU32::new(200).unwrap() },
            max_depth: 3,
            max_concurrent_agents: const { NonZeroU32::new(32).unwrap() },
            max_retries: 10,
            first_backoff: Duration::from_millis(500),
            idle_timeout: Duration::from_secs(300),
            tool_timeout: Duration::from_secs(300),
            bash_timeout: Duration::from_secs(120),
            bash_max_timeout: Duration::from_secs(600),
            mcp_start_timeout: Duration::from_secs(30),
        }
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    read_duration(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl Config {
    pub(crate) fn load(host: &Host, variables: &Variables) -> Result<Config, Error> {
        let path = host.config_dir.join("config.toml");
        let text = read_text(&path)?.unwrap_or_default();
        let mut config: Config = toml::from_str(&text).map_err(|error| {
            let (line, column) = line_and_column(&text, error.span().map_or(0, |span| span.start));
            Error::at(format!("{}:{line}:{column}", host.show(&path)), error.message())
        })?;
        config.limits.take_from(variables)?;
        Ok(config)
    }

    pub fn model_config(&self) -> ModelConfig {
        ModelConfig {
            providers: self.providers.clone(),
            aliases: self.aliases.clone(),
            models: self.models.clone(),
            retired: Vec::new(),
        }
    }
}

impl Limits {
    /// Claude Code's variables for the same limits.
    fn take_from(&mut self, variables: &Variables) -> Result<(), Error> {
        fn set<T: std::str::FromStr>(
            variables: &Variables,
            name: &str,
            store: impl FnOnce(T),
        ) -> Result<(), Error> {
            let Some(text) = variables.get(name).filter(|text| !text.is_empty()) else {
                return Ok(());
            };
            let value = text
                .trim()
                .parse()
                .map_err(|_| Error::at(name, format!("`{text}` is not a positive whole number")))?;
            store(value);
            Ok(())
        }
        let millis = |count: NonZeroU32| Duration::from_millis(count.get().into());
        set(variables, "CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS", |n| self.max_concurrent_agents = n)?;
        set(variables, "CLAUDE_CODE_MAX_SUBAGENT_SPAWN_DEPTH", |n| self.max_depth = n)?;
        set(variables, "CLAUDE_CODE_MAX_TURNS", |n| self.max_turns = n)?;
        set(variables, "CLAUDE_CODE_MAX_RETRIES", |n| self.max_retries = n)?;
        set(variables, "MCP_TIMEOUT", |n| self.mcp_start_timeout = millis(n))?;
        set(variables, "MCP_TOOL_TIMEOUT", |n| self.tool_timeout = millis(n))?;
        set(variables, "BASH_DEFAULT_TIMEOUT_MS", |n| self.bash_timeout = millis(n))?;
        set(variables, "BASH_MAX_TIMEOUT_MS", |n| self.bash_max_timeout = millis(n))
    }

    pub fn patience(&self) -> Patience {
        Patience {
            max_retries: self.max_retries,
            first_backoff: self.first_backoff,
            idle: self.idle_timeout,
        }
    }
}
