//! Which private places a command line speaks of. That tells what its author put there from what
//! its tools keep for themselves, such as caches.

use std::path::Path;

use crate::View;

pub(crate) struct Mentions<'a> {
    pub script: &'a str,
    pub view: &'a View,
}

impl Mentions<'_> {
    fn has_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.script.contains(text))
    }

    /// Each place where it names the path, other than on the way into the project.
    fn places_of(&self, path: &str) -> Vec<usize> {
        let projects = || self.view.projects.iter().filter_map(|project| project.to_str());
        let found = self.script.match_indices(path).map(|(at, _)| at);
        found
            .filter(|at| !projects().any(|project| self.script[*at..].starts_with(project)))
            .collect()
    }

    pub fn home(&self) -> bool {
        self.has_any(&["~/", " ~", "HOME", "../", " .."])
            || !self.places_of(&self.view.home.to_string_lossy()).is_empty()
    }

    pub fn in_home(&self, name: &str) -> bool {
        let home = self.view.home.to_string_lossy();
        ["~", "HOME", "HOME}", "HOME\"", "..", &home]
            .iter()
            .any(|home| self.script.contains(&format!("{home}/{name}")))
    }

    /// Apart from the files that it sends its output to.
    pub fn temporary_folder(&self) -> bool {
        self.has_any(&["mktemp", "TMPDIR", "tempfile"])
            || self.places_of("/tmp").into_iter().any(|at| !self.is_after_redirection(at))
    }

    pub fn as_output(&self, path: &Path) -> bool {
        self.places_of(&path.to_string_lossy()).into_iter().any(|at| self.is_after_redirection(at))
    }

    fn is_after_redirection(&self, at: usize) -> bool {
        let before = self.script[..at].trim_end_matches([' ', '"', '\'']);
        [">", "tee", "tee -a"].iter().any(|end| before.ends_with(end))
    }

    /// A place that takes writes and is gone before we could look at them.
    pub fn vanishing_place(&self) -> bool {
        let mut caches = self
            .view
            .caches
            .iter()
            .map(|cache| cache.strip_prefix(&self.view.home).unwrap_or(cache));
        self.has_any(&["/dev/shm"]) || caches.any(|cache| self.has_any(&[&cache.to_string_lossy()]))
    }
}
