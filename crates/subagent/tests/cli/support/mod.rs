//! A scratch project with its own home folder and its own fake model.

mod checks;
mod machine;
pub mod tmux;
mod ways;

use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub use serde_json::{Value, json};
pub use subagent_testkit::*;

pub(crate) use self::checks::*;
pub use self::ways::*;

pub const BINARY: &str = env!("CARGO_BIN_EXE_subagent");
pub const BOTH_FORMATS: [Format; 2] = [Format::Anthropic, Format::OpenAi];
pub const ACCEPT_EDITS: &[&str] = &["--permission-mode", "acceptEdits"];
pub const BYPASS: &[&str] = &["--dangerously-skip-permissions"];

pub struct Project {
    pub api: FakeApi,
    pub root: PathBuf,
    pub home: PathBuf,
    /// Where the binary starts; the root unless a test changes it.
    pub cwd: PathBuf,
    /// Programs run as this user instead of the one that runs the tests.
    user: Option<u32>,
    variables: Vec<(String, String)>,
    _scratch: tempfile::TempDir,
}

impl Project {
    pub fn new() -> Project {
        Project::speaking(Format::Anthropic)
    }

    pub fn speaking(format: Format) -> Project {
        let scratch = tempfile::tempdir().unwrap();
        let base = scratch.path().canonicalize().unwrap();
        let (root, home) = (base.join("project"), base.join("home"));
        let api = FakeApi::start();
        let url = api.url.clone();
        let mut project = Project {
            api,
            cwd: root.clone(),
            root,
            home,
            user: None,
            variables: Vec::new(),
            _scratch: scratch,
        };
        fs::create_dir(&project.root).unwrap();
        project.config("");
        project
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("HOME", &base.join("home").to_string_lossy());
        match format {
            Format::Anthropic => {
                project.env("ANTHROPIC_BASE_URL", &url).env("ANTHROPIC_API_KEY", KEY)
            }
            Format::OpenAi => project
                .env("OPENAI_BASE_URL", &format!("{url}/v1"))
                .env("OPENAI_API_KEY", KEY)
                .env("SUBAGENT_MODEL", "openai/gpt-test"),
        };
        project
    }

    pub fn env(&mut self, name: &str, value: &str) -> &mut Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Relative to the project, or to its home folder after `~/`.
    pub fn path(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/").map_or_else(|| self.root.join(path), |rest| self.home.join(rest))
    }

    pub fn file(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn link(&self, path: &str, target: impl AsRef<Path>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
        self
    }

    pub fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn has(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    pub fn agent(&self, name: &str, keys: &str) -> &Self {
        self.agent_at(&format!(".claude/agents/{name}.md"), name, keys)
    }

    pub fn agent_at(&self, path: &str, name: &str, keys: &str) -> &Self {
        self.file(
            path,
            format!(
                "---\nname: {name}\ndescription: Use for {name} work.\n{keys}\n---\n{}\n",
                body_of(name)
            ),
        )
    }

    pub fn settings(&self, path: &str, settings: Value) -> &Self {
        self.file(path, settings.to_string())
    }

    /// Lines for `config.toml`, starting inside its `[limits]` table.
    pub fn config(&self, lines: &str) -> &Self {
        self.file(
            "~/.config/subagent/config.toml",
            format!("[limits]\nfirst_backoff = '2ms'\n{lines}\n"),
        )
    }

    /// Any program, with nothing of this process's environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(if self.user.is_some() && program.as_ref() == BINARY {
            self.path("../subagent").into()
        } else {
            program.as_ref().to_owned()
        });
        if let Some(user) = self.user {
            let owner = format!("{user}:{user}");
            assert!(
                Command::new("chown")
                    .env_clear()
                    .args(["-hR", &owner])
                    .arg(self.path(".."))
                    .status()
                    .unwrap()
                    .success()
            );
            command.uid(user).gid(user);
        }
        command.env_clear().envs(self.variables.iter().cloned()).current_dir(&self.cwd);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = self.program("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]).args(arguments);
        self.finish(git.spawn().unwrap()).exits(0).stdout.trim().to_owned()
    }

    /// Commits all files, making the project a repository if it is not one.
    pub fn commit(&self) -> &Self {
        for arguments in [
            &["init", "-q", "-b", "main"][..],
            &["add", "-A"],
            &["commit", "-qm", "Add files", "--allow-empty"],
        ] {
            self.git(arguments);
        }
        self
    }

    pub fn in_terminal(&self, arguments: &[&str]) -> rexpect::session::PtySession {
        let mut command = self.program(BINARY);
        command
            .args(arguments)
            .env("TERM", "xterm")
            .stdin(Stdio::inherit())
            .stdout(Stdio::inherit())
            .stderr(Stdio::inherit());
        rexpect::session::spawn_command(command, Some(20_000)).unwrap()
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.program(BINARY).args(arguments).spawn().unwrap()
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.finish(self.spawn(arguments))
    }

    #[track_caller]
    pub fn pipe(&self, input: &str, arguments: &[&str]) -> Outcome {
        let mut child = self.program(BINARY).args(arguments).stdin(Stdio::piped()).spawn().unwrap();
        // The binary may refuse the input before it has read all of it.
        _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        self.finish(child)
    }

    #[track_caller]
    pub fn finish(&self, child: Child) -> Outcome {
        let output = child.wait_with_output().unwrap();
        assert_eq!(self.api.violations(), [""; 0]);
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Outcome {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Has an agent with these keys make some calls, one a turn, and returns their results.
    #[track_caller]
    pub fn results_of(
        &self,
        keys: &str,
        flags: &[&str],
        calls: impl IntoIterator<Item = Step>,
    ) -> Vec<ToolOutcome> {
        self.agent("worker", keys);
        self.api.script("worker", calls.into_iter().chain([say("done")]));
        let outcome = self.run(&[&["run", "worker", "work"], flags].concat());
        assert!([0, 4].contains(&outcome.code), "{outcome:?}");
        self.api.last("worker").results()
    }

    /// The transcripts of the newest session, with the top agent's last.
    pub fn transcripts(&self) -> Vec<PathBuf> {
        let sorted = |folder: &Path| {
            let mut paths: Vec<_> =
                fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
            paths.sort();
            paths
        };
        let newest = sorted(&self.path("~/.local/state/subagent/runs")).pop().unwrap();
        sorted(&newest)
            .into_iter()
            .filter(|path| path.extension().is_some_and(|ending| ending == "jsonl"))
            .collect()
    }
}
