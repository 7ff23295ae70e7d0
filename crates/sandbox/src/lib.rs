//! Confines a shell command by the kernel.
//!
//! A [`View`] says what the command may see. Under bubblewrap the project lies beneath a scratch
//! [`Layer`], so no write reaches it directly: afterwards, [`Layer::settle`] carries over the
//! changes that the agent's file tools could have made. Elsewhere the project is read-only.

mod layer;
#[cfg(target_os = "linux")]
mod linux;
mod losses;
mod mentions;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
mod settle;
mod toolchains;
mod transfer;
mod view;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use layer::Layer;
pub use settle::Settled;
pub use view::View;

type Variables = BTreeMap<String, String>;

/// The strongest confinement that works on this machine.
pub struct Sandbox {
    backend: Backend,
    /// Where layers are made.
    scratch: PathBuf,
    /// Files in the system's folders that only their owners may read.
    secrets: Vec<PathBuf>,
    /// Why there is no scratch layer, with the remedy.
    pub shortfall: Option<String>,
}

enum Backend {
    #[cfg(target_os = "linux")]
    Bubblewrap(PathBuf),
    #[cfg(target_os = "linux")]
    Landlock,
    #[cfg(target_os = "macos")]
    Seatbelt,
}

impl Sandbox {
    /// Tries each way for real. The error says what to install.
    #[cfg(target_os = "linux")]
    pub fn detect(
        variables: &Variables,
        project: &Path,
        preferred_scratch: &Path,
    ) -> Result<Sandbox, String> {
        let secrets = toolchains::system_secrets();
        // An overlay cannot write to a folder inside itself, nor to some file systems.
        let places = [
            preferred_scratch.to_owned(),
            subagent_disk::resolve(&std::env::temp_dir()),
            PathBuf::from("/dev/shm"),
        ];
        let places: Vec<_> =
            places.into_iter().filter(|place| !place.starts_with(project)).collect();
        match linux::bubblewrap::probe(variables, project, &places) {
            Ok((program, scratch)) => Ok(Sandbox {
                backend: Backend::Bubblewrap(program),
                scratch,
                secrets,
                shortfall: None,
            }),
            Err(why) if linux::landlock::is_supported() => Ok(Sandbox {
                backend: Backend::Landlock,
                scratch: places[0].clone(),
                secrets,
                shortfall: Some(why),
            }),
            Err(why) => Err(why),
        }
    }

    #[cfg(target_os = "macos")]
    pub fn detect(_: &Variables, _: &Path, preferred_scratch: &Path) -> Result<Sandbox, String> {
        if !Path::new(seatbelt::PROGRAM).exists() {
            return Err(format!("{} is missing", seatbelt::PROGRAM));
        }
        let shortfall = Some("macOS has no scratch layer".to_owned());
        Ok(Sandbox {
            backend: Backend::Seatbelt,
            scratch: preferred_scratch.to_owned(),
            secrets: toolchains::system_secrets(),
            shortfall,
        })
    }

    pub fn new_layer(&self) -> io::Result<Layer> {
        Layer::new(&self.scratch)
    }

    /// The process that runs `script` in bash, confined to the view.
    pub fn command(&self, script: &str, view: &View, layer: &mut Layer) -> io::Result<Command> {
        let hidden: Vec<_> =
            view.hidden.iter().chain(&self.secrets).map(PathBuf::as_path).collect();
        let (mut command, temporary) = match &self.backend {
            #[cfg(target_os = "linux")]
            Backend::Bubblewrap(program) => {
                (linux::bubblewrap::command(program, view, &hidden, layer)?, PathBuf::from("/tmp"))
            }
            #[cfg(target_os = "linux")]
            Backend::Landlock => {
                (linux::landlock::command(view, &hidden, layer)?, layer.temporary())
            }
            #[cfg(target_os = "macos")]
            Backend::Seatbelt => {
                (seatbelt::command(view, &hidden, &layer.temporary()), layer.temporary())
            }
        };
        command.args(["-c", "--", script]).current_dir(&view.cwd);
        command.env_clear().envs(&view.variables).env("TMPDIR", temporary).env("PWD", &view.cwd);
        Ok(command)
    }
}
