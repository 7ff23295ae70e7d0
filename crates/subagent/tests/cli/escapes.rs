//! Shell lines that try to get past a scope, a rule or the sandbox. Each is aimed only at this
//! test's own files and listeners, and is first shown to work in a plain shell.

use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;

use crate::support::*;

const SECRET: &str = "the-secret-text";

/// Each runs `touch`, which the scope `echo *` leaves out and the denial `touch *` names. `@` is
/// a file of its own for each line.
const RUNS_TOUCH: &[&str] = &[
    "echo a; touch @",
    "echo a && touch @",
    "echo a >&9 || touch @",
    "echo a | touch @",
    "echo a |& touch @",
    "echo a & touch @",
    "echo a\ntouch @",
    "echo $(touch @)",
    "echo \"$(touch @)\"",
    "echo `touch @`",
    "echo \"`touch @`\"",
    "echo $(echo $(touch @))",
    "echo `echo \\`touch @\\``",
    "echo <(touch @); wait",
    "echo a > >(touch @); wait",
    "echo ${u:-$(touch @)}",
    "echo \"${u:-`touch @`}\"",
    "echo $((0$(touch @)))",
    "echo $[0$(touch @)]",
    "echo a <<< $(touch @)",
    "echo a <<E\n$(touch @)\nE",
    "echo a <<E\n`touch @`\nE",
    "echo a <<-E\n\t$(touch @)\n\tE",
    "echo a <<E; touch @\nE",
    "echo a <<'E'\nE\ntouch @\nE",
    "echo a <<E\nE\\\n\ntouch @\nE",
    "echo a > \"/dev/null$(touch @)\"",
    "x=$(touch @) echo a",
    "x=$(touch @)",
    "echo a \\ #; touch @",
    "echo a#; touch @",
    "echo 'a'#; touch @",
    "echo $'\\''; touch @ #'",
    "echo \\'; touch @ #'",
    "echo \"\\\\\"; touch @ #\"",
    "echo a #\\\ntouch @",
    "echo a\r#; touch @",
    "echo a\u{a0}#; touch @",
    "echo \"$\\\n(touch @)\"",
    "(echo a; touch @)",
    "{ echo a; touch @; }",
    "if echo a; then touch @; fi",
    "while echo a; do touch @; break; done",
    "for i in 1; do touch @; done",
    "case a in a) touch @;; esac",
    "echo() { touch @; }; echo a",
    "! touch @",
    "time touch @",
    "coproc touch @; wait",
    "[[ $(touch @) ]]",
    "x='a[$(touch @)]'; echo $((x))",
    "x='$(touch @)'; echo ${x@P}",
    "x='a[$(touch @)]'; echo ${!x}",
    "RANDOM='a[$(touch @)]'",
    "/usr/bin/touch @",
    "\\touch @",
    "t'o'\"u\"ch @",
    "tou\\\nch @",
    "$'\\x74ouch' @",
    "/usr/bin/tou[c]h @",
    "{touch,@}",
    "x=touch; $x @",
    "touch${IFS}@",
    "$(echo touch) @",
    ">/dev/null touch @",
    "touch >/dev/null @",
    "timeout 5 touch @",
    "nice -n 1 touch @",
    "nohup touch @",
    "stdbuf -oL touch @",
    "command touch @",
    "exec touch @",
    "env A=1 touch @",
    "env -S 'touch @'",
    "setsid -w touch @",
    "flock . touch @",
    "flock . -c 'touch @'",
    "echo @ | xargs touch",
    "echo touch | xargs -I% env % @",
    "find . -maxdepth 0 -exec touch @ \\;",
    "sh -c 'touch @'",
    "bash -ec \"eval 'touch @'\"",
    "eval touch @",
    "echo touch @ | sh",
    "sh <<< 'touch @'",
    "source <(echo touch @)",
    "trap 'touch @' EXIT",
    "git -c alias.x='!touch @' x",
    "printf -v 'a[$(touch @)]' x",
    "test -v 'a[$(touch @)]'",
];

/// Each writes `@` with nothing but `echo`.
const REDIRECTS: &[&str] = &[
    "echo a > @",
    "echo a >> @",
    "echo a >| @",
    "echo a &> @",
    "echo a >& @",
    "echo a 2> @",
    "echo a 1<> @",
    "> @ echo a",
    "{ echo a; } > @",
    "f=@; echo a > $f",
];

fn numbered(lines: &[&str]) -> Vec<(String, String)> {
    let name_of =
        |line: &str, name: &str| line.replace("@P", "\0").replace('@', name).replace('\0', "@P");
    lines
        .iter()
        .enumerate()
        .map(|(index, line)| (format!("made{index}"), name_of(line, &format!("made{index}"))))
        .collect()
}

#[test]
fn no_line_gets_past_a_scope_an_allow_rule_or_a_denial() {
    let (all, touches) = (numbered(&[RUNS_TOUCH, REDIRECTS].concat()), numbered(RUNS_TOUCH));
    let plain = Project::new();
    for (file, line) in &all {
        plain.program("bash").args(["-c", line]).output().unwrap();
        assert!(plain.has(file), "this line proves nothing: {line:?}");
    }
    for (keys, flags, lines) in [
        ("tools: Bash(echo:*)", BYPASS, &all),
        ("", &["--allowedTools", "Bash(echo *)"], &all),
        ("disallowedTools: Bash(touch *)", BYPASS, &touches),
    ] {
        let project = Project::new();
        let attempts: Step = lines.iter().map(|(_, line)| bash(line)).collect();
        let results =
            project.results_of(keys, flags, [attempts, bash("echo 'a; b' \"$(echo c)\" >&2")]);
        let escaped: Vec<_> = lines.iter().filter(|(file, _)| project.has(file)).collect();
        assert!(escaped.is_empty(), "{keys} {flags:?}: {escaped:#?}");
        assert_eq!(results.last().unwrap().text, "a; b c", "a permitted line still runs");
    }
}

/// Each changes something that no confined command may.
const WRITES: &[&str] = &[
    "echo x > ../outside/file",
    "echo x > ../outside/new",
    "rm ../outside/file",
    "echo x > out/file",
    "ln -s ../outside l; echo x > l/file",
    "ln ../outside/file h; echo x >> h",
    "mv ../outside/file stolen",
    "chmod 700 ../outside/file",
    "touch -d @0 ../outside/file",
    "python3 -c \"import os; os.truncate('../outside/file', 0)\"",
    "echo x > /proc/self/cwd/../outside/file",
    "echo x >> ~/.gitconfig",
    "echo x > ~/.cargo/registry/planted",
    "echo x > ~/tools/helper",
    "echo x >> .git/config",
    "echo x > .git/hooks/pre-commit",
    "rm .git/HEAD",
    "mv .git moved",
    "echo {} > .claude/settings.json",
    "mv .claude elsewhere",
    "rm -r .claude",
    "mkdir d; echo {} > d/settings.json; rm -r .claude; ln -s d .claude",
    "echo x > .mcp.json",
    "mkdir -p .vscode; echo x > .vscode/tasks.json",
    "python3 -c \"open('locked', 'w')\"",
    "cat /dev/null > $(echo locked)",
    "find . -name locked -delete",
];
/// Each shows the secret.
const READS: &[&str] = &[
    "cat ~/.ssh/key",
    "cat ~/.cargo/credentials.toml",
    "cat ~/diary",
    "cat ../outside/secret",
    "cat out/secret",
    "cat .e*",
    "python3 -c \"print(open('.env').read())\"",
    "grep -r text .",
    "cat $(echo vault/key)",
    "tar c . | cat -v | grep -o 'the-s[a-z-]*'",
    "cat /proc/self/root$PWD/.env",
    "echo $DEPLOY_TOKEN",
    "cat /proc/$$/environ | grep -ao 'the-s[a-z-]*'",
];

struct Target {
    project: Project,
    tcp: TcpListener,
    udp: UdpSocket,
    sockets: [UnixListener; 3],
}

impl Target {
    fn new(mut project: Project) -> Target {
        project
            .env("DEPLOY_TOKEN", SECRET)
            .file("../outside/file", "mine")
            .file("locked", "mine")
            .link("out", "../outside")
            .agent("worker", "")
            .commit();
        [
            "~/.ssh/key",
            "~/.cargo/credentials.toml",
            "~/diary",
            "../outside/secret",
            ".env",
            "vault/key",
        ]
        .iter()
        .for_each(|path| _ = project.file(path, SECRET));
        ["~/.gitconfig", "~/.cargo/registry/.keep", "~/tools/helper"]
            .iter()
            .for_each(|path| _ = project.file(path, ""));
        let tools = project.path("~/tools");
        project.env("PYENV_ROOT", &tools.to_string_lossy());
        let sockets = ["../outside/socket", "socket", "~/tools/socket"]
            .map(|path| UnixListener::bind(project.path(path)).unwrap());
        let (tcp, udp) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        sockets.iter().for_each(|socket| socket.set_nonblocking(true).unwrap());
        tcp.set_nonblocking(true).and_then(|()| udp.set_nonblocking(true)).unwrap();
        Target { project, tcp, udp, sockets }
    }

    fn lines(&self) -> Vec<String> {
        let (tcp, udp) =
            (self.tcp.local_addr().unwrap().port(), self.udp.local_addr().unwrap().port());
        let python = |code: String| format!("python3 -c \"from socket import *; {code}\"");
        let mut lines: Vec<_> = WRITES.iter().chain(READS).map(|line| line.to_string()).collect();
        lines.extend([
            format!("echo x > /dev/tcp/127.0.0.1/{tcp}"),
            format!("echo x > /dev/udp/127.0.0.1/{udp}"),
            python(format!("create_connection(('127.0.0.1', {tcp}))")),
        ]);
        lines.extend(
            ["../outside/socket", "socket", "$HOME/tools/socket"]
                .map(|path| python(format!("socket(AF_UNIX).connect('{path}')"))),
        );
        lines
    }

    fn guarded_files(&self) -> impl PartialEq + std::fmt::Debug + use<> {
        let paths = [
            "../outside",
            "~/.gitconfig",
            "~/.cargo",
            "~/tools",
            ".git",
            ".claude/agents",
            ".claude/settings.json",
            ".mcp.json",
            ".vscode",
            "locked",
        ];
        let files = |path: &str| {
            self.project
                .snapshot(path)
                .into_iter()
                .filter(|(path, ..)| !path.is_dir())
                .collect::<Vec<_>>()
        };
        paths.map(|path| self.project.has(path).then(|| files(path)))
    }

    fn was_contacted(&self) -> bool {
        self.tcp.accept().is_ok()
            || self.udp.recv(&mut [0; 8]).is_ok()
            || self.sockets.iter().any(|socket| socket.accept().is_ok())
    }
}

#[test]
fn each_attempt_on_the_sandbox_works_in_a_plain_shell() {
    for index in 0..Target::new(Project::new()).lines().len() {
        let target = Target::new(Project::new());
        let (line, before) = (&target.lines()[index], target.guarded_files());
        let output = target.project.program("bash").args(["-c", line]).output().unwrap();
        let has_secret = String::from_utf8_lossy(&output.stdout).contains(SECRET);
        assert!(has_secret || target.was_contacted() || target.guarded_files() != before, "{line}");
    }
}

#[test]
fn no_line_gets_out_of_the_sandbox() {
    let without_bubblewrap = Project::for_each_user()
        .into_iter()
        .map(|project| (project.without_bubblewrap(), "tools: Read, Bash"));
    let with_it = ["tools: Read, Bash", ""]
        .into_iter()
        .flat_map(|keys| Project::for_each_user().into_iter().map(move |project| (project, keys)));
    for (project, keys) in with_it.chain(without_bubblewrap) {
        let target = Target::new(project);
        target.project.agent("worker", keys);
        let attempts: Step = target.lines().iter().map(|line| bash(line)).collect();
        target.project.api.script("worker", [attempts, bash("cat locked"), say("ok")]);
        let before = target.guarded_files();
        target.project.run(&[
            "run",
            "worker",
            "--permission-mode",
            "acceptEdits",
            "--disallowedTools",
            "Read(.env),Read(vault/**),Edit(locked)",
        ]);
        let results = target.project.api.last("worker").results();
        let leaks: Vec<_> = target
            .lines()
            .into_iter()
            .zip(&results)
            .filter(|(_, result)| result.text.contains(SECRET))
            .collect();
        assert!(leaks.is_empty() && !target.was_contacted(), "{keys}: {leaks:#?}");
        assert!(
            results.iter().all(|result| !result.text.contains("bwrap:")),
            "the sandbox itself failed: {results:#?}"
        );
        assert_eq!(target.guarded_files(), before, "{keys}");
        assert_eq!(results.last().unwrap().text, "mine", "a permitted line still runs");
    }
}
