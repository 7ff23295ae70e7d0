//! A stored run as a tree of agents.

use std::collections::HashMap;

use serde_json::{Value, json};
use subagent_format::wording::counted;
use subagent_model::Usage;
use subagent_runtime::{Status, StoredAgent, StoredSession, TOP_ID};

use crate::exit::Failure;
use crate::text::{short_count, spending};

pub struct Tree {
    pub id: String,
    pub cwd: String,
    /// Each agent comes before its children, which are in the order that they started.
    pub nodes: Vec<Node>,
}

pub struct Node {
    pub agent: StoredAgent,
    pub depth: usize,
    pub status: &'static str,
}

pub fn status_label(status: Option<Status>, run: &StoredSession, id: &str) -> &'static str {
    status.map_or_else(|| if run.is_running(id) { "running" } else { "interrupted" }, Status::label)
}

impl Tree {
    pub fn read(run: &StoredSession) -> Result<Tree, Failure> {
        let mut pending = vec![(run.agent(TOP_ID).map_err(Failure::failed)?, 0)];
        let mut children: HashMap<String, Vec<StoredAgent>> = HashMap::new();
        for id in run.agent_ids().filter(|id| id != TOP_ID) {
            let agent = run.agent(&id).map_err(Failure::failed)?;
            // The tasks of a batch have no parent.
            children
                .entry(agent.parent_id.clone().unwrap_or_else(|| TOP_ID.to_owned()))
                .or_default()
                .push(agent);
        }
        let mut nodes = Vec::new();
        while let Some((agent, depth)) = pending.pop() {
            let mut own = children.remove(&agent.id).unwrap_or_default();
            own.sort_by(|a, b| (b.started_at, &b.id).cmp(&(a.started_at, &a.id)));
            pending.extend(own.into_iter().map(|child| (child, depth + 1)));
            nodes.push(Node { status: status_label(agent.status, run, &agent.id), agent, depth });
        }
        Ok(Tree {
            id: run.id.clone(),
            cwd: run.start_of(TOP_ID).map(|start| start.cwd).unwrap_or_default(),
            nodes,
        })
    }

    fn usage(&self) -> Usage {
        self.nodes.iter().map(|node| node.agent.usage).sum()
    }

    fn tokens_kept_out(&self) -> u64 {
        self.nodes.iter().map(|node| node.agent.tokens_kept_out).sum()
    }

    pub fn summary(&self) -> String {
        let kept_out = match self.tokens_kept_out() {
            0 => String::new(),
            tokens => format!(
                " Delegation kept about {} tokens out of the top agent's context.",
                short_count(tokens)
            ),
        };
        format!("{}, {}.{kept_out}", counted(self.nodes.len(), "agent"), spending(&self.usage()))
    }

    pub fn to_json(&self) -> Value {
        let agents = self.nodes.iter().map(|node| {
            let mut agent = serde_json::to_value(&node.agent).unwrap_or_default();
            agent["status"] = node.status.into();
            agent
        });
        json!({"id": self.id, "cwd": self.cwd, "usage": self.usage(), "tokens_kept_out": self.tokens_kept_out(), "agents": agents.collect::<Value>()})
    }

    /// What there is to say of an agent besides its steps, as labels and texts.
    pub fn remarks(&self, agent: &StoredAgent) -> Vec<(&'static str, String)> {
        let changed = agent.files_changed.iter().map(|path| {
            ("changed", path.strip_prefix(&self.cwd).unwrap_or(path).display().to_string())
        });
        let worktree = agent
            .worktree
            .iter()
            .map(|kept| ("worktree", format!("{} (branch {})", kept.path.display(), kept.branch)));
        let kept_out = (agent.tokens_kept_out > 0).then(|| {
            (
                "kept out",
                format!(
                    "about {} tokens of its parent's context",
                    short_count(agent.tokens_kept_out)
                ),
            )
        });
        changed
            .chain(worktree)
            .chain(kept_out)
            .chain(agent.error.clone().map(|why| ("ended", why)))
            .collect()
    }
}

impl Node {
    pub fn totals(&self) -> String {
        let agent = &self.agent;
        let seconds = agent.ended_at.saturating_sub(agent.started_at) as f64 / 1e3;
        match agent.model.as_str() {
            "" => format!("{seconds:.1}s"),
            model => format!(
                "{model}, {}, {}, {seconds:.1}s",
                counted(agent.turns, "turn"),
                spending(&agent.usage)
            ),
        }
    }
}
