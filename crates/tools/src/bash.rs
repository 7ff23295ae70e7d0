//! `Bash`: one command line in a new shell.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use subagent_model::{ToolCall, ToolSpec};
use subagent_policy::Action;
use subagent_policy::shell::Script;

use crate::{
    Background, Capture, Finished, Output, Prepared, Process, Tool, Workspace, parse_input, spec,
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
            }),
            &["command"],
        )
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let input: Input = parse_input(self, call)?;
        let action = Action::Shell(Script::parse(&input.command));
        let output_file =
            input.run_in_background.then(|| Capture::fresh_path(&workspace.setup.output_folder));
        let prepared = Prepared::new(
            action,
            input.command.clone(),
            run(input, output_file.clone(), workspace.clone()),
        );
        Ok(Prepared {
            background: output_file.map(|output_file| Background { output_file }),
            keeps_own_deadline: true,
            ..prepared
        })
    }
}

async fn run(
    input: Input,
    output_file: Option<PathBuf>,
    workspace: Arc<Workspace>,
) -> Result<Output, String> {
    let setup = &workspace.setup;
    let (usual, most) = match output_file {
        Some(_) => (BACKGROUND_TIMEOUT, MAX_BACKGROUND_TIMEOUT),
        None => (setup.bash_timeout, setup.bash_max_timeout.max(setup.bash_timeout)),
    };
    let deadline = input
        .timeout
        .filter(|millis| *millis > 0)
        .map_or(usual, |millis| Duration::from_millis(millis).min(most));
    let mut command = setup.environment.command("bash", workspace.cwd());
    command.args(["-c", "--", &input.command]);
    if setup.env_file().exists() {
        command.env("BASH_ENV", setup.env_file());
    }
    let limit = MAX_OUTPUT_BYTES.min(workspace.max_result_bytes / 2);
    let capture = || {
        output_file.as_ref().map_or_else(
            || Capture::new(limit, Some(&setup.output_folder)),
            |path| Capture::live(limit, path),
        )
    };
    let process =
        Process::spawn(&mut command).map_err(|error| format!("bash could not start: {error}"))?;
    let finished = process
        .finish(&[], deadline, [capture(), capture()])
        .await
        .map_err(|error| error.to_string())?;
    Ok(report(&finished, deadline, &workspace))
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
