//! Runs an agent of the current folder, with one tool of our own beside the built-in ones.
//!
//!     cargo run --example custom_tool -- general-purpose "How many lamps are in stock?"

use std::error::Error;
use std::io::{Write, stdout};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use subagent_runtime::tool::{
    Action, Output, Prepared, Tool, ToolCall, ToolSpec, Workspace, parse_input, spec,
};
use subagent_runtime::{Catalog, Host, Options, Session, Sources};

const STOCK: [(&str, u32); 2] = [("lamp", 12), ("desk", 3)];

struct Stock;

#[derive(Deserialize)]
struct Query {
    product: String,
}

impl Tool for Stock {
    // An agent file can list or deny this name, and a rule can allow it, like any MCP tool's.
    fn spec(&self) -> ToolSpec {
        spec(
            "mcp__shop__stock",
            "Count the units of a product in stock.",
            json!({"product": {"type": "string"}}),
            &["product"],
        )
    }

    // The future runs only if the agent's limits and the user's rules allow the action.
    fn prepare(&self, call: &ToolCall, _: &Arc<Workspace>) -> Result<Prepared, String> {
        let Query { product } = parse_input(self, call)?;
        Ok(Prepared::new(Action::External { is_read_only: true }, product.clone(), async move {
            let (_, units) =
                STOCK.iter().find(|(name, _)| *name == product).ok_or("No such product.")?;
            Ok(Output::text(format!("{units} in stock")))
        }))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [agent, task] = &arguments[..] else { return Err("give an agent and a task".into()) };

    let sources =
        Sources { allowed_tools: vec!["mcp__shop__stock".to_owned()], ..Sources::default() };
    let catalog = Catalog::open(Host::of_this_process(".")?, sources)?;
    let options = Options { tools: vec![Arc::new(Stock)], ..Options::default() };
    let session = Session::start(catalog, options).await?;
    let report = session.run(agent, task).await?;
    session.close().await;

    Ok(writeln!(stdout(), "{}: {}", report.status.label(), report.text)?)
}
