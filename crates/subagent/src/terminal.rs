//! All writing to stdout and stderr. Text from a model or a file stays text here.

use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, OnceLock};

use console::{Style, Term, style};
use indicatif::{MultiProgress, ProgressDrawTarget};
use parking_lot::Mutex;
use subagent_format::Color;
use tokio::sync::Notify;

use crate::exit::Failure;
use crate::text::plain;

/// The live lines at the bottom of a terminal. Other output goes above them.
pub static LIVE: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// While the user types, other output waits here, each line with the function that will write it.
static HELD: Mutex<Option<Vec<HeldLine>>> = Mutex::new(None);
type HeldLine = (fn(&str), String);

static STDOUT_ERROR: OnceLock<io::Error> = OnceLock::new();
static STDOUT_FAILED: Notify = Notify::const_new();

pub fn agent_style(color: Option<Color>) -> Style {
    let style = Style::new().bold();
    match color {
        None => style,
        Some(Color::Red) => style.red(),
        Some(Color::Blue) => style.blue(),
        Some(Color::Green) => style.green(),
        Some(Color::Yellow) => style.yellow(),
        Some(Color::Purple) => style.magenta(),
        Some(Color::Orange) => style.color256(208),
        Some(Color::Pink) => style.color256(212),
        Some(Color::Cyan) => style.cyan(),
    }
}

/// Writes a line that is already safe to stdout.
pub fn print(line: &str) {
    if !is_held_back(print, line)
        && STDOUT_ERROR.get().is_none()
        && let Err(error) =
            above_live_lines(|| io::stdout().write_all(format!("{line}\n").as_bytes()))
    {
        _ = STDOUT_ERROR.set(error);
        STDOUT_FAILED.notify_one();
    }
}

/// JSON escapes the low control characters, but not those above ASCII.
pub fn print_json(value: &serde_json::Value) {
    let text = value.to_string();
    let is_high_control = |c: char| ('\u{7f}'..='\u{9f}').contains(&c);
    if !text.contains(is_high_control) {
        return print(&text);
    }
    let escape =
        |c: char| if is_high_control(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    print(&text.chars().map(escape).collect::<String>());
}

pub async fn stdout_failed() {
    STDOUT_FAILED.notified().await;
}

pub fn flush_stdout() -> Result<(), Failure> {
    match STDOUT_ERROR.get() {
        Some(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Failure::failed(
            "stdout was closed before all output was written; read the pipe to its end, or redirect to a file",
        )),
        Some(error) => Err(Failure::failed(format!("cannot write to stdout: {error}"))),
        None => Ok(()),
    }
}

/// Writes a line that is already safe to stderr. If that fails, there is nowhere to say so.
pub fn eprint(line: &str) {
    if !is_held_back(eprint, line) {
        _ = above_live_lines(|| io::stderr().write_all(format!("{line}\n").as_bytes()));
    }
}

fn above_live_lines(write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    // The library panics if it cannot redraw, as on a terminal that has been closed.
    if LIVE.is_hidden() || !io::stderr().is_terminal() { write() } else { LIVE.suspend(write) }
}

fn is_held_back(write: fn(&str), line: &str) -> bool {
    HELD.lock().as_mut().map(|held| held.push((write, line.to_owned()))).is_some()
}

/// Keeps the live lines and all other output off the terminal for as long as it lasts.
pub struct Hold(());

pub fn hold() -> Hold {
    _ = LIVE.clear();
    LIVE.set_draw_target(ProgressDrawTarget::hidden());
    HELD.lock().get_or_insert_default();
    Hold(())
}

pub fn take_held() -> Vec<String> {
    HELD.lock().iter_mut().flat_map(std::mem::take).map(|(_, line)| line).collect()
}

impl Hold {
    /// Writes text that is already safe to stderr.
    pub fn write(&self, text: &str) {
        _ = io::stderr().write_all(text.as_bytes());
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let held = HELD.lock().take();
        held.into_iter().flatten().for_each(|(write, line)| write(&line));
        LIVE.set_draw_target(ProgressDrawTarget::stderr());
    }
}

pub fn columns() -> usize {
    Term::stdout().size_checked().map_or(120, |(_, columns)| columns.into())
}

pub fn error(message: &str) {
    eprint(&format!("{} {}", style("error:").for_stderr().red().bold(), plain(message)));
}

pub fn note(message: &str) {
    eprint(&format!("{} {}", style("note:").for_stderr().yellow().bold(), plain(message)));
}
