//! Failures, sorted once by who can act on them.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::Model;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    RateLimit,
    Overloaded,
    /// A 5xx, or a stream that was cut, stalled or garbled.
    Server,
    Unreachable,
    ContextFull,
    Authentication,
    Billing,
    ModelNotFound,
    InvalidRequest,
}

impl ErrorKind {
    /// The name that Claude Code's JSON output has for it.
    pub fn label(self) -> &'static str {
        match self {
            ErrorKind::RateLimit => "rate_limit",
            ErrorKind::Overloaded => "overloaded",
            ErrorKind::Server => "server_error",
            ErrorKind::Unreachable => "unknown",
            ErrorKind::Authentication => "authentication_failed",
            ErrorKind::Billing => "billing_error",
            ErrorKind::ModelNotFound => "model_not_found",
            ErrorKind::ContextFull | ErrorKind::InvalidRequest => "invalid_request",
        }
    }

    fn is_transient(self) -> bool {
        matches!(self, Self::RateLimit | Self::Overloaded | Self::Server | Self::Unreachable)
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ErrorKind,
    pub status: Option<u16>,
    pub message: String,
    pub(crate) is_transient: bool,
    pub(crate) retry_after: Option<Duration>,
}

impl ModelError {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> ModelError {
        let (message, is_transient) = (message.into(), kind.is_transient());
        ModelError { kind, status: None, message, is_transient, retry_after: None }
    }

    pub(crate) fn from_response(status: u16, headers: &HeaderMap, body: &[u8]) -> ModelError {
        let json = serde_json::from_slice(body)
            .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(body)));
        let mut error = ModelError::from_body(Some(status), &json);
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let seconds = |text: &str, scale: f64| {
            Duration::try_from_secs_f64(text.parse::<f64>().ok()? * scale).ok()
        };
        error.retry_after =
            header("retry-after-ms").and_then(|ms| seconds(ms, 0.001)).or_else(|| {
                let value = header("retry-after")?;
                seconds(value, 1.0).or_else(|| {
                    httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok()
                })
            });
        error.is_transient =
            header("x-should-retry").map_or(error.is_transient, |value| value == "true");
        error
    }

    /// An error body, or an error event in a stream, which has no status of its own.
    pub(crate) fn from_body(status: Option<u16>, body: &Value) -> ModelError {
        let detail = body.get("error").unwrap_or(body);
        let text = detail["message"]
            .as_str()
            .or(detail.as_str())
            .map_or_else(|| detail.to_string(), str::to_owned);
        let text: String = text.trim().chars().take(1000).collect();
        let labels = [&detail["type"], &detail["code"], &detail["details"]["error_code"]];
        let is = |label: &str| labels.iter().any(|value| value.as_str() == Some(label));
        // Anthropic and vLLM give an oversized prompt no code of its own.
        let is_too_long = ["prompt is too long", "maximum context length"]
            .iter()
            .any(|words| text.contains(words));
        let kind = match status.map(u64::from).or(detail["code"].as_u64()) {
            _ if is_too_long
                || is("exceed_context_size_error")
                || is("context_length_exceeded") =>
            {
                ErrorKind::ContextFull
            }
            _ if is("enforced_spend_limit_reached") || is("insufficient_quota") => {
                ErrorKind::Billing
            }
            Some(401 | 403) => ErrorKind::Authentication,
            Some(402) => ErrorKind::Billing,
            Some(404) => ErrorKind::ModelNotFound,
            Some(413) => ErrorKind::ContextFull,
            Some(429) => ErrorKind::RateLimit,
            Some(503 | 529) => ErrorKind::Overloaded,
            Some(408 | 409 | 500..) => ErrorKind::Server,
            Some(_) => ErrorKind::InvalidRequest,
            None if is("overloaded_error") => ErrorKind::Overloaded,
            None if is("rate_limit_error") => ErrorKind::RateLimit,
            None if is("invalid_request_error") => ErrorKind::InvalidRequest,
            None => ErrorKind::Server,
        };
        ModelError { status, ..ModelError::new(kind, text) }
    }

    /// Rewrites the message to say where it failed and what the user can do.
    pub(crate) fn explained(mut self, model: &Model) -> ModelError {
        let provider = &model.provider;
        let (address, url_source) = (provider.address(), &provider.url_source);
        let status = self.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        let said = provider.redact(&self.message);
        self.message = match self.kind {
            ErrorKind::Unreachable => {
                format!("cannot reach {address}: {said}. Start the server, or check {url_source}")
            }
            ErrorKind::Authentication => {
                match (provider.key_variable(), provider.key_source.as_str()) {
                    (Some(variable), _) => format!(
                        "{address} refused the key in {variable}{status}: {said}. Set {variable} to a valid key"
                    ),
                    (None, "") => format!(
                        "{address} wants a key{status}: {said}. Name its variable as `api_key_env` in config.toml"
                    ),
                    (None, variable) => {
                        format!("{address} wants a key{status}: {said}. Set {variable}")
                    }
                }
            }
            ErrorKind::ModelNotFound => format!(
                "{address} has no model `{}`{status}: {said}. Pass another --model, map this one \
                 under [aliases] in config.toml, or check {url_source}",
                model.id
            ),
            ErrorKind::ContextFull => {
                format!("the conversation does not fit the context of {model}: {said}")
            }
            _ => format!("the request to {model} at {address} failed{status}: {said}"),
        };
        self
    }
}
