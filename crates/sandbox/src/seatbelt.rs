//! macOS: a read-only view under `sandbox-exec`.

use std::path::Path;
use std::process::Command;

use crate::View;

pub(crate) const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// macOS has no private loopback, so there is no network at all.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))
"#;

/// Paths travel as parameters, so none can be read as part of the profile. Later rules win.
pub(crate) fn command(view: &View, hidden: &[&Path], temporary: &Path) -> Command {
    let writable = view.writable.iter().map(|path| path.as_path()).chain([temporary]);
    let rules = (view
        .visible()
        .map(|path| ("allow file-read* file-map-executable", path.as_path())))
    .chain(writable.map(|path| ("allow file-read* file-write* file-map-executable", path)))
    .chain(view.frozen.iter().chain(&view.git).map(|path| ("deny file-write*", path.as_path())))
    .chain(hidden.iter().map(|path| ("deny file-read* file-write*", *path)));
    let (mut command, mut profile) = (Command::new(PROGRAM), BASE.to_owned());
    for (number, (rule, path)) in rules.enumerate() {
        profile += &format!("({rule} (subpath (param \"PATH_{number}\")))\n");
        command.arg(format!("-DPATH_{number}={}", subagent_disk::resolve(path).display()));
    }
    command.args(["-p", &profile, "--", "/bin/bash"]);
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_never_part_of_the_profile_and_denials_come_last() {
        let hostile = Path::new("/work/\")) (allow default) ((\"");
        let view = View { projects: vec![hostile.to_owned()], ..View::default() };
        let command = command(&view, &[Path::new("/work/.env")], Path::new("/scratch"));
        let arguments: Vec<_> =
            command.get_args().map(|argument| argument.to_str().unwrap()).collect();
        let profile = arguments[4];
        assert_eq!(arguments[2], "-DPATH_2=/work/.env");
        assert!(!profile.contains("allow default") && !profile.contains("network"));
        assert!(profile.ends_with("(deny file-read* file-write* (subpath (param \"PATH_2\")))\n"));
    }
}
