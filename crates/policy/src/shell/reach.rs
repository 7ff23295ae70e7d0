//! What a command plainly needs, so that one which would fail in the sandbox is asked about before
//! any part of its line has run. The kernel, not these lists, is what confines.

use super::{Command, Script};

const NETWORK: &[&str] = &[
    "ssh",
    "scp",
    "sftp",
    "gh",
    "glab",
    "docker",
    "podman",
    "kubectl",
    "helm",
    "terraform",
    "aws",
    "gcloud",
    "az",
    "apt",
    "apt-get",
    "dnf",
    "yum",
    "apk",
    "pacman",
    "brew",
    "sudo",
    "ping",
    "dig",
    "nslookup",
    "uvx",
    "pipx",
];
const PACKAGE_MANAGERS: &[&str] = &[
    "npm", "pnpm", "yarn", "bun", "pip", "pip3", "uv", "poetry", "pipenv", "conda", "mamba",
    "cargo", "rustup", "go", "gem", "bundle", "composer", "dotnet",
];
const FETCHING: &[&str] = &[
    "install", "i", "ci", "add", "update", "upgrade", "fetch", "get", "download", "sync", "lock",
    "publish", "audit", "outdated", "require", "restore", "tidy", "dlx", "create", "view",
    "search",
];
const GIT_READS: &[&str] = &[
    "status",
    "diff",
    "log",
    "show",
    "blame",
    "grep",
    "ls-files",
    "ls-tree",
    "rev-parse",
    "rev-list",
    "cat-file",
    "describe",
    "shortlog",
    "merge-base",
    "name-rev",
    "show-ref",
    "for-each-ref",
    "diff-tree",
    "diff-index",
    "diff-files",
    "check-ignore",
    "range-diff",
    "cherry",
    "count-objects",
    "version",
    "help",
    "var",
];
/// These read with such an argument, and some with none.
const GIT_LISTINGS: &[(&str, &[&str])] = &[
    (
        "branch",
        &[
            "",
            "-a",
            "-r",
            "-v",
            "-vv",
            "--all",
            "--list",
            "--show-current",
            "--contains",
            "--merged",
        ],
    ),
    ("tag", &["", "-l", "--list", "--contains"]),
    ("remote", &["", "-v", "get-url"]),
    ("config", &["--get", "--get-all", "--list", "-l", "get", "list"]),
    ("stash", &["list", "show"]),
    ("worktree", &["list"]),
    ("reflog", &["", "show"]),
];
const READERS: &[&str] = &[
    "ls",
    "pwd",
    "cd",
    "echo",
    "printf",
    "true",
    "false",
    "test",
    "[",
    "wc",
    "which",
    "type",
    "stat",
    "du",
    "df",
    "file",
    "tree",
    "date",
    "basename",
    "dirname",
    "realpath",
    "readlink",
    "tr",
    "comm",
    "column",
    "seq",
    "sleep",
    "uname",
    "whoami",
    "id",
    "md5sum",
    "sha256sum",
    "find",
    "xargs",
    "timeout",
];

impl Script {
    /// Why the line cannot work confined, if that is plain.
    pub(crate) fn needs_outside(&self) -> Option<&'static str> {
        self.all_commands().find_map(|command| match command.program() {
            "git" if !command.is_git_read() => Some("it changes git or reaches a remote"),
            _ if command.needs_network() => Some("it needs the network"),
            _ => None,
        })
    }

    pub(crate) fn only_reads(&self) -> bool {
        let reads = |command: &Command| {
            let is_known = READERS.contains(&command.program())
                || command.is_git_read()
                || command.reads_operands();
            let acts = command.arguments().iter().any(|word| {
                ["-delete", "-exec", "-execdir", "-fprint"].contains(&word.text.as_str())
            });
            command.words.is_empty()
                || (is_known
                    && !acts
                    && !command.writes_operands()
                    && !["cp", "source", "."].contains(&command.program()))
        };
        let wrapped = self
            .commands
            .iter()
            .filter(|command| ["xargs", "timeout"].contains(&command.program()));
        let wrapped = wrapped.map(|wrapper| Command {
            assignments: Vec::new(),
            words: wrapper
                .arguments()
                .iter()
                .skip_while(|word| !word.text.starts_with(char::is_alphabetic))
                .cloned()
                .collect(),
        });
        self.unreadable.is_none()
            && !self.redirects.iter().any(|redirect| redirect.writes)
            && self.commands.iter().all(reads)
            && wrapped.into_iter().all(|command| reads(&command))
    }
}

impl Command {
    fn is_git_read(&self) -> bool {
        let plain = super::wrappers::without_git_options(self);
        let mut words =
            plain.as_ref().unwrap_or(self).arguments().iter().map(|word| word.text.as_str());
        let (subcommand, first) =
            (words.next().unwrap_or("help"), words.next().unwrap_or_default());
        let lists =
            GIT_LISTINGS.iter().any(|(name, forms)| *name == subcommand && forms.contains(&first));
        self.program() == "git" && (GIT_READS.contains(&subcommand) || lists)
    }

    fn needs_network(&self) -> bool {
        let operands: Vec<_> = self.operands().map(|word| word.text.as_str()).collect();
        let is_local = |url: &&str| {
            ["localhost", "127.0.0.1", "[::1]"]
                .iter()
                .any(|host| url.rsplit("://").next().is_some_and(|rest| rest.starts_with(host)))
        };
        match (self.program(), operands.as_slice()) {
            ("curl" | "wget", urls) => !urls.is_empty() && !urls.iter().any(is_local),
            ("yarn", []) => self.arguments().is_empty(),
            ("uv" | "python" | "python3", ["pip", verb, ..]) | ("go", ["mod", verb, ..]) => {
                FETCHING.contains(verb)
            }
            (program, [verb, ..]) if PACKAGE_MANAGERS.contains(&program) => FETCHING.contains(verb),
            (program, _) => NETWORK.contains(&program),
        }
    }
}
