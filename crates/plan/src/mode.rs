//! The permission mode: the stricter of parent and file wins.

use subagent_catalog::{Host, Settings};
use subagent_format::{Key, Mode};

use crate::planner::Subject;
use crate::{Flags, Refusal};

/// The mode, and who stated it if anyone did.
type Stated = (Mode, Option<String>);

pub(crate) fn of_run(flags: &Flags, settings: &Settings) -> Result<Stated, Refusal> {
    let from_flag = flags.mode.map(|mode| (mode, "--permission-mode".to_owned()));
    match (from_flag.or_else(|| settings.default_mode.clone()), &settings.bypass_disabled_by) {
        (Some((Mode::Bypass, _)), Some(file)) => Err(Refusal(format!(
            "{file} disables bypassPermissions; choose another --permission-mode"
        ))),
        (Some((mode, source)), _) => Ok((mode, Some(source))),
        (None, _) => Ok((Mode::Default, None)),
    }
}

pub(crate) fn of_agent(subject: &Subject, host: &Host, notices: &mut Vec<String>) -> Stated {
    let (parent_mode, parent_source) = (subject.parent.policy.mode, &subject.parent.mode_source);
    let Some(wanted) = subject.agent.definition.permission_mode else {
        return (parent_mode, parent_source.clone());
    };
    let place = subject.agent.place_of(host, Key::PermissionMode);
    let ceiling =
        if parent_source.is_none() && subject.is_trusted { Mode::AcceptEdits } else { parent_mode };
    if wanted > ceiling && !subject.is_trusted {
        // The notice on trust has said so.
        return (parent_mode, parent_source.clone());
    }
    if wanted <= ceiling {
        return (wanted, Some(place));
    }
    let reason = parent_source
        .as_ref()
        .map_or("the most that a file can choose".to_owned(), |source| format!("set by {source}"));
    notices.push(format!("{place}: `permissionMode: {wanted}` runs as {ceiling}, {reason}"));
    (ceiling, parent_source.clone().or(Some(place)))
}
