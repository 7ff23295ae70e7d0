//! The path in `Read(docs/**)` or `Edit(//etc/*)`.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobSet};

use crate::action::{below_home, normalize};
use crate::{Intent, Resolver};

/// Where a rule's relative forms start.
#[derive(Debug, Clone, Copy)]
pub struct Anchors<'a> {
    pub cwd: &'a Path,
    pub project: &'a Path,
    pub home: &'a Path,
    /// What one leading `/` means in the place where the rule is written.
    pub slash: &'a Path,
    pub resolve: Resolver,
}

#[derive(Debug)]
pub(crate) struct PathPattern {
    globs: Vec<Glob>,
    /// Every match lies at or below one of these.
    pub roots: Vec<PathBuf>,
    /// Compiled at first use: most runs never consult most rules.
    matcher: OnceLock<Option<GlobSet>>,
    restricts: bool,
}

impl PathPattern {
    /// A restriction is read as widely as its author could have meant it, a grant as narrowly.
    pub fn new(pattern: &str, intent: Intent, anchors: &Anchors) -> Result<Self, String> {
        let restricts = intent == Intent::Restrict;
        let root = Path::new("/");
        let is_absolute = pattern.starts_with("//") || pattern.starts_with('~');
        let mut starts: Vec<(&Path, String)> = Vec::new();
        if let Some(rest) = pattern.strip_prefix("//") {
            starts.push((root, rest.to_owned()));
        } else if let Some(rest) = below_home(pattern) {
            starts.push((anchors.home, rest.to_owned()));
        } else if let Some(rest) = pattern.strip_prefix('/') {
            starts.push((anchors.slash, rest.to_owned()));
            if restricts || Path::new(pattern).starts_with(anchors.project) {
                starts.push((root, rest.to_owned()));
            }
        } else {
            starts.push((anchors.cwd, pattern.to_owned()));
            if restricts && anchors.project != anchors.cwd {
                starts.push((anchors.project, pattern.to_owned()));
            }
            let is_bare_name = !pattern.trim_end_matches('/').contains('/');
            let is_here = pattern == "." || pattern.starts_with("./") || pattern.starts_with("..");
            if !is_here && (is_bare_name || restricts) {
                let from = if restricts { anchors.project } else { anchors.cwd };
                starts.push((from, format!("**/{pattern}")));
            }
        }

        let (mut globs, mut roots) = (Vec::new(), Vec::new());
        for (anchor, rest) in starts {
            let (literal, tail) = split_literal(&rest);
            let base = normalize(&anchor.join(literal));
            // A link that a project ships must not stretch a grant.
            let real = (restricts || is_absolute).then(|| (anchors.resolve)(&base));
            for base in real.filter(|real| *real != base).iter().chain([&base]) {
                roots.push(base.clone());
                let escaped = PathBuf::from(globset::escape(&base.to_string_lossy()));
                let whole = if tail.is_empty() { escaped } else { escaped.join(tail) };
                for glob in [whole.join("**"), whole] {
                    let glob = GlobBuilder::new(&glob.to_string_lossy())
                        .literal_separator(true)
                        .case_insensitive(restricts)
                        .build();
                    globs.push(glob.map_err(|error| error.kind().to_string())?);
                }
            }
        }
        Ok(PathPattern { globs, roots, matcher: OnceLock::new(), restricts })
    }

    /// Whether the pattern names this path or a folder above it.
    pub fn matches(&self, path: &Path) -> bool {
        let matcher = self.matcher.get_or_init(|| GlobSet::new(&self.globs).ok());
        matcher.as_ref().map_or(self.restricts, |matcher| matcher.is_match(path))
    }
}

/// The leading folders that hold no wildcard, and the rest without a final `/**`.
fn split_literal(pattern: &str) -> (&str, &str) {
    let pattern = pattern.trim_end_matches('/');
    let pattern = pattern.strip_suffix("/**").unwrap_or(pattern);
    match pattern.find(['*', '?', '[', '{', '\\']) {
        None => (pattern, ""),
        Some(wild) => match pattern[..wild].rfind('/') {
            Some(slash) => (&pattern[..slash], &pattern[slash + 1..]),
            None => ("", pattern),
        },
    }
}
