//! A real terminal, which answers the line editor's queries and shows what a user would see.

use std::time::{Duration, Instant};

use crate::support::*;

pub struct Terminal<'a>(&'a Project);

impl Terminal<'_> {
    pub fn open<'a>(project: &'a Project, columns: u16, arguments: &[&str]) -> Terminal<'a> {
        let terminal = Terminal(project);
        // The shell keeps the pane open, and lets Ctrl-C reach the binary alone.
        let script = r#"trap : INT; "$0" "$@"; echo "exited with $?"; sleep 60"#;
        let size = [
            "new-session",
            "-d",
            "-x",
            &columns.to_string(),
            "-y",
            "50",
            "sh",
            "-c",
            script,
            BINARY,
        ];
        terminal.tmux(&[&size, arguments].concat());
        terminal
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        let mut tmux = self.0.program("tmux");
        tmux.env("LANG", "C.UTF-8")
            .args(["-f", "/dev/null", "-S"])
            .arg(self.0.path("../tmux"))
            .args(arguments);
        String::from_utf8(tmux.output().unwrap().stdout).unwrap()
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-S", "-500"]).trim_end().to_owned()
    }

    pub fn screen_with_styles(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-e"])
    }

    #[track_caller]
    fn wait(&self, what: &str, is_so: impl Fn(&str) -> bool) -> &Self {
        let deadline = Instant::now() + Duration::from_secs(20);
        while !is_so(&self.screen()) {
            assert!(Instant::now() < deadline, "never saw {what:?} in:\n{}", self.screen());
            std::thread::sleep(Duration::from_millis(20));
        }
        self
    }

    #[track_caller]
    pub fn sees(&self, text: &str) -> &Self {
        self.wait(text, |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn ends_with(&self, text: &str) -> &Self {
        self.wait(text, |screen| screen.ends_with(text))
    }

    /// Each is a key's name in tmux, or else text.
    pub fn press(&self, keys: &[&str]) -> &Self {
        self.tmux(&[&["send-keys", "--"], keys].concat());
        self
    }

    /// Waits for an empty prompt, and sends a line.
    #[track_caller]
    pub fn enter(&self, line: &str) -> &Self {
        self.ends_with("\n>").press(&[line]).sees(line).press(&["Enter"])
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
        if !std::thread::panicking() {
            self.0.assert_no_process_is_left();
        }
    }
}
