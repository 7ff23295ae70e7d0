//! Rules that a project, a flag or a file has turned off.

use serde::Deserialize;
use subagent_catalog::Catalog;
use subagent_format::wording::did_you_mean;
use subagent_format::{decode, nearest};

use crate::{File, all_rules};

const PROJECT_FILE: &str = ".claude/doctor.toml";
const MARKER: &str = "# doctor: ignore";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ignored {
    ignore: Vec<String>,
}

impl Ignored {
    /// The project's list, with `from_flag` added.
    pub fn load(catalog: &Catalog, from_flag: &[String]) -> Result<Ignored, String> {
        let bytes = match subagent_disk::read(&catalog.config_root().join(PROJECT_FILE), 1 << 20) {
            Err(error) if subagent_disk::is_absent(&error) => Vec::new(),
            read => read.map_err(|error| format!("{PROJECT_FILE}: {error}"))?,
        };
        let mut ignored: Ignored =
            toml::from_str(&decode(&bytes)).map_err(|error| format!("{PROJECT_FILE}: {error}"))?;
        ignored.ignore.iter().try_for_each(|name| {
            expect_rule(name).map_err(|why| format!("{PROJECT_FILE}: {why}"))
        })?;
        from_flag
            .iter()
            .try_for_each(|name| expect_rule(name).map_err(|why| format!("--ignore: {why}")))?;
        ignored.ignore.extend_from_slice(from_flag);
        Ok(ignored)
    }

    pub(crate) fn has(&self, rule: &str, file: &File) -> bool {
        self.ignore.iter().any(|name| name == rule) || named_in(file).any(|name| name == rule)
    }
}

/// The names after `# doctor: ignore` in the frontmatter.
pub(crate) fn named_in(file: &File) -> impl Iterator<Item = &str> {
    let comments = file.text[..file.parsed.body_span.start].split(MARKER).skip(1);
    comments
        .flat_map(|rest| rest.lines().next().unwrap_or_default().split([',', ' ']))
        .filter(|name| !name.is_empty())
}

pub(crate) fn expect_rule(name: &str) -> Result<(), String> {
    if all_rules().any(|rule| rule.name == name) {
        return Ok(());
    }
    let near = nearest(name, all_rules().map(|rule| rule.name));
    Err(format!("there is no rule `{name}`{}", did_you_mean(near.first())))
}
