//! Starting one agent in each way that a user or a model can.

use super::*;

/// The four ways in which an agent can be started.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Way {
    Named,
    AsMain,
    Foreground,
    Background,
}

pub const EVERY_WAY: [Way; 4] = [Way::Named, Way::AsMain, Way::Foreground, Way::Background];

impl Project {
    /// Starts `worker` in that way, and returns its own entry of the JSON result.
    #[track_caller]
    pub fn start_worker(&self, way: Way, flags: &[&str]) -> Value {
        self.api.script(
            "main",
            [
                delegate("worker", "work").with("run_in_background", way == Way::Background),
                say("ok"),
            ],
        );
        let start: &[&str] = match way {
            Way::Named => &["run", "worker", "work"],
            Way::AsMain => &["--agent", "worker", "-p", "work"],
            Way::Foreground | Way::Background => &["-p", "go"],
        };
        let result = self.run(&[start, &["--output-format", "json"], flags].concat()).json();
        if matches!(way, Way::Named | Way::AsMain) {
            result
        } else {
            result["subagents"][0].clone()
        }
    }
}
