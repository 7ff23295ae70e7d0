//! The flags that a resumed run keeps, so that forgetting one never gives it more than it had.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use subagent_catalog::is_inline_json;
use subagent_format::Mode;

use crate::{Catalog, Flags, Refusal, Sources};

/// All flags but the approvals, which are given anew each time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KeptFlags {
    run: Flags,
    sources: Sources,
    /// JSON from the command line may hold secrets, so only the fact that it was given is stored.
    had_inline_settings: bool,
    had_inline_agents: bool,
}

impl KeptFlags {
    pub(crate) fn of(flags: &Flags, catalog: &Catalog) -> KeptFlags {
        let (given, host) = (&catalog.sources, &catalog.host);
        let folder = |path: &PathBuf| host.flag_folder(path);
        let file = |value: &String| {
            (!is_inline_json(value)).then(|| host.cwd.join(value).display().to_string())
        };
        let usual_mode = catalog.settings.default_mode.as_ref().map(|(mode, _)| *mode);
        KeptFlags {
            run: Flags {
                model: None,
                // A transcript starts with the first model, so only a resumed run stores one here.
                resumed_model: flags
                    .resumed_model
                    .as_ref()
                    .map(|earlier| flags.model.as_ref().unwrap_or(earlier).clone()),
                mode: flags.mode.filter(|mode| *mode <= Mode::Default || Some(*mode) < usual_mode),
                ..flags.clone()
            },
            sources: Sources {
                agents: given.agents.as_ref().and_then(file),
                settings: given.settings.iter().filter_map(file).collect(),
                mcp_configs: given.mcp_configs.iter().filter_map(file).collect(),
                plugin_dirs: given.plugin_dirs.iter().map(folder).collect(),
                config_from: given.config_from.as_ref().map(folder),
                add_dirs: Vec::new(),
                allowed_tools: Vec::new(),
                trust: false,
                ..given.clone()
            },
            had_inline_settings: given.settings.iter().any(|value| is_inline_json(value)),
            had_inline_agents: given.agents.as_deref().is_some_and(is_inline_json),
        }
    }

    /// Today's flags over the kept ones: a value replaces, and a list adds.
    pub(crate) fn beneath(
        self,
        flags: Flags,
        sources: Sources,
    ) -> Result<(Flags, Sources), Refusal> {
        for (flag, is_missing) in [
            (
                "--settings",
                self.had_inline_settings
                    && !sources.settings.iter().any(|value| is_inline_json(value)),
            ),
            ("--agents", self.had_inline_agents && sources.agents.is_none()),
        ] {
            if is_missing {
                return Err(Refusal(format!(
                    "that run had {flag} as JSON, which may hold limits and is not stored; give it again, or give {flag} '{{}}'"
                )));
            }
        }
        let (run, kept) = (self.run, self.sources);
        let flags = Flags {
            resumed_model: run.resumed_model.or(flags.resumed_model),
            fallback_models: if flags.fallback_models.is_empty() {
                run.fallback_models
            } else {
                flags.fallback_models
            },
            effort: flags.effort.or(run.effort),
            mode: flags.mode.or(run.mode),
            tools: flags.tools.or(run.tools),
            max_turns: flags.max_turns.or(run.max_turns),
            timeout: flags.timeout.or(run.timeout),
            max_budget_usd: flags.max_budget_usd.or(run.max_budget_usd),
            json_schema: flags.json_schema.or(run.json_schema),
            system_prompt: flags.system_prompt.or(run.system_prompt),
            append_system_prompt: flags.append_system_prompt.or(run.append_system_prompt),
            ..flags
        };
        let mut disallowed_tools = kept.disallowed_tools;
        disallowed_tools.retain(|rules| !sources.disallowed_tools.contains(rules));
        let sources = Sources {
            agents: sources.agents.or(kept.agents),
            settings: joined(kept.settings, sources.settings),
            mcp_configs: joined(kept.mcp_configs, sources.mcp_configs),
            plugin_dirs: joined(kept.plugin_dirs, sources.plugin_dirs),
            setting_sources: sources.setting_sources.or(kept.setting_sources),
            config_from: sources.config_from.or(kept.config_from),
            disallowed_tools: [disallowed_tools, sources.disallowed_tools].concat(),
            strict_mcp: sources.strict_mcp || kept.strict_mcp,
            bare: sources.bare || kept.bare,
            ..sources
        };
        Ok((flags, sources))
    }
}

/// A path that is gone stays, and so is an error, until the flag is given again.
fn joined<T: AsRef<Path> + PartialEq>(mut kept: Vec<T>, today: Vec<T>) -> Vec<T> {
    kept.retain(|path| today.is_empty() || (path.as_ref().exists() && !today.contains(path)));
    kept.extend(today);
    kept
}
