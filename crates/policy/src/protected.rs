//! Paths whose change would run code later or loosen a limit. No rule approves writing them.

use std::path::Path;

pub(crate) const FOLDERS: &[&str] = &[
    ".git",
    ".claude",
    ".claude-plugin",
    ".vscode",
    ".idea",
    ".husky",
    ".cargo",
    ".devcontainer",
    ".yarn",
    ".mvn",
];

pub(crate) const FILES: &[&str] = &[
    ".gitconfig",
    ".gitmodules",
    ".mcp.json",
    ".claude.json",
    ".envrc",
    ".npmrc",
    ".ripgreprc",
    ".pre-commit-config.yaml",
    ".yarnrc",
    ".yarnrc.yml",
    ".pnpmfile.cjs",
    ".pnp.cjs",
    "bunfig.toml",
    ".bazelrc",
    ".bazelversion",
    "lefthook.yml",
    ".lefthook.yml",
    "gradle-wrapper.properties",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".zlogin",
];

/// `path` is relative to the working directory that holds it, so a project that itself lives
/// under `.claude` can still be edited.
pub(crate) fn has_protected_name(path: &Path) -> bool {
    let names: Vec<_> = path.iter().map(|name| name.to_string_lossy().to_lowercase()).collect();
    names.iter().any(|name| FOLDERS.contains(&name.as_str()) || FILES.contains(&name.as_str()))
        || names.windows(2).any(|pair| pair == [".config", "git"])
}
