//! Decides whether a call may run: the pool and rules, then hooks, then the user.

use serde_json::json;
use subagent_format::{HookEvent, Mode, ToolName};
use subagent_model::ToolCall;
use subagent_policy::{Action, Call, Confinement, Question, Verdict};
use subagent_tools::Prepared;

use super::Gate;
use crate::hooks::Permission;
use crate::toolbox::Offered;
use crate::{Answer, Approval, Denial};

/// Only [`Gate::admit`] makes one.
pub(super) struct Admitted {
    /// With the input that will really be used, and the name that rules know the tool by.
    pub call: ToolCall,
    pub prepared: Prepared,
    pub is_plumbing: bool,
}

/// Why a call does not run.
pub(super) enum Stopped {
    /// The model can mend it.
    Mistake(String),
    Denied(Box<Denial>),
}

pub(super) fn as_call<'a>(call: &'a ToolCall, action: &'a Action) -> Call<'a> {
    Call { tool: &call.name, input: &call.input, action }
}

fn denial(call: &ToolCall, subject: &str, reason: String) -> Denial {
    Denial {
        tool: call.name.clone(),
        call_id: call.id.clone(),
        input: call.input.clone(),
        subject: subject.to_owned(),
        reason,
        lacked_approval: false,
    }
}

impl Admitted {
    pub fn refuse(&self, reason: String) -> Stopped {
        Stopped::Denied(Box::new(denial(&self.call, &self.prepared.subject, reason)))
    }
}

impl Gate {
    pub(super) async fn admit(&self, call: &ToolCall) -> Result<Admitted, Stopped> {
        let offered = self.tools.get(&call.name).ok_or_else(|| self.not_offered(call))?;
        if let Some(fault) = &call.fault {
            return Err(Stopped::Mistake(format!("Not run: {fault}.")));
        }
        let mut candidate = self
            .prepare(offered, ToolCall { name: offered.full_name().to_owned(), ..call.clone() })?;
        if offered.is_plumbing {
            return Ok(candidate);
        }
        let cleared = self.clear(offered, &mut candidate).await;
        let admitted = cleared.and_then(|()| self.confine_if_settings_ask(&mut candidate));
        if let Err(Stopped::Denied(denial)) = &admitted {
            let (call, action) = (&candidate.call, candidate.prepared.action.clone());
            self.hooks
                .fire_for_call(
                    HookEvent::PermissionDenied,
                    &as_call(call, &action),
                    &call.id,
                    || json!({"reason": denial.reason}),
                )
                .await;
        }
        admitted.map(|()| candidate)
    }

    fn prepare(&self, offered: &Offered, call: ToolCall) -> Result<Admitted, Stopped> {
        let prepared = offered.tool.prepare(&call, &self.workspace).map_err(Stopped::Mistake)?;
        Ok(Admitted { call, prepared, is_plumbing: offered.is_plumbing })
    }

    /// A hook may rewrite the call, so it is judged after the hooks, as it will run.
    async fn clear(&self, offered: &Offered, candidate: &mut Admitted) -> Result<(), Stopped> {
        let from_hook = self.consult(HookEvent::PreToolUse, offered, candidate).await?;
        let Some(question) = self.open_question(candidate, from_hook)? else { return Ok(()) };
        let from_hook = self.consult(HookEvent::PermissionRequest, offered, candidate).await?;
        // That hook too may have rewritten the call.
        if let Verdict::Confine(Confinement { otherwise: None, .. }) = self.judge(candidate)? {
            return Err(candidate.refuse("no command is approved in plan mode".to_owned()));
        }
        if from_hook == Some(Permission::Allow) {
            Ok(())
        } else {
            self.ask_user(candidate, &question).await
        }
    }

    async fn consult(
        &self,
        event: HookEvent,
        offered: &Offered,
        candidate: &mut Admitted,
    ) -> Result<Option<Permission>, Stopped> {
        if !self.hooks.has(event) {
            return Ok(None);
        }
        let (call, action) = (candidate.call.clone(), candidate.prepared.action.clone());
        let outcome =
            self.hooks.fire_for_call(event, &as_call(&call, &action), &call.id, || json!({})).await;
        self.note(outcome.context, outcome.halt.clone());
        if let Some(why) = outcome.block.or(outcome.halt) {
            return Err(candidate.refuse(format!("a hook blocked it: {why}")));
        }
        if let Some(input) = outcome.updated_input {
            *candidate = self.prepare(offered, ToolCall { input, ..call })?;
        }
        Ok(outcome.permission)
    }

    fn judge(&self, candidate: &Admitted) -> Result<Verdict, Stopped> {
        match self.workspace.policy.judge(&as_call(&candidate.call, &candidate.prepared.action)) {
            Verdict::Deny(why) => Err(candidate.refuse(why)),
            verdict => Ok(verdict),
        }
    }

    /// A hook's "allow" stands in for an allow rule, so it settles only what such a rule could.
    fn open_question(
        &self,
        candidate: &mut Admitted,
        from_hook: Option<Permission>,
    ) -> Result<Option<Question>, Stopped> {
        let is_settled = |question: &Question| {
            from_hook == Some(Permission::Allow) && !question.rules.is_empty()
        };
        match (self.judge(candidate)?, &from_hook) {
            (Verdict::Confine(Confinement { otherwise: None, .. }), Some(Permission::Ask(why))) => {
                Err(candidate.refuse(format!(
                    "a hook wants it confirmed ({why}), and no command is approved in plan mode"
                )))
            }
            (_, Some(Permission::Ask(why))) => Ok(Some(Question {
                why: format!("a hook wants it confirmed ({why})"),
                rules: Vec::new(),
            })),
            (Verdict::Ask(question), _) => {
                Ok(Some(question).filter(|question| !is_settled(question)))
            }
            (Verdict::Confine(confinement), _)
                if confinement.otherwise.as_ref().is_some_and(|question| {
                    is_settled(question) || self.approvals.has_granted(question)
                }) =>
            {
                Ok(None)
            }
            (Verdict::Confine(confinement), _) => self.confine(candidate, confinement),
            (Verdict::Allow | Verdict::Deny(_), _) => Ok(None),
        }
    }

    async fn ask_user(&self, candidate: &mut Admitted, question: &Question) -> Result<(), Stopped> {
        let (call, subject) = (&candidate.call, candidate.prepared.subject.as_str());
        let file = if let Action::Write(target) = &candidate.prepared.action {
            Some(&*target.real)
        } else {
            None
        };
        let approval = Approval { run: &self.run.info, call, subject, question, file };
        let answer = if self.workspace.policy.mode == Mode::DontAsk {
            None
        } else {
            self.approvals.ask(approval).await
        };
        let (reason, lacked_approval) = match answer {
            Some(Answer::Once | Answer::Always) => return Ok(()),
            Some(Answer::No) => ("the user said no".to_owned(), false),
            None => {
                let remedy =
                    question.flag().map(|flag| format!("; the user can allow it with {flag}"));
                (
                    format!(
                        "{}, and nobody can be asked{}",
                        question.why,
                        remedy.unwrap_or_default()
                    ),
                    true,
                )
            }
        };
        Err(Stopped::Denied(Box::new(Denial { lacked_approval, ..denial(call, subject, reason) })))
    }

    fn not_offered(&self, call: &ToolCall) -> Stopped {
        let name = &call.name;
        let is_tool = matches!(ToolName::resolve(name), ToolName::Builtin(_) | ToolName::Mcp(_));
        let is_misspelt =
            self.tools.names().iter().any(|offered| offered.eq_ignore_ascii_case(name));
        match self.workspace.policy.pool.exclusion(name).filter(|_| is_tool && !is_misspelt) {
            Some(why) => Stopped::Denied(Box::new(denial(call, "", format!("{name} is {why}")))),
            None if self.is_agent(name) => Stopped::Mistake(format!(
                "`{name}` is an agent, not a tool. Call the Agent tool, with subagent_type \"{name}\" and the task as prompt."
            )),
            None => Stopped::Mistake(format!(
                "There is no tool `{name:.100}`. {}",
                self.tools.alternatives(name)
            )),
        }
    }
}
