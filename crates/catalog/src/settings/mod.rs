//! Settings files, merged from the lowest to the highest.

mod file;
mod layers;
mod permissions;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use subagent_format::{Effort, Hook, HookEvent, Mode, read_hooks};
use subagent_model::Variables;
use subagent_policy::{Rule, Rules};

use self::file::SettingsFile;
pub use self::layers::SettingSource;
use self::layers::{Layer, Level};
use crate::catalog::ProjectFolders;
use crate::{Error, Grant, Host, Plugin, Sources, Trust};

/// Hooks with the place that they come from.
#[derive(Debug, Clone)]
pub struct HookSource {
    pub place: String,
    pub hooks: Vec<Hook>,
    pub plugin: Option<Arc<Plugin>>,
    pub is_managed: bool,
    pub is_from_flag: bool,
}

impl HookSource {
    pub(crate) fn read(
        value: &Value,
        place: &str,
        notices: &mut Vec<String>,
    ) -> Result<HookSource, Error> {
        let read = read_hooks(value).map_err(|why| Error::at(place, why))?;
        if !read.other_events.is_empty() {
            notices.push(format!(
                "{place}: hooks for {} are not supported, and never run",
                read.other_events.join(", ")
            ));
        }
        Ok(HookSource {
            place: place.to_owned(),
            hooks: read.hooks,
            plugin: None,
            is_managed: false,
            is_from_flag: false,
        })
    }
}

#[derive(Default)]
pub struct Settings {
    pub rules: Rules,
    pub denials: Vec<Rule>,
    pub additional_directories: Vec<PathBuf>,
    /// The mode, with the file that states it.
    pub default_mode: Option<(Mode, String)>,
    /// The file that forbids `bypassPermissions`.
    pub bypass_disabled_by: Option<String>,
    pub never_asks: bool,

    pub hooks: Vec<HookSource>,
    /// Hooks outside managed settings do not run, and with `true` neither do those.
    pub hooks_disabled: Option<bool>,
    pub env: Variables,
    pub model: Option<String>,
    /// A model must be on every one of these lists.
    pub available_models: Vec<(Vec<String>, String)>,
    pub agent: Option<String>,
    pub effort: Option<Effort>,
    pub api_key_helper: Option<String>,
    pub enabled_plugins: BTreeMap<String, bool>,
    pub claude_md_excludes: Vec<String>,
    pub fallback_models: Vec<String>,
    pub disabled_mcp_servers: Vec<String>,
    pub is_memory_off: bool,
    pub auto_compact_window: Option<u64>,
    /// What the project's settings grant, trusted or not.
    pub grants: Vec<Grant>,
    /// An untrusted file whose `PreToolUse` hook was left out.
    pub dropped_guard: Option<String>,
    pub notices: Vec<String>,
}

impl Settings {
    pub(crate) fn load(
        host: &Host,
        sources: &Sources,
        project: &ProjectFolders,
        trust: &Trust,
    ) -> Result<Settings, Error> {
        let mut settings = Settings::default();
        for layer in layers::read_all(host, sources, project)? {
            let mut file = SettingsFile::parse(&layer.text, &layer.place)?;
            let grant = layer
                .path
                .as_deref()
                .filter(|_| layer.level == Level::Project)
                .and_then(|path| file.grant(path));
            if let Some(grant) = grant {
                if !trust.accepts(&grant) {
                    if has_guard(
                        &read_hooks(&file.hooks).map_err(|why| Error::at(&layer.place, why))?.hooks,
                    ) {
                        settings.dropped_guard = (!sources.bare).then(|| layer.place.clone());
                    }
                    settings.notices.push(grant.left_out(host));
                    file = file.restrictions_only();
                }
                settings.grants.push(grant);
            }
            settings.merge(file, &layer, host)?;
        }
        Ok(settings)
    }

    fn merge(&mut self, file: SettingsFile, layer: &Layer, host: &Host) -> Result<(), Error> {
        let place = &layer.place;
        let is_managed = layer.level == Level::Managed;
        if is_managed && file.allow_managed_permission_rules_only {
            self.rules.allow.clear();
        }
        self.merge_permissions(file.permissions, layer, host)?;
        self.merge_sandbox(file.sandbox, layer, host);
        let hooks = HookSource::read(&file.hooks, place, &mut self.notices)?;
        self.hooks.push(HookSource {
            is_managed,
            is_from_flag: layer.level == Level::Flag,
            ..hooks
        });
        if let Some(is_disabled) = file.disable_all_hooks {
            self.hooks_disabled = is_disabled.then_some(is_managed);
        }
        if is_managed && file.allow_managed_hooks_only {
            self.hooks_disabled.get_or_insert(false);
        }

        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        self.env.extend(file.env.into_iter().map(|(name, value)| (name, text(value))));
        self.model = file.model.or(self.model.take());
        self.available_models.extend(file.available_models.map(|models| (models, place.clone())));
        self.agent = file.agent.or(self.agent.take());
        self.effort = file.effort_level.or(self.effort);
        self.api_key_helper = file.api_key_helper.or(self.api_key_helper.take());
        self.enabled_plugins
            .extend(file.enabled_plugins.into_iter().map(|(id, on)| (id, on != false)));
        self.claude_md_excludes.extend(file.claude_md_excludes);
        if !file.fallback_model.is_null() {
            self.fallback_models = subagent_format::read_names(&file.fallback_model)
                .map_err(|why| Error::at(place, format!("`fallbackModel`: {why}")))?;
        }
        self.disabled_mcp_servers.extend(file.disabled_mcpjson_servers);
        self.is_memory_off = file.auto_memory_enabled.map_or(self.is_memory_off, |is_on| !is_on);
        self.auto_compact_window = file.auto_compact_window.or(self.auto_compact_window);
        Ok(())
    }
}

pub(crate) fn has_guard(hooks: &[Hook]) -> bool {
    hooks.iter().any(|hook| hook.event == HookEvent::PreToolUse)
}
