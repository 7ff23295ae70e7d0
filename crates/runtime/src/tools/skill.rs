//! `Skill`: loads a skill's text on demand.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use subagent_catalog::{Skill, Skills, framed};
use subagent_format::nearest;
use subagent_format::wording::{did_you_mean, quoted_names};
use subagent_model::{ToolCall, ToolSpec};
use subagent_plan::{Plan, Planner};
use subagent_policy::Action;
use subagent_tools::{Output, Prepared, Tool, Workspace, parse_input, spec};

use crate::run::Run;

#[derive(Clone)]
pub(crate) struct SkillTool {
    pub skills: Arc<Skills>,
    pub planner: Arc<Planner>,
    pub plan: Arc<Plan>,
    pub run: Arc<Run>,
}

#[derive(Deserialize)]
struct Input {
    skill: String,
    #[serde(default)]
    args: String,
}

impl SkillTool {
    pub fn find(&self, name: &str) -> Result<&Arc<Skill>, String> {
        let plugin = self.plan.agent.as_ref().and_then(|agent| agent.plugin.as_deref());
        let skill = self.skills.find(name, plugin).ok_or_else(|| {
            let near = nearest(name, self.skills.by_name.keys().map(String::as_str));
            format!("there is no skill `{name:.100}`{}", did_you_mean(near.first()))
        })?;
        match self.plan.policy.read_denial(&skill.file) {
            Some(rule) => Err(format!("the skill `{name}` is denied by {rule}")),
            None => Ok(skill),
        }
    }

    pub fn find_for_model(&self, name: &str) -> Result<&Arc<Skill>, String> {
        Some(self.find(name)?)
            .filter(|skill| skill.is_for_models())
            .ok_or_else(|| format!("only the user can start the skill `{name}`"))
    }

    /// Its framed text. The gate has yet to run its inline commands.
    pub fn text(&self, skill: &Skill, arguments: &str) -> Result<String, String> {
        let catalog = &self.planner.catalog;
        let unused = skill.keys_without_effect();
        if !unused.is_empty() {
            self.run.notice(&format!(
                "{}: a skill is only text here, so {} has no effect",
                catalog.host.show(&skill.file.written),
                quoted_names(unused)
            ));
        }
        let project = catalog.project_dir().to_string_lossy();
        let text = skill.text(
            arguments,
            &[
                ("CLAUDE_PROJECT_DIR", &project),
                ("CLAUDE_SESSION_ID", &self.run.supervisor.session_id),
            ],
        )?;
        Ok(framed(
            "skill",
            &[("name", &skill.name), ("folder", &skill.folder().to_string_lossy())],
            &text,
        ))
    }

    pub fn listing(&self) -> Option<String> {
        self.skills.listing(|skill| {
            self.plan.may_load_skill(&skill.name)
                && self.plan.policy.read_denial(&skill.file).is_none()
        })
    }
}

impl Tool for SkillTool {
    fn spec(&self) -> ToolSpec {
        spec(
            "Skill",
            "Load the instructions of a skill from <skills>.",
            json!({"skill": {"type": "string"}, "args": {"type": "string"}}),
            &["skill"],
        )
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let Input { skill, args } = parse_input(self, call)?;
        let (skill, this, workspace) =
            (self.find_for_model(&skill)?.clone(), self.clone(), workspace.clone());
        Ok(Prepared::new(Action::Skill(skill.name.clone()), skill.name.clone(), async move {
            Ok(Output::text(workspace.bounded(&this.text(&skill, &args)?)))
        }))
    }
}
