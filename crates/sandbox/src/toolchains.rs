//! What builds and tests need from the machine, and what they must not have.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

#[cfg(not(target_os = "macos"))]
pub(crate) const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/nix/store",
    "/snap",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/home/linuxbrew/.linuxbrew",
    "/run/current-system",
];
#[cfg(target_os = "macos")]
pub(crate) const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/opt",
    "/nix/store",
    "/System/Library",
    "/System/Volumes/Preboot",
    "/Library/Developer",
    "/Library/Frameworks",
    "/Library/Java",
    "/Applications/Xcode.app",
    "/private/etc",
    "/private/var/select",
    "/private/var/db/timezone",
];

/// Below home; read-only.
pub(crate) const TOOLCHAINS: &[&str] = &[
    ".gitconfig",
    ".config/git/config",
    ".config/git/ignore",
    ".config/git/attributes",
    ".gitignore_global",
    ".rustup",
    ".pyenv",
    ".nvm",
    ".volta",
    ".asdf",
    ".tool-versions",
    ".sdkman/candidates",
    ".rbenv",
    ".rvm",
    ".deno/bin",
    ".bun/bin",
    ".dotnet",
    ".ghcup",
    ".local/lib",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/pipx",
    ".local/pipx",
    ".local/share/mise",
    ".local/share/fnm",
    ".local/share/virtualenvs",
    ".virtualenvs",
    "miniconda3",
    "anaconda3",
    "miniforge3",
    "micromamba",
];

/// Below home. Tools take locks and unpack in these, so each gets a throwaway layer.
pub(crate) const CACHES: &[&str] = &[
    ".npm/_cacache",
    ".npm/_npx",
    ".local/share/pnpm/store",
    ".bun/install/cache",
    ".cache/pip",
    ".cache/uv",
    ".cache/pypoetry/virtualenvs",
    ".cache/yarn",
    ".cache/node/corepack",
    ".cache/go-build",
    ".cache/ms-playwright",
    ".cache/deno",
    "go/pkg/mod",
    ".m2/repository",
    ".m2/wrapper",
    ".gradle/caches",
    ".gradle/wrapper",
    ".nuget/packages",
    ".gem/ruby",
];

/// Variables that name a toolchain's folder. `CARGO_HOME` also holds a token, and is taken in part.
pub(crate) const FOLDER_VARIABLES: &[&str] = &[
    "RUSTUP_HOME",
    "PYENV_ROOT",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "NVM_DIR",
    "VOLTA_HOME",
    "JAVA_HOME",
    "GOROOT",
    "GOMODCACHE",
    "DOTNET_ROOT",
    "GEM_HOME",
];

pub(crate) const PLAIN_VARIABLES: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TERM",
    "CI",
    "NO_COLOR",
    "CARGO_HOME",
    "RUSTUP_TOOLCHAIN",
    "RUSTFLAGS",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "PYENV_VERSION",
    "PYTHONPATH",
    "PYTHONDONTWRITEBYTECODE",
    "NODE_ENV",
    "NODE_PATH",
    "GOFLAGS",
    "CC",
    "CXX",
    "LD_LIBRARY_PATH",
    "PKG_CONFIG_PATH",
    "XDG_CONFIG_HOME",
    "BASH_ENV",
];

/// What in `/etc` is closed to other users. That matters where the run is root's, as in most CI.
pub(crate) fn system_secrets() -> Vec<PathBuf> {
    let mut secrets = Vec::new();
    let mut folders = vec![subagent_disk::resolve("/etc".as_ref())];
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            match entry
                .file_type()
                .ok()
                .filter(|kind| !kind.is_symlink())
                .and_then(|_| entry.metadata().ok())
            {
                Some(metadata) if metadata.permissions().mode() & 0o004 == 0 => {
                    secrets.push(entry.path())
                }
                Some(metadata) if metadata.is_dir() => folders.push(entry.path()),
                _ => {}
            }
        }
    }
    secrets
}
