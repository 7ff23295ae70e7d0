//! Caps on turns, time and money, and the shape that an answer must have.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use subagent_catalog::Catalog;
use subagent_format::Key;

use crate::planner::Subject;
use crate::{Decided, Flags, Refusal};

#[derive(Debug, Clone)]
pub struct RunLimits {
    pub max_turns: Decided<u32>,
    pub timeout: Option<Decided<Duration>>,
    /// For this agent and all below it.
    pub budget_usd: Option<Decided<f64>>,
    /// Where a budget that covers this agent was set, by it or above it.
    pub under_budget: Option<String>,
    /// The most tokens that the history may hold, where that is less than the model's window.
    pub compact_window: Option<u64>,
    pub output_schema: Option<Arc<OutputSchema>>,
}

#[derive(Debug)]
pub struct OutputSchema {
    pub schema: Value,
    validator: jsonschema::Validator,
}

impl OutputSchema {
    pub fn new(schema: &Value, place: &str) -> Result<Arc<OutputSchema>, Refusal> {
        let validator = jsonschema::validator_for(schema)
            .map_err(|error| Refusal(format!("{place}: not a usable JSON Schema: {error}")))?;
        Ok(Arc::new(OutputSchema { schema: schema.clone(), validator }))
    }

    /// Says what is wrong with the value.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        let faults = self
            .validator
            .iter_errors(value)
            .take(10)
            .map(|fault| format!("at `{}`: {:.300}", fault.instance_path(), fault.to_string()));
        let faults: Vec<_> = faults.collect();
        if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
    }
}

fn configured_turns(catalog: &Catalog) -> Decided<u32> {
    Decided::by("limits.max_turns in config.toml", catalog.config.limits.max_turns.get())
}

/// What the flags set, for the agent that the user starts.
pub(crate) fn of_run(flags: &Flags, catalog: &Catalog) -> Result<RunLimits, Refusal> {
    let from_variable = catalog
        .variables
        .get("CLAUDE_CODE_AUTO_COMPACT_WINDOW")
        .and_then(|tokens| tokens.parse().ok());
    Ok(RunLimits {
        max_turns: flags
            .max_turns
            .map_or_else(|| configured_turns(catalog), |turns| Decided::by("--max-turns", turns)),
        timeout: flags.timeout.map(|timeout| Decided::by("--timeout", timeout)),
        budget_usd: None,
        under_budget: flags.max_budget_usd.map(|_| "--max-budget-usd".to_owned()),
        compact_window: from_variable.or(catalog.settings.auto_compact_window),
        output_schema: flags
            .json_schema
            .as_ref()
            .map(|schema| OutputSchema::new(schema, "--json-schema"))
            .transpose()?,
    })
}

impl RunLimits {
    /// What a child has before its own file is read. Its parent's time and money still bind it.
    pub(crate) fn for_child(&self, catalog: &Catalog) -> RunLimits {
        RunLimits {
            max_turns: configured_turns(catalog),
            timeout: None,
            budget_usd: None,
            output_schema: None,
            ..self.clone()
        }
    }
}

pub(crate) fn of_agent(
    subject: &Subject,
    catalog: &Catalog,
    notices: &mut Vec<String>,
) -> Result<RunLimits, Refusal> {
    let (file, parent) = (&subject.agent.definition, &subject.parent.limits);
    let place = |key| subject.agent.place_of(&catalog.host, key);
    let mut limits = if subject.is_top { parent.clone() } else { parent.for_child(catalog) };
    match (file.max_turns, &limits.max_turns) {
        (Some(wanted), cap) if wanted > cap.value => {
            notices.push(format!(
                "{}: `maxTurns: {wanted}` is cut to {} by {}",
                place(Key::MaxTurns),
                cap.value,
                cap.source
            ));
        }
        (Some(wanted), _) => limits.max_turns = Decided::by(place(Key::MaxTurns), wanted),
        (None, _) => {}
    }
    let own_timeout = file.timeout.map(|timeout| Decided::by(place(Key::Timeout), timeout));
    limits.timeout =
        limits.timeout.into_iter().chain(own_timeout).min_by_key(|timeout| timeout.value);
    if let Some(dollars) = file.max_budget_usd {
        limits.budget_usd = Some(Decided::by(place(Key::MaxBudgetUsd), dollars));
        limits.under_budget = Some(place(Key::MaxBudgetUsd));
    }
    limits.compact_window = limits.compact_window.into_iter().chain(file.auto_compact_window).min();
    if let (None, Some(schema)) = (&limits.output_schema, &file.output_schema) {
        limits.output_schema = Some(OutputSchema::new(schema, &place(Key::OutputSchema))?);
    }
    Ok(limits)
}
