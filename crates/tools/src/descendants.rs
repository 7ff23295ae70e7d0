//! Finds and ends processes that have left their process group. Only Linux can list them; elsewhere
//! the lists are empty.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process};

/// How long a process gets to clean up before it is killed.
const GRACE: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(1);

fn children_of(parent: Pid) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", parent.as_raw_nonzero()))
        .into_iter()
        .flatten()
        .flatten();
    let lists: Vec<_> = threads
        .filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists
        .iter()
        .flat_map(|list| list.split_whitespace())
        .filter_map(|id| Pid::from_raw(id.parse().ok()?))
        .collect()
}

fn with_descendants(mut processes: Vec<Pid>) -> Vec<Pid> {
    let mut next = 0;
    while let Some(parent) = processes.get(next) {
        processes.extend(children_of(*parent));
        next += 1;
    }
    processes
}

/// All below the leader of a session, and its orphans if [`adopt_orphans`] is in force.
pub(crate) fn of_session(leader: Pid) -> Vec<Pid> {
    with_descendants(
        children_of(getpid())
            .into_iter()
            .filter(|child| rustix::process::getsid(Some(*child)) == Ok(leader))
            .collect(),
    )
}

pub(crate) fn is_alive(process: Pid) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.as_raw_nonzero()));
    stat.is_ok_and(|stat| {
        stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with(['Z', 'X']))
    })
}

/// Makes this process the parent of any descendant that loses its own, so that none can hide.
/// It is for a program that starts nothing else; call [`end_all`] before it exits.
pub fn adopt_orphans(adopts: bool) {
    #[cfg(target_os = "linux")]
    {
        _ = rustix::process::set_child_subreaper(adopts.then(getpid));
    }
    #[cfg(not(target_os = "linux"))]
    {
        _ = adopts;
    }
}

/// Ends every process below this one.
pub fn end_all() {
    let started = Instant::now();
    loop {
        while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
        let left = with_descendants(children_of(getpid()));
        if left.is_empty() || started.elapsed() > PATIENCE {
            return;
        }
        let signal = if started.elapsed() < GRACE { Signal::TERM } else { Signal::KILL };
        left.into_iter().for_each(|process| _ = kill_process(process, signal));
        std::thread::sleep(Duration::from_millis(5));
    }
}
