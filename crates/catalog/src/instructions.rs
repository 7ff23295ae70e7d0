//! `CLAUDE.md`, `AGENTS.md` and rules, with their imports.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use pulldown_cmark::{Event, Parser, Tag};
use subagent_disk::resolve;
use subagent_format::{decode, parse_document};
use subagent_policy::{Target, typed_path};

use crate::files::markdown_files;
use crate::{Catalog, SettingSource};

const MAX_BYTES: u64 = 4 << 20;
const MAX_IMPORT_HOPS: usize = 4;

#[derive(Debug, Clone)]
pub struct Instruction {
    pub file: Target,
    pub text: String,
    pub is_managed: bool,
    /// A rule with `paths` waits until the agent touches one of them.
    paths: Option<GlobSet>,
}

impl Instruction {
    pub fn applies_at_start(&self) -> bool {
        self.paths.is_none()
    }

    pub fn applies_to(&self, path: &Path) -> bool {
        self.paths.as_ref().is_some_and(|paths| paths.is_match(path))
    }
}

#[derive(Debug, Default)]
pub struct Instructions {
    pub files: Vec<Instruction>,
    pub notices: Vec<String>,
}

/// Whose file is being read.
#[derive(Clone, Copy)]
struct Origin<'a> {
    /// A project's files must resolve inside this folder.
    boundary: Option<&'a Path>,
    is_managed: bool,
}

struct Loader<'a> {
    catalog: &'a Catalog,
    excluded: GlobSet,
    seen: HashSet<PathBuf>,
    found: Instructions,
}

impl Catalog {
    /// From the most general to the nearest.
    pub fn instructions(&self) -> Instructions {
        let (host, sources) = (&self.host, &self.sources);
        let mut loader = Loader::new(self);
        for folder in host.managed_dirs.iter().filter(|_| !sources.bare) {
            loader.file(&folder.join("CLAUDE.md"), Origin { boundary: None, is_managed: true });
        }
        if sources.discovers(SettingSource::User) {
            let user = Origin { boundary: None, is_managed: false };
            loader.file(&host.claude_dir.join("CLAUDE.md"), user);
            loader.rules(&host.claude_dir.join("rules"), &host.project, user);
        }
        if let Some(nearest) =
            self.project.nearest_first.first().filter(|_| sources.discovers(SettingSource::Project))
        {
            let mut folders: Vec<_> = nearest.ancestors().collect();
            // Above a `--config-from` checkout may lie the untrusted one.
            folders.retain(|folder| {
                sources.config_from.is_none() || folder.starts_with(&self.project.root)
            });
            folders.reverse();
            loader.folders(&folders);
        }
        loader.found
    }

    /// The files of one folder below the working directory, which apply once it is touched.
    pub fn instructions_in(&self, folder: &Path) -> Instructions {
        let mut loader = Loader::new(self);
        if let (true, Ok(relative)) = (
            self.sources.discovers(SettingSource::Project),
            folder.strip_prefix(&self.host.project),
        ) {
            loader.folders(&[&self.project.root.join(relative)]);
        }
        loader.found
    }
}

fn glob_set(patterns: impl Iterator<Item = String>) -> GlobSet {
    let globs = patterns
        .filter_map(|pattern| GlobBuilder::new(&pattern).literal_separator(true).build().ok());
    GlobSet::new(globs.collect::<Vec<_>>()).unwrap_or_default()
}

impl<'a> Loader<'a> {
    fn new(catalog: &'a Catalog) -> Self {
        let excluded = glob_set(catalog.settings.claude_md_excludes.iter().cloned());
        Loader { catalog, excluded, seen: HashSet::new(), found: Instructions::default() }
    }

    fn folders(&mut self, folders: &[&Path]) {
        let catalog = self.catalog;
        let origin = |folder| {
            let is_in_project = Path::starts_with(folder, &catalog.project.root);
            Origin {
                boundary: Some(if is_in_project { &catalog.project.root } else { folder }),
                is_managed: false,
            }
        };
        let mut has_claude_file = false;
        for folder in folders {
            // What is in `~/.claude` is the user's, and `CLAUDE_CONFIG_DIR` may have replaced it.
            let is_home = **folder == catalog.host.home;
            has_claude_file |= self.file(&folder.join("CLAUDE.md"), origin(folder));
            if !is_home {
                has_claude_file |= self.file(&folder.join(".claude/CLAUDE.md"), origin(folder));
                self.rules(
                    &folder.join(".claude/rules"),
                    &catalog.project.in_checkout(folder),
                    origin(folder),
                );
            }
            if catalog.sources.reads(SettingSource::Local) {
                has_claude_file |= self.file(&folder.join("CLAUDE.local.md"), origin(folder));
            }
        }
        for folder in folders.iter().filter(|_| !has_claude_file) {
            self.file(&folder.join("AGENTS.md"), origin(folder));
            self.file(&folder.join(".claude/AGENTS.md"), origin(folder));
        }
    }

    /// Says whether the file exists.
    fn file(&mut self, path: &Path, origin: Origin) -> bool {
        let exists = path.symlink_metadata().is_ok();
        if let Some((file, text)) = exists.then(|| self.read(path, origin)).flatten() {
            self.add(file, &text, None, origin, 0);
        }
        exists
    }

    fn rules(&mut self, folder: &Path, paths_from: &Path, origin: Origin) {
        if origin
            .boundary
            .is_some_and(|boundary| folder.is_symlink() && !resolve(folder).starts_with(boundary))
        {
            return self.leave_out(folder, "it leads outside the project");
        }
        for path in markdown_files(folder).0 {
            let Some((file, text)) = self.read(&path, origin) else { continue };
            let rule = parse_document(&text);
            let patterns = rule.keys.get("paths").map(|paths| match paths.as_array() {
                Some(items) => items.iter().filter_map(|item| item.as_str()).collect(),
                None => paths.as_str().into_iter().flat_map(split_globs).collect::<Vec<_>>(),
            });
            let base = globset::escape(&paths_from.to_string_lossy());
            let anchored = |pattern: &str| match pattern.contains('/') {
                true => {
                    format!("{base}/{}", pattern.trim_start_matches("./").trim_start_matches('/'))
                }
                false => format!("{base}/**/{pattern}"),
            };
            let paths = patterns
                .map(|patterns| glob_set(patterns.into_iter().map(anchored)))
                .filter(|set| !set.is_empty());
            self.add(file, &rule.body, paths, origin, 0);
        }
    }

    fn read(&mut self, path: &Path, origin: Origin) -> Option<(Target, String)> {
        let file = Target::new(path, resolve);
        if (!origin.is_managed && self.excluded.is_match(&file.written))
            || self.seen.contains(&file.real)
        {
            return None;
        }
        if origin.boundary.is_some_and(|boundary| !file.real.starts_with(boundary)) {
            self.leave_out(&file.written, "it leads outside the project");
            return None;
        }
        self.seen.insert(file.real.clone());
        let bytes = subagent_disk::read(&file.real, MAX_BYTES)
            .map_err(|error| self.leave_out(path, error))
            .ok()?;
        Some((file, decode(&bytes).replace("\r\n", "\n")))
    }

    fn leave_out(&mut self, path: &Path, why: impl std::fmt::Display) {
        self.found.notices.push(format!(
            "{} is left out of the instructions: {why}",
            self.catalog.host.show(path)
        ));
    }

    fn add(
        &mut self,
        file: Target,
        text: &str,
        paths: Option<GlobSet>,
        origin: Origin,
        hops: usize,
    ) {
        let (text, imports) = without_comments_and_imports_of(text);
        let folder = file.written.parent().unwrap_or(Path::new("/")).to_owned();
        if !text.is_empty() {
            self.found.files.push(Instruction {
                file,
                text,
                is_managed: origin.is_managed,
                paths: paths.clone(),
            });
        }
        for import in imports {
            let path = typed_path(&import, &folder, &self.catalog.host.home);
            // Most words after an `@` are people or packages.
            if !path.is_file() {
                continue;
            }
            if hops == MAX_IMPORT_HOPS {
                self.leave_out(&path, "imports go at most four deep");
            } else if let Some((file, text)) = self.read(&path, origin) {
                self.add(file, &text, paths.clone(), origin, hops + 1);
            }
        }
    }
}

/// Splits at commas outside braces.
fn split_globs(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let separates = move |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    text.split(separates).map(str::trim)
}

/// The text without its block comments, and the `@path`s that stand outside code.
fn without_comments_and_imports_of(text: &str) -> (String, Vec<String>) {
    let mut kept = String::new();
    let mut prose = String::new();
    let mut at = 0;
    let special = |(event, range): (Event, Range<usize>)| match event {
        Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => Some((range, true)),
        Event::Start(Tag::HtmlBlock) if text[range.clone()].trim_start().starts_with("<!--") => {
            let length = text[range.clone()].find("-->")? + "-->".len();
            Some((range.start..range.start + length, false))
        }
        _ => None,
    };
    for (range, is_kept) in Parser::new(text).into_offset_iter().filter_map(special) {
        kept.push_str(&text[at..if is_kept { range.end } else { range.start }]);
        prose.extend([&text[at..range.start], " "]);
        at = range.end;
    }
    kept.push_str(&text[at..]);
    prose.push_str(&text[at..]);
    let words = prose
        .split_whitespace()
        .filter_map(|word| word.trim_start_matches(['(', '*']).strip_prefix('@'));
    let imports = words
        .map(|path| path.trim_end_matches(['.', ',', ';', ':', ')', '*', '!', '?']).to_owned());
    (kept.trim().to_owned(), imports.collect())
}
