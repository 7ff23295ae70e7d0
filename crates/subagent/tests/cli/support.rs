//! A scratch project with its own home folder and its own fake model.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use serde_json::{Value, json};
pub use subagent_testkit::*;

pub const BINARY: &str = env!("CARGO_BIN_EXE_subagent");
pub const BOTH_FORMATS: [Format; 2] = [Format::Anthropic, Format::OpenAi];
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

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Asserts that a text holds each of some pieces.
macro_rules! assert_has {
    ($text:expr, $($piece:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(assert!(text.contains(&*$piece), "expected {:?} in:\n{text}", $piece);)+
    }};
}

macro_rules! assert_lacks {
    ($text:expr, $($piece:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(assert!(!text.contains(&*$piece), "did not expect {:?} in:\n{text}", $piece);)+
    }};
}
pub(crate) use {assert_has, assert_lacks};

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

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Outcome {
        assert_eq!(self.code, code, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub fn errors(results: &[ToolOutcome]) -> Vec<bool> {
    results.iter().map(|result| result.is_error).collect()
}

#[track_caller]
pub fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !is_so() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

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

    /// The processes that were started with this project's environment, and still run.
    pub fn processes(&self) -> Vec<String> {
        let mark = format!("HOME={}\0", self.home.display());
        let is_ours = |folder: &PathBuf| {
            fs::read(folder.join("environ"))
                .is_ok_and(|environ| String::from_utf8_lossy(&environ).contains(&mark))
        };
        let folders = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path());
        folders
            .filter(is_ours)
            .filter_map(|folder| fs::read_to_string(folder.join("cmdline")).ok())
            .collect()
    }

    #[track_caller]
    pub fn assert_no_process_is_left(&self) {
        wait_until("no process is left", || self.processes().is_empty());
    }
}

impl Project {
    /// One for the user who runs the tests and, if that is root, one for an ordinary user too.
    pub fn for_each_user() -> Vec<Project> {
        const NOBODY: u32 = 65534;
        let ordinary = rustix::process::geteuid().is_root().then(|| {
            let project = Project { user: Some(NOBODY), ..Project::new() };
            // The build folder may be closed to that user.
            assert!(
                Command::new("cp")
                    .env_clear()
                    .arg(BINARY)
                    .arg(project.path("../subagent"))
                    .status()
                    .unwrap()
                    .success()
            );
            project
        });
        [Project::new()].into_iter().chain(ordinary).collect()
    }

    pub fn is_ordinary_user(&self) -> bool {
        self.user.is_some()
    }

    /// Leaves `bwrap` off PATH, and everything else on it.
    pub fn without_bubblewrap(mut self) -> Project {
        for program in fs::read_dir("/usr/bin")
            .unwrap()
            .map(|entry| entry.unwrap())
            .filter(|program| program.file_name() != "bwrap")
        {
            self.link(&format!("../bin/{}", program.file_name().display()), program.path());
        }
        let folder = self.home.with_file_name("bin");
        self.env("PATH", &folder.to_string_lossy());
        self
    }

    /// Every path below a folder, with its mode, time and bytes.
    pub fn snapshot(&self, folder: &str) -> Vec<(PathBuf, u32, i64, Vec<u8>)> {
        let (mut found, mut pending) = (Vec::new(), vec![self.path(folder)]);
        while let Some(path) = pending.pop() {
            let metadata = path.symlink_metadata().unwrap();
            if metadata.is_dir() {
                pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            }
            let bytes = if metadata.is_file() { fs::read(&path).unwrap() } else { Vec::new() };
            found.push((path, metadata.mode(), metadata.mtime(), bytes));
        }
        found.sort();
        found
    }
}
