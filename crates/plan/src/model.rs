//! Which model an agent runs on.

use subagent_catalog::Catalog;
use subagent_format::Key;
use subagent_model::{Model, Models};

use crate::planner::Subject;
use crate::{Decided, Flags, Plan, Planner, Refusal};

const DEFAULT_MODEL: &str = "sonnet";

const SUBAGENT_MODEL: &str = "CLAUDE_CODE_SUBAGENT_MODEL";

fn variable<'a>(catalog: &'a Catalog, name: &'static str) -> Option<(&'static str, &'a String)> {
    catalog
        .variables
        .get(name)
        .filter(|value| !["", "inherit"].contains(&value.as_str()))
        .map(|value| (name, value))
}

pub(crate) fn of_run(
    flags: &Flags,
    catalog: &Catalog,
    models: &Models,
) -> Result<Decided<Model>, Refusal> {
    // Our own settings come before those shared with Claude Code, which can only name its models.
    let in_order = [
        flags.model.as_ref().map(|name| ("--model", name)),
        flags.resumed_model.as_ref().map(|name| ("the resumed run", name)),
        variable(catalog, "SUBAGENT_MODEL"),
        catalog.config.model.as_ref().map(|name| ("config.toml", name)),
        variable(catalog, "ANTHROPIC_MODEL"),
        catalog.settings.model.as_ref().map(|name| ("settings", name)),
    ];
    let stated = in_order.into_iter().flatten().find(|(_, name)| !name.trim().is_empty());

    let (source, name) =
        stated.map_or(("the default", DEFAULT_MODEL), |(source, name)| (source, name.trim()));
    // Claude Code's own words for "whatever is usual".
    let name = if ["default", "opusplan"].contains(&name) { DEFAULT_MODEL } else { name };
    let model =
        models.chosen_by_user(name).map_err(|error| Refusal(format!("{source}: {error}")))?;
    available(Decided::by(source, model), catalog)
}

impl Planner {
    fn has_model_flag(&self, subject: &Subject) -> bool {
        subject.is_top && self.flags.model.is_some()
    }

    pub(crate) fn unpinned_model(&self, subject: &Subject) -> Decided<Model> {
        if self.has_model_flag(subject) {
            subject.parent.model.clone()
        } else {
            Decided::by("inherited", subject.parent.main_model.clone())
        }
    }

    /// The model that the call, the file or a variable chooses for this agent, if any does.
    pub(crate) fn pinned_model(
        &self,
        subject: &Subject,
        notices: &mut Vec<String>,
    ) -> Result<Option<Decided<Model>>, Refusal> {
        let (catalog, inherited) = (&self.catalog, &subject.parent.main_model);
        if self.has_model_flag(subject) {
            return Ok(None);
        }
        let from_user = variable(catalog, SUBAGENT_MODEL);
        let from_call =
            subject.overrides.model.as_ref().map(|name| ("the Agent call".to_owned(), name, false));
        let from_file = subject.agent.definition.model.as_ref();
        let from_file = from_file.map(|name| {
            (subject.agent.place_of(&catalog.host, Key::Model), name, subject.is_trusted)
        });
        let is_forced = catalog.is_switched_on("CLAUDE_CODE_SUBAGENT_MODEL_FORCE");
        let chosen = from_call.or(from_file).filter(|_| !is_forced);
        let Some((source, name, is_trusted)) =
            chosen.or(from_user.map(|(source, name)| (source.to_owned(), name, true)))
        else {
            return Ok(None);
        };
        let (model, notice) = self
            .models
            .chosen_by_file(name, inherited, is_trusted)
            .map_err(|error| Refusal(format!("{source}: {error}")))?;
        notices.extend(notice);
        available(Decided::by(source, model), catalog).map(Some)
    }
}

fn available(model: Decided<Model>, catalog: &Catalog) -> Result<Decided<Model>, Refusal> {
    let name = model.value.to_string().to_lowercase();
    let is_listed = |list: &[String]| {
        list.iter().any(|entry| name.contains(entry.to_lowercase().trim_end_matches("[1m]")))
    };
    match catalog.settings.available_models.iter().find(|(list, _)| !is_listed(list)) {
        Some((list, file)) => Err(Refusal(format!(
            "{name} ({}) is not in `availableModels` of {file}; use one of: {}",
            model.source,
            list.join(", ")
        ))),
        None => Ok(model),
    }
}

pub(crate) fn fallbacks(
    flags: &Flags,
    catalog: &Catalog,
    models: &Models,
) -> Result<Vec<Model>, Refusal> {
    const FLAG: &str = "--fallback-model";
    let names = if flags.fallback_models.is_empty() {
        &catalog.settings.fallback_models
    } else {
        &flags.fallback_models
    };
    let fallback = |name: &String| {
        let model = models
            .chosen_by_user(name.trim())
            .map_err(|error| Refusal(format!("{FLAG}: {error}")))?;
        Ok(available(Decided::by(FLAG, model), catalog)?.value)
    };
    names.iter().map(fallback).collect()
}

/// A budget that cannot be counted would be accepted and not enforced.
pub(crate) fn check_prices(plan: Plan) -> Result<Plan, Refusal> {
    let unpriced =
        plan.fallbacks.iter().chain([&plan.model.value]).find(|model| !model.facts.has_price());
    match (&plan.limits.under_budget, unpriced) {
        (Some(source), Some(model)) => Err(Refusal(format!(
            "{source} sets a budget, but {model} has no known price; give its `input` and `output` prices under [models.\"{model}\"] in config.toml"
        ))),
        _ => Ok(plan),
    }
}

impl Plan {
    /// Refuses while the provider lacks its key. A plan can be shown without one, but not run.
    pub fn check_provider(&self) -> Result<(), Refusal> {
        self.model.value.provider.not_set_up.clone().map_or(Ok(()), |why| Err(Refusal(why)))
    }
}
