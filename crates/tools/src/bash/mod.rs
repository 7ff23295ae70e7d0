//! `Bash`: one command line in a new shell.

mod confined;

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use subagent_model::{ToolCall, ToolSpec};
use subagent_policy::Action;
use subagent_policy::shell::Script;
use tokio::process::Command;

use crate::{
    Background, Capture, Environment, Finished, Output, Prepared, Process, Tool, Workspace,
    parse_input, spec,
};

const MAX_OUTPUT_BYTES: usize = 30_000;
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_BACKGROUND_TIMEOUT: Duration = Duration::from_secs(2 * 3600);

pub(crate) struct Bash;

#[derive(Deserialize)]
struct Input {
    command: String,
    timeout: Option<u64>,
    #[serde(default)]
    run_in_background: bool,
    #[serde(default, rename = "dangerouslyDisableSandbox")]
    leaves_sandbox: bool,
}

impl Tool for Bash {
    fn spec(&self) -> ToolSpec {
        spec(
            "Bash",
            "Run a command in a new bash, in the working directory. No state carries over, and there is no input or terminal.",
            json!({
                "command": {"type": "string"},
                "description": {"type": "string", "description": "A few words for the user"},
                "timeout": {"type": "integer", "description": "Milliseconds"},
                "run_in_background": {"type": "boolean"},
                "dangerouslyDisableSandbox": {"type": "boolean", "description": "Ask the user to run it unconfined"},
            }),
            &["command"],
        )
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let input: Input = parse_input(self, call)?;
        let setup = &workspace.setup;
        let (usual, most) = match input.run_in_background {
            true => (BACKGROUND_TIMEOUT, MAX_BACKGROUND_TIMEOUT),
            false => (setup.bash_timeout, setup.bash_max_timeout.max(setup.bash_timeout)),
        };
        let invocation = Invocation {
            command: input.command.clone(),
            deadline: input
                .timeout
                .filter(|millis| *millis > 0)
                .map_or(usual, |millis| Duration::from_millis(millis).min(most)),
            output_file: input.run_in_background.then(|| Capture::fresh_path(&setup.output_folder)),
            workspace: workspace.clone(),
        };
        let action = Action::Shell {
            script: Script::parse(&input.command),
            asks_to_leave: input.leaves_sandbox,
        };
        let prepared = Prepared::new(action, input.command, invocation.clone().run_for_real());
        Ok(Prepared {
            background: invocation
                .output_file
                .clone()
                .map(|output_file| Background { output_file }),
            confined: Some(Box::new(|sandbox, confinement| {
                Box::pin(confined::run(invocation, sandbox, confinement))
            })),
            keeps_own_deadline: true,
            ..prepared
        })
    }
}

#[derive(Clone)]
struct Invocation {
    command: String,
    deadline: Duration,
    /// Set for a command in the background.
    output_file: Option<PathBuf>,
    workspace: Arc<Workspace>,
}

impl Invocation {
    fn variables(&self) -> BTreeMap<String, String> {
        let setup = &self.workspace.setup;
        let mut variables = setup.environment.0.clone();
        variables.extend(
            Some(setup.env_file())
                .filter(|file| file.exists())
                .map(|file| ("BASH_ENV".to_owned(), file.display().to_string())),
        );
        variables
    }

    async fn run_for_real(self) -> Result<Output, String> {
        let mut command = Environment(self.variables()).command("bash", self.workspace.cwd());
        command.args(["-c", "--", &self.command]);
        self.run(command).await
    }

    async fn run(&self, mut command: Command) -> Result<Output, String> {
        let limit = MAX_OUTPUT_BYTES.min(self.workspace.max_result_bytes / 2);
        let capture = || match &self.output_file {
            Some(path) => Capture::live(limit, path),
            None => Capture::new(limit, Some(&self.workspace.setup.output_folder)),
        };
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let process = Process::spawn(&mut command)
            .map_err(|error| format!("bash could not start: {error}"))?;
        let finished = process
            .finish(&[], self.deadline, [capture(), capture()])
            .await
            .map_err(|error| error.to_string())?;
        Ok(report(&finished, self.deadline, &self.workspace))
    }
}

fn report(finished: &Finished, deadline: Duration, workspace: &Workspace) -> Output {
    let Finished { status, stdout, stderr } = finished;
    let failure = match status.map(|status| (status.code(), status.signal())) {
        Some((Some(0), _)) => None,
        Some((Some(code), _)) => Some(format!("Exit code {code}")),
        Some((None, signal)) => Some(format!("Ended by signal {}", signal.unwrap_or_default())),
        None => Some(format!("Stopped at its timeout of {} ms", deadline.as_millis())),
    };
    let parts = [failure.as_deref().unwrap_or_default(), stdout.trim_end(), stderr.trim_end()];
    let text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
    Output {
        is_error: failure.is_some(),
        details: workspace.details(
            || json!({"stdout": stdout, "stderr": stderr, "interrupted": status.is_none()}),
        ),
        ..Output::text(text)
    }
}
