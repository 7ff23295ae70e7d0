//! A throwaway copy of the project for one task. It is the same from run to run, in its path, its
//! times and its commit, so that the task's requests are the same and their replies can be cached.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use subagent_catalog::Catalog;
use subagent_runtime::Report;
use subagent_tools::Environment;

const HOOKS: &str = ".claude/hooks";
const GIT_DEADLINE: Duration = Duration::from_secs(300);

pub struct Scratch {
    root: PathBuf,
    /// The copy of the working directory.
    pub cwd: PathBuf,
    git: Environment,
    /// The tree that the task started from.
    start: String,
    _lock: File,
}

impl Scratch {
    pub async fn copy(
        catalog: &Catalog,
        case: &str,
        files: &BTreeMap<PathBuf, String>,
    ) -> Result<Scratch, String> {
        let host = &catalog.host;
        if host.home.starts_with(&host.project) {
            return Err("this folder holds your home folder; run the tests in a project".to_owned());
        }
        let mut hasher = DefaultHasher::new();
        (&host.project, case).hash(&mut hasher);
        let root = host.cache_dir.join(format!("tasks/{:016x}", hasher.finish()));
        let lock = subagent_disk::append_private(&root.with_extension("lock"))
            .map_err(|error| error.to_string())?;
        lock.try_lock().map_err(|_| "another `subagent test` is running this task")?;
        let fixed = [
            ("NAME", "subagent"),
            ("EMAIL", "subagent@example.invalid"),
            ("DATE", "2020-01-01T00:00:00Z"),
        ];
        let identity = ["AUTHOR", "COMMITTER"].into_iter().flat_map(|role| {
            fixed.map(|(part, value)| (format!("GIT_{role}_{part}"), value.to_owned()))
        });
        let path =
            host.variables.get_key_value("PATH").map(|(name, value)| (name.clone(), value.clone()));
        let git = Environment(
            identity
                .chain(path)
                .chain([("GIT_CONFIG_NOSYSTEM".to_owned(), "1".to_owned())])
                .collect(),
        );
        let cwd = root
            .iter()
            .chain(host.cwd.strip_prefix(&host.project).unwrap_or(Path::new("")))
            .collect();
        let mut scratch = Scratch { root, cwd, git, start: String::new(), _lock: lock };

        copy_tree(&host.project, &scratch.root)
            .and_then(|()| fs::create_dir_all(&scratch.cwd))
            .map_err(|error| error.to_string())?;
        for arguments in [
            &["init", "-q", "-b", "main"][..],
            &["add", "-A"],
            &["commit", "-qm", "The project", "--allow-empty"],
        ] {
            scratch.git(&scratch.root, arguments).await?;
        }
        for (file, text) in files {
            let path = scratch.cwd.join(file);
            if subagent_disk::resolve(&path) != path {
                return Err(format!("{} is behind a link", file.display()));
            }
            subagent_disk::write_atomically(&path, text.as_bytes())
                .map_err(|error| error.to_string())?;
        }
        scratch.start = scratch.tree_of(&scratch.root).await?;
        Ok(scratch)
    }

    async fn git(&self, folder: &Path, arguments: &[&str]) -> Result<String, String> {
        self.git
            .output_of("git", arguments, folder, GIT_DEADLINE)
            .await
            .map_err(|why| format!("git {}: {why}", arguments[0]))
    }

    /// The files as they are now, as a git tree. The index is left as it was.
    async fn tree_of(&self, checkout: &Path) -> Result<String, String> {
        self.git(checkout, &["add", "-A"]).await?;
        let tree = self.git(checkout, &["write-tree"]).await?;
        self.git(checkout, &["reset", "-q"]).await?;
        Ok(tree.trim().to_owned())
    }

    /// The files that the run changed by any means, relative to the working directory.
    pub async fn changes(&self, report: &Report) -> Result<BTreeSet<String>, String> {
        let (checkout, start) = report
            .worktree
            .as_ref()
            .map_or((&self.root, &self.start), |kept| (&kept.path, &kept.base));
        let names = self
            .git(
                &self.root,
                &["diff-tree", "-r", "-z", "--name-only", start, &self.tree_of(checkout).await?],
            )
            .await?;
        let relative = |name: &str| {
            self.root
                .join(name)
                .strip_prefix(&self.cwd)
                .map_or(format!("/{name}"), |below| below.display().to_string())
        };
        Ok(names.split_terminator('\0').map(relative).collect())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.root);
    }
}

/// Leaves out git's folder, what git ignores, and the tests themselves, which hold the answers.
fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    _ = fs::remove_dir_all(to);
    let mut walk = ignore::WalkBuilder::new(from);
    walk.hidden(false).require_git(false).filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        name != ".git" && !name.ends_with(".test.yaml") && !name.ends_with(".test.yml")
    });
    copy_entries(walk.build(), from, to)?;
    // Hooks run in the copy, and their scripts are often kept out of git.
    if from.join(HOOKS).is_dir() && subagent_disk::resolve(&to.join(HOOKS)) == to.join(HOOKS) {
        _ = fs::remove_dir_all(to.join(HOOKS));
        copy_entries(
            ignore::WalkBuilder::new(from.join(HOOKS)).standard_filters(false).build(),
            from,
            to,
        )?;
    }
    Ok(())
}

fn copy_entries(walk: ignore::Walk, from: &Path, to: &Path) -> io::Result<()> {
    for entry in walk {
        let entry = entry.map_err(io::Error::other)?;
        let copy = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        match entry.file_type() {
            Some(kind) if kind.is_dir() => fs::create_dir_all(copy)?,
            Some(kind) if kind.is_symlink() => {
                // A link into the project must lead into the copy.
                let real = subagent_disk::resolve(entry.path());
                let target = match (fs::read_link(entry.path())?, real.strip_prefix(from)) {
                    (written, Ok(inside)) if written.is_absolute() => to.join(inside),
                    (written, _) => written,
                };
                std::os::unix::fs::symlink(target, copy)?
            }
            Some(kind) if kind.is_file() => {
                fs::copy(entry.path(), &copy)?;
                File::open(copy)?.set_modified(UNIX_EPOCH + Duration::from_secs(1_600_000_000))?;
            }
            _ => {}
        }
    }
    Ok(())
}
