//! The environment, read once. Keys are then wiped from the copy that other processes can read.

use std::ffi::CString;
use std::path::Path;
use std::sync::LazyLock;

use subagent_catalog::{Catalog, Host};
use subagent_model::{Models, Variables};

use crate::exit::Failure;

static VARIABLES: LazyLock<Variables> = LazyLock::new(Host::process_variables);

pub fn host(folder: Option<&Path>) -> Result<Host, Failure> {
    Ok(Host::new(folder.unwrap_or(Path::new(".")), VARIABLES.clone())?)
}

/// Without this, an approved command could read a key from `/proc/$PPID/environ`.
pub fn wipe_keys(catalog: &Catalog) {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        for name in Models::secret_variables(&catalog.config.model_config())
            .filter_map(|name| CString::new(name).ok())
        {
            // SAFETY: this runs before any other thread starts. `getenv` points into the writable
            // block that the process was started with, and exactly the value's bytes are overwritten.
            #[expect(unsafe_code)]
            unsafe {
                let value = libc::getenv(name.as_ptr());
                if !value.is_null() {
                    value.write_bytes(0, libc::strlen(value));
                }
            }
        }
        // Nor may it read them from this process's memory.
        #[cfg(target_os = "linux")]
        {
            _ = rustix::process::set_dumpable_behavior(
                rustix::process::DumpableBehavior::NotDumpable,
            );
        }
    });
}
