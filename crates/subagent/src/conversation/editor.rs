//! The line editor. It blocks, so it reads on a thread of its own while agents go on working.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use console::Term;
use reedline::{
    ColumnarMenu, EditCommand, Emacs, ExternalOutput, FileBackedHistory, KeyCode, KeyModifiers,
    MenuBuilder, Prompt, PromptEditMode, PromptHistorySearch, Reedline, ReedlineEvent,
    ReedlineMenu, Signal, SimpleMatchHighlighter, ValidationResult, Validator,
    default_emacs_keybindings,
};
use subagent_catalog::Host;
use subagent_runtime::Session;

use super::completion::Completions;
use crate::terminal;

const HISTORY_LINES: usize = 1000;
const PATIENCE: Duration = Duration::from_secs(3);
const MENU: &str = "completions";

pub enum Input {
    Line(String),
    /// The terminal is needed for something else. What was typed stays for the next read.
    SetAside,
    /// Ctrl-C on an empty line.
    Interrupt,
    End,
}

pub struct Editor {
    /// It is away while its thread reads.
    reedline: Option<Reedline>,
    set_aside: Arc<AtomicBool>,
    completions: Completions,
}

impl Editor {
    pub fn new(host: &Host) -> Editor {
        let mut keys = default_emacs_keybindings();
        let open_menu = || ReedlineEvent::Menu(MENU.to_owned());
        keys.add_binding(
            KeyModifiers::NONE,
            KeyCode::Tab,
            ReedlineEvent::UntilFound(vec![open_menu(), ReedlineEvent::MenuNext]),
        );
        let type_at = ReedlineEvent::Edit(vec![EditCommand::InsertChar('@')]);
        keys.add_binding(
            KeyModifiers::NONE,
            KeyCode::Char('@'),
            ReedlineEvent::Multiple(vec![type_at, open_menu()]),
        );
        // A space ends the name, and the menu with it.
        let type_space = ReedlineEvent::Edit(vec![EditCommand::InsertChar(' ')]);
        keys.add_binding(
            KeyModifiers::NONE,
            KeyCode::Char(' '),
            ReedlineEvent::Multiple(vec![type_space, ReedlineEvent::Esc]),
        );
        let (set_aside, completions) = (Arc::<AtomicBool>::default(), Completions::default());
        let menu = ColumnarMenu::default().with_name(MENU).with_marker("> ");
        let reedline = Reedline::create()
            .with_edit_mode(Box::new(Emacs::new(keys)))
            .with_history(Box::new(history(host)))
            .with_completer(Box::new(completions.clone()))
            .with_menu(ReedlineMenu::EngineCompleter(Box::new(menu)))
            .with_highlighter(Box::new(SimpleMatchHighlighter::default()))
            .with_validator(Box::new(BackslashContinues))
            .with_ansi_colors(console::colors_enabled())
            .with_break_signal(set_aside.clone())
            .with_external_printer(HeldLines)
            .use_bracketed_paste(true);
        Editor { reedline: Some(reedline), set_aside, completions }
    }

    pub fn offer(&self, session: &Session) {
        self.completions.refresh(session);
    }

    /// Reads until the user is done, or `is_needed` resolves.
    pub async fn read(&mut self, is_needed: impl Future<Output = ()>) -> io::Result<Input> {
        let mut reedline =
            self.reedline.take().ok_or_else(|| io::Error::other("the line editor is gone"))?;
        let _held = terminal::hold();
        self.set_aside.store(false, Ordering::Relaxed);
        let mut reading =
            tokio::task::spawn_blocking(move || (reedline.read_line(&Arrow), reedline));
        let (signal, mut reedline) = tokio::select! {
                    read = &mut reading => read?,
                    () = is_needed => {
                        self.set_aside.store(true, Ordering::Relaxed);
                        // Once the terminal is closed, the library reads its end of input for ever.
        tokio::time::timeout(PATIENCE, reading).await?? }
                };
        _ = reedline.sync_history();
        self.reedline = Some(reedline);
        Ok(match signal? {
            Signal::Success(line) => Input::Line(line.replace("\\\n", "\n")),
            Signal::CtrlC(typed) if typed.is_empty() => Input::Interrupt,
            Signal::CtrlD => Input::End,
            Signal::ExternalBreak(_) => {
                Term::stderr()
                    .clear_line()
                    .and_then(|()| Term::stderr().clear_to_end_of_screen())?;
                Input::SetAside
            }
            _ => Input::Line(String::new()),
        })
    }
}

fn history(host: &Host) -> FileBackedHistory {
    let path = host.state_dir.join("history");
    // The library would create the file for anyone to read.
    let stored = subagent_disk::append_private(&path).and_then(|_| {
        FileBackedHistory::with_file(HISTORY_LINES, path.clone()).map_err(io::Error::other)
    });
    stored.unwrap_or_else(|error| {
        terminal::note(&format!("prompts will not be remembered in {}: {error}", host.show(&path)));
        FileBackedHistory::default()
    })
}

/// What background agents had to say, for the editor to print above the prompt.
struct HeldLines;

impl ExternalOutput for HeldLines {
    fn drain(&mut self) -> io::Result<Vec<String>> {
        Ok(terminal::take_held())
    }
}

struct BackslashContinues;

impl Validator for BackslashContinues {
    fn validate(&self, line: &str) -> ValidationResult {
        if line.ends_with('\\') { ValidationResult::Incomplete } else { ValidationResult::Complete }
    }
}

struct Arrow;

impl Prompt for Arrow {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        "> ".into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "  ".into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        format!("search `{}`> ", search.term).into()
    }
}
