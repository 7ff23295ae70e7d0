//! Exit statuses, and errors that end the program.

use std::fmt::Display;
use std::process::ExitCode;

use subagent_runtime::{Refusal, Report, Status};

use crate::terminal;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Finished = 0,
    Failed = 1,
    CouldNotStart = 2,
    StoppedAtLimit = 3,
    LackedApproval = 4,
    HungUp = 129,
    Interrupted = 130,
    Terminated = 143,
}

impl Exit {
    pub fn of(report: &Report) -> Exit {
        match report.status {
            Status::Completed => Exit::Finished,
            Status::MaxTurns | Status::Budget | Status::Timeout => Exit::StoppedAtLimit,
            Status::Failed | Status::Cancelled => Exit::Failed,
        }
    }

    /// `run` also tells a script that the answer was reached without a call that the agent wanted.
    pub fn of_named(report: &Report) -> Exit {
        let lacked_approval =
            report.tree().iter().flat_map(|run| &run.denials).any(|denial| denial.lacked_approval);
        if lacked_approval && report.status == Status::Completed {
            Exit::LackedApproval
        } else {
            Exit::of(report)
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> ExitCode {
        ExitCode::from(exit as u8)
    }
}

pub struct Failure {
    exit: Exit,
    message: String,
}

impl Failure {
    pub fn usage(message: impl Display) -> Failure {
        Failure { exit: Exit::CouldNotStart, message: message.to_string() }
    }

    pub fn failed(message: impl Display) -> Failure {
        Failure { exit: Exit::Failed, message: message.to_string() }
    }

    pub fn unwritten(place: impl Display, error: std::io::Error) -> Failure {
        Failure::failed(format!("cannot write {place}: {error}"))
    }

    pub fn report(self) -> Exit {
        terminal::error(&self.message);
        self.exit
    }
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        Failure::usage(refusal)
    }
}

impl From<subagent_catalog::Error> for Failure {
    fn from(error: subagent_catalog::Error) -> Failure {
        Failure::usage(error)
    }
}
