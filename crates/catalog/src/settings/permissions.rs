//! Merges the `permissions` and `sandbox` of one settings file.

use std::sync::Arc;

use serde_json::Value;
use subagent_format::{Keyword, Mode, Tool, ToolName, nearest, split_tool_list};
use subagent_policy::{Anchors, Intent, Rule};

use super::Settings;
use super::file::{Permissions, Sandbox};
use super::layers::{Layer, Level};
use crate::{Error, Host};

impl Settings {
    pub(super) fn merge_permissions(
        &mut self,
        permissions: Permissions,
        layer: &Layer,
        host: &Host,
    ) -> Result<(), Error> {
        let place = &layer.place;
        let anchors = Anchors { cwd: &layer.relative_to, ..host.anchors(&layer.slash) };
        let allow = self.read_rules(&permissions.allow, Intent::Grant, place, &anchors)?;
        let ask = self.read_rules(&permissions.ask, Intent::Restrict, place, &anchors)?;
        let deny = self.read_rules(&permissions.deny, Intent::Restrict, place, &anchors)?;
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
        self.never_asks |= permissions.deny_instead_of_prompting;
        self.rules.blocks_outside_reads |= permissions.block_reads_outside_working_directories;
        self.rules.blocks_outside_writes |= permissions.block_writes_outside_working_directories;
        Ok(())
    }

    pub(super) fn merge_sandbox(&mut self, file: Sandbox, layer: &Layer, host: &Host) {
        let (place, listed, sandbox) = (&layer.place, file.filesystem, &mut self.rules.sandbox);
        sandbox.is_enabled = file.enabled.unwrap_or(sandbox.is_enabled);
        sandbox.is_mandatory =
            file.allow_unsandboxed_commands.map_or(sandbox.is_mandatory, |may| !may);
        sandbox.fails_if_unavailable |= file.fail_if_unavailable;
        sandbox.excluded_commands.extend(file.excluded_commands);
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
