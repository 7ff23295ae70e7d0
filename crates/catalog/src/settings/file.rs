//! One settings file, and which of its parts need trust.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use subagent_format::{Effort, Keyword, Mode, fold, nearest};

use crate::files::parse_json;
use crate::{Error, Grant};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SettingsFile {
    pub permissions: Permissions,
    pub hooks: Value,
    pub disable_all_hooks: Option<bool>,
    pub allow_managed_hooks_only: bool,
    pub allow_managed_permission_rules_only: bool,
    pub env: BTreeMap<String, Value>,
    pub model: Option<String>,
    pub available_models: Option<Vec<String>>,
    pub agent: Option<String>,
    pub effort_level: Option<Effort>,
    pub api_key_helper: Option<String>,
    pub enabled_plugins: BTreeMap<String, Value>,
    pub claude_md_excludes: Vec<String>,
    pub fallback_model: Value,
    pub sandbox: Sandbox,
    pub disabled_mcpjson_servers: Vec<String>,
    pub auto_memory_enabled: Option<bool>,
    pub auto_compact_window: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Permissions {
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    pub additional_directories: Vec<String>,
    pub default_mode: Option<Mode>,
    pub disable_bypass_permissions_mode: Value,
    pub deny_instead_of_prompting: bool,
    pub block_reads_outside_working_directories: bool,
    pub block_writes_outside_working_directories: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Sandbox {
    pub enabled: Option<bool>,
    pub allow_unsandboxed_commands: Option<bool>,
    pub fail_if_unavailable: bool,
    pub excluded_commands: Vec<String>,
    pub filesystem: SandboxFilesystem,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SandboxFilesystem {
    pub allow_read: Vec<String>,
    pub allow_write: Vec<String>,
    pub deny_read: Vec<String>,
    pub deny_write: Vec<String>,
}

impl SettingsFile {
    pub fn parse(text: &str, place: &str) -> Result<SettingsFile, Error> {
        let json: serde_json::Map<String, Value> = parse_json(text, place)?;
        let permissions = json.get("permissions").and_then(Value::as_object);
        let misplaced = json.keys().find(|key| ["deny", "ask"].contains(&key.as_str()));
        if let Some(key) = misplaced {
            return Err(Error::at(
                place,
                format!("`{key}` limits nothing here; move it into `permissions`"),
            ));
        }
        refuse_near_misses(json.keys(), &["permissions", "hooks"], place)?;
        refuse_near_misses(
            permissions.into_iter().flat_map(|keys| keys.keys()),
            &["deny", "ask", "defaultMode"],
            place,
        )?;
        parse_json(text, place)
    }

    pub fn grant(&self, file: &Path) -> Option<Grant> {
        let permissions = &self.permissions;
        let looser_mode = permissions.default_mode.filter(|mode| *mode > Mode::Default);
        Grant::of(
            file,
            [
                ("permissions.allow", json!(permissions.allow)),
                ("permissions.additionalDirectories", json!(permissions.additional_directories)),
                ("permissions.defaultMode", json!(looser_mode.map(Mode::word))),
                ("hooks", self.hooks.clone()),
                ("disableAllHooks", json!(self.disable_all_hooks)),
                ("env", json!(self.env)),
                ("sandbox.enabled", json!(self.sandbox.enabled.filter(|is_on| !is_on))),
                (
                    "sandbox.allowUnsandboxedCommands",
                    json!(self.sandbox.allow_unsandboxed_commands.filter(|may| *may)),
                ),
                ("sandbox.excludedCommands", json!(self.sandbox.excluded_commands)),
                ("sandbox.filesystem.allowRead", json!(self.sandbox.filesystem.allow_read)),
                ("sandbox.filesystem.allowWrite", json!(self.sandbox.filesystem.allow_write)),
                ("model", json!(self.model)),
                ("fallbackModel", self.fallback_model.clone()),
                ("apiKeyHelper", json!(self.api_key_helper)),
                ("enabledPlugins", json!(self.enabled_plugins)),
                ("claudeMdExcludes", json!(self.claude_md_excludes)),
            ],
        )
    }

    /// Names what an untrusted project keeps, so that a key added later is left out by default.
    pub fn restrictions_only(self) -> SettingsFile {
        let all = self.permissions;
        let permissions = Permissions {
            ask: all.ask,
            deny: all.deny,
            default_mode: all.default_mode.filter(|mode| *mode <= Mode::Default),
            disable_bypass_permissions_mode: all.disable_bypass_permissions_mode,
            deny_instead_of_prompting: all.deny_instead_of_prompting,
            block_reads_outside_working_directories: all.block_reads_outside_working_directories,
            block_writes_outside_working_directories: all.block_writes_outside_working_directories,
            ..Permissions::default()
        };
        SettingsFile {
            permissions,
            agent: self.agent,
            sandbox: Sandbox {
                enabled: self.sandbox.enabled.filter(|is_on| *is_on),
                allow_unsandboxed_commands: self
                    .sandbox
                    .allow_unsandboxed_commands
                    .filter(|may| !may),
                fail_if_unavailable: self.sandbox.fail_if_unavailable,
                excluded_commands: Vec::new(),
                filesystem: SandboxFilesystem {
                    allow_read: Vec::new(),
                    allow_write: Vec::new(),
                    ..self.sandbox.filesystem
                },
            },
            effort_level: self.effort_level,
            available_models: self.available_models,
            disabled_mcpjson_servers: self.disabled_mcpjson_servers,
            auto_memory_enabled: self.auto_memory_enabled.filter(|is_on| !is_on),
            auto_compact_window: self.auto_compact_window,
            ..SettingsFile::default()
        }
    }
}

/// Unknown keys are normal in a file shared with Claude Code, but a misspelt limit is lost.
fn refuse_near_misses<'a>(
    keys: impl Iterator<Item = &'a String>,
    limits: &[&str],
    place: &str,
) -> Result<(), Error> {
    for key in keys.filter(|key| !limits.contains(&key.as_str())) {
        let is_close = |limit: &&str| fold(key).len().abs_diff(limit.len()) <= 2;
        if let Some(limit) = nearest(key, limits.iter().copied()).into_iter().find(is_close) {
            return Err(Error::at(
                place,
                format!("`{key}` is not a setting; did you mean `{limit}`?"),
            ));
        }
    }
    Ok(())
}
