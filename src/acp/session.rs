//! One ACP session. It starts unbound, and is then bound permanently to one conversation.

use std::path::{Path, PathBuf};

use agent_client_protocol::{
    Responder,
    v1::schema::{ContentBlock, StopReason},
};
use futures_util::future::OptionFuture;
use serde_json::json;
use tokio::sync::mpsc;
use uuid::Uuid;

use super::{
    control_client::ControlClient,
    conversation_list,
    conversation_view::ConversationView,
    open_requests::{self, CardClick},
    pending_turn::{CancelTarget, EndCondition, PendingTurn},
    sanitize_markdown::sanitize,
    session_binding,
    slash_commands::{self, SlashCommand},
    t3code_revert_guard,
    update_sender::{UpdateSender, protocol_error},
};
use crate::{
    client::SidecarLauncher,
    model::{Code, Conversation, Decision, Error, PromptMark, Receipt, ReceiptState, Refusal, Request, Result},
};

const READ_ONLY_NOTICE: &str = "This connection is read-only.";

pub enum SessionMessage {
    AnnounceCommands,
    Load(Responder),
    Prompt(Vec<ContentBlock>, Responder),
    Cancel,
    /// The client has another prompt, which it holds back until the pending turn is over.
    EndTurn,
    Close,
}

pub type SessionHandle = mpsc::UnboundedSender<SessionMessage>;

pub struct AcpSession {
    launcher: SidecarLauncher,
    control: ControlClient,
    updates: UpdateSender,
    cwd: PathBuf,
    bound_to: Option<Uuid>,
    view: Option<ConversationView>,
    pending_turn: Option<PendingTurn>,
    /// The client may have dropped the replayed updates, so the open requests are shown again at its first prompt.
    may_have_lost_replay: bool,
}

/// What a prompt's turn waits for, and what cancelling it would stop.
type TurnPlan = (EndCondition, Option<CancelTarget>);
const END_NOW: TurnPlan = (EndCondition::Immediate, None);

impl AcpSession {
    pub fn spawn(
        launcher: SidecarLauncher,
        control: ControlClient,
        updates: UpdateSender,
        cwd: PathBuf,
    ) -> SessionHandle {
        let (handle, inbox) = mpsc::unbounded_channel();
        let session = Self {
            launcher,
            control,
            updates,
            cwd,
            bound_to: None,
            view: None,
            pending_turn: None,
            may_have_lost_replay: false,
        };
        tokio::spawn(session.run(inbox));
        handle
    }

    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<SessionMessage>) {
        loop {
            tokio::select! {
                received = inbox.recv() => match received.unwrap_or(SessionMessage::Close) {
                    SessionMessage::AnnounceCommands => self.announce_commands(),
                    SessionMessage::Load(responder) => if !self.load(responder).await { return },
                    SessionMessage::Prompt(blocks, responder) => self.handle_prompt(blocks, responder).await,
                    SessionMessage::Cancel => self.cancel().await,
                    SessionMessage::EndTurn => self.end_turn(StopReason::EndTurn),
                    SessionMessage::Close => return self.end_turn(StopReason::Cancelled),
                },
                click = next_event(self.view.as_mut(), self.pending_turn.as_mut(), &self.updates) => if let Some(click) = click {
                    self.handle_click(click).await;
                },
            }
            self.refresh().await;
            let is_over = match (&mut self.pending_turn, &self.view) {
                (Some(pending), Some(view)) => pending.is_over(&view.row, &view.requests),
                _ => true,
            };
            self.updates.flush();
            if is_over {
                self.end_turn(StopReason::EndTurn);
            }
        }
    }

    async fn refresh(&mut self) {
        if let Some(view) = &mut self.view {
            view.refresh(&self.updates, self.control.may_act()).await;
        }
    }

    fn end_turn(&mut self, reason: StopReason) {
        if let Some(pending) = self.pending_turn.take() {
            pending.end(reason);
        }
    }

    fn announce_commands(&self) {
        self.updates.send(slash_commands::available_commands(self.bound_to.is_some(), self.control.may_act()));
    }

    /// Returns whether the session exists.
    async fn load(&mut self, responder: Responder) -> bool {
        let loaded = self.replay().await;
        let exists = loaded.is_ok();
        let _ = responder.respond_with_result(loaded.map(|()| json!({})).map_err(|error| protocol_error(&error)));
        if exists {
            self.announce_commands();
        }
        exists
    }

    async fn replay(&mut self) -> Result<()> {
        self.bound_to = session_binding::load(&self.launcher.dirs, &self.updates.session_id)?;
        // This client would drop the history if it came now, so it is sent with the next prompt.
        if self.updates.quirks.shows_only_agent_text() && session_binding::is_thread(&self.updates.session_id) {
            return Ok(());
        }
        let Some(id) = self.bound_to else { return Ok(()) };
        let row = self.find_showable(&id.to_string()).await?;
        if self.updates.quirks.shows_only_agent_text() {
            return Ok(());
        }
        self.may_have_lost_replay = self.updates.quirks.may_drop_replay;
        self.open_view(row).await
    }

    async fn find_showable(&mut self, target: &str) -> Result<Conversation> {
        let row = conversation_list::find(&self.launcher, target).await?;
        if self.control.is_t3code
            && let Some(folder) = &row.cwd
            && conversation_list::is_local(&self.launcher, &row).await?
        {
            t3code_revert_guard::check_separate(&self.cwd, Path::new(folder))?;
        }
        Ok(row)
    }

    async fn open_view(&mut self, row: Conversation) -> Result<()> {
        let view = ConversationView::open(&self.launcher, row).await?;
        let read_only_notice = if self.control.may_act() { "" } else { READ_ONLY_NOTICE };
        self.updates.send_notice(&format!(
            "`{}` {}\n\n{read_only_notice}",
            view.row.short_id(),
            conversation_list::summary_line(&view.row)
        ));
        self.view = Some(view);
        self.refresh().await;
        Ok(())
    }

    async fn handle_prompt(&mut self, blocks: Vec<ContentBlock>, responder: Responder) {
        self.end_turn(StopReason::EndTurn);
        if std::mem::take(&mut self.may_have_lost_replay)
            && let Some(view) = &mut self.view
        {
            view.requests.mark_for_reshow();
        }
        let (until, cancel_target) = self.execute_prompt(blocks).await.unwrap_or_else(|error| {
            tracing::debug!(reason = error.reason(), "a prompt was refused");
            self.report_refusal(&error);
            END_NOW
        });
        self.pending_turn = Some(PendingTurn::new(responder, until, cancel_target));
    }

    fn report_refusal(&mut self, error: &Error) {
        self.updates.send_error("Nothing was done", error);
        if let Some(view) = &mut self.view {
            view.requests.mark_for_reshow();
        }
    }

    async fn execute_prompt(&mut self, blocks: Vec<ContentBlock>) -> Result<TurnPlan> {
        let text = slash_commands::prompt_text(blocks)?;
        let command = SlashCommand::parse(&text);
        if let (Some(id), None) = (self.bound_to, &self.view) {
            let row = self.find_showable(&id.to_string()).await?;
            self.open_view(row).await?;
        }
        self.refresh().await;
        match (command, &mut self.view) {
            (SlashCommand::Open(target), None) => {
                self.bind(target).await?;
                let has_card = self.view.as_ref().is_some_and(|view| view.requests.has_card());
                Ok(if has_card { (EndCondition::Idle, None) } else { END_NOW })
            }
            (SlashCommand::Run { profile, text }, None) => self.start_agent(profile, text).await,
            (SlashCommand::List, _) | (_, None) => {
                let read_only_notice = if self.control.may_act() { "" } else { READ_ONLY_NOTICE };
                self.updates.send_notice(&format!(
                    "{}\n{read_only_notice}",
                    conversation_list::overview(&self.launcher).await?
                ));
                Ok(END_NOW)
            }
            (command, Some(view)) => execute_bound_command(view, &self.control, &self.updates, command).await,
        }
    }

    async fn start_agent(&mut self, profile: &str, text: &str) -> Result<TurnPlan> {
        // This is checked first, so that no agent is started for a thread that may not show it.
        if self.control.is_t3code
            && let Some(profile) = self.control.find_profile(profile).await?
        {
            t3code_revert_guard::check_separate(&self.cwd, &profile.cwd)?;
        }
        let receipt = self.control.run(profile, text).await?;
        let id = receipt.conversation_id;
        if let Err(error) = self.bind(&id.to_string()).await {
            let done = "The agent was started, but this thread cannot show it";
            self.updates.send_error_after_act(done, &error, &format!("`/open {id}` shows it in a new thread."));
            return Ok(END_NOW);
        }
        Ok((EndCondition::IdleAfterNewTurn(None), Some(CancelTarget::of_prompt(&receipt))))
    }

    async fn bind(&mut self, target: &str) -> Result<()> {
        let row = self.find_showable(target).await?;
        session_binding::save(&self.launcher.dirs, &self.updates.session_id, row.id)?;
        self.bound_to = Some(row.id);
        self.announce_commands();
        self.open_view(row).await
    }

    async fn handle_click(&mut self, click: CardClick) {
        let (Some(view), Some(decision)) = (&mut self.view, click.decision) else { return };
        match respond(view, &self.control, &self.updates, &click.request, decision, "").await {
            Ok(cancel_target) => {
                if let Some(pending) = &mut self.pending_turn {
                    pending.cancel_target = cancel_target.or(pending.cancel_target.take());
                }
            }
            Err(error) => self.report_refusal(&error),
        }
    }

    /// Stops only work that the pending turn began or unblocked, because a client also cancels when it closes a thread.
    async fn cancel(&mut self) {
        self.refresh().await;
        let Some(mut pending) = self.pending_turn.take() else { return };
        if let Some(view) = &self.view {
            pending.is_over(&view.row, &view.requests);
            let cancel_target = pending.cancel_target.take().unwrap_or_default();
            match stop_target(&view.row, &self.control, &cancel_target).await {
                Ok(Some(receipt)) => report_receipt(&self.updates, &receipt),
                Ok(None) if cancel_target.prompt.is_some() => {
                    self.updates
                        .send_notice("**Not stopped:** no turn that this prompt began is known to be under way.");
                }
                Ok(None) => {}
                Err(error) => self.updates.send_error("Not stopped", &error),
            }
        }
        pending.end(StopReason::Cancelled);
    }
}

/// Returns `None` if there is nothing of ours to stop.
async fn stop_target(
    row: &Conversation,
    control: &ControlClient,
    cancel_target: &CancelTarget,
) -> Result<Option<Receipt>> {
    if let Some(prompt) = cancel_target.queued_prompt(row) {
        return control.cancel_queued(row.id, prompt).await.map(Some);
    }
    let turn = match &cancel_target.prompt {
        Some(prompt) => cancel_target.turn_begun_by(&control.receipt(prompt.clone()).await?, row),
        None => cancel_target.turn.clone(),
    };
    OptionFuture::from(turn.map(|turn| control.interrupt(row.id, turn))).await.transpose()
}

/// Resolves when the session needs a refresh, with the click if a card was the cause. This is cancel-safe.
async fn next_event(
    view: Option<&mut ConversationView>,
    pending: Option<&mut PendingTurn>,
    updates: &UpdateSender,
) -> Option<CardClick> {
    let Some(view) = view else { return std::future::pending().await };
    tokio::select! {
        click = view.requests.next_click() => Some(click),
        () = view.follower.changed() => None,
        Some(()) = OptionFuture::from(pending.map(|pending| pending.deadline_reached(updates))) => None,
    }
}

async fn execute_bound_command(
    view: &mut ConversationView,
    control: &ControlClient,
    updates: &UpdateSender,
    command: SlashCommand<'_>,
) -> Result<TurnPlan> {
    match command {
        SlashCommand::Screen => view.show_screen(updates).await?,
        SlashCommand::History => {
            view.show_history(updates).await?;
            view.requests.mark_for_reshow();
        }
        SlashCommand::Follow => {
            view.requests.mark_for_reshow();
            return Ok((EndCondition::IdleAfterNewTurn(view.row.last_turn.clone()), None));
        }
        SlashCommand::Interrupt => {
            control.check_may_act()?;
            let no_turn = || Code::StateConflict.because(Refusal::turn_over().reason, "no turn is under way");
            let turn = view.row.turn.clone().ok_or_else(no_turn)?;
            report_receipt(updates, &control.interrupt(view.id(), turn.id).await?);
            return Ok((EndCondition::Idle, None));
        }
        SlashCommand::Respond { decision, id, words } => {
            control.check_may_act()?;
            let request = open_requests::find_by_id(&view.row, id)?.clone();
            return Ok((EndCondition::Idle, respond(view, control, updates, &request, decision, words).await?));
        }
        SlashCommand::Prompt(text) => {
            let receipt = control.send(&view.row, text).await?;
            report_receipt(updates, &receipt);
            view.renderer.own_prompts.push(PromptMark::of(text));
            let cancel_target = CancelTarget::of_prompt(&receipt);
            return Ok((EndCondition::answered(control.check_may_act()?, receipt, text), Some(cancel_target)));
        }
        SlashCommand::List | SlashCommand::Open(_) | SlashCommand::Run { .. } => {
            let message = "this thread shows one conversation for good; start a new thread for another";
            return Err(Code::StateConflict.because("already_bound", message));
        }
    }
    Ok(END_NOW)
}

/// Returns the turn that the answer unblocked, unless someone else may have answered first.
async fn respond(
    view: &mut ConversationView,
    control: &ControlClient,
    updates: &UpdateSender,
    request: &Request,
    decision: Decision,
    words: &str,
) -> Result<Option<CancelTarget>> {
    let receipt = control.respond(view.id(), request, decision, words).await?;
    view.requests.mark_answered(&request.id);
    if receipt.state == ReceiptState::Applied {
        let verb = match decision {
            Decision::Approve => "Approved",
            Decision::Deny => "Denied",
            Decision::Answer => "Answered",
        };
        updates.send_notice(&format!("**{verb}** `{}`.", open_requests::short_id(&request.id)));
    }
    report_receipt(updates, &receipt);
    let turn = view.row.turn.as_ref().map(|turn| turn.id.clone());
    Ok((receipt.state == ReceiptState::Applied).then_some(CancelTarget { prompt: None, turn }))
}

/// Tells the user if the act is queued or unconfirmed, and shows the receipt's note.
fn report_receipt(updates: &UpdateSender, receipt: &Receipt) {
    match receipt.state {
        ReceiptState::Queued => updates.send_notice("**Queued** until the agent is idle."),
        ReceiptState::Unconfirmed => {
            updates.send_notice("**Unconfirmed:** it may have happened, and will not be sent again.")
        }
        ReceiptState::Applied | ReceiptState::Dropped => {}
    }
    if let Some(note) = &receipt.note {
        updates.send_notice(&sanitize(note));
    }
}
