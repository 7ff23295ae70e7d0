//! The three kinds of handler: a command, an HTTP request and a prompt.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use subagent_catalog::with_variables;
use subagent_format::{HandlerKind, HookEvent, Keyword};
use subagent_model::{Block, Conversation, Message, Preamble, root_cause};
use subagent_plan::PlannedHook;
use subagent_tools::{Capture, Process};

use super::Hooks;

const MAX_OUTPUT_BYTES: usize = 4 << 20;
const JUDGE_PROMPT: &str = r#"Judge what the user's message asks about. Reply with JSON alone: {"ok": true}, or {"ok": false, "reason": "why not"}."#;

/// What a handler said, in a command's terms.
pub(super) struct Answer {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Hooks {
    /// An error means that the handler gave no verdict: it could not start, or ran out of time.
    pub(super) async fn call_handler(
        &self,
        hook: &PlannedHook,
        input: &str,
    ) -> Result<Answer, String> {
        let usual = match (&hook.handler.kind, hook.event) {
            (_, HookEvent::SessionEnd) => 1.5,
            (HandlerKind::Prompt, _) | (_, HookEvent::UserPromptSubmit) => 30.0,
            _ => 600.0,
        };
        let deadline = Duration::from_secs_f64(hook.handler.timeout.unwrap_or(usual));
        let answer = async {
            match &hook.handler.kind {
                HandlerKind::Command => self.command(hook, input).await,
                HandlerKind::Http => self.http(hook, input).await,
                HandlerKind::Prompt => self.prompt(hook, input).await,
                HandlerKind::Unsupported(kind) => {
                    Err(format!("its type, `{kind}`, is not supported"))
                }
            }
        };
        tokio::time::timeout(deadline, answer)
            .await
            .map_err(|_| format!("it did not finish within {deadline:.1?}"))?
    }

    async fn command(&self, hook: &PlannedHook, input: &str) -> Result<Answer, String> {
        let handler = &hook.handler;
        let mut variables: Vec<_> = hook
            .plugin
            .iter()
            .flat_map(|plugin| plugin.variables.clone())
            .filter(|(name, _)| *name != "CLAUDE_PROJECT_DIR")
            .collect();
        variables.push((
            "CLAUDE_PROJECT_DIR",
            self.planner.catalog.project_dir().to_string_lossy().into_owned(),
        ));
        variables
            .extend(self.plan.effort.map(|effort| ("CLAUDE_EFFORT", effort.word().to_owned())));
        if hook.event == HookEvent::SessionStart {
            subagent_disk::create_private_folder(&self.setup.output_folder)
                .map_err(|error| error.to_string())?;
            variables
                .push(("CLAUDE_ENV_FILE", self.setup.env_file().to_string_lossy().into_owned()));
        }
        let expand = |text: &str| with_variables(text, &variables);
        let line = handler.command.as_deref().unwrap_or_default();
        // A shell expands the variables itself, so a path can never become syntax.
        let (program, arguments) = match &handler.args {
            Some(arguments) => {
                (expand(line), arguments.iter().map(|argument| expand(argument)).collect())
            }
            None if handler.shell.as_deref().is_some_and(|shell| shell != "bash") => {
                return Err("only bash is supported as its `shell`".to_owned());
            }
            None => ("bash".to_owned(), vec!["-c".to_owned(), "--".to_owned(), line.to_owned()]),
        };
        let mut command = self.setup.environment.command(program, &self.hook_folder());
        command.args(arguments).envs(variables).stdin(Stdio::piped());
        let process =
            Process::spawn(&mut command).map_err(|error| format!("it could not start: {error}"))?;
        let captures = [Capture::new(MAX_OUTPUT_BYTES, None), Capture::new(MAX_OUTPUT_BYTES, None)];
        let finished = process
            .finish(format!("{input}\n").as_bytes(), Duration::MAX, captures)
            .await
            .map_err(|error| error.to_string())?;
        match finished.status.and_then(|status| status.code()) {
            None => Err("it was killed".to_owned()),
            // These are the shell's codes for a program that is missing or not executable.
            Some(126 | 127) => Err(format!("it could not start: {:.500}", finished.stderr.trim())),
            Some(code) => Ok(Answer { code, stdout: finished.stdout, stderr: finished.stderr }),
        }
    }

    /// Under `--config-from`, `./guard.sh` must be the trusted checkout's script, not the pull request's.
    fn hook_folder(&self) -> std::path::PathBuf {
        let catalog = &self.planner.catalog;
        if catalog.project_dir() == catalog.host.project {
            self.plan.policy.places.cwd.clone()
        } else {
            catalog.project_dir().to_owned()
        }
    }

    async fn http(&self, hook: &PlannedHook, input: &str) -> Result<Answer, String> {
        let handler = &hook.handler;
        let url: reqwest::Url = handler
            .url
            .as_deref()
            .unwrap_or_default()
            .parse()
            .map_err(|error| format!("its `url` is wrong: {error}"))?;
        let mut request = self
            .line
            .client
            .http()
            .client_for(&url)?
            .post(url)
            .header("content-type", "application/json");
        for (name, template) in &handler.headers {
            request = request.header(name, self.fill_header(template, &handler.allowed_env_vars));
        }
        let mut response =
            request.body(input.to_owned()).send().await.map_err(|error| {
                format!("its server could not be reached: {}", root_cause(&error))
            })?;
        let mut body = Capture::new(MAX_OUTPUT_BYTES, None);
        while let Some(chunk) = response.chunk().await.map_err(|error| root_cause(&error))? {
            body.push(&chunk);
        }
        Ok(match response.status().is_success() {
            true => Answer { code: 0, stdout: body.finish(), stderr: String::new() },
            false => Answer {
                code: 1,
                stdout: String::new(),
                stderr: format!("its server answered {}", response.status()),
            },
        })
    }

    /// `$NAME` and `${NAME}` are filled in where the hook lists them, and are empty otherwise.
    fn fill_header(&self, template: &str, allowed: &[String]) -> String {
        let mut pieces = template.split('$');
        let mut value = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let bare = || {
                piece.split_at(
                    piece
                        .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                        .unwrap_or(piece.len()),
                )
            };
            let (name, rest) = piece
                .strip_prefix('{')
                .and_then(|braced| braced.split_once('}'))
                .unwrap_or_else(bare);
            value.extend(
                self.planner
                    .catalog
                    .variables
                    .get(name)
                    .filter(|_| allowed.iter().any(|listed| listed == name))
                    .map(String::as_str),
            );
            value.push_str(rest);
        }
        value
    }

    async fn prompt(&self, hook: &PlannedHook, input: &str) -> Result<Answer, String> {
        let template = hook.handler.prompt.as_deref().unwrap_or_default();
        let question = if template.contains("$ARGUMENTS") {
            template.replace("$ARGUMENTS", input)
        } else {
            format!("{template}\n\n{input}")
        };
        let name = hook.handler.model.as_deref().unwrap_or("haiku");
        let (model, _) = self
            .planner
            .models
            .chosen_by_file(name, &self.plan.model.value, true)
            .map_err(|error| error.to_string())?;
        if let (Some(source), false) = (&self.plan.limits.under_budget, model.facts.has_price()) {
            return Err(format!("{source} sets a budget, but {model} has no known price"));
        }
        let mut conversation = Conversation::new(
            model,
            Arc::new(Preamble { system: JUDGE_PROMPT.to_owned(), ..Preamble::default() }),
        );
        conversation.push(Arc::new(Message::user(vec![Block::text(question)])));
        let text = self
            .line
            .aside(&conversation)
            .await
            .map_err(|ending| ending.error.unwrap_or_default())?
            .message
            .text();
        let verdict = text.find('{').and_then(|at| {
            serde_json::Deserializer::from_str(&text[at..]).into_iter::<Value>().next()?.ok()
        });
        let stdout = match verdict
            .as_ref()
            .and_then(|verdict| Some((verdict["ok"].as_bool()?, &verdict["reason"])))
        {
            Some((true, _)) => String::new(),
            Some((false, reason)) => json!({"decision": "block", "reason": reason}).to_string(),
            None => return Err(format!("its model gave no verdict: {text:.200}")),
        };
        Ok(Answer { code: 0, stdout, stderr: String::new() })
    }
}
