//! Our own calls to git. None runs a program that the repository's configuration names.

use std::path::{Path, PathBuf};
use std::time::Duration;

use subagent_catalog::framed;
use subagent_format::wording::first_few;
use subagent_tools::Environment;
use tokio::sync::Mutex;

const DEADLINE: Duration = Duration::from_secs(300);
const SNAPSHOT_DEADLINE: Duration = Duration::from_secs(10);

const MAX_STATUS_LINES: usize = 40;
/// When we run from a git hook, these would point our calls at that hook's checkout.
const OF_ANOTHER_CHECKOUT: [&str; 7] = [
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
];
const VARIABLES: [(&str, &str); 4] = [
    ("GIT_ALLOW_PROTOCOL", ""),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("LC_ALL", "C"),
];
const SWITCHED_OFF: [(&str, &str); 5] = [
    ("core.fsmonitor", "false"),
    ("core.hooksPath", "/dev/null"),
    ("log.showSignature", "false"),
    ("submodule.recurse", "false"),
    ("color.status", "false"),
];

pub(crate) struct Git {
    environment: Environment,
    folder: PathBuf,
}

impl Git {
    pub async fn open(environment: &Environment, folder: &Path) -> Result<Git, String> {
        let mut git = Git { environment: environment.clone(), folder: folder.to_owned() };
        let variables = &mut git.environment.0;
        variables.retain(|name, _| !OF_ANOTHER_CHECKOUT.contains(&name.as_str()));
        variables.extend(VARIABLES.map(|(name, value)| (name.to_owned(), value.to_owned())));
        SWITCHED_OFF.iter().for_each(|(key, value)| git.set(key, value));

        let configured =
            git.run(&["config", "--list", "--name-only", "--show-scope", "-z"]).await?;
        let fields: Vec<_> = configured.split('\0').collect();
        let entries = fields.as_chunks().0;
        if !entries.contains(&["command", "core.fsmonitor"]) {
            return Err(
                "git 2.31 or later is needed, to keep a repository's own programs from running"
                    .to_owned(),
            );
        }
        for [scope, key] in entries {
            if !["system", "global"].contains(scope) && key.starts_with("filter.") {
                git.set(key, "");
            }
        }
        Ok(git)
    }

    /// Overrides a key for every later call.
    fn set(&mut self, key: &str, value: &str) {
        let variables = &mut self.environment.0;
        let count = variables
            .get("GIT_CONFIG_COUNT")
            .and_then(|count| count.parse().ok())
            .unwrap_or(0usize);
        variables.insert(format!("GIT_CONFIG_KEY_{count}"), key.to_owned());
        variables.insert(format!("GIT_CONFIG_VALUE_{count}"), value.to_owned());
        variables.insert("GIT_CONFIG_COUNT".to_owned(), (count + 1).to_string());
    }

    /// Its output, or what it said was wrong.
    pub async fn run(&self, arguments: &[&str]) -> Result<String, String> {
        self.environment
            .output_of("git", arguments, &self.folder, DEADLINE)
            .await
            .map_err(|why| format!("git {}: {why}", arguments[0]))
    }

    /// The same git in another checkout of the repository.
    pub fn at(&self, folder: &Path) -> Git {
        Git { environment: self.environment.clone(), folder: folder.to_owned() }
    }

    async fn snapshot(&self) -> Result<String, String> {
        let (status, log) = tokio::join!(
            self.run(&[
                "status",
                "--short",
                "--branch",
                "--no-ahead-behind",
                "--ignore-submodules=all"
            ]),
            self.run(&["log", "--max-count=5", "--format=%h %<(100,trunc)%s"]),
        );
        let mut lines = vec![first_few(status?.lines(), MAX_STATUS_LINES, "\n")];
        // A repository with no commits has no log.
        lines.extend(
            log.iter()
                .flat_map(|log| ["Latest commits:"].into_iter().chain(log.lines()))
                .map(|line| line.trim_end().to_owned()),
        );
        Ok(framed("git-status", &[], &lines.join("\n")))
    }
}

/// One snapshot serves every agent that starts before a tool may have written.
#[derive(Default)]
pub(crate) struct Snapshots(Mutex<Option<Snapshot>>);

struct Snapshot {
    folder: PathBuf,
    generation: u64,
    text: Result<String, String>,
}

impl Snapshots {
    pub async fn get(
        &self,
        environment: &Environment,
        folder: &Path,
        generation: u64,
    ) -> Result<String, String> {
        let mut last = self.0.lock().await;
        if let Some(last) =
            last.as_ref().filter(|last| last.folder == folder && last.generation == generation)
        {
            return last.text.clone();
        }
        let take = async { Git::open(environment, folder).await?.snapshot().await };
        let text = tokio::time::timeout(SNAPSHOT_DEADLINE, take)
            .await
            .unwrap_or_else(|_| Err("git status is too slow".to_owned()));
        last.insert(Snapshot { folder: folder.to_owned(), generation, text }).text.clone()
    }
}
