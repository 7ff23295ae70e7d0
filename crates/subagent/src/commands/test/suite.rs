//! `NAME.test.yaml`, and the checks on a task's outcome.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use regex::Regex;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use subagent_catalog::{Agent, Catalog};
use subagent_format::{MAX_FILE_BYTES, ToolEntry, decode, read_yaml};
use subagent_runtime::{Report, Status};

use crate::exit::Failure;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Suite {
    #[serde(skip)]
    pub agent: String,
    #[serde(default, deserialize_with = "texts")]
    routed: Vec<String>,
    #[serde(default, deserialize_with = "texts")]
    not_routed: Vec<String>,
    #[serde(default)]
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Task {
    pub task: String,
    /// Written into the scratch copy after its commit, so that they show in `git diff`.
    #[serde(default)]
    pub files: BTreeMap<PathBuf, String>,
    #[serde(default, deserialize_with = "texts")]
    answer_has: Vec<String>,
    #[serde(default, deserialize_with = "texts")]
    answer_lacks: Vec<String>,
    answer_matches: Option<String>,
    #[serde(default, deserialize_with = "texts")]
    uses: Vec<String>,
    #[serde(default, deserialize_with = "texts")]
    never_uses: Vec<String>,
    /// Exactly the files that it changes.
    changes: Option<BTreeSet<String>>,
}

pub enum Case<'a> {
    Routed(&'a str),
    NotRouted(&'a str),
    Task(usize, &'a Task),
}

/// One value or a list. `- Review: the diff` is a map to YAML, and a sentence to its author.
fn texts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    fn text(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Object(pairs) => {
                pairs.iter().map(|(key, value)| format!("{key}: {}", text(value))).collect()
            }
            other => other.to_string(),
        }
    }
    Ok(match Value::deserialize(deserializer)? {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(text).collect(),
        one => vec![text(&one)],
    })
}

impl Suite {
    pub fn find_all(catalog: &Catalog, names: &[String]) -> Result<Vec<Suite>, Failure> {
        let agents = catalog.agents(None);
        let named = names
            .iter()
            .map(|name| agents.find(name, &catalog.host))
            .collect::<Result<Vec<_>, _>>()?;
        let mut suites = Vec::new();
        for listed in if names.is_empty() { agents.listed().collect() } else { named } {
            match Suite::file_of(&listed.agent) {
                Some(path) => {
                    suites.push(Suite::read(&path, &listed.agent.name).map_err(|why| {
                        Failure::usage(format!("{}: {why}", catalog.host.show(&path)))
                    })?)
                }
                None if names.is_empty() => {}
                None => {
                    return Err(Failure::usage(format!(
                        "`{}` has no tests; add NAME.test.yaml beside {}, with lists under `routed`, `notRouted` or `tasks`",
                        listed.agent.name,
                        listed.agent.place(&catalog.host)
                    )));
                }
            }
        }
        if suites.is_empty() {
            return Err(Failure::usage(
                "no agent has tests; add NAME.test.yaml beside one, with `routed`, `notRouted` or `tasks`",
            ));
        }
        Ok(suites)
    }

    /// Named after the agent's file, or after the agent.
    fn file_of(agent: &Agent) -> Option<PathBuf> {
        let path = agent.path.as_ref()?;
        let stems = [
            path.file_stem()?.to_str(),
            agent.definition.name.as_deref().filter(|name| !name.contains('/')),
        ];
        let names = stems
            .into_iter()
            .flatten()
            .flat_map(|stem| ["yaml", "yml"].map(|ending| format!("{stem}.test.{ending}")));
        names.map(|name| path.with_file_name(name)).find(|file| file.exists())
    }

    fn read(path: &Path, agent: &str) -> Result<Suite, String> {
        let bytes = subagent_disk::read(path, MAX_FILE_BYTES).map_err(|error| error.to_string())?;
        let suite =
            Suite::deserialize(read_yaml(&decode(&bytes))?).map_err(|error| error.to_string())?;
        suite.cases().next().ok_or("it has no cases; add `routed`, `notRouted` or `tasks`")?;
        for task in &suite.tasks {
            task.answer_matches
                .as_deref()
                .map(Regex::new)
                .transpose()
                .map_err(|error| format!("`answerMatches`: {error}"))?;
            if let Some(unknown) = task
                .uses
                .iter()
                .chain(&task.never_uses)
                .map(|tool| ToolEntry::parse(tool))
                .find(ToolEntry::is_unknown)
            {
                return Err(unknown.unknown_message());
            }
            if let Some(file) = task.files.keys().find(|file| !file.components().all(|part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git")))) {
                return Err(format!("`{}` under `files` must be a plain path inside the project", file.display()));
            }
        }
        Ok(Suite { agent: agent.to_owned(), ..suite })
    }

    pub fn cases(&self) -> impl Iterator<Item = Case<'_>> {
        let routed = self.routed.iter().map(|request| Case::Routed(request));
        routed
            .chain(self.not_routed.iter().map(|request| Case::NotRouted(request)))
            .chain(self.tasks.iter().enumerate().map(|(index, task)| Case::Task(index, task)))
    }
}

impl Task {
    pub fn faults(
        &self,
        report: &Report,
        tools: &[String],
        changed: &BTreeSet<String>,
    ) -> Vec<String> {
        let answer = &report.text;
        let has = |text: &&String| answer.to_lowercase().contains(&text.to_lowercase());
        let used = |tool: &&String| tools.contains(&ToolEntry::parse(tool).canonical());
        let mismatch = self
            .answer_matches
            .as_ref()
            .filter(|pattern| Regex::new(pattern).is_ok_and(|pattern| !pattern.is_match(answer)));
        let mut faults =
            Vec::from_iter(report.error.clone().filter(|_| report.status != Status::Completed));
        faults.extend(
            self.answer_has
                .iter()
                .filter(|text| !has(text))
                .map(|text| format!("the answer lacks \"{text}\": {answer}")),
        );
        faults.extend(
            self.answer_lacks
                .iter()
                .filter(has)
                .map(|text| format!("the answer has \"{text}\": {answer}")),
        );
        faults.extend(
            mismatch.map(|pattern| format!("the answer does not match /{pattern}/: {answer}")),
        );
        faults.extend(
            self.uses.iter().filter(|tool| !used(tool)).map(|tool| format!("it never used {tool}")),
        );
        faults.extend(self.never_uses.iter().filter(used).map(|tool| format!("it used {tool}")));
        faults.extend(
            self.changes
                .as_ref()
                .filter(|wanted| *wanted != changed)
                .map(|wanted| format!("it changed {changed:?}, not {wanted:?}")),
        );
        // A denial fails nothing by itself, but is often why something else failed.
        let denials = report.denials.iter().filter(|_| !faults.is_empty()).map(|denial| {
            format!("it was denied {} {}: {}", denial.tool, denial.subject, denial.reason)
        });
        let denials: Vec<_> = denials.take(5).collect();
        [faults, denials].concat()
    }
}
