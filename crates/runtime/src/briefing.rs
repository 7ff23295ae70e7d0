//! What an agent is told besides its task: instruction files and the listing of agents, at its
//! start and as they come to apply.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use subagent_catalog::{Agent, Catalog, Instruction, Instructions, Listing, describe, framed};
use subagent_plan::{InstructionScope, Plan};

use crate::gate::Gate;
use crate::roster::{Roster, routable};
use crate::run::Run;

pub(crate) struct Briefing {
    catalog: Arc<Catalog>,
    plan: Arc<Plan>,
    run: Arc<Run>,
    /// Rules that wait for one of their paths to be touched.
    waiting: Vec<Instruction>,
    visited_folders: HashSet<PathBuf>,
    /// The agents that it knows of, if it can delegate, and the generation when that was checked.
    listed: Option<(HashMap<String, Arc<Agent>>, u64)>,
}

impl Briefing {
    pub fn new(catalog: Arc<Catalog>, plan: Arc<Plan>, run: Arc<Run>) -> Briefing {
        let visited_folders = plan.policy.places.cwd.ancestors().map(PathBuf::from).collect();
        Briefing { catalog, plan, run, waiting: Vec::new(), visited_folders, listed: None }
    }

    pub fn instructions(&mut self, found: &Instructions) -> Vec<String> {
        let scope = self.plan.instructions;
        self.take_in(found, |file| {
            scope == InstructionScope::All
                || (scope == InstructionScope::ManagedOnly && file.is_managed)
        })
    }

    fn take_in(
        &mut self,
        found: &Instructions,
        is_wanted: impl Fn(&Instruction) -> bool,
    ) -> Vec<String> {
        self.run.supervisor.events.notices(&found.notices);
        self.waiting.extend(found.files.iter().filter(|file| !file.applies_at_start()).cloned());
        found
            .files
            .iter()
            .filter(|file| file.applies_at_start() && is_wanted(file))
            .filter_map(|file| self.frame(file))
            .collect()
    }

    fn frame(&self, instruction: &Instruction) -> Option<String> {
        let shown = self.catalog.show_to_agent(&instruction.file.written);
        match self.plan.policy.read_denial(&instruction.file).filter(|_| !instruction.is_managed) {
            Some(rule) => {
                self.run
                    .notice(&format!("{shown} is left out of the instructions: denied by {rule}"));
                None
            }
            None => Some(framed("instructions", &[("from", &shown)], &instruction.text)),
        }
    }

    pub fn listing(&mut self, roster: &Roster, task: &str, window: Option<u64>) -> Listing {
        let agents = roster.agents(None);
        let agents = routable(&agents, &self.plan);
        let listing =
            Listing::new(&agents.iter().map(|agent| &***agent).collect::<Vec<_>>(), task, window);
        self.run.supervisor.events.notices(&listing.notice);
        let known = agents.into_iter().map(|agent| (agent.name.clone(), agent.clone())).collect();
        self.listed = Some((known, self.run.supervisor.generation()));
        listing
    }

    /// What has come to apply since the last request. It is appended, so the history only grows.
    pub fn news(&mut self, gate: &Gate) -> Vec<String> {
        let touched = std::mem::take(&mut gate.turn.lock().touched);
        let mut news = Vec::new();
        if self.plan.instructions != InstructionScope::None {
            news.extend(touched.iter().flat_map(|file| self.instructions_for(file)));
        }
        news.extend(self.changes_to_agents(&gate.roster));
        news
    }

    /// Those of the folders above a touched file, and the rules that waited for its path.
    fn instructions_for(&mut self, file: &Path) -> Vec<String> {
        let project = &self.catalog.host.project;
        let folders = file.ancestors().skip(1).take_while(|folder| folder.starts_with(project));
        let unvisited: Vec<_> =
            folders.filter(|folder| self.visited_folders.insert(folder.to_path_buf())).collect();
        let mut texts = Vec::new();
        for folder in unvisited.into_iter().rev() {
            texts.extend(self.take_in(&self.catalog.instructions_in(folder), |_| true));
        }
        let due: Vec<_> = self.waiting.extract_if(.., |rule| rule.applies_to(file)).collect();
        texts.extend(due.iter().filter_map(|rule| self.frame(rule)));
        texts
    }

    fn changes_to_agents(&mut self, roster: &Roster) -> Option<String> {
        const MAX_BYTES: usize = 10_000;
        let generation = self.run.supervisor.generation();
        let (known, checked) =
            self.listed.as_mut().filter(|(_, checked)| *checked != generation)?;
        *checked = generation;
        let agents = roster.agents(Some(Instant::now()));
        let mut earlier = std::mem::take(known);
        let mut text = String::new();
        for agent in routable(&agents, &self.plan) {
            if earlier
                .remove(&agent.name)
                .is_none_or(|then| then.definition.description != agent.definition.description)
            {
                text += &describe(agent);
            }
            known.insert(agent.name.clone(), agent.clone());
        }
        text.extend(earlier.keys().map(|name| format!("- {name}: no longer exists\n")));
        (!text.is_empty()).then(|| {
            framed("agents", &[("changed", "true")], &text[..text.floor_char_boundary(MAX_BYTES)])
        })
    }
}
