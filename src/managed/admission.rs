//! What callers ask of the manager: to run an agent, to kill one, and how a run stands.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;
use uuid::Uuid;

use super::{
    agent::{Agent, Order},
    manager::Manager,
    naming,
    recipe::{Recipe, find_program, is_bridged},
};
use crate::{
    control::{Actor, check_prompt},
    model::{
        Code, CommandId, Conversation, DeviceId, Error, ExitReason, KillParams, Permissions, Phase, Receipt, Result,
        RunParams, RunReceipt, Time,
        text::{digest, inert_line, json_line},
    },
    platform::{blocking, locked},
};

const MAX_DEPTH: usize = 4;
const MAX_QUEUED: usize = 2000;
/// How long an act waits for its row to show it.
const ROW_PATIENCE: Duration = Duration::from_secs(5);

fn invalid(reason: &str, message: impl Into<String>) -> Error {
    Code::InvalidRequest.because(reason, message)
}

impl Manager {
    fn find(&self, fits: impl Fn(&Agent) -> bool) -> Option<Agent> {
        locked(&self.agents).values().rev().find(|agent| fits(agent)).cloned()
    }

    /// The agent whose conversation this is, unless it has ended.
    fn agent_of(&self, row: &Conversation) -> Option<Agent> {
        let is_open = row.managed && !row.phase.is_some_and(Phase::is_over);
        self.find(|agent| is_open && !agent.phase.is_over() && agent.order.path == row.path)
    }

    /// Of a run. Once its prompt has gone, it is that prompt's.
    pub fn receipt(&self, id: &CommandId) -> Option<Receipt> {
        let own = self.find(|agent| agent.order.command_id == *id)?.receipt();
        Some(match self.parts.controller.receipt(id) {
            Ok(sent) => Receipt { method: own.method, ..sent },
            Err(_) => own,
        })
    }

    /// Runs to its end even if the caller hangs up.
    pub async fn run(self: &Arc<Self>, actor: Actor, params: RunParams) -> Result<RunReceipt> {
        let command_id = params.command_id.clone();
        let manager = self.clone();
        let enqueuing = tokio::spawn(async move {
            let outcome = manager.enqueue(&actor, &params).await;
            manager.parts.controller.log_run(actor, &params, &outcome).await;
            outcome
        });
        let internal = |message: String| Code::ServerError.because("internal", message);
        let id = enqueuing.await.map_err(|error| internal(format!("an act failed: {error}")))??;
        let unlisted = || internal("the agent is on record, but not listed; see `ls`".to_owned());
        let conversation = self.row_when(id, |_| true).await.ok_or_else(unlisted)?;
        Ok(RunReceipt { receipt: self.receipt(&command_id).ok_or_else(unlisted)?, conversation })
    }

    async fn row_when(&self, id: Uuid, is_so: impl Fn(&Conversation) -> bool) -> Option<Arc<Conversation>> {
        let mut index = self.parts.index.clone();
        let waiting = async {
            loop {
                if let Some(row) = index.view().listing.get(id).filter(|row| is_so(row)) {
                    return row.clone();
                }
                index.changed().await;
            }
        };
        timeout(ROW_PATIENCE, waiting).await.ok()
    }

    async fn enqueue(&self, actor: &Actor, params: &RunParams) -> Result<Uuid> {
        let _writing = self.writing.lock().await;
        // The same command from another shell is the same act.
        let digest = digest(json_line(&RunParams { env: None, ..params.clone() }).as_bytes());
        match self.find(|agent| agent.order.command_id == params.command_id) {
            Some(earlier) if earlier.order.digest == digest => return Ok(earlier.id),
            None if self.parts.controller.receipt(&params.command_id).is_err() => {}
            _ => return Err(Error::command_id_reused()),
        }
        let id = Uuid::new_v4();
        let prompt = params.text.as_deref().map(check_prompt).transpose()?;
        let caller = self.caller(actor, params);
        let parent = caller.as_ref().and_then(|row| self.agent_of(row));
        let recipe = self.recipe(params, parent.as_ref())?;
        if caller.is_some() {
            check_inheritance(&recipe, parent.as_ref())?;
        }
        let order = Order {
            command_id: params.command_id.clone(),
            digest,
            at: Time::now(),
            path: recipe.path.clone(),
            provider: recipe.agent.clone(),
            cwd: recipe.cwd.display().to_string(),
            gc: params.gc.unwrap_or_default(),
            permissions: recipe.permissions,
            timeout: params.timeout_ms.map(Duration::from_millis),
            parent: parent.as_ref().map(|parent| parent.id),
            parent_row: caller.map(|row| row.id),
            depth: parent.map_or(1, |parent| parent.order.depth + 1),
            device_id: actor.device_id.clone(),
        };
        self.check_room(&order)?;
        self.herd.claim()?;
        let journal = self.journal.clone();
        blocking(move || journal.write(&journal.launch_file(id), &recipe)).await??;
        let number = locked(&self.agents).last_key_value().map_or(0, |(last, _)| last + 1);
        self.store(Agent::queued(id, number, order, prompt)).await.inspect_err(|_| self.journal.tidy(id))?;
        Ok(id)
    }

    /// The conversation from inside which the caller runs. A command that has left its parent still has the variable.
    fn caller(&self, actor: &Actor, params: &RunParams) -> Option<Arc<Conversation>> {
        let listing = self.parts.index.view().listing.clone();
        let named = || params.env.as_ref()?.get("SPYGLASS_ID")?.parse().ok();
        listing.get(self.parts.controller.standing(actor).agent.or_else(named)?).cloned()
    }

    fn recipe(&self, params: &RunParams, parent: Option<&Agent>) -> Result<Recipe> {
        let (agent, cwd) = self.agent_and_directory(params)?;
        let random = &self.unused_random();
        let made_up = format!("{}_{random}", agent.replace('-', "_"));
        let wanted = match (&params.name, &params.path) {
            (Some(_), Some(_)) => return Err(invalid("invalid_params", "give a `name` or a `path`, not both")),
            (Some(name), None) => naming::check_name(name)?,
            (None, path) => path.as_ref().unwrap_or(&made_up),
        };
        let recipe = Recipe {
            path: naming::resolve(wanted, parent.map(|parent| &parent.order.path), random)?,
            agent,
            cwd,
            model: params.model.clone(),
            permissions: params.permissions.unwrap_or_default(),
            args: params.args.clone().unwrap_or_default(),
            env: params.env.clone(),
        };
        check_recipe(&recipe)?;
        Ok(recipe)
    }

    /// Among a thousand agents, five hex digits would often repeat.
    fn unused_random(&self) -> String {
        loop {
            let random = Uuid::new_v4().simple().to_string()[..5].to_owned();
            if self.find(|agent| !agent.phase.is_over() && agent.order.path.contains(&random)).is_none() {
                return random;
            }
        }
    }

    fn agent_and_directory(&self, params: &RunParams) -> Result<(String, std::path::PathBuf)> {
        let Some(name) = &params.profile else {
            let cwd = params.cwd.clone().ok_or_else(|| invalid("invalid_params", "give a `profile`, or a `cwd`"))?;
            return Ok((params.agent.as_ref().unwrap_or(&self.settings.agent.0).clone(), cwd));
        };
        if !params.is_profile_only() {
            return Err(invalid("invalid_params", "a `profile` goes only with `text` and `name`"));
        }
        let unknown = || {
            let message = format!("config.toml has no [[managed.profiles]] called `{}`", inert_line(name, 80));
            Code::NotFound.because("no_such_profile", message)
        };
        let profile = self.profiles().profiles.into_iter().find(|profile| profile.name == *name).ok_or_else(unknown)?;
        Ok((profile.agent, profile.cwd))
    }

    fn check_room(&self, order: &Order) -> Result<()> {
        let conflict = |reason, message: String| Err(Code::StateConflict.because(reason, message));
        if self.find(|agent| !agent.phase.is_over() && agent.order.path == order.path).is_some() {
            return conflict("path_in_use", format!("an agent is at `{}`; kill it, or use {{rand}}", order.path));
        }
        if order.depth > MAX_DEPTH {
            return conflict("too_deep", format!("agents may be nested only {MAX_DEPTH} deep; do this work yourself"));
        }
        if locked(&self.agents).values().filter(|agent| agent.phase == Phase::Queued).count() >= MAX_QUEUED {
            return conflict("queue_full", format!("{MAX_QUEUED} agents are queued; wait for some, or kill them"));
        }
        Ok(())
    }

    /// `None` if the target is no managed agent that has yet to end.
    pub async fn kill(self: &Arc<Self>, actor: &Actor, params: &KillParams) -> Option<Result<Receipt>> {
        let controller = &self.parts.controller;
        let row = controller.find(&params.target).await.ok()?;
        let number = self.agent_of(&row)?.number;
        let change = |agent: &mut Agent| {
            let reason = if agent.phase == Phase::Queued { ExitReason::Canceled } else { ExitReason::Killed };
            if !agent.phase.is_over() {
                agent.exit_reason = Some(reason);
            }
        };
        let manager = self.clone();
        let id = row.id;
        let killing = async move {
            manager.amend(number, change).await?;
            Ok(manager.row_when(id, |row| row.phase.is_some_and(Phase::is_over)).await.is_some())
        };
        Some(controller.kill_by(actor.clone(), params.clone(), row, killing).await)
    }

    /// Cancels the agents that a revoked device ran, if they are still queued or starting.
    pub async fn cancel_queued_by(&self, is_revoked: impl Fn(&DeviceId) -> bool) -> Result<()> {
        let is_doomed = |agent: &Agent| {
            matches!(agent.phase, Phase::Queued | Phase::Starting)
                && agent.exit_reason.is_none()
                && agent.order.device_id.as_ref().is_some_and(&is_revoked)
        };
        while let Some(agent) = self.find(is_doomed) {
            let cancel = |agent: &mut Agent| {
                if is_doomed(agent) {
                    agent.exit_reason = Some(ExitReason::Canceled);
                }
            };
            self.amend(agent.number, cancel).await?;
        }
        Ok(())
    }

    /// The caller is about to attach to this conversation's pane, which is then kept for as long as the caller lives.
    pub async fn note_viewer(&self, actor: &Actor, conversation: Uuid) -> Result<()> {
        let row = self.parts.index.view().listing.get(conversation).cloned();
        let Some((agent, pid)) = row.and_then(|row| self.agent_of(&row)).zip(actor.lineage.first()) else {
            return Ok(());
        };
        let change = |agent: &mut Agent| {
            agent.viewers.retain(|pid| crate::platform::process::find(*pid).is_some());
            agent.viewers.push(*pid);
        };
        self.amend(agent.number, change).await
    }
}

fn check_recipe(recipe: &Recipe) -> Result<()> {
    let agent = inert_line(&recipe.agent, 80);
    let missing = |reason, message: String| Err(Code::EnvironmentError.because(reason, message));
    if agent.is_empty() || !recipe.agent.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) {
        return Err(invalid("invalid_params", format!("`{agent}` is no agent's name; give one such as copilot")));
    }
    if !recipe.cwd.is_absolute() || !recipe.cwd.is_dir() {
        return missing("no_such_directory", format!("{} is not a directory", recipe.cwd.display()));
    }
    let search = recipe.env.iter().flatten().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
    if search.is_some_and(|(_, path)| find_program(&recipe.agent, path).is_none()) {
        return missing("agent_not_found", format!("`{agent}` is not on PATH; install it, or name another with -a"));
    }
    if recipe.permissions == Permissions::Bypass && !is_bridged(&recipe.agent) {
        return Err(invalid("invalid_params", format!("we know no flag of {agent} for that; give it after --")));
    }
    Ok(())
}

/// An agent's own flags can widen its permissions, so they count as a bypass.
fn check_inheritance(recipe: &Recipe, parent: Option<&Agent>) -> Result<()> {
    let may_bypass = parent.is_some_and(|parent| parent.order.permissions == Permissions::Bypass);
    if may_bypass || (recipe.permissions == Permissions::Ask && recipe.args.is_empty()) {
        return Ok(());
    }
    let message = "this command was started by an agent, whose children get no more permission than it has; leave out \
                   --permissions bypass and the arguments after --";
    Err(Code::Forbidden.because("agent_caller", message))
}
