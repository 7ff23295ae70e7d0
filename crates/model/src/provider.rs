//! Where a provider's server is, and how to sign in to it.

use std::collections::BTreeMap;
use std::fmt;

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;

/// Environment variables, read once at the edge of the program.
pub type Variables = BTreeMap<String, String>;

pub(crate) const ANTHROPIC: &str = "anthropic";
pub(crate) const BUILT_IN: [&str; 4] = [ANTHROPIC, "openai", "ollama", "openrouter"];
pub(crate) const SECRET_VARIABLES: [&str; 6] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
];

const NO_MODEL: &str = "no model is set up. Do one of these:\n  \
    export ANTHROPIC_API_KEY=…, or export OPENAI_API_KEY=… and add --model openai/MODEL\n  \
    with no key: install Ollama, run `ollama pull qwen3`, and add --model ollama/qwen3";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WireFormat {
    Anthropic,
    #[default]
    OpenAi,
}

/// A `[providers.NAME]` table of `config.toml`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderConfig {
    pub base_url: String,
    #[serde(default)]
    pub format: WireFormat,
    pub api_key_env: Option<String>,
    pub max_concurrent_requests: Option<std::num::NonZeroU16>,
}

pub struct Provider {
    pub name: String,
    pub format: WireFormat,
    /// What the user must do before a request can be sent. A plan can be shown without it.
    pub not_set_up: Option<String>,
    pub(crate) endpoint: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) max_concurrent_requests: Option<usize>,
    /// The setting that holds the address, for messages.
    pub(crate) url_source: String,
    /// The variable that holds the key, for messages.
    pub(crate) key_source: String,
    key: Option<String>,
}

/// Leaves out the key.
impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.name, self.address())
    }
}

fn variable<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

impl Provider {
    pub(crate) fn built_in(name: &str, variables: &Variables) -> Result<Provider, String> {
        let has_token = variable(variables, "ANTHROPIC_AUTH_TOKEN").is_some();
        let (url_source, default_url, key_source) = match name {
            ANTHROPIC if has_token => {
                ("ANTHROPIC_BASE_URL", "https://api.anthropic.com", "ANTHROPIC_AUTH_TOKEN")
            }
            ANTHROPIC => ("ANTHROPIC_BASE_URL", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
            "openai" => ("OPENAI_BASE_URL", "https://api.openai.com/v1", "OPENAI_API_KEY"),
            "openrouter" => {
                ("OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY")
            }
            _ => ("OLLAMA_HOST", "127.0.0.1", ""),
        };
        let own_url = variable(variables, url_source);
        let url = own_url.unwrap_or(default_url);
        let lacks_key = own_url.is_none()
            && !key_source.is_empty()
            && variable(variables, key_source).is_none();
        let config = ProviderConfig {
            base_url: if name == "ollama" { ollama_url(url) } else { url.to_owned() },
            format: if name == ANTHROPIC { WireFormat::Anthropic } else { WireFormat::OpenAi },
            api_key_env: Some(key_source.to_owned()),
            max_concurrent_requests: None,
        };
        let mut provider = Provider::new(name, &config, url_source.to_owned(), variables)?;
        provider.not_set_up = lacks_key.then(|| match name {
            ANTHROPIC => NO_MODEL.to_owned(),
            _ => format!("the {name} provider needs a key: set {key_source}"),
        });
        let custom = variable(variables, "ANTHROPIC_CUSTOM_HEADERS").filter(|_| name == ANTHROPIC);
        for line in custom.unwrap_or_default().lines().filter(|line| !line.trim().is_empty()) {
            let header = line.split_once(':').and_then(|(name, value)| {
                Some((name.trim().parse::<HeaderName>().ok()?, secret(value.trim())?))
            });
            let (name, value) =
                header.ok_or("ANTHROPIC_CUSTOM_HEADERS must be `Name: value` lines")?;
            provider.headers.insert(name, value);
        }
        Ok(provider)
    }

    pub(crate) fn new(
        name: &str,
        config: &ProviderConfig,
        url_source: String,
        variables: &Variables,
    ) -> Result<Provider, String> {
        let mut endpoint = Url::parse(&config.base_url)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()))
            .ok_or_else(|| {
                format!("{url_source} must be a URL that starts with http:// or https://")
            })?;
        let base = endpoint.path().trim_end_matches('/');
        endpoint.set_path(&match config.format {
            WireFormat::Anthropic => format!("{}/v1/messages", base.trim_end_matches("/v1")),
            WireFormat::OpenAi => format!("{base}/chat/completions"),
        });

        let key_source = config.api_key_env.clone().unwrap_or_default();
        let key = variable(variables, &key_source);
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if config.format == WireFormat::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        if let Some(key) = key {
            let (header, value) = match config.format {
                WireFormat::Anthropic if key_source != "ANTHROPIC_AUTH_TOKEN" => {
                    (HeaderName::from_static("x-api-key"), key.to_owned())
                }
                _ => (AUTHORIZATION, format!("Bearer {key}")),
            };
            let value = secret(&value)
                .ok_or_else(|| format!("{key_source} holds a character that no key has"))?;
            headers.insert(header, value);
        }
        Ok(Provider {
            name: name.to_owned(),
            format: config.format,
            not_set_up: None,
            endpoint,
            headers,
            max_concurrent_requests: config.max_concurrent_requests.map(|limit| limit.get().into()),
            url_source,
            key_source,
            key: key.map(str::to_owned),
        })
    }

    /// The server's scheme, host and port, without any password in its URL.
    pub fn address(&self) -> String {
        self.endpoint.origin().ascii_serialization()
    }

    /// The variable that the key came from, if there is a key.
    pub fn key_variable(&self) -> Option<&str> {
        self.key.as_ref().map(|_| self.key_source.as_str())
    }

    /// Some servers repeat a refused key in their error message.
    pub(crate) fn redact(&self, text: &str) -> String {
        let key = self.key.as_deref().filter(|key| key.len() >= 8);
        key.map_or_else(|| text.to_owned(), |key| text.replace(key, "[key]"))
    }
}

fn secret(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(value).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// `OLLAMA_HOST` may leave out the scheme, the port or the host.
fn ollama_url(host: &str) -> String {
    let host = host.trim_end_matches('/').trim_end_matches("/v1");
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    match host {
        _ if host.contains("://") => format!("{host}/v1"),
        _ if host.starts_with(':') => format!("http://127.0.0.1{host}/v1"),
        _ if has_port => format!("http://{host}/v1"),
        _ => format!("http://{host}:11434/v1"),
    }
}
