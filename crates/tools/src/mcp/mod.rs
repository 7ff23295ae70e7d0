//! The MCP client: a connection to one server, over stdio or streamable HTTP.

mod tool;
mod transport;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rmcp::service::{ClientInitializeError, ClientLifecycleMode};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;

use self::tool::McpTool;
use self::transport::{Config, Link};
use crate::{Environment, Tool};

const CLOSING_TIME: Duration = Duration::from_millis(400);

/// Told when a server that was running dies or hangs.
pub type OnFault = Arc<dyn Fn(&str) + Send + Sync>;

pub struct Connection {
    name: String,
    link: Link,
    listed: Vec<rmcp::model::Tool>,
    call_timeout: Option<Duration>,
    on_fault: OnFault,
}

pub struct Launch<'a> {
    pub name: &'a str,
    pub config: &'a Value,
    pub environment: &'a Environment,
    pub cwd: &'a Path,
    pub deadline: Duration,
    pub on_fault: OnFault,
}

impl Connection {
    /// Starts or reaches the server, and lists its tools.
    pub async fn open(launch: Launch<'_>) -> Result<Arc<Connection>, String> {
        let config = Config::deserialize(launch.config)
            .map_err(|error| format!("its configuration is wrong: {error}"))?;
        let connect = async {
            // Most servers want the handshake. Those of the newest revision refuse it.
            let link = match Link::open(&config, &launch, ClientLifecycleMode::Initialize).await {
                Err((why, Some(ClientInitializeError::JsonRpcError(_)))) => {
                    let preferred_versions = vec![rmcp::model::ProtocolVersion::LATEST];
                    Link::open(
                        &config,
                        &launch,
                        ClientLifecycleMode::Discover { preferred_versions },
                    )
                    .await
                    .map_err(|_| why)?
                }
                opened => opened.map_err(|(why, _)| why)?,
            };
            let has_tools =
                link.service.peer_info().is_none_or(|info| info.capabilities.tools.is_some());
            let listed =
                if has_tools { link.service.list_all_tools().await } else { Ok(Vec::new()) };
            Ok::<_, String>((
                listed.map_err(|error| format!("its tools could not be listed: {error}"))?,
                link,
            ))
        };
        let (listed, link) = timeout(launch.deadline, connect)
            .await
            .map_err(|_| format!("it did not answer within {:.0?}", launch.deadline))??;
        let call_timeout = config.timeout.map(Duration::from_millis);
        Ok(Arc::new(Connection {
            name: launch.name.to_owned(),
            link,
            listed,
            call_timeout,
            on_fault: launch.on_fault,
        }))
    }

    pub fn tools(self: &Arc<Self>) -> Vec<Arc<dyn Tool>> {
        self.listed
            .iter()
            .map(|listed| Arc::new(McpTool::new(self.clone(), listed)) as Arc<dyn Tool>)
            .collect()
    }

    /// Gives the server a moment to end by itself, and then ends it.
    pub async fn close(&self) {
        _ = timeout(CLOSING_TIME, self.link.hang_up()).await;
    }
}
