//! The machine around a project: its users, its programs, its processes and its files.

use std::os::unix::fs::MetadataExt;

use super::*;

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
