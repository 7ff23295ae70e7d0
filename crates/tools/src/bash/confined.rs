//! Runs a command in the sandbox, and tells the model what the sandbox did about it.

use std::path::PathBuf;
use std::sync::Arc;

use subagent_format::wording::first_few;
use subagent_policy::{Confinement, Keeps};
use subagent_sandbox::{Sandbox, Settled, View};

use super::Invocation;
use crate::text_file::CHANGING;
use crate::{Output, Workspace};

const MAX_NAMED: usize = 20;
/// What programs say when the kernel refuses them something.
const REFUSALS: [&str; 8] = [
    "Read-only file system",
    "Permission denied",
    "Operation not permitted",
    "Network is unreachable",
    "Connection refused",
    "not resolve host",
    "name resolution",
    "offline",
];

pub(super) async fn run(
    invocation: Invocation,
    sandbox: Arc<Sandbox>,
    confinement: Confinement,
) -> Result<Output, String> {
    let workspace = invocation.workspace.clone();
    let failed = |why: &dyn std::fmt::Display| {
        format!("The sandbox could not be set up: {why}.{}", remedy(&confinement, &workspace))
    };
    let (policy, variables) = (workspace.policy.clone(), invocation.variables());
    let view = tokio::task::spawn_blocking(move || View::of(&policy, &variables))
        .await
        .map_err(|error| failed(&error))?
        .map_err(|why| failed(&why))?;
    // One layer cannot serve two commands at once, so a background command gets its own.
    let is_foreground = invocation.output_file.is_none();
    let earlier = is_foreground.then(|| workspace.layer.lock().take()).flatten();
    let mut layer =
        earlier.map_or_else(|| sandbox.new_layer(), Ok).map_err(|error| failed(&error))?;
    let command =
        sandbox.command(&invocation.command, &view, &mut layer).map_err(|error| failed(&error))?;
    let mut output = invocation.run(command.into()).await?;

    let (owner, keeps) = (workspace.clone(), confinement.keeps);
    let settle = move || {
        let _only_writer = CHANGING.lock();
        let mut settled = layer.settle(&invocation.command, &view, &owner.policy, keeps)?;
        if is_foreground {
            *owner.layer.lock() = Some(layer);
        } else {
            settled.dropped.extend(settled.scratch.drain(..).chain(settled.temporary.drain(..)));
        }
        Ok::<Settled, std::io::Error>(settled)
    };
    let settled = tokio::task::spawn_blocking(settle).await.map_err(|error| error.to_string())?;
    let settled = settled.map_err(|error| {
        format!("The command ran, but its changes could not all be kept: {error}.")
    })?;
    explain(&mut output, &settled, &sandbox, &confinement, &workspace);
    Ok(Output { changed_files: settled.kept, ..output })
}

fn remedy(confinement: &Confinement, workspace: &Workspace) -> String {
    let would_help = !workspace.policy.rules.sandbox.is_enabled;
    let flag =
        confinement.otherwise.as_ref().filter(|_| would_help).and_then(|question| question.flag());
    flag.map(|flag| format!(" The user can let it run unconfined with {flag}.")).unwrap_or_default()
}

fn explain(
    output: &mut Output,
    settled: &Settled,
    sandbox: &Sandbox,
    confinement: &Confinement,
    workspace: &Workspace,
) {
    let names = |paths: &[PathBuf]| {
        first_few(paths.iter().map(|path| workspace.show(path)), MAX_NAMED, ", ")
    };
    let text = subagent_model::Block::join_text(&output.content);
    let was_refused = REFUSALS.iter().any(|words| text.contains(words));
    let mut notes = Vec::new();
    if !settled.dropped.is_empty() {
        notes.push(format!("Its changes to {} were dropped.", names(&settled.dropped)));
    }
    if !settled.spared.is_empty() {
        notes.push(format!("It also wrote where nothing is kept, so the project still has {} as before. If losing that is what you mean, do it in a command of its own.", names(&settled.spared)));
    }
    if !settled.scratch.is_empty() {
        notes.push(format!(
            "Only your later commands see {}; the project does not have that.",
            names(&settled.scratch)
        ));
    }
    if !settled.temporary.is_empty() {
        notes.push(format!(
            "Its /tmp is private, so only your later commands see {}.",
            names(&settled.temporary)
        ));
    }
    if was_refused || (output.is_error && text.contains("No such file")) {
        let shortfall = sandbox
            .shortfall
            .as_ref()
            .map(|why| format!(" Nor can it write to the project: {why}."));
        notes.push(format!(
            "It has no network, and sees only the project and toolchains.{}",
            shortfall.unwrap_or_default()
        ));
    }
    if !notes.is_empty() {
        let note =
            format!("It ran confined. {}{}", notes.join(" "), remedy(confinement, workspace));
        output.content = Output::text(format!("{text}\n[{note}]")).content;
        let is_for_user = was_refused
            || !settled.dropped.is_empty()
            || !settled.spared.is_empty()
            || (confinement.keeps != Keeps::Nothing && !settled.scratch.is_empty());
        output.notice = is_for_user.then_some(note);
    }
}
