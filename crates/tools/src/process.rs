//! Starts a program in a session of its own, and ends everything that it started.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::{Capture, descendants};

const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// How long output is still awaited after the program has ended.
const DRAIN_TIME: Duration = Duration::from_millis(200);
const STOP_TIME: Duration = Duration::from_secs(10);

/// The variables that child processes get. It holds no provider's key.
#[derive(Debug, Clone, Default)]
pub struct Environment(pub BTreeMap<String, String>);

impl Environment {
    /// Runs a program for its output. The error says what went wrong, in the program's own words.
    pub async fn output_of(
        &self,
        program: &str,
        arguments: &[&str],
        cwd: &Path,
        deadline: Duration,
    ) -> Result<String, String> {
        let process = Process::spawn(self.command(program, cwd).args(arguments))
            .map_err(|error| format!("it could not start: {error}"))?;
        let captures = [Capture::new(MAX_OUTPUT_BYTES, None), Capture::new(2000, None)];
        let finished =
            process.finish(&[], deadline, captures).await.map_err(|error| error.to_string())?;
        match finished.status {
            Some(status) if status.success() => Ok(finished.stdout),
            Some(status) => Err(format!("{} ({status})", finished.stderr.trim())),
            None => Err(format!("it did not finish within {deadline:.0?}")),
        }
    }

    pub fn command(&self, program: impl AsRef<OsStr>, cwd: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.0).env("PWD", cwd).current_dir(cwd);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

/// Dropping it kills its session.
pub struct Process {
    pub child: Child,
    group: Option<Pid>,
}

pub struct Finished {
    /// `None` if it was stopped at its deadline.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Process> {
        // A session has no terminal to prompt on, or to write escape sequences to.
        let detach = || {
            // The sandbox may have done this already.
            _ = rustix::process::setsid();
            #[cfg(target_os = "linux")]
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
            Ok(())
        };
        // SAFETY: between fork and exec, `detach` makes only system calls and allocates nothing.
        #[expect(unsafe_code)]
        let child = unsafe { command.pre_exec(detach) }.spawn()?;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        Ok(Process { child, group })
    }

    /// Feeds it `input`, and collects its output until it ends or `deadline` passes.
    pub async fn finish(
        mut self,
        input: &[u8],
        deadline: Duration,
        [mut stdout, mut stderr]: [Capture; 2],
    ) -> io::Result<Finished> {
        let (stdin, out, err) =
            (self.child.stdin.take(), self.child.stdout.take(), self.child.stderr.take());
        let status = {
            let feed = async {
                if let Some(mut stdin) = stdin {
                    // A program need not read its input.
                    _ = stdin.write_all(input).await;
                }
            };
            let mut pipes = std::pin::pin!(async {
                tokio::join!(feed, drain(out, &mut stdout), drain(err, &mut stderr))
            });
            let mut are_closed = false;
            let status = {
                let mut exit = std::pin::pin!(timeout(deadline, self.child.wait()));
                loop {
                    tokio::select! {
                        status = &mut exit => break status.ok().transpose()?,
                        _ = &mut pipes, if !are_closed => are_closed = true,
                    }
                }
            };
            let killed = self.kill();
            // The caller may look at files next, so nothing may still be writing to them.
            let stopping = Instant::now();
            while killed.iter().any(|process| descendants::is_alive(*process))
                && stopping.elapsed() < STOP_TIME
            {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            if !are_closed {
                _ = timeout(DRAIN_TIME, pipes).await;
            }
            status
        };
        Ok(Finished { status, stdout: stdout.finish(), stderr: stderr.finish() })
    }
}

impl Process {
    /// Returns those that were still there, as far as they can be listed.
    fn kill(&mut self) -> Vec<Pid> {
        let Some(leader) = self.group.take() else { return Vec::new() };
        let session = descendants::of_session(leader);
        // These fail only where a process has ended already.
        _ = kill_process_group(leader, Signal::KILL);
        session.iter().for_each(|process| _ = kill_process(*process, Signal::KILL));
        session
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(crate) async fn drain(pipe: Option<impl AsyncRead + Unpin>, capture: &mut Capture) {
    let Some(mut pipe) = pipe else { return };
    let mut buffer = Vec::with_capacity(64 << 10);
    while let Ok(1..) = pipe.read_buf(&mut buffer).await {
        capture.push(&buffer);
        buffer.clear();
    }
}
