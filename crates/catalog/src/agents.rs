//! The agents in effect, and looking one up by name.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use subagent_disk::Stamp;
use subagent_format::wording::quoted_names;
use subagent_format::{fold, nearest};

use crate::{Agent, Error, Host, Skipped};

pub struct Listed {
    pub agent: Arc<Agent>,
    /// Agents of the same name that lose to it, highest first.
    pub shadows: Vec<Arc<Agent>>,
    /// How many of those are in the same folder tree, where a clash is likely a mistake.
    pub duplicates: usize,
}

pub(crate) type Loaded = Result<Arc<Agent>, Skipped>;

#[derive(Default)]
pub struct Agents {
    pub(crate) by_name: BTreeMap<String, Listed>,
    pub skipped: Vec<Skipped>,
    /// Lets the next scan pass over files that have not changed.
    pub(crate) files: HashMap<PathBuf, (Option<Stamp>, Loaded)>,
}

impl Agents {
    /// In name order.
    pub fn listed(&self) -> impl Iterator<Item = &Listed> {
        self.by_name.values()
    }

    /// By exact name; then whatever the case and separators; then by the last part of a plugin's name.
    pub fn find(&self, name: &str, host: &Host) -> Result<&Listed, Error> {
        if let Some(listed) = self.by_name.get(name) {
            return Ok(listed);
        }
        let wanted = fold(name);
        let same: Vec<_> =
            self.listed().filter(|listed| fold(&listed.agent.name) == wanted).collect();
        let skipped = self.skipped.iter().find(|skipped| fold(&skipped.likely_name) == wanted);
        if let (true, Some(skipped)) = (same.is_empty(), skipped) {
            return Err(Error(format!(
                "agent `{name}` did not load. {}: {}",
                host.show(&skipped.path),
                skipped.reason
            )));
        }
        let suffix = format!(":{wanted}");
        let in_plugins =
            || self.listed().filter(|listed| fold(&listed.agent.name).ends_with(&suffix)).collect();
        let matches: Vec<_> = if same.is_empty() { in_plugins() } else { same };

        match matches.as_slice() {
            [listed] => Ok(listed),
            [] => {
                let near = nearest(name, self.by_name.keys().map(String::as_str));
                let hint = if near.is_empty() {
                    String::new()
                } else {
                    format!(" The nearest: {}.", quoted_names(near))
                };
                let broken =
                    if self.skipped.is_empty() { "" } else { ", and why some files did not load" };
                Err(Error(format!(
                    "there is no agent `{name}`.{hint} `subagent list` shows them all{broken}"
                )))
            }
            several => {
                let names = quoted_names(several.iter().map(|listed| &listed.agent.name));
                Err(Error(format!("`{name}` could be {names}; give the exact name")))
            }
        }
    }

    /// What the user should know about why this file, and not another, has the name.
    pub fn rivalry_notices(&self, listed: &Listed, host: &Host) -> Vec<String> {
        let (name, winner) = (&listed.agent.name, listed.agent.place(host));
        let duplicates = listed.shadows[..listed.duplicates].iter().map(|loser| {
            format!("{winner} and {} are both named `{name}`; the first of these is used, as its path sorts last", loser.place(host))
        });
        let broken = self.skipped.iter().filter(|file| {
            file.scope <= listed.agent.scope && fold(&file.likely_name) == fold(name)
        });
        let broken = broken.map(|file| {
            format!(
                "`{name}` is {winner}, because {} did not load: {}",
                host.show(&file.path),
                file.reason
            )
        });
        duplicates.chain(broken).collect()
    }
}
