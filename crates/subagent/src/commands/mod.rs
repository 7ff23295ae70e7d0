//! One module for each command.

pub mod batch;
pub mod completions;
pub mod doctor;
pub mod explain;
pub mod list;
pub mod mcp;
pub mod new;
pub mod print;
pub mod resume;
pub mod run;
pub mod runs;
pub mod test;
pub mod trust;

use std::time::Duration;

use subagent_tools::descendants;

use crate::exit::{Exit, Failure};

/// One thread is enough, and the cheapest: the work is waiting, and searches have their own.
pub fn block_on(work: impl Future<Output = Result<Exit, Failure>>) -> Result<Exit, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(16)
        .build()
        .map_err(Failure::failed)?;
    descendants::adopt_orphans(true);
    let outcome = runtime.block_on(work);
    // A write in progress gets to finish; a stuck read does not hold up the exit.
    runtime.shutdown_timeout(Duration::from_millis(500));
    descendants::end_all();
    outcome
}
