//! Settings files, merged from the lowest to the highest.

mod file;
mod layers;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use subagent_format::{
    Effort, Hook, HookEvent, Keyword, Mode, Tool, ToolName, nearest, read_hooks, split_tool_list,
};
use subagent_model::Variables;
use subagent_policy::{Anchors, Intent, Rule, Rules};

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
        let permissions = file.permissions;
        let anchors = Anchors { cwd: &layer.relative_to, ..host.anchors(&layer.slash) };
        let allow = self.read_rules(&permissions.allow, Intent::Grant, place, &anchors)?;
        let ask = self.read_rules(&permissions.ask, Intent::Restrict, place, &anchors)?;
        let deny = self.read_rules(&permissions.deny, Intent::Restrict, place, &anchors)?;
        if is_managed && file.allow_managed_permission_rules_only {
            self.rules.allow.clear();
        }
        self.rules.allow.extend(allow);
        self.rules.ask.extend(ask);
        self.denials.extend(deny);
        let folders = permissions.additional_directories.iter();
        self.additional_directories
            .extend(folders.map(|folder| host.expand(&layer.relative_to, folder)));
        if let Some(mode) = permissions.default_mode {
            // A project's strict mode needs no trust, so it may only ever tighten.
            let only_tightens = layer.level == Level::Project && mode <= Mode::Default;
            if !only_tightens
                || self.default_mode.as_ref().is_none_or(|(earlier, _)| mode < *earlier)
            {
                self.default_mode = Some((mode, place.clone()));
            }
        }
        if !matches!(permissions.disable_bypass_permissions_mode, Value::Null | Value::Bool(false))
        {
            self.bypass_disabled_by = Some(place.clone());
        }
        let (listed, sandbox) = (file.sandbox.filesystem, &mut self.rules.sandbox);
        for (paths, all) in [
            (listed.allow_read, &mut sandbox.allow_read),
            (listed.allow_write, &mut sandbox.allow_write),
            (listed.deny_read, &mut sandbox.deny_read),
            (listed.deny_write, &mut sandbox.deny_write),
        ] {
            for path in paths.iter().map(|path| path.trim_end_matches("/**")) {
                if path.contains('*') {
                    self.notices.push(format!("{place}: `sandbox.filesystem` takes plain paths, so `{path}` has no effect; use a Read or Edit rule"));
                }
                all.push(host.expand(&layer.slash, path));
            }
        }
        self.never_asks |= permissions.deny_instead_of_prompting;
        self.rules.blocks_outside_reads |= permissions.block_reads_outside_working_directories;
        self.rules.blocks_outside_writes |= permissions.block_writes_outside_working_directories;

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

    /// A grant that cannot be read is dropped with a notice; a restriction is an error.
    fn read_rules(
        &mut self,
        texts: &[String],
        intent: Intent,
        place: &str,
        anchors: &Anchors,
    ) -> Result<Vec<Rule>, Error> {
        let source: Arc<str> = place.into();
        let mut rules = Vec::new();
        for entry in texts.iter().flat_map(|text| split_tool_list(text)) {
            let is_wide = matches!(&entry.name, ToolName::All | ToolName::Wildcard(_))
                || matches!(&entry.name, ToolName::Mcp(name) if name.split("__").nth(1).is_some_and(|server| server.contains('*')));
            let is_slip = entry.is_unknown()
                && (!entry.written.chars().all(|c| c.is_alphanumeric() || c == '_')
                    || !nearest(&entry.written, Tool::WORDS.iter().map(|(word, _)| *word))
                        .is_empty());
            let rule = match intent {
                Intent::Grant if is_wide => Err(format!(
                    "`{}` is too wide for an allow rule; name the tool or server",
                    entry.written
                )),
                _ if is_slip => Err(entry.unknown_message()),
                _ => Rule::new(entry, intent, source.clone(), anchors),
            };
            match (rule, intent) {
                (Ok(rule), _) => rules.push(rule),
                (Err(why), Intent::Grant) => {
                    self.notices.push(format!("{place}: {why}; the rule is ignored"))
                }
                (Err(why), Intent::Restrict) => {
                    return Err(Error::at(
                        place,
                        format!("{why}; as written it would limit nothing"),
                    ));
                }
            }
        }
        Ok(rules)
    }
}

pub(crate) fn has_guard(hooks: &[Hook]) -> bool {
    hooks.iter().any(|hook| hook.event == HookEvent::PreToolUse)
}
