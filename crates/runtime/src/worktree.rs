//! Worktrees for isolated agents. They isolate or fail, and only one with nothing in it is removed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use subagent_catalog::Host;
use subagent_disk::Stamp;
use subagent_policy::Places;
use subagent_tools::Environment;

use crate::git::Git;
use crate::supervisor::Supervisor;

/// Another process may be changing git's list of worktrees at the same moment.
const ATTEMPTS: u32 = 5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KeptWorktree {
    pub path: PathBuf,
    pub branch: String,
    /// The commit that it started from.
    pub base: String,
}

impl KeptWorktree {
    /// Commits that are on no branch are never lost; files that are not committed only with `discards_files`.
    pub async fn check_removable(&self, host: &Host, discards_files: bool) -> Result<(), String> {
        let git = Git::open(&Environment(host.variables.clone()), &self.path).await?;
        if git
            .run(&["for-each-ref", "--count=1", "--contains", "HEAD", "refs/heads"])
            .await?
            .is_empty()
        {
            return Err("it has commits that are on no branch".to_owned());
        }
        if !discards_files
            && !git
                .run(&["status", "--porcelain", "--ignored", "--untracked-files=all"])
                .await?
                .is_empty()
        {
            return Err("it has files that are not committed; --force discards them".to_owned());
        }
        Ok(())
    }

    /// Removes the folder, and the branch if it is merged.
    pub async fn remove(&self, host: &Host, discards_files: bool) -> Result<(), String> {
        self.check_removable(host, discards_files).await?;
        let git = Git::open(&Environment(host.variables.clone()), &self.path).await?;
        let common = git.run(&["rev-parse", "--path-format=absolute", "--git-common-dir"]).await?;
        let git = git.at(Path::new(common.trim()));
        git.run(&["worktree", "remove", "--force", "--", &self.path.to_string_lossy()]).await?;
        // Git refuses this for a branch that is not merged.
        _ = git.run(&["branch", "--delete", "--", &self.branch]).await;
        Ok(())
    }
}

pub(crate) struct Worktree {
    pub kept: KeptWorktree,
    pub main_checkout: PathBuf,
    /// Git in the checkout that it was made from.
    git: Git,
    /// Ignored files that `.worktreeinclude` brought in, as they were then.
    copied: HashMap<String, Option<Stamp>>,
}

impl Worktree {
    /// Makes `folder/agent-NAME` from the `HEAD` of the checkout at `from`, or takes up `earlier` again.
    pub async fn create(
        from: &Places,
        folder: &Path,
        name: &str,
        earlier: Option<KeptWorktree>,
        environment: &Environment,
        supervisor: &Supervisor,
    ) -> Result<Worktree, String> {
        let git = Git::open(environment, &from.project).await?;
        let facts =
            git.run(&["rev-parse", "--path-format=absolute", "--git-common-dir", "HEAD"]).await;
        let facts = facts.map_err(|why| {
            format!(
                "it needs a git repository with a commit ({})",
                why.lines().next().unwrap_or_default()
            )
        })?;
        let (common, base) = facts.trim().rsplit_once('\n').unwrap_or_default();
        let main_checkout = Path::new(common)
            .parent()
            .filter(|_| common.ends_with("/.git"))
            .unwrap_or(&from.project)
            .to_owned();
        if let Some(kept) = earlier.filter(|kept| kept.path.join(".git").exists()) {
            return Ok(Worktree { kept, main_checkout, git, copied: HashMap::new() });
        }
        if subagent_disk::resolve(folder) != folder {
            return Err(format!("{} is behind a link", folder.display()));
        }
        if !folder.join(".gitignore").exists() && !folder.join(".gitignore").is_symlink() {
            subagent_disk::write_atomically(&folder.join(".gitignore"), b"*\n")
                .map_err(|error| format!("{}: {error}", folder.display()))?;
        }
        let kept = KeptWorktree {
            path: folder.join(format!("agent-{name}")),
            branch: format!("worktree-agent-{name}"),
            base: base.to_owned(),
        };
        let mut worktree = Worktree { kept, main_checkout, git, copied: HashMap::new() };
        if let Err(why) = worktree.check_out(from, supervisor).await {
            worktree.remove(supervisor).await;
            return Err(why);
        }
        let changes = worktree.git.run(&["status", "--porcelain", "--ignore-submodules=all"]).await;
        if changes.is_ok_and(|changes| !changes.is_empty()) {
            supervisor.events.notice(&format!("{} has uncommitted changes, which an agent in a worktree will not see; commit them first if it needs them", from.project.display()));
        }
        Ok(worktree)
    }

    async fn check_out(&mut self, from: &Places, supervisor: &Supervisor) -> Result<(), String> {
        let KeptWorktree { path, branch, base } = self.kept.clone();
        self.exclusively(&["branch", "--no-track", "--", &branch, &base], supervisor).await?;
        self.exclusively(
            &["worktree", "add", "--no-checkout", "--", &path.to_string_lossy(), &branch],
            supervisor,
        )
        .await?;
        self.git.at(&path).run(&["reset", "--hard", "--quiet"]).await?;
        std::fs::create_dir_all(&from.in_worktree(&path, &self.main_checkout).cwd)
            .map_err(|error| error.to_string())?;
        if !from.project.join(".worktreeinclude").is_file() {
            return Ok(());
        }
        let list = ["ls-files", "-z", "--others", "--ignored"];
        let wanted =
            self.git.run(&[&list[..], &["--exclude-from=.worktreeinclude"]].concat()).await?;
        let ignored = self.git.run(&[&list[..], &["--exclude-standard"]].concat()).await?;
        let ignored: std::collections::HashSet<_> = ignored.split_terminator('\0').collect();
        for file in wanted
            .split_terminator('\0')
            .filter(|file| ignored.contains(file) && !file.starts_with(".claude/worktrees/"))
        {
            let (source, copy) = (from.project.join(file), path.join(file));
            if source.symlink_metadata().is_ok_and(|metadata| metadata.is_file())
                && subagent_disk::resolve(&copy) == copy
            {
                let copied = copy
                    .parent()
                    .map_or(Ok(()), std::fs::create_dir_all)
                    .and_then(|()| std::fs::copy(&source, &copy));
                copied.map_err(|error| format!("{file} could not be copied: {error}"))?;
                self.copied.insert(file.to_owned(), Stamp::of(&copy));
            }
        }
        Ok(())
    }

    /// Git's commands on worktrees and branches read each other's half-written files.
    async fn exclusively(
        &self,
        arguments: &[&str],
        supervisor: &Supervisor,
    ) -> Result<String, String> {
        let _turn = supervisor.worktree_turn.lock().await;
        for attempt in 1..ATTEMPTS {
            match self.git.run(arguments).await {
                Ok(output) => return Ok(output),
                Err(_) => {
                    tokio::time::sleep(std::time::Duration::from_millis(
                        fastrand::u64(5..20) * u64::from(attempt),
                    ))
                    .await
                }
            }
        }
        self.git.run(arguments).await
    }

    /// Removes it if it is proved unchanged; otherwise says where it is.
    pub async fn release(self, supervisor: &Supervisor) -> Option<KeptWorktree> {
        if self.is_unchanged().await == Ok(true) && self.remove(supervisor).await {
            return None;
        }
        supervisor.events.notice(&format!(
            "changes are kept in the worktree {}, on the branch {}",
            self.kept.path.display(),
            self.kept.branch
        ));
        Some(self.kept)
    }

    async fn is_unchanged(&self) -> Result<bool, String> {
        let KeptWorktree { path, branch, base } = &self.kept;
        let git = self.git.at(path);
        let tips = git.run(&["rev-parse", "HEAD", &format!("refs/heads/{branch}")]).await?;
        let status = git
            .run(&[
                "status",
                "--porcelain",
                "-z",
                "--ignored",
                "--untracked-files=all",
                "--ignore-submodules=dirty",
            ])
            .await?;
        let is_untouched_copy = |entry: &str| {
            let file = entry.get(3..).unwrap_or_default();
            self.copied.get(file) == Some(&Stamp::of(&path.join(file)))
        };
        // Status does not look into a submodule's folder, and the agent may have filled one.
        let links = if path.join(".gitmodules").exists() {
            git.run(&["ls-files", "--stage", "-z"]).await?
        } else {
            String::new()
        };
        let mut submodules = links
            .split('\0')
            .filter(|entry| entry.starts_with("160000"))
            .filter_map(|entry| entry.split_once('\t'));
        let has_filled_submodule = submodules.any(|(_, folder)| {
            path.join(folder).read_dir().is_ok_and(|mut entries| entries.next().is_some())
        });
        Ok(tips.lines().all(|tip| tip == base)
            && status.split_terminator('\0').all(is_untouched_copy)
            && !has_filled_submodule)
    }

    async fn remove(&self, supervisor: &Supervisor) -> bool {
        let removed = self
            .exclusively(
                &["worktree", "remove", "--force", "--", &self.kept.path.to_string_lossy()],
                supervisor,
            )
            .await;
        // Given the old value, git deletes the branch only if it has not moved.
        _ = self
            .exclusively(
                &["update-ref", "-d", &format!("refs/heads/{}", self.kept.branch), &self.kept.base],
                supervisor,
            )
            .await;
        removed.is_ok()
    }
}
