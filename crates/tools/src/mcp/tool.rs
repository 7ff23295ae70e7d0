//! One tool of an MCP server.

use std::sync::Arc;

use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResult};
use serde_json::json;
use sha2::{Digest, Sha256};
use subagent_model::{Block, ImageSource, ToolCall, ToolSpec};
use subagent_policy::Action;

use super::Connection;
use crate::{Output, Prepared, Tool, Workspace};

/// The longest name that every provider takes.
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 2048;
const MAX_IMAGE_BYTES: usize = 5_000_000;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(super) struct McpTool {
    connection: Arc<Connection>,
    listed: rmcp::model::Tool,
    full_name: String,
}

impl McpTool {
    pub fn new(connection: Arc<Connection>, listed: &rmcp::model::Tool) -> McpTool {
        let own_name = listed.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        McpTool {
            full_name: format!("mcp__{}__{own_name}", connection.name),
            connection,
            listed: listed.clone(),
        }
    }
}

impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        let mut name = self.full_name.clone();
        if name.len() > MAX_NAME_BYTES {
            let mark = hex::encode(&Sha256::digest(&name)[..4]);
            name = format!("mcp__{mark}_{}", &name[name.len() - 50..]);
        }
        let description = self.listed.description.as_deref().unwrap_or_default();
        let input_schema = crate::schema::flattened((*self.listed.input_schema).clone());
        ToolSpec {
            name,
            description: description[..description.floor_char_boundary(MAX_DESCRIPTION_BYTES)]
                .to_owned(),
            input_schema,
        }
    }

    fn full_name(&self) -> Option<&str> {
        Some(&self.full_name)
    }

    fn runs_in_parallel(&self) -> bool {
        self.listed.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true))
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let mut request = CallToolRequestParams::new(self.listed.name.clone());
        request.arguments = call.input.as_object().cloned();
        let (connection, workspace) = (self.connection.clone(), workspace.clone());
        let work = async move {
            let deadline = connection.call_timeout.unwrap_or(workspace.setup.tool_timeout);
            let fault =
                match tokio::time::timeout(deadline, connection.link.service.call_tool(request))
                    .await
                {
                    Ok(Ok(result)) => return Ok(output_of(result, &workspace)),
                    Ok(Err(ServiceError::McpError(error))) => {
                        return Err(format!(
                            "MCP server `{}` refused the call: {:.2000}",
                            connection.name, error.message
                        ));
                    }
                    Ok(Err(ServiceError::TransportClosed)) => "has stopped".to_owned(),
                    Ok(Err(error)) => format!("failed: {}", subagent_model::root_cause(&error)),
                    Err(_) => format!("did not answer within {deadline:.0?}"),
                };
            let message = format!("MCP server `{}` {fault}", connection.name);
            (connection.on_fault)(&message);
            Err(message)
        };
        let prepared = Prepared::new(
            Action::External { is_read_only: self.runs_in_parallel() },
            call.input.to_string(),
            work,
        );
        Ok(Prepared { keeps_own_deadline: true, ..prepared })
    }
}

fn output_of(result: CallToolResult, workspace: &Workspace) -> Output {
    let content = json!(result.content);
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for block in content.as_array().into_iter().flatten() {
        let field = |name: &str| block[name].as_str().or(block["resource"][name].as_str());
        match (field("text"), field("mimeType"), field("data")) {
            (Some(text), ..) => texts.push(text.to_owned()),
            (_, Some(kind), Some(data))
                if IMAGE_TYPES.contains(&kind) && data.len() <= MAX_IMAGE_BYTES =>
            {
                images.push(Block::Image {
                    source: ImageSource { media_type: kind.to_owned(), data: data.to_owned() },
                });
            }
            (_, kind, _) => texts.push(format!(
                "[{} {}]",
                kind.unwrap_or("resource"),
                field("uri").unwrap_or("that cannot be shown")
            )),
        }
    }
    texts.extend(
        result.structured_content.filter(|_| texts.is_empty()).map(|value| value.to_string()),
    );
    let mut output = Output::text(workspace.bounded(&texts.join("\n")));
    output.content.extend(images);
    Output {
        is_error: result.is_error == Some(true),
        details: workspace.details(|| content),
        ..output
    }
}
