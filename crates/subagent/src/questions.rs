//! Permission questions: their wording for any front end, and asking them on a terminal.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use console::style;
use futures_util::future::BoxFuture;
use rustix::termios::{
    LocalModes, OptionalActions, QueueSelector, Termios, tcflush, tcgetattr, tcsetattr,
};
use similar::TextDiff;
use subagent_runtime::{Answer, Approval, Approver};
use tokio::sync::{Mutex, MutexGuard, Notify};

use crate::terminal::{self, agent_style};
use crate::text::plain;

const MAX_FILE_BYTES: u64 = 4 << 20;
const DIFF_DEADLINE: Duration = Duration::from_secs(1);

/// All that the call would do: the command, the change as a diff, or the input.
pub fn details(approval: &Approval) -> String {
    let input = &approval.call.input;
    let field = |name: &str| input[name].as_str().unwrap_or_default();
    let diff = |old: &str, new: &str| {
        let diff = TextDiff::configure().timeout(DIFF_DEADLINE).diff_lines(old, new);
        diff.unified_diff().missing_newline_hint(false).to_string()
    };
    let today = || {
        let bytes = approval.file.and_then(|file| subagent_disk::read(file, MAX_FILE_BYTES).ok());
        subagent_format::decode(&bytes.unwrap_or_default()).replace("\r\n", "\n")
    };
    match approval.call.name.as_str() {
        "Bash" => field("command").to_owned(),
        "Write" => format!("{}\n{}", approval.subject, diff(&today(), field("content"))),
        "Edit" => {
            let (old, new, today) = (field("old_string"), field("new_string"), today());
            let change = if old.is_empty() || !today.contains(old) {
                diff(old, new)
            } else {
                diff(&today, &today.replace(old, new))
            };
            format!("{}\n{change}", approval.subject)
        }
        _ => format!("{input:#}"),
    }
}

/// The right to read the keyboard, which the line editor gives up when a question needs it.
#[derive(Default)]
pub struct Keyboard {
    owner: Mutex<()>,
    wanted: Notify,
}

impl Keyboard {
    pub fn if_attended() -> Option<Arc<Keyboard>> {
        (io::stdin().is_terminal() && io::stderr().is_terminal()).then(Arc::default)
    }

    pub async fn take(&self) -> MutexGuard<'_, ()> {
        self.owner.lock().await
    }

    pub async fn is_wanted(&self) {
        self.wanted.notified().await;
    }
}

/// Whether typed keys show, until this is dropped. During a turn they would tear the live lines.
pub struct Echo(Option<Termios>);

impl Echo {
    pub fn set(is_on: bool) -> Echo {
        let before = tcgetattr(io::stdin()).ok();
        if let Some(mut changed) = before.clone() {
            changed.local_modes.set(LocalModes::ECHO, is_on);
            _ = tcsetattr(io::stdin(), OptionalActions::Now, &changed);
        }
        Echo(before)
    }
}

impl Drop for Echo {
    fn drop(&mut self) {
        self.0.iter().for_each(|before| _ = tcsetattr(io::stdin(), OptionalActions::Now, before));
    }
}

impl Approver for Keyboard {
    fn ask<'a>(&'a self, approval: Approval<'a>) -> BoxFuture<'a, Option<Answer>> {
        Box::pin(async move {
            let _keyboard = match self.owner.try_lock() {
                Ok(keyboard) => keyboard,
                Err(_) => {
                    self.wanted.notify_one();
                    self.take().await
                }
            };
            let (held, _echo) = (terminal::hold(), Echo::set(true));
            // What was typed before the question appeared is no answer to it.
            _ = tcflush(io::stdin(), QueueSelector::IFlush);
            held.write(&question_text(&approval));
            let rules = &approval.question.rules;
            let always = if rules.is_empty() {
                String::new()
            } else {
                format!(", [a]lways {}", plain(&rules.join(", ")))
            };
            loop {
                held.write(&format!("Allow? [y]es once{always}, [n]o: "));
                match typed_line().await.ok()?.trim().to_lowercase().as_str() {
                    "y" | "yes" | "once" => return Some(Answer::Once),
                    "a" | "always" if !rules.is_empty() => return Some(Answer::Always),
                    "n" | "no" => return Some(Answer::No),
                    _ => {}
                }
            }
        })
    }
}

fn question_text(approval: &Approval) -> String {
    let is_diff = ["Write", "Edit"].contains(&approval.call.name.as_str());
    let shown = |line: &str| {
        let styled = style(line).for_stderr();
        let styled = match line.chars().next().filter(|_| is_diff) {
            Some('+') => styled.green(),
            Some('-') => styled.red(),
            Some('@') => styled.dim(),
            _ => styled,
        };
        format!("  {} {styled}\n", style("│").for_stderr().yellow())
    };
    format!(
        "\n{} wants to use {}: {}\n{}",
        agent_style(approval.run.color).for_stderr().apply_to(plain(&approval.run.name)),
        style(plain(&approval.call.name)).for_stderr().bold(),
        plain(&approval.question.why),
        plain(&details(approval)).lines().map(shown).collect::<String>()
    )
}

/// It polls, because a thread blocked in a read would outlive a cancelled question and swallow
/// the next prompt.
async fn typed_line() -> io::Result<String> {
    while rustix::io::ioctl_fionread(io::stdin())? == 0 {
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
    let mut line = [0; 4096];
    let length = rustix::io::read(io::stdin(), &mut line)?;
    Ok(String::from_utf8_lossy(&line[..length]).into_owned())
}
