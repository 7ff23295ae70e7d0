//! Moves a command's work into the sandbox.

use subagent_policy::{Action, Approved, Confinement, Question};

use super::Gate;
use super::admit::{Admitted, Stopped};

impl Gate {
    /// For a command that nobody approved. Where the sandbox cannot do the job, it is a question.
    pub(super) fn confine(
        &self,
        candidate: &mut Admitted,
        confinement: Confinement,
    ) -> Result<Option<Question>, Stopped> {
        let otherwise = confinement.otherwise.clone();
        match (self.move_into_sandbox(candidate, confinement), otherwise) {
            (Ok(()), _) => Ok(None),
            (Err(why), Some(question)) => Ok(Some(Question { why, ..question })),
            (Err(why), None) => {
                Err(candidate.refuse(format!("in plan mode every command is confined, and {why}")))
            }
        }
    }

    /// For a command that is about to run for real, however it was approved.
    pub(super) fn confine_if_settings_ask(&self, candidate: &mut Admitted) -> Result<(), Stopped> {
        let (Action::Shell { script, asks_to_leave }, Some(_)) =
            (&candidate.prepared.action, &candidate.prepared.confined)
        else {
            return Ok(());
        };
        let policy = &self.workspace.policy;
        let confined = match policy.once_approved(script, *asks_to_leave) {
            Approved::ForReal => Ok(()),
            Approved::Confined(confinement) => self.move_into_sandbox(candidate, confinement),
            Approved::Denied(why) => return Err(candidate.refuse(why)),
            Approved::MustAskToLeave(why) => {
                return Err(Stopped::Mistake(format!(
                    "Not run: settings confine commands, and {why}. If it must run outside, set dangerouslyDisableSandbox."
                )));
            }
        };
        let (Err(why), settings) = (confined, &policy.rules.sandbox) else { return Ok(()) };
        if settings.is_mandatory || settings.fails_if_unavailable {
            return Err(candidate.refuse(format!("settings require the sandbox, and {why}")));
        }
        self.run.notice(&format!(
            "settings turn the sandbox on, but an approved command runs without it: {why}"
        ));
        Ok(())
    }

    fn move_into_sandbox(
        &self,
        candidate: &mut Admitted,
        confinement: Confinement,
    ) -> Result<(), String> {
        let cannot = |why: &str| format!("it cannot be confined ({why})");
        let sandbox = self.workspace.sandbox().map_err(|why| cannot(&why))?;
        if let Some(why) = sandbox.shortfall.as_ref().filter(|_| !confinement.works_read_only) {
            return Err(cannot(why));
        }
        let confined =
            candidate.prepared.confined.take().ok_or_else(|| cannot("it is not a command"))?;
        candidate.prepared.work = confined(sandbox, confinement);
        Ok(())
    }
}
