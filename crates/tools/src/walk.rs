//! The parallel walk behind `Glob` and `Grep`.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;
use subagent_policy::Target;

use crate::Workspace;

const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".svn", ".jj"];

/// One search at a time gets a thread for each core. More threads would add only memory.
static ALL_CORES: Mutex<()> = Mutex::new(());

pub(crate) struct Search<'a> {
    pub tool: &'static str,
    pub root: &'a Target,
    pub workspace: &'a Workspace,
    pub abandoned: &'a AtomicBool,
}

impl Search<'_> {
    /// Hidden files are included. Links are not followed, so the walk stays below its root.
    pub fn walker(&self) -> Result<WalkBuilder, String> {
        if !self.root.real.exists() {
            return Err(format!("{} does not exist.", self.workspace.show(&self.root.written)));
        }
        let mut walker = WalkBuilder::new(&self.root.real);
        walker.hidden(false).filter_entry(|entry| {
            let is_worktrees =
                entry.file_name() == "worktrees" && entry.path().ends_with(".claude/worktrees");
            !is_worktrees && !VERSION_CONTROL.iter().any(|name| entry.file_name() == *name)
        });
        Ok(walker)
    }

    /// What each thread's `visitor` finds in the files that the agent may see, in no order.
    pub fn collect<T: Send, V: FnMut(&DirEntry) -> Option<T> + Send>(
        &self,
        walker: &WalkBuilder,
        visitor: impl Fn() -> V,
    ) -> Vec<T> {
        let is_wanted = || !self.abandoned.load(Ordering::Relaxed);
        let examine = |entry: Result<DirEntry, ignore::Error>, visit: &mut V| {
            let file =
                entry.ok().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))?;
            visit(&file).filter(|_| self.may_show(file.path()))
        };
        let Some(_all_cores) = ALL_CORES.try_lock() else {
            let mut visit = visitor();
            return walker
                .build()
                .take_while(|_| is_wanted())
                .filter_map(|entry| examine(entry, &mut visit))
                .collect();
        };
        let found = Mutex::new(Vec::new());
        walker.build_parallel().run(|| {
            let (mut visit, found) = (visitor(), &found);
            Box::new(move |entry| {
                if let Some(item) = examine(entry, &mut visit) {
                    found.lock().push(item);
                }
                if is_wanted() { WalkState::Continue } else { WalkState::Quit }
            })
        });
        found.into_inner()
    }

    fn may_show(&self, path: &Path) -> bool {
        let below = path.strip_prefix(&self.root.real).unwrap_or(path);
        let file = self
            .workspace
            .policy
            .places
            .resolved(self.root.written.iter().chain(below).collect(), path.to_owned());
        self.workspace.policy.may_search(self.tool, self.root, &file)
    }
}
