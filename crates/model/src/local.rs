//! Asks a local server how large its context really is.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use crate::http::is_loopback;
use crate::{Http, Model};

const ANSWER_TIME: Duration = Duration::from_secs(3);
const LOADING_TIME: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Copy)]
pub(crate) struct LocalServer {
    pub window: u64,
    /// Ollama drops the start of an oversized prompt without a word.
    pub truncates: bool,
    /// The model's own, which Ollama replaces with 1 unless a request repeats it.
    pub temperature: Option<f64>,
}

pub(crate) fn may_be_local(model: &Model) -> bool {
    let provider = &model.provider;
    provider.name == "ollama"
        || provider.endpoint.port() == Some(11434)
        || (model.facts.window.is_none() && is_loopback(&provider.endpoint))
}

pub(crate) async fn probe(http: &Http, model: &Model) -> Option<LocalServer> {
    let ask = async |path: &str, body: Option<Value>| -> Option<Value> {
        let provider = &model.provider;
        let mut url = provider.endpoint.clone();
        let root = provider.endpoint.path().rsplit_once("/v1/").map_or("", |(root, _)| root);
        url.set_path(&format!("{root}{path}"));
        let (method, time) =
            if body.is_some() { (Method::POST, LOADING_TIME) } else { (Method::GET, ANSWER_TIME) };
        let request =
            http.client_for(&url).ok()?.request(method, url).headers(provider.headers.clone());
        let request = request.body(body.map(|body| body.to_string()).unwrap_or_default());
        let response = request.timeout(time).send().await.ok()?.error_for_status().ok()?;
        serde_json::from_slice(&response.bytes().await.ok()?).ok()
    };

    if let Some(props) = ask("/props", None).await {
        let window = props["default_generation_settings"]["n_ctx"].as_u64().filter(|n| *n > 0)?;
        return Some(LocalServer { window, truncates: false, temperature: None });
    }
    let window_in = |loaded: Value| {
        let names = [model.id.clone(), format!("{}:latest", model.id)];
        let is_ours = |entry: &&Value| {
            names
                .iter()
                .any(|name| entry["name"].as_str().is_some_and(|n| n.eq_ignore_ascii_case(name)))
        };
        loaded["models"].as_array()?.iter().find(is_ours)?["context_length"].as_u64()
    };
    let window = match window_in(ask("/api/ps", None).await?) {
        Some(window) => window,
        None => {
            // Ollama chooses the size as it loads a model, and a request with no prompt loads it.
            ask("/api/generate", Some(json!({"model": model.id, "stream": false}))).await?;
            window_in(ask("/api/ps", None).await?)?
        }
    };
    let shown = ask("/api/show", Some(json!({"model": model.id}))).await.unwrap_or_default();
    let mut parameters = shown["parameters"].as_str().unwrap_or_default().lines();
    let temperature =
        parameters.find_map(|line| line.strip_prefix("temperature ")?.trim().parse().ok());
    Some(LocalServer { window, truncates: true, temperature })
}
