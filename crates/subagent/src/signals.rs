//! Turns a signal into an orderly stop.

use std::pin::pin;
use std::time::Duration;

use subagent_runtime::Session;
use tokio::signal::unix::{SignalKind, signal};

use crate::exit::{Exit, Failure};
use crate::terminal;

/// After this, whatever has not stopped is dropped, which kills its processes.
pub const GRACE: Duration = Duration::from_millis(1500);

/// Listens, from now on, for a reason to stop other than Ctrl-C.
pub fn ending() -> Result<impl Future<Output = Exit>, Failure> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Failure::failed)?;
    let mut hangup = signal(SignalKind::hangup()).map_err(Failure::failed)?;
    Ok(async move {
        tokio::select! {
                    _ = terminate.recv() => Exit::Terminated,
                    _ = hangup.recv() => Exit::HungUp,
                    () = terminal::stdout_failed() => Exit::Failed,
        }
    })
}

/// Waits for any reason to stop, and gives its exit status.
pub async fn next() -> Result<Exit, Failure> {
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Failure::failed)?;
    let ending = ending()?;
    Ok(tokio::select! {
            _ = interrupt.recv() => Exit::Interrupted,
            exit = ending => exit,
    })
}

/// Runs `work`, and cancels the session at a signal or when stdout closes. A signal decides the
/// exit status.
pub async fn guard(
    session: &Session,
    work: impl Future<Output = Result<Exit, Failure>>,
) -> Result<Exit, Failure> {
    let mut work = pin!(work);
    let exit = tokio::select! {
        // Listening comes first, so that no signal finds work running and no handler.
        biased;
        exit = next() => exit?,
        outcome = &mut work => {
            session.close().await;
            return outcome;
        }
    };
    session.cancel();
    _ = tokio::time::timeout(GRACE, async { (work.await, session.close().await) }).await;
    Ok(exit)
}
