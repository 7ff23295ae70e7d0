//! MCP servers. A configured one starts when the first agent can use it, and is then shared.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use subagent_catalog::McpServer;
use subagent_format::Key;
use subagent_plan::Plan;
use subagent_tools::Environment;
use subagent_tools::mcp::{Connection, Launch};
use tokio::sync::OnceCell;

use crate::supervisor::Supervisor;

struct Shared {
    server: McpServer,
    /// `None` inside once it has failed to start.
    connection: OnceCell<Option<Arc<Connection>>>,
}

pub(crate) struct Servers {
    shared: BTreeMap<String, Shared>,
    environment: Environment,
    host: subagent_catalog::Host,
    supervisor: Arc<Supervisor>,
}

impl Servers {
    pub fn new(
        configured: BTreeMap<String, McpServer>,
        environment: Environment,
        host: subagent_catalog::Host,
        supervisor: Arc<Supervisor>,
    ) -> Servers {
        let shared = configured
            .into_iter()
            .map(|(name, server)| (name, Shared { server, connection: OnceCell::new() }))
            .collect();
        Servers { shared, environment, host, supervisor }
    }

    /// The names of those that an agent would be connected to.
    pub fn usable_by(&self, plan: &Plan) -> Vec<String> {
        let pool = &plan.policy.pool;
        self.shared
            .keys()
            .chain(&pool.private_servers)
            .filter(|name| pool.may_use_server(name))
            .cloned()
            .collect()
    }

    pub async fn shared_for(&self, plan: &Plan) -> Vec<Arc<Connection>> {
        let pool = &plan.policy.pool;
        if let Some(agent) = &plan.agent {
            let named =
                agent.definition.mcp_servers.iter().filter(|server| server.inline.is_none());
            for missing in
                named.filter(|server| !self.shared.contains_key(&McpServer::name_for(&server.name)))
            {
                let place = agent.place_of(&self.host, Key::McpServers);
                self.supervisor.events.notice(&format!(
                    "{place}: no MCP server named `{}` is configured",
                    missing.name
                ));
            }
        }
        let wanted = self
            .shared
            .iter()
            .filter(|(name, _)| pool.may_use_server(name) && !pool.private_servers.contains(name));
        let connections = wanted.map(|(_, shared)| {
            shared.connection.get_or_init(|| self.connect(&shared.server, &self.host.cwd))
        });
        join_all(connections).await.into_iter().flatten().cloned().collect()
    }

    /// The agent's inline servers. The caller closes them.
    pub async fn private_for(&self, plan: &Plan) -> Vec<Arc<Connection>> {
        let (usable, unusable): (Vec<_>, Vec<_>) = plan
            .private_servers
            .iter()
            .partition(|server| plan.policy.pool.may_use_server(&server.name));
        for McpServer { name, place, .. } in unusable {
            self.supervisor.events.notice(&format!("{place}: MCP server `{name}` is not started, as the agent may not use it; add mcp__{name} to its `tools`"));
        }
        join_all(usable.into_iter().map(|server| self.connect(server, &plan.policy.places.cwd)))
            .await
            .into_iter()
            .flatten()
            .collect()
    }

    async fn connect(&self, server: &McpServer, cwd: &Path) -> Option<Arc<Connection>> {
        let supervisor = self.supervisor.clone();
        let launch = Launch {
            name: &server.name,
            config: &server.config,
            environment: &self.environment,
            cwd,
            deadline: supervisor.limits.mcp_start_timeout,
            on_fault: Arc::new(move |message| supervisor.events.notice(message)),
        };
        let report = |why| {
            self.supervisor.events.notice(&format!(
                "MCP server `{}` ({}) is not available: {why}",
                server.name, server.place
            ))
        };
        Connection::open(launch).await.map_err(report).ok()
    }

    /// Each configured server with `connected`, `failed` or `pending`.
    pub fn statuses(&self) -> Vec<(&str, &'static str)> {
        let status = |shared: &Shared| {
            shared
                .connection
                .get()
                .map_or("pending", |tried| if tried.is_some() { "connected" } else { "failed" })
        };
        self.shared.iter().map(|(name, shared)| (name.as_str(), status(shared))).collect()
    }

    pub async fn close(&self) {
        join_all(
            self.shared
                .values()
                .filter_map(|shared| shared.connection.get()?.as_ref())
                .map(|connection| connection.close()),
        )
        .await;
    }
}
