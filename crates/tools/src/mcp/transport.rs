//! Reaches a server as its configuration says.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::{ClientConfig, Implementation};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, Peer, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde::Deserialize;
use serde_json::Value;
use subagent_model::{Http, root_cause};
use tokio::task::JoinHandle;

use super::Launch;
use crate::process::drain;
use crate::{Capture, Process};

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Config {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    /// YAML makes numbers of some arguments and values.
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    #[serde(rename = "headersHelper")]
    headers_helper: Option<String>,
    /// For one call, in milliseconds.
    pub timeout: Option<u64>,
}

pub(super) struct Link {
    pub service: Peer<RoleClient>,
    running: Mutex<Option<Running>>,
}

struct Running {
    service: RunningService<RoleClient, ClientConfig>,
    process: Option<Process>,
}

/// The message, and the protocol's own error if it got that far.
type Failure = (String, Option<ClientInitializeError>);

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Link {
    pub async fn open(
        config: &Config,
        launch: &Launch<'_>,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Link, Failure> {
        let client = ClientConfig::new(
            Default::default(),
            Implementation::new("subagent", env!("CARGO_PKG_VERSION")),
        );
        let unusable = |why: String| (why, None);
        let running = match (config.kind.as_deref(), &config.command, &config.url) {
            _ if config.headers_helper.is_some() => {
                return Err(unusable(
                    "`headersHelper` is not supported; use `headers` with ${VAR}".into(),
                ));
            }
            (None | Some("stdio"), Some(program), _) => {
                let (mut process, complaints) = spawn(program, config, launch).map_err(unusable)?;
                let pipes = process
                    .child
                    .stdout
                    .take()
                    .zip(process.child.stdin.take())
                    .ok_or_else(|| unusable("it has no pipes".into()))?;
                match serve_client_with_lifecycle(client, pipes, lifecycle).await {
                    Ok(service) => Running { service, process: Some(process) },
                    Err(error) => {
                        drop(process);
                        let said = tokio::time::timeout(Duration::from_millis(200), complaints)
                            .await
                            .ok()
                            .and_then(Result::ok);
                        return Err((
                            format!("{error}. {}", said.unwrap_or_default()).trim().to_owned(),
                            Some(error),
                        ));
                    }
                }
            }
            (None | Some("http" | "streamable-http"), _, Some(url)) => {
                let service = serve_client_with_lifecycle(
                    client,
                    over_http(url, config).map_err(unusable)?,
                    lifecycle,
                )
                .await;
                // The outer errors repeat the URL, which may hold a token.
                Running {
                    service: service.map_err(|error| {
                        (root_cause(&error).replace(url, "its URL"), Some(error))
                    })?,
                    process: None,
                }
            }
            (Some(kind @ ("sse" | "ws")), ..) => {
                return Err(unusable(format!(
                    "the `{kind}` transport is not supported; use stdio or http"
                )));
            }
            _ => return Err(unusable("it needs a `command`, or `type: http` and a `url`".into())),
        };
        Ok(Link { service: running.service.peer().clone(), running: Mutex::new(Some(running)) })
    }

    /// Closes the server's input, or ends the HTTP session, and waits for that to take effect.
    pub async fn hang_up(&self) {
        let running = self.running.lock().take();
        if let Some(Running { service, process }) = running {
            _ = service.cancel().await;
            if let Some(mut process) = process {
                _ = process.child.wait().await;
            }
        }
    }
}

/// The process, and what it writes to stderr once that ends.
fn spawn(
    program: &str,
    config: &Config,
    launch: &Launch,
) -> Result<(Process, JoinHandle<String>), String> {
    let mut command = launch.environment.command(program, launch.cwd);
    command
        .args(config.args.iter().map(text))
        .envs(config.env.iter().map(|(name, value)| (name, text(value))))
        .stdin(Stdio::piped());
    let mut process = Process::spawn(&mut command)
        .map_err(|error| format!("`{program}` could not start: {error}"))?;
    let stderr = process.child.stderr.take();
    let complaints = tokio::spawn(async {
        let mut capture = Capture::new(1000, None);
        drain(stderr, &mut capture).await;
        capture.finish()
    });
    Ok((process, complaints))
}

fn over_http(
    url: &str,
    config: &Config,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, String> {
    let parsed = url.parse().map_err(|error| format!("its `url` is wrong: {error}"))?;
    let client = Http::builder_for(&parsed).build().map_err(|error| root_cause(&error))?;
    let header = |(name, value): (&String, &String)| {
        name.parse()
            .ok()
            .zip(value.parse().ok())
            .ok_or_else(|| format!("its header `{name}` is not valid"))
    };
    let headers = config.headers.iter().map(header).collect::<Result<_, _>>()?;
    Ok(StreamableHttpClientTransport::with_client(
        client,
        StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers),
    ))
}
