//! Runs the rules.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use subagent_catalog::{Catalog, Skills};
use subagent_model::Models;

use crate::finding::Lint;
use crate::fix::keeps_meaning;
use crate::prose::Prose;
use crate::rules::Check;
use crate::{File, Finding, Ignored, Level, all_rules, targets};

/// Placing a finding takes a pass over its file, so a rule reports only so many in each.
const MAX_ALIKE: usize = 20;
const MAX_FIXES: usize = 32;

/// What a rule may need to know beyond the file. Each part is loaded when a rule first asks.
pub(crate) struct Surroundings<'a> {
    pub catalog: &'a Catalog,
    pub models: Models,
    skills: OnceCell<Skills>,
    servers: OnceCell<HashSet<String>>,
}

impl<'a> Surroundings<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        let models = Models::new(catalog.config.model_config(), Default::default());
        Surroundings { catalog, models, skills: OnceCell::new(), servers: OnceCell::new() }
    }

    pub fn has_skill(&self, name: &str, file: &File) -> bool {
        let plugin = file.tree.plugin.as_ref();
        self.skills
            .get_or_init(|| self.catalog.skills())
            .find(name, plugin.map(|plugin| &**plugin))
            .is_some()
            || plugin.is_some_and(|plugin| {
                Skills::of_plugin(plugin, &self.catalog.host).find(name, Some(plugin)).is_some()
            })
    }

    /// Whether some configuration defines the server, trusted or not.
    pub fn has_server(&self, matches: impl Fn(&str) -> bool, file: &File) -> bool {
        let own =
            file.tree.plugin.iter().flat_map(|plugin| plugin.server_names(&self.catalog.host));
        self.servers
            .get_or_init(|| self.catalog.mcp_server_names())
            .iter()
            .cloned()
            .chain(own)
            .any(|name| matches(&name))
    }
}

/// Each file with its findings, in the order of their places.
pub struct Checkup {
    pub files: Vec<(File, Vec<Finding>)>,
}

impl Checkup {
    pub fn findings(&self) -> impl Iterator<Item = (&File, &Finding)> {
        self.files
            .iter()
            .flat_map(|(file, findings)| findings.iter().map(move |finding| (file, finding)))
    }

    pub fn count(&self, level: Level) -> usize {
        self.findings().filter(|(_, finding)| finding.level == level).count()
    }
}

/// With no paths, checks every scope.
pub fn check(catalog: &Catalog, paths: &[PathBuf], ignored: &Ignored) -> Result<Checkup, String> {
    let mut files = targets::files_of(catalog, paths)?;
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.path.clone()));
    let around = Surroundings::new(catalog);
    let mut findings: Vec<_> =
        files.iter().map(|file| check_file(file, &around, ignored)).collect();
    let index_of: HashMap<_, _> =
        files.iter().enumerate().map(|(index, file)| (&file.path, index)).collect();
    let loaded: Vec<_> = files.iter().filter(|file| file.name.is_some()).collect();
    for rule in all_rules() {
        let Check::Together(check) = rule.check else { continue };
        check(&loaded, &around, &mut |file, span, message| {
            if !ignored.has(rule.name, file) {
                Lint { rule, findings: &mut findings[index_of[&file.path]] }.report(span, message);
            }
        });
    }
    findings.iter_mut().for_each(|findings| {
        findings.sort_by_key(|finding| (finding.span.start, std::cmp::Reverse(finding.level)))
    });
    Ok(Checkup { files: files.into_iter().zip(findings).collect() })
}

pub(crate) fn check_file(file: &File, around: &Surroundings, ignored: &Ignored) -> Vec<Finding> {
    let mut findings = Vec::new();
    let prose = file.name.as_ref().and_then(|_| Prose::in_english(file));
    for rule in all_rules() {
        let mut found = Vec::new();
        let lint = &mut Lint { rule, findings: &mut found };
        match (rule.check, &prose) {
            (Check::Any(check), _) => check(file, lint),
            (Check::Loaded(check), _) if file.name.is_some() => check(file, around, lint),
            (Check::English(check), Some(prose)) => check(file, prose, lint),
            _ => {}
        }
        if found.len() > MAX_ALIKE {
            let more = found.drain(MAX_ALIKE..).len();
            found[MAX_ALIKE - 1].message += &format!(" (and {more} more like it)");
        }
        if !found.is_empty() && !ignored.has(rule.name, file) {
            findings.append(&mut found);
        }
    }
    // Each check parses the file again, so a file with endless findings gets a few fixes a pass.
    for (index, finding) in findings.iter_mut().filter(|finding| finding.is_fixable()).enumerate() {
        if index >= MAX_FIXES || !keeps_meaning(file, &finding.edits) {
            finding.edits.clear();
        }
    }
    findings
}
