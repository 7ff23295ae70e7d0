//! Puts together what the agents of a session share.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use subagent_catalog::{Catalog, Skills};
use subagent_model::{Client, Models, ReplyCache};
use subagent_plan::{Decided, Flags, Planner, Refusal};
use subagent_tools::{Environment, Tool, WorkspaceSetup};

use crate::approval::Approvals;
use crate::event::Events;
use crate::launch::Launcher;
use crate::roster::Roster;
use crate::servers::Servers;
use crate::stored::runs_folder;
use crate::supervisor::Supervisor;
use crate::toolbox::Offered;
use crate::{Approver, Observer};

use super::Session;
use crate::Spending;
use crate::stored::KeptFlags;

const HELPER_DEADLINE: Duration = Duration::from_secs(60);

/// Everything about a session that does not come from files.
#[derive(Default)]
pub struct Options {
    /// The model, mode and limits, as on the command line.
    pub flags: Flags,
    pub observer: Option<Arc<dyn Observer>>,
    /// Without one, a question is a denial.
    pub approver: Option<Arc<dyn Approver>>,
    /// Tools of your own, offered beside the built-in ones.
    pub tools: Vec<Arc<dyn Tool>>,
    /// The ID of a stored session to add to, or for a new one. One is made if this is `None`.
    pub session_id: Option<String>,
    /// Keep transcripts only while the session lasts.
    pub is_ephemeral: bool,
    /// Answer a request that was made before from here.
    pub reply_cache: Option<ReplyCache>,
    /// What counts against `max_budget_usd`.
    pub spending: Spending,
    /// It takes the place of a conversation that the user cleared, which hooks are told.
    pub follows_clear: bool,
}

impl Session {
    /// Calls no model, and starts no server until an agent needs it.
    pub async fn start(catalog: Catalog, options: Options) -> Result<Session, Refusal> {
        let (catalog, flags) = (Arc::new(catalog), options.flags);
        let limits = catalog.config.limits;
        let id = options.session_id.unwrap_or_else(Session::new_id);
        let scratch = options
            .is_ephemeral
            .then(tempfile::tempdir)
            .transpose()
            .map_err(|error| Refusal(format!("no temporary folder: {error}")))?;
        let folder = match &scratch {
            Some(scratch) => subagent_disk::resolve(scratch.path()),
            None => runs_folder(&catalog.host).join(&id),
        };
        let budget = flags.max_budget_usd.map(|dollars| Decided::by("--max-budget-usd", dollars));
        let kept_flags = KeptFlags::of(&flags, &catalog);

        let (models, environment) = models_and_environment(&catalog).await?;
        let setup = WorkspaceSetup {
            environment: environment.clone(),
            output_folder: folder.join("output"),
            tool_timeout: limits.tool_timeout,
            bash_timeout: limits.bash_timeout,
            bash_max_timeout: limits.bash_max_timeout,
            sandbox: Default::default(),
        };
        let skills = catalog.skills();
        let servers = catalog.mcp_servers().map_err(|error| Refusal(error.to_string()))?;
        let readable = readable_folders(&catalog, &skills, &setup);
        let planner = Planner::new(catalog.clone(), models, flags, readable)?;

        let events = Events::new(options.observer.unwrap_or_else(|| Arc::new(())));
        events
            .notices(planner.base().notices.iter().chain(&skills.notices).chain(&servers.notices));
        let supervisor =
            Arc::new(Supervisor::new(id, folder, limits, budget, options.spending, events));
        let approver = options.approver.filter(|_| !catalog.settings.never_asks);
        let tools = subagent_tools::built_in().into_iter().chain(options.tools);
        let launcher = Arc::new(Launcher {
            planner: Arc::new(planner),
            roster: Arc::new(Roster::new(catalog.clone())),
            client: Arc::new(Client::new(Arc::default(), limits.patience(), options.reply_cache)),
            approvals: Arc::new(Approvals::new(approver)),
            servers: Servers::new(
                servers.by_name,
                environment,
                catalog.host.clone(),
                supervisor.clone(),
            ),
            setup: Arc::new(setup),
            tools: tools.map(Offered::new).collect(),
            skills: Arc::new(skills),
            follows_clear: options.follows_clear,
            kept_flags,
            instructions: Default::default(),
            snapshots: Default::default(),
        });
        Ok(Session { launcher, supervisor, top_plan: Default::default(), _scratch: scratch })
    }
}

/// Saved output, and the files that the text of a skill or a plugin refers to.
fn readable_folders(catalog: &Catalog, skills: &Skills, setup: &WorkspaceSetup) -> Vec<PathBuf> {
    let outside = skills.by_name.values().filter(|skill| {
        skill.file.real.ends_with("SKILL.md") && !skill.folder().starts_with(&catalog.host.project)
    });
    let of_plugins = catalog.plugins.iter().map(|plugin| plugin.root.clone());
    outside
        .map(|skill| skill.folder().to_owned())
        .chain(of_plugins)
        .chain([setup.output_folder.clone()])
        .collect()
}

/// The providers with their keys, and the environment for child processes without them.
async fn models_and_environment(catalog: &Catalog) -> Result<(Models, Environment), Refusal> {
    let mut variables = catalog.variables.clone();
    let mut environment = Environment(variables.clone());
    Models::secret_variables(&catalog.config.model_config())
        .for_each(|name| _ = environment.0.remove(name));
    let has_key = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]
        .iter()
        .any(|name| variables.get(*name).is_some_and(|key| !key.is_empty()));
    if let Some(helper) = catalog.settings.api_key_helper.as_ref().filter(|_| !has_key) {
        let key = environment
            .output_of("bash", &["-c", "--", helper], catalog.config_root(), HELPER_DEADLINE)
            .await;
        variables.insert(
            "ANTHROPIC_API_KEY".to_owned(),
            key.map_err(|why| {
                Refusal(format!("the `apiKeyHelper` of your settings failed: {why}"))
            })?,
        );
    }
    Ok((Models::new(catalog.config.model_config(), variables), environment))
}
