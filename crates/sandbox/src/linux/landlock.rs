//! Without bubblewrap: a read-only view under Landlock and seccomp.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets};
use subagent_disk::resolve;

use super::seccomp;
use crate::{Layer, View};

/// The first version that covers truncation (Linux 6.2).
const VERSION: ABI = ABI::V3;

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub(crate) fn is_supported() -> bool {
    strict().handle_access(AccessFs::from_all(VERSION)).and_then(Ruleset::create).is_ok()
}

/// Landlock can only allow, so a folder that holds an excluded path is allowed piece by piece.
fn around(path: PathBuf, excluded: &[&Path], pieces: &mut Vec<PathBuf>) {
    if excluded.iter().any(|excluded| path.starts_with(excluded)) {
        return;
    }
    if excluded.iter().any(|excluded| excluded.starts_with(&path)) {
        let entries = path.read_dir().into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
            .for_each(|entry| around(entry.path(), excluded, pieces));
    } else {
        pieces.push(path);
    }
}

pub(crate) fn command(view: &View, hidden: &[&Path], layer: &Layer) -> io::Result<Command> {
    let (mut readable, mut writable) = (
        ["/proc", "/dev/zero", "/dev/random", "/dev/urandom"].map(PathBuf::from).to_vec(),
        vec![layer.temporary(), "/dev/null".into()],
    );
    view.visible().for_each(|path| around(resolve(path), hidden, &mut readable));
    let closed: Vec<_> = view
        .frozen
        .iter()
        .chain(&view.git)
        .map(PathBuf::as_path)
        .chain(hidden.iter().copied())
        .collect();
    view.writable.iter().for_each(|path| around(resolve(path), &closed, &mut writable));

    let scopes_signals = strict().scope(Scope::Signal).is_ok();
    let build = || {
        let handled = strict()
            .handle_access(AccessFs::from_all(VERSION))?
            .set_compatibility(CompatLevel::BestEffort)
            .scope(Scope::Signal)?;
        handled
            .create()?
            .add_rules(path_beneath_rules(
                view.visible().filter(|path| path.is_dir()),
                BitFlags::from(AccessFs::ReadDir),
            ))?
            .add_rules(path_beneath_rules(&readable, AccessFs::from_read(VERSION)))?
            .add_rules(path_beneath_rules(&writable, AccessFs::from_all(VERSION)))
    };
    let (mut ruleset, filter) =
        (Some(build().map_err(io::Error::other)?), seccomp::without_namespaces(scopes_signals)?);
    let confine = move || {
        // The filter forbids this later, so that nothing can leave the group that gets killed.
        rustix::process::setsid()?;
        let none = CapabilitySet::empty();
        rustix::thread::set_capabilities(
            None,
            CapabilitySets { effective: none, permitted: none, inheritable: none },
        )?;
        ruleset
            .take()
            .and_then(|ruleset| ruleset.restrict_self().ok())
            .ok_or(io::ErrorKind::PermissionDenied)?;
        seccompiler::apply_filter(&filter).map_err(|_| io::ErrorKind::PermissionDenied.into())
    };
    let mut command = Command::new("bash");
    // SAFETY: between fork and exec, `confine` makes only system calls and allocates nothing.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(confine)
    };
    Ok(command)
}
