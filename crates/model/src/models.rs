//! From a name, as a flag or a file gives it, to a model on a provider.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

use crate::provider::{ANTHROPIC, BUILT_IN, SECRET_VARIABLES};
use crate::{Facts, Provider, ProviderConfig, Variables};

/// Each is also the alias of its newest model.
pub const CLAUDE_FAMILIES: [&str; 4] = ["sonnet", "opus", "haiku", "fable"];

/// The model tables of `config.toml`. The built-in table has the same shape.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ModelConfig {
    pub providers: BTreeMap<String, ProviderConfig>,
    pub aliases: BTreeMap<String, String>,
    pub models: BTreeMap<String, Facts>,
    pub retired: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Model {
    pub provider: Arc<Provider>,
    pub id: String,
    pub facts: Facts,
}

impl Model {
    /// Whether it has what only Anthropic's own models have: web search and a one-hour cache.
    pub fn is_claude(&self) -> bool {
        self.provider.format == crate::WireFormat::Anthropic && self.id.contains("claude")
    }
}

/// The name that would choose this model again.
impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.provider.name != ANTHROPIC || self.id.contains('/') {
            write!(f, "{}/", self.provider.name)?;
        }
        f.write_str(&self.id)
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct ChoiceError(String);

pub struct Models {
    user: ModelConfig,
    built_in: ModelConfig,
    variables: Variables,
}

impl Models {
    pub fn new(user: ModelConfig, variables: Variables) -> Models {
        let built_in =
            toml::from_str(include_str!("models.toml")).expect("the built-in table is valid");
        Models { user, built_in, variables }
    }

    /// The variables that hold keys, which no child process gets.
    pub fn secret_variables(user: &ModelConfig) -> impl Iterator<Item = &str> {
        let configured = user.providers.values().filter_map(|p| p.api_key_env.as_deref());
        configured.chain(SECRET_VARIABLES.iter().copied())
    }

    /// A model that the user named, on whichever provider that means.
    pub fn chosen_by_user(&self, name: &str) -> Result<Model, ChoiceError> {
        let name = self.mapped(name).unwrap_or(name);
        match name.split_once('/') {
            Some((provider, id)) => Ok(self.model(self.provider(provider)?, id)),
            None => Ok(self.model(self.provider(ANTHROPIC)?, &self.claude_id(name))),
        }
    }

    /// A model that a file or another model named. It stays on the run's provider unless the user
    /// mapped the name or trusts the file. Comes with a notice where it is not what was asked for.
    pub fn chosen_by_file(
        &self,
        name: &str,
        run: &Model,
        is_trusted: bool,
    ) -> Result<(Model, Option<String>), ChoiceError> {
        let family = name.trim_end_matches("[1m]").to_lowercase();
        let is_alias = self.built_in.aliases.contains_key(&family);
        let model = match name.split_once('/') {
            _ if self.mapped(name).is_some() => self.chosen_by_user(name)?,
            Some((provider, _)) if provider != run.provider.name && !is_trusted => {
                return Err(ChoiceError(format!(
                    "`{name}` would send this project to the {provider} provider, and the run uses \
                     {}; run `subagent trust` to allow that, or pass --model",
                    run.provider.name
                )));
            }
            Some(_) => self.chosen_by_user(name)?,
            None if is_alias && run.id.contains(&family) => run.clone(),
            None if run.provider.name == ANTHROPIC => {
                self.model(run.provider.clone(), &self.claude_id(name))
            }
            None if is_alias || family.starts_with("claude") => {
                let notice = format!(
                    "`model: {name}` is a Claude model, so it runs on {run}; map it under [aliases] \
                     in config.toml to choose another"
                );
                return Ok((run.clone(), Some(notice)));
            }
            None => self.model(run.provider.clone(), name),
        };
        Ok((model, None))
    }

    /// Whether the table has this alias or ID.
    pub fn knows(&self, name: &str) -> bool {
        self.mapped(name).is_some() || self.facts(ANTHROPIC, &self.claude_id(name)).is_some()
    }

    pub fn is_retired(&self, id: &str) -> bool {
        self.built_in
            .retired
            .iter()
            .any(|retired| retired == without_date(id.trim_end_matches("-latest")))
    }

    fn mapped(&self, name: &str) -> Option<&str> {
        let entry = self.user.aliases.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name));
        entry.map(|(_, model)| model.as_str())
    }

    fn claude_id(&self, name: &str) -> String {
        let name = name.trim_end_matches("[1m]");
        let Some(newest) = self.built_in.aliases.get(&name.to_lowercase()) else {
            return name.to_owned();
        };
        let own = self.variables.get(&format!("ANTHROPIC_DEFAULT_{}_MODEL", name.to_uppercase()));
        own.filter(|id| !id.is_empty()).unwrap_or(newest).trim_end_matches("[1m]").to_owned()
    }

    fn provider(&self, name: &str) -> Result<Arc<Provider>, ChoiceError> {
        let provider = match self.user.providers.get(name) {
            Some(config) => {
                let url_source = format!("providers.{name}.base_url in config.toml");
                Provider::new(name, config, url_source, &self.variables)
            }
            None if BUILT_IN.contains(&name) => Provider::built_in(name, &self.variables),
            None => {
                let known: Vec<_> =
                    self.user.providers.keys().map(String::as_str).chain(BUILT_IN).collect();
                Err(format!(
                    "there is no provider `{name}`; use one of {}, or add [providers.{name}] to config.toml",
                    known.join(", ")
                ))
            }
        };
        provider.map(Arc::new).map_err(ChoiceError)
    }

    fn model(&self, provider: Arc<Provider>, id: &str) -> Model {
        let facts = self.facts(&provider.name, id).cloned().unwrap_or_default();
        Model { provider, id: id.to_owned(), facts }
    }

    fn facts(&self, provider: &str, id: &str) -> Option<&Facts> {
        let undated = without_date(id);
        let keys = [&format!("{provider}/{id}"), id, undated];
        let tables = [&self.user.models, &self.built_in.models];
        tables.into_iter().find_map(|table| keys.iter().find_map(|key| table.get(*key)))
    }
}

fn without_date(id: &str) -> &str {
    let is_date = |suffix: &str| suffix.len() == 8 && suffix.parse::<u32>().is_ok();
    id.rsplit_once('-').filter(|(_, suffix)| is_date(suffix)).map_or(id, |(id, _)| id)
}
