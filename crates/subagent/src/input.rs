//! Piped input.

use std::io::{self, IsTerminal, Read};
use std::sync::mpsc;
use std::time::Duration;

use crate::exit::Failure;
use crate::terminal;

const MAX_BYTES: u64 = 10 << 20;
const PATIENCE: Duration = Duration::from_secs(3);

/// All of stdin, unless that is a terminal. A slow producer is waited for, never dropped.
pub fn piped() -> Result<String, Failure> {
    if io::stdin().is_terminal() {
        return Ok(String::new());
    }
    let (done, waiting) = mpsc::channel::<()>();
    if rustix::fs::fstat(io::stdin())
        .is_ok_and(|stat| !is_at_hand(rustix::fs::FileType::from_raw_mode(stat.st_mode)))
    {
        std::thread::spawn(move || {
            if waiting.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                terminal::note("waiting for piped input to end; if there is none, add </dev/null");
            }
        });
    }
    let mut bytes = Vec::new();
    io::stdin()
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Failure::usage(format!("cannot read stdin: {error}")))?;
    drop(done);
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Failure::usage(
            "the piped input is over 10 MiB; save it in a file, and name that in the task",
        ));
    }
    Ok(subagent_format::decode(&bytes).into_owned())
}

fn is_at_hand(kind: rustix::fs::FileType) -> bool {
    matches!(kind, rustix::fs::FileType::RegularFile | rustix::fs::FileType::CharacterDevice)
}
