//! What the command line asks of a session.

use std::path::Path;

use subagent_catalog::{Catalog, Sources, json_or_file};
use subagent_format::Mode;
use subagent_plan::Flags;
use subagent_runtime::{Options, Session, StoredSession, TOP_ID};

use super::Cli;
use crate::environment;
use crate::exit::Failure;
use subagent_catalog::is_inline_json;

impl Cli {
    pub fn catalog(&self) -> Result<Catalog, Failure> {
        self.catalog_in(None)
    }

    pub fn catalog_in(&self, folder: Option<&Path>) -> Result<Catalog, Failure> {
        open_catalog(folder, self.sources())
    }

    fn sources(&self) -> Sources {
        let (flags, permissions) = (&self.sources, &self.permissions);
        Sources {
            agents: flags.agents.clone(),
            add_dirs: flags.add_dir.clone(),
            plugin_dirs: flags.plugin_dir.clone(),
            settings: flags.settings.clone(),
            setting_sources: flags.setting_sources.clone(),
            allowed_tools: permissions.allowed_tools.clone(),
            disallowed_tools: permissions.disallowed_tools.clone(),
            bare: flags.bare,
            mcp_configs: flags.mcp_config.clone(),
            strict_mcp: flags.strict_mcp_config,
            trust: permissions.trust,
            config_from: flags.config_from.clone(),
        }
    }

    /// What a new session starts from. A resumed one works in its own folder, under its own limits.
    pub fn session_options(
        &self,
        resumed: Option<&StoredSession>,
    ) -> Result<(Catalog, Options), Failure> {
        if resumed.is_some() && self.run.no_session_persistence {
            return Err(Failure::usage(
                "a resumed run adds to its transcript; leave out --no-session-persistence",
            ));
        }
        let (flags, sources) = match resumed {
            Some(stored) => stored.flags_to_resume(self.flags()?, self.sources())?,
            None => (self.flags()?, self.sources()),
        };
        let start = resumed.and_then(|stored| stored.start_of(TOP_ID));
        let catalog = open_catalog(start.as_ref().map(|start| Path::new(&start.cwd)), sources)?;
        let options = Options {
            flags,
            session_id: Some(resumed.map_or_else(Session::new_id, |stored| stored.id.clone())),
            is_ephemeral: self.run.no_session_persistence,
            ..Options::default()
        };
        Ok((catalog, options))
    }

    pub fn flags(&self) -> Result<Flags, Failure> {
        let (run, permissions) = (&self.run, &self.permissions);
        let schema = |value: &String| {
            let (text, _) = json_or_file("--json-schema", value, Path::new(""))?;
            serde_json::from_str(&text).map_err(|error| {
                Failure::usage(format!("--json-schema is not valid JSON: {error}"))
            })
        };
        Ok(Flags {
            model: run.model.clone(),
            effort: run.effort,
            mode: permissions
                .permission_mode
                .or(permissions.dangerously_skip_permissions.then_some(Mode::Bypass)),
            tools: permissions.tools.as_ref().map(|tools| tools.join(",")),
            max_turns: run.max_turns,
            timeout: run.timeout,
            max_budget_usd: run.max_budget_usd,
            json_schema: run.json_schema.as_ref().map(schema).transpose()?,
            fallback_models: run.fallback_model.clone(),
            system_prompt: run.system_prompt.clone(),
            append_system_prompt: run.append_system_prompt.clone(),
            resumed_model: None,
        })
    }

    /// How to go on with a run: `command`, its ID, and the flags that its transcript does not keep.
    /// Their values are left out, since they may hold secrets.
    pub fn how_to_continue(&self, command: &str, session_id: &str) -> String {
        let (permissions, sources) = (&self.permissions, &self.sources);
        let has_inline = |values: &[String]| values.iter().any(|value| is_inline_json(value));
        let not_kept = [
            ("--permission-mode", permissions.permission_mode > Some(Mode::Default)),
            ("--dangerously-skip-permissions", permissions.dangerously_skip_permissions),
            ("--allowedTools", !permissions.allowed_tools.is_empty()),
            ("--trust", permissions.trust),
            ("--add-dir", !sources.add_dir.is_empty()),
            ("--agents", has_inline(sources.agents.as_slice())),
            ("--settings", has_inline(&sources.settings)),
            ("--mcp-config", has_inline(&sources.mcp_config)),
        ];
        let again: Vec<_> =
            not_kept.iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| *flag).collect();
        let again = if again.is_empty() {
            String::new()
        } else {
            format!(", and the same {}", again.join(", "))
        };
        format!(
            "continue it with: subagent {command} {}{again}",
            StoredSession::short_id(session_id)
        )
    }
}

fn open_catalog(folder: Option<&Path>, sources: Sources) -> Result<Catalog, Failure> {
    let catalog = Catalog::open(environment::host(folder)?, sources)?;
    environment::wipe_keys(&catalog);
    Ok(catalog)
}
