//! The protocol: each call starts or finds a job, and attends it for a while.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ElicitRequest, Implementation, InputRequest,
    InputRequiredResult, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam,
    ProtocolVersion, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use subagent_catalog::Agent;
use subagent_runtime::Options;

use super::job::{Job, Jobs};
use super::tools::{self, DELEGATE, Delegation, Fetch, RESULT};
use crate::exit::Failure;

type Context = RequestContext<RoleServer>;

pub struct Server {
    pub jobs: Arc<Jobs>,
    pub wait: Duration,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("subagent", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        // A project's `.mcp.json` may name this server. Through it, our own agents would leave their limits behind.
        if context.client_info().is_some_and(|client| client.name == "subagent") {
            return Ok(ListToolsResult::default());
        }
        let agents =
            self.agents().await.map_err(|why| ErrorData::internal_error(why.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(tools::both(&agents)))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        if ![DELEGATE, RESULT].contains(&&*request.name) {
            return Err(ErrorData::invalid_params(
                format!("there is no tool `{:.100}`", request.name),
                None,
            ));
        }
        Ok(self.call(request, &context).await.unwrap_or_else(|why| tools::failure(why).into()))
    }
}

impl Server {
    async fn agents(&self) -> Result<Vec<Arc<Agent>>, Failure> {
        Ok(self.jobs.session(Options::default()).await?.routable_agents()?)
    }

    async fn call(
        &self,
        request: CallToolRequestParams,
        context: &Context,
    ) -> Result<CallToolResponse, Failure> {
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let job = if let Some(id) = request.request_state {
            // The same call again, now with the answer to a question.
            let job = self.jobs.find(&id).ok_or_else(|| Failure::usage("that run has ended"))?;
            for (key, response) in request.input_responses.unwrap_or_default() {
                job.questions.answer(&key, serde_json::from_value(response).ok());
            }
            job
        } else if request.name == DELEGATE {
            let Delegation { agent, task } =
                serde_json::from_value(arguments).map_err(Failure::usage)?;
            if task.trim().is_empty() {
                return Err(Failure::usage("the task is empty"));
            }
            let Some(agent) = agent.filter(|name| !name.is_empty()) else {
                return Ok(tools::matches(&self.agents().await?, &task).into());
            };
            self.jobs.start(agent, task, can_ask(context)).await?
        } else {
            let Fetch { run_id, cancel } =
                serde_json::from_value(arguments).map_err(Failure::usage)?;
            let Some(job) = self.jobs.find(&run_id) else {
                return Ok(tools::finished(&run_id, &self.jobs.stored_report(&run_id)?, &[]).into());
            };
            if cancel {
                job.cancel.cancel();
            }
            job
        };
        let attended = context.ct.run_until_cancelled(self.attend(&job, context)).await;
        // Whoever gives up on `result` can call it again; whoever gives up on `delegate` has no ID to call it with.
        if attended.is_none() && request.name == DELEGATE {
            job.cancel.cancel();
            self.jobs.forget(&job);
        }
        attended.unwrap_or_else(|| Err(Failure::failed("the call was cancelled")))
    }

    /// Passes on progress and questions until the run ends or the wait is over.
    async fn attend(&self, job: &Job, context: &Context) -> Result<CallToolResponse, Failure> {
        let (mut outcome, mut activity) = (job.outcome.subscribe(), job.activity.subscribe());
        let deadline = tokio::time::Instant::now() + self.wait;
        loop {
            if let Some(outcome) = outcome.borrow_and_update().as_ref() {
                self.jobs.forget(job);
                return Ok(tools::finished(
                    &job.id,
                    outcome.as_ref().map_err(Failure::usage)?,
                    &job.notices.all(),
                )
                .into());
            }
            tokio::select! {
                biased;
                _ = activity.changed() => {
                    let (count, message) = activity.borrow_and_update().clone();
                    if let Some(token) = context.meta.get_progress_token() {
                        _ = context.peer.notify_progress(ProgressNotificationParam::new(token, count.into()).with_message(message)).await;
                    }
                }
                _ = outcome.changed() => {}
                Some(question) = job.questions.next(), if !job.cancel.is_cancelled() => {
                    // From this version on a server sends no requests; the client repeats its call with the answer.
                    if context.protocol_version() >= Some(ProtocolVersion::V_2026_07_28) {
                        let requests = [(question.key, InputRequest::Elicitation(ElicitRequest::new(question.form)))];
                        return Ok(InputRequiredResult::new(Some(requests.into()), Some(job.id.clone())).into());
                    }
                    job.questions.answer(&question.key, context.peer.create_elicitation(question.form).await.ok());
                }
                () = tokio::time::sleep_until(deadline) => return Ok(tools::still_running(&job.id, &activity.borrow().1).into()),
            }
        }
    }
}

fn can_ask(context: &Context) -> bool {
    context
        .client_capabilities()
        .and_then(|client| client.elicitation)
        .is_some_and(|elicitation| elicitation.supports_form())
}
