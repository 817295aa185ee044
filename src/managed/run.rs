//! `agent.run`: validating the request, and putting a new agent in the queue.

use std::{path::Path, sync::Arc, time::Duration};

use tokio::time::Instant;
use uuid::Uuid;

use super::{
    conversation_path, inherited_env,
    launch_spec::{LaunchSpec, ResumedConversation, find_program, search_path},
    login_shell,
    manager::{Manager, save_agent},
};
use crate::{
    access::{Operation, RunFacts},
    agents::{
        DEFAULT_AGENT,
        acting::{self, launch::Variables},
    },
    control::{ActHandler, Attempt, Controller, PromptText, check_typable, is_known_agent},
    model::{
        ApprovalMode, Code, Conversation, Error, ErrorCause, Permissions, Phase, Profile, Receipt, ReceiptState,
        Result, RunParams, RunReceipt, Time, Via, WorktreeChoice,
        text::{digest, inert_line, json_line},
    },
    platform::{blocking, locked},
    store::{ActDetails, Actor, AgentRecord, QueueEntry, RunRequest, StoredPrompt, Transaction},
};

const MAX_DEPTH: usize = 4;
const MAX_QUEUED: usize = 2000;
const MAX_MODEL_BYTES: usize = 128;
/// How long a `run` waits for its agent to be listed.
const ROW_TIMEOUT: Duration = Duration::from_secs(5);

struct RunHandler {
    manager: Arc<Manager>,
    params: RunParams,
}

/// What a `run` or a resume would start, as far as that is known before it is authorized.
pub struct ResolvedRun {
    provider: String,
    /// With the values of its profile, or the folder of its `like`, filled in.
    pub params: RunParams,
    prompt: Option<PromptText>,
    pub env: Option<Variables>,
    /// The caller is an agent whose child may have no more permission than it has itself.
    pub is_restricted: bool,
    pub facts: RunFacts,
    pub resumes: Option<(Arc<Conversation>, ResumedConversation)>,
}

impl ResolvedRun {
    pub async fn new(actor: &Actor, provider: String, mut params: RunParams) -> Result<Self> {
        let prompt = params.text.as_deref().map(|text| PromptText::new(&provider, text, false)).transpose()?;
        let mut facts = RunFacts {
            has_profile: params.profile.is_some(),
            has_options: !params.is_profile_only() && !params.is_like_only(),
            names_unknown_program: params.agent.as_deref().is_some_and(|name| !is_known_agent(name)),
            types_command: prompt.as_ref().is_some_and(|prompt| prompt.is_command),
            asks_for_approval: inherited_env::asks_for_approval(&provider),
            bypasses_approvals: params.permissions == Some(Permissions::Bypass),
            inherits_approvals: params.permissions == Some(Permissions::Inherit),
            has_arguments: params.args.as_ref().is_some_and(|args| !args.is_empty()),
            changed_variable: None,
        };
        let mut env = params.env.take();
        let restricted_parent = actor.agent().filter(|parent| !parent.was_run_with_bypass);
        let is_restricted = restricted_parent.is_some();
        if let Some(parent) = restricted_parent {
            let (pid, provider, wanted) = (parent.pid, provider.clone(), env.unwrap_or_default());
            let inherit = move || {
                let parent_env = pid.and_then(inherited_env::environment_of);
                let changed =
                    parent_env.as_ref().and_then(|env| inherited_env::changed_variable(&provider, env, &wanted));
                (parent_env, changed)
            };
            (env, facts.changed_variable) = blocking(inherit).await?;
        }
        Ok(Self { provider, params, prompt, env, is_restricted, facts, resumes: None })
    }
}

fn invalid(reason: &str, message: impl Into<String>) -> Error {
    Code::InvalidRequest.because(reason, message)
}

/// Whether the caller is an agent that must ask before it changes files, in which case its child must ask too.
async fn must_ask_before_writing(controller: &Controller, actor: &Actor) -> bool {
    match actor.agent() {
        Some(parent) if !parent.was_run_with_bypass => {
            controller.authorizer().approval_modes.of_caller(parent).await == ApprovalMode::Asks
        }
        _ => false,
    }
}

impl ActHandler for RunHandler {
    type Target = ResolvedRun;

    fn attempt(&self, actor: Actor) -> Attempt {
        let mut attempt = Attempt::new(actor, &self.params, &self.params.command_id);
        // The digest leaves out the environment, so that the same command from another shell counts as the same act.
        attempt.digest = digest(json_line(&RunParams { env: None, ..self.params.clone() }).as_bytes());
        attempt.audit_line.digest = self.params.text.as_ref().map(|text| digest(text.as_bytes()));
        attempt
    }

    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(ResolvedRun, Operation)> {
        let params = &self.params;
        let profile = params.profile.as_deref().map(|name| self.manager.find_profile(name)).transpose()?;
        let named = profile.as_ref().map(|profile| &profile.agent).or(params.agent.as_ref());
        let provider = named.cloned().unwrap_or_else(|| self.manager.settings().agent.0.clone());
        let mut resolved = ResolvedRun::new(&attempt.actor, provider, params.clone()).await?;
        if let Some(Profile { cwd, model, permissions, args, worktree, .. }) = profile {
            let worktree = params.worktree.clone().or(Some(WorktreeChoice::Switch(worktree)));
            resolved.params =
                RunParams { cwd: Some(cwd), model, permissions, args: Some(args), worktree, ..resolved.params };
        } else if let Some(like) = &params.like {
            let folder = self.manager.folder_like(&*controller.find_target(attempt, like).await?);
            let unknown = || Code::StateConflict.because("no_folder", "that conversation's folder is not known");
            resolved.params.cwd = Some(folder.ok_or_else(unknown)?);
        }
        let operation = Operation::Run(resolved.facts.clone());
        Ok((resolved, operation))
    }

    async fn execute(self, _: &Arc<Controller>, attempt: &Attempt, resolved: ResolvedRun) -> Result<Receipt> {
        check_params(&self.params)?;
        self.manager.start(attempt, resolved).await
    }
}

fn check_params(params: &RunParams) -> Result<()> {
    if params.profile.is_some() && !params.is_profile_only() {
        return Err(invalid("invalid_params", "a `profile` goes only with `text`, `name` and `worktree`"));
    }
    if params.like.is_some() && params.cwd.is_some() {
        return Err(invalid("invalid_params", "give `like` or a `cwd`, not both"));
    }
    // A device can give a model only with `like`, and an agent's program may be a script that splits its arguments.
    if params.like.is_some() && params.model.as_deref().is_some_and(|model| !is_model_name(model)) {
        let rule = "a model's name begins with a letter or a digit, and has only those and . _ - : / @ + [ ]";
        return Err(invalid("invalid_model", rule));
    }
    Ok(())
}

fn is_model_name(name: &str) -> bool {
    name.len() <= MAX_MODEL_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-:/@+[]".contains(c))
}

impl Manager {
    pub async fn run(self: &Arc<Self>, actor: Actor, params: RunParams) -> Result<RunReceipt> {
        let receipt = self.deps.controller.perform(actor, RunHandler { manager: self.clone(), params }).await?;
        self.with_listed_row(receipt).await
    }

    /// Waits until the row shows the agent that this receipt has queued.
    pub(super) async fn with_listed_row(&self, receipt: Receipt) -> Result<RunReceipt> {
        let agent = self.find_open(|agent| agent.request.command_id == receipt.command_id);
        let shows_agent = |row: &Conversation| agent.as_ref().is_none_or(|agent| row.has_id(agent.id));
        let deadline = Instant::now() + ROW_TIMEOUT;
        let listed = self.deps.controller.wait_for_row(receipt.conversation_id, deadline, shows_agent).await;
        let Some(conversation) = listed else {
            let error = Code::ServerError.because("internal", "the agent is on record, but not listed");
            return Err(error.unconfirmed(&receipt.command_id).with("receipt", receipt));
        };
        Ok(RunReceipt { receipt, conversation })
    }

    /// Checks what has been authorized, and queues its agent.
    pub(super) async fn start(&self, attempt: &Attempt, mut resolved: ResolvedRun) -> Result<Receipt> {
        let controller = &self.deps.controller;
        let prompt = resolved.prompt.take();
        let (resumed_row, resumes) = resolved.resumes.take().unzip();
        let caller = attempt.actor.agent().and_then(|agent| agent.conversation);
        let caller = caller.and_then(|id| self.deps.index.view().listing.get(id).cloned());
        let parent = caller.as_ref().and_then(|row| self.agent_of(row));
        let mut spec = LaunchSpec { resumes, ..self.build_launch_spec(&resolved, parent.as_ref())? };
        let read_only_flag = acting::launch_rules(&spec.agent).read_only_flag();
        let asked_before = spec.resumes.as_ref().is_some_and(|resumed| resumed.asked_before_writing);
        if read_only_flag.is_some() && (asked_before || must_ask_before_writing(controller, &attempt.actor).await) {
            spec.args.extend(read_only_flag.map(str::to_owned));
        }
        if let Some(prompt) = prompt.as_ref().filter(|_| !acting::launch_rules(&spec.agent).gives_bridge()) {
            check_typable(&spec.agent, prompt)?;
        }
        // The folder may be on a disk that hangs, so `write_lock` is not held yet.
        let former_worktree = self.worktrees.containing(&spec.cwd).filter(|_| spec.resumes.is_some());
        let must_exist = former_worktree.as_ref().map_or(&spec.cwd, |record| &record.repository).clone();
        let mut spec = blocking(move || check_launch_spec(&spec, &must_exist).map(|()| spec)).await??;
        let params = resolved.params;
        let new_worktree = self.plan_worktree(params.worktree, &mut spec).await?;
        let run_request = RunRequest {
            command_id: params.command_id,
            at: Time::now(),
            path: spec.path.clone(),
            provider: spec.agent.clone(),
            cwd: spec.cwd.display().to_string(),
            gc: params.gc.unwrap_or_default(),
            permissions: spec.permissions,
            timeout: params.timeout_ms.map(Duration::from_millis),
            parent: parent.as_ref().map(|parent| parent.id),
            parent_row: resumed_row.as_ref().map_or(caller.map(|row| row.id), |row| row.parent_id),
            depth: parent.map_or(1, |parent| parent.request.depth + 1),
            resumes: spec.resumes.as_ref().map(|resumed| resumed.native_id.clone()),
            worktree: new_worktree.as_ref().map(|new| new.id).or(former_worktree.map(|record| record.id)),
        };
        let queued = self.enqueue(attempt, run_request, spec, prompt, resumed_row.map(|row| row.id)).await;
        if let Some(unused) = new_worktree.filter(|_| queued.is_err()) {
            let worktrees = self.worktrees.clone();
            blocking(move || worktrees.forget(unused.id)).await?;
        }
        let receipt = queued?;
        // A device may have been revoked while its `run` was being written.
        if controller.authorizer().check_may_act(&attempt.actor).is_err() {
            self.cancel_unauthorized().await?;
        }
        Ok(receipt)
    }

    /// The agent, its receipt and its audit line are written in one transaction.
    async fn enqueue(
        &self,
        attempt: &Attempt,
        run_request: RunRequest,
        spec: LaunchSpec,
        prompt: Option<PromptText>,
        resumed_row: Option<Uuid>,
    ) -> Result<Receipt> {
        let _guard = self.write_lock.lock().await;
        self.check_can_enqueue(&run_request)?;
        self.session.claim().await?;
        let id = Uuid::new_v4();
        let launch_files = self.launch_files.clone();
        blocking(move || launch_files.write_launch_file(id, &spec)).await??;

        let now = self.store().now();
        let first_prompt = |prompt: PromptText| StoredPrompt {
            mark: prompt.mark(),
            queue_entry: Some(QueueEntry::new(prompt.text, QueueEntry::FIRST_PROMPT, now)),
            turn: None,
        };
        let row =
            Conversation { id: resumed_row.unwrap_or(id), path: run_request.path.clone(), ..Conversation::default() };
        let mut record = attempt.new_record(&row, Via::None, ActDetails::NewAgent(prompt.map(first_prompt)), now);
        record.receipt.state = ReceiptState::Queued;
        let receipt = record.receipt.clone();
        let number = locked(&self.agents).last_key_value().map_or(0, |(last, _)| last + 1);
        let write = move |transaction: &mut Transaction| {
            transaction.insert(record);
            save_agent(transaction, AgentRecord::queued(id, number, run_request))
        };
        match self.deps.controller.record_intent(attempt, write).await {
            Ok(agent) => self.update_cache(agent),
            Err(error) => {
                self.remove_files(id).await;
                return Err(error);
            }
        }
        Ok(receipt)
    }

    fn find_profile(&self, name: &str) -> Result<Profile> {
        let unknown = || {
            let message = format!("config.toml has no [[managed.profiles]] called `{}`", inert_line(name, 80));
            Code::NotFound.because("no_such_profile", message)
        };
        self.settings().profiles(&self.dirs.home).into_iter().find(|profile| profile.name == name).ok_or_else(unknown)
    }

    fn build_launch_spec(&self, resolved: &ResolvedRun, parent: Option<&AgentRecord>) -> Result<LaunchSpec> {
        let params = &resolved.params;
        let random = &self.unused_suffix();
        let default_name = format!("{}_{random}", resolved.provider.replace('-', "_"));
        let wanted = match (&params.name, &params.path) {
            (Some(_), Some(_)) => return Err(invalid("invalid_params", "give a `name` or a `path`, not both")),
            (Some(name), None) => conversation_path::check_name(name)?,
            (None, path) => path.as_ref().unwrap_or(&default_name),
        };
        let permissions = params.permissions.unwrap_or_else(|| self.default_permissions(resolved));
        let shell_env = resolved.env.is_none().then(|| self.shell_variables(resolved));
        Ok(LaunchSpec {
            cwd: params.cwd.clone().ok_or_else(|| invalid("invalid_params", "give a `profile`, `like` or a `cwd`"))?,
            path: conversation_path::resolve(wanted, parent.map(|parent| &parent.request.path), random)?,
            agent: resolved.provider.clone(),
            model: params.model.clone(),
            permissions,
            args: params.args.clone().unwrap_or_default(),
            env: resolved.env.clone(),
            shell_env,
            resumes: None,
        })
    }

    fn default_permissions(&self, resolved: &ResolvedRun) -> Permissions {
        match self.settings().permissions {
            _ if resolved.is_restricted => Permissions::Ask,
            // The setting is for all agents, and must not keep those whose flag we do not know from starting.
            Permissions::Bypass if !acting::launch_rules(&resolved.provider).gives_bridge() => Permissions::Inherit,
            configured => configured,
        }
    }

    /// An agent's child does not get the sidecar's ssh agent or proxy, which its parent may not have.
    fn shell_variables(&self, resolved: &ResolvedRun) -> Variables {
        let mut variables = login_shell::basic_variables(&self.vars);
        if !resolved.is_restricted {
            variables.extend(login_shell::session_variables(&self.vars));
        }
        variables
    }

    /// Returns five hex digits that are in no open agent's path. Among a thousand agents, they would often collide.
    fn unused_suffix(&self) -> String {
        loop {
            let random = Uuid::new_v4().simple().to_string()[..5].to_owned();
            if self.find_open(|agent| agent.request.path.contains(&random)).is_none() {
                return random;
            }
        }
    }

    fn check_can_enqueue(&self, run_request: &RunRequest) -> Result<()> {
        let conflict = |reason, message: String| Err(Code::StateConflict.because(reason, message));
        if self.find_open(|agent| agent.request.path == run_request.path).is_some() {
            let message =
                format!("an open agent is already called `{}`; choose another name, or end it", run_request.path);
            return conflict("path_in_use", message);
        }
        if run_request.depth > MAX_DEPTH {
            return conflict("too_deep", format!("agents may be nested only {MAX_DEPTH} deep; do this work yourself"));
        }
        if locked(&self.agents).values().filter(|agent| agent.phase == Phase::Queued).count() >= MAX_QUEUED {
            return conflict("queue_full", format!("{MAX_QUEUED} agents are queued; wait for some, or kill them"));
        }
        Ok(())
    }
}

/// Blocks. `folder` is the agent's own, or the repository from which its worktree can be made again.
fn check_launch_spec(spec: &LaunchSpec, folder: &Path) -> Result<()> {
    let agent = inert_line(&spec.agent, 80);
    if agent.is_empty() || !spec.agent.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) {
        let message = format!("`{agent}` is no agent's name; give one such as {DEFAULT_AGENT}");
        return Err(invalid("invalid_params", message));
    }
    if !folder.is_absolute() || !folder.is_dir() {
        let message = format!("there is no folder {}", folder.display());
        return Err(Code::EnvironmentError.because(ErrorCause::NoSuchDirectory, message));
    }
    let search = spec.env.as_ref().and_then(search_path);
    if search.is_some_and(|path| find_program(&spec.agent, path).is_none()) {
        let message = format!("`{agent}` is not on PATH; install it, or add its folder to PATH");
        return Err(Code::EnvironmentError.because("agent_not_found", message));
    }
    if spec.permissions == Permissions::Bypass && !acting::launch_rules(&spec.agent).gives_bridge() {
        return Err(invalid("invalid_params", format!("we know no flag of {agent} for that; give it after --")));
    }
    Ok(())
}
