//! `conversation.resume`: starting an ended conversation again.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::time::{Instant, sleep};

use super::{
    launch_spec::ResumedConversation,
    manager::Manager,
    resume_check::{self, FreeConversation},
    run::ResolvedRun,
};
use crate::{
    access::{Operation, RunFacts},
    agents::acting::{self, launch::ResumeRules},
    control::{ActHandler, Attempt, Controller, refusal_error},
    model::{
        ApprovalMode, Availability, Conversation, ConversationKey, Gc, Permissions, Phase, Receipt, Refusal, Result,
        ResumeParams, RunParams, RunReceipt, text::digest,
    },
    platform::blocking,
    store::Actor,
};

/// How long a resume waits for herdr, or for another agent, to finish starting.
const DOUBT_TIMEOUT: Duration = Duration::from_secs(8);
const DOUBT_POLL_INTERVAL: Duration = Duration::from_millis(500);

struct ResumeHandler {
    manager: Arc<Manager>,
    params: ResumeParams,
}

impl Manager {
    pub async fn resume(self: &Arc<Self>, actor: Actor, params: ResumeParams) -> Result<RunReceipt> {
        let receipt = self.deps.controller.perform(actor, ResumeHandler { manager: self.clone(), params }).await?;
        self.with_listed_row(receipt).await
    }

    /// The caller holds `resume_lock`. Returns the row as it is now.
    async fn check_can_resume(
        &self,
        row: &Conversation,
        key: &ConversationKey,
    ) -> Result<(Arc<Conversation>, FreeConversation), Refusal> {
        if self.find_open(|agent| agent.is_unstarted() && agent.resumed_key().as_ref() == Some(key)).is_some() {
            return Err(Refusal::new("already_resuming", "the conversation is already being resumed"));
        }
        let row = self.deps.index.listing().await.get(row.id).cloned().ok_or_else(Refusal::status_unknown)?;
        if !row.is_ended() {
            return Err(Refusal::new("not_ended", "the conversation is not known to have ended"));
        }
        if !row.phase.is_none_or(Phase::is_over) {
            return Err(Refusal::new("not_ended", "the conversation's agent is still being closed; try again"));
        }
        if row.availability != Availability::Live {
            let explanation = "its herdr session is not answering, and may bring the conversation back when it does; \
                               start that session first";
            return Err(Refusal::new("offline", explanation));
        }
        Ok((row, self.check_free(key).await?))
    }

    /// A managed conversation keeps its path, unless another has taken that over.
    fn path_to_keep(&self, row: &Conversation) -> Option<String> {
        let is_free =
            row.path.session_slug().is_none() && self.find_open(|agent| agent.request.path == row.path).is_none();
        is_free.then(|| format!("/{}", row.path))
    }
}

fn rules_for(row: &Conversation) -> Result<(ConversationKey, ResumeRules), Refusal> {
    let unsupported = || Refusal::new("not_supported", "this agent's conversations cannot be resumed from here");
    let rules = acting::launch_rules(&row.provider).resume_rules().ok_or_else(unsupported)?;
    let key =
        row.key().ok_or_else(|| Refusal::new("no_native_id", "the agent never said which conversation this is"))?;
    Ok((key, rules))
}

/// An agent may resume only what it could have started itself, and a home has settings of its own.
fn facts_with_home(resolved: &ResolvedRun, rules: &ResumeRules, user_home: &Path, home: &Path) -> RunFacts {
    let own_home = rules.home(&resolved.env.clone().unwrap_or_default(), user_home);
    let changed_variable = (own_home != home).then(|| rules.home_variable.to_owned());
    RunFacts { changed_variable, ..resolved.facts.clone() }
}

impl ActHandler for ResumeHandler {
    type Target = (Arc<Conversation>, ResolvedRun);

    fn attempt(&self, actor: Actor) -> Attempt {
        let mut attempt = Attempt::new(actor, &self.params, &self.params.command_id);
        attempt.audit_line.digest = self.params.text.as_ref().map(|text| digest(text.as_bytes()));
        attempt
    }

    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(Self::Target, Operation)> {
        let (row, operation) = controller.resolve_change(attempt, &self.params.target).await?;
        let params = RunParams { text: self.params.text.clone(), ..RunParams::default() };
        let resolved = ResolvedRun::new(&attempt.actor, row.provider.clone(), params).await?;
        Ok(((row, resolved), operation))
    }

    async fn execute(self, controller: &Arc<Controller>, attempt: &Attempt, target: Self::Target) -> Result<Receipt> {
        let Self { manager, params } = self;
        let (row, mut resolved) = target;
        if resolved.facts.types_command {
            controller.authorizer().check(&attempt.actor, &Operation::TypeCommand)?;
        }
        let (key, rules) = rules_for(&row).map_err(refusal_error)?;
        let deadline = Instant::now() + DOUBT_TIMEOUT;
        let (_guard, (row, FreeConversation { home, transcript, mode })) = loop {
            let guard = manager.resume_lock.lock().await;
            match manager.check_can_resume(&row, &key).await {
                Ok(free) => break (guard, free),
                Err(refusal) if resume_check::may_pass_soon(&refusal) && Instant::now() < deadline => drop(guard),
                Err(refusal) => return Err(refusal_error(refusal)),
            }
            sleep(DOUBT_POLL_INTERVAL).await;
        };
        if resolved.is_restricted {
            let facts = facts_with_home(&resolved, &rules, &manager.dirs.home, &home);
            controller.authorizer().check(&attempt.actor, &Operation::Run(facts))?;
        }
        let folder = blocking(move || (rules.read_folder)(&transcript)).await?;
        let no_folder = || refusal_error(Refusal::new("no_folder", "the conversation's folder is not known"));
        // A default that is meant for new agents must not turn off the approvals of a conversation that had them.
        let keeps_asking =
            manager.settings().permissions == Permissions::Bypass && mode != Some(ApprovalMode::SkipsApprovals);
        resolved.params = RunParams {
            permissions: keeps_asking.then_some(Permissions::Ask),
            command_id: params.command_id,
            cwd: Some(folder.or(row.cwd.as_ref().map(PathBuf::from)).ok_or_else(no_folder)?),
            path: manager.path_to_keep(&row),
            // An agent that `ask` closed at its first answer is resumed in order to go on.
            gc: row.gc.filter(|gc| *gc == Gc::Never),
            ..RunParams::default()
        };
        let asked_before_writing = mode.is_none_or(|mode| mode == ApprovalMode::Asks);
        resolved.resumes = Some((row, ResumedConversation { native_id: key.native_id, home, asked_before_writing }));
        manager.start(attempt, resolved).await
    }
}
