//! One ACP session. It starts unbound, and is then bound to one conversation. Only its own `/clear` moves it on.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use agent_client_protocol::{
    Responder,
    v1::schema::{ContentBlock, LoadSessionResponse, SetSessionConfigOptionResponse, StopReason},
};
use futures_util::future::OptionFuture;
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until, timeout_at},
};
use uuid::Uuid;

use super::{
    bound_commands, cancel,
    control_client::{self, ControlClient},
    conversation_commands, conversation_list,
    conversation_picker::{self, ConversationPicker},
    conversation_view::{ConversationView, Replay},
    open_requests::CardClick,
    pending_turn::{CancelTarget, END_NOW, EndCondition, PendingTurn, TurnPlan},
    prompt_images,
    session_binding::{self, LastShown, SessionBinding},
    session_options::SessionOptions,
    setting::Setting,
    slash_commands::{self, SlashCommand},
    t3code_quirks, t3code_revert_guard, thread_notices,
    update_sender::{UpdateSender, protocol_error},
};
use crate::{
    client::{ENTRY_TIMEOUT, SidecarLauncher, writing_status},
    model::{Action, Code, Conversation, ReceiptState, Refusal, Result, Status},
};

/// Some clients register a session only a moment after our reply, and drop its updates until then.
const ANNOUNCE_AGAIN_DELAY: Duration = Duration::from_millis(250);
/// t3code loads a thread for a prompt, or for a click on an old card. If no prompt comes in this time, it was a click.
const RESUME_DELAY: Duration = Duration::from_secs(2);

pub enum SessionMessage {
    New,
    Load(Responder),
    Prompt(Vec<ContentBlock>, Responder),
    Switch(SwitchRequest, Responder),
    Cancel,
    /// The client has another prompt, which it holds back until the pending turn is over.
    EndTurn,
    Close,
}

/// A choice in one of the client's pickers.
pub struct SwitchRequest {
    pub setting: Setting,
    pub name: String,
    /// The reply must have all the configuration options.
    pub wants_options: bool,
}

pub type SessionHandle = mpsc::UnboundedSender<SessionMessage>;

pub struct AcpSession {
    launcher: SidecarLauncher,
    control: ControlClient,
    updates: UpdateSender,
    cwd: PathBuf,
    binding: Option<SessionBinding>,
    picker: ConversationPicker,
    view: Option<ConversationView>,
    options: SessionOptions,
    /// The conversation's actions for which commands are offered.
    offered_actions: Vec<Action>,
    pending_turn: Option<PendingTurn>,
    /// What the earlier prompts of the client's turn began. This is `None` unless a prompt has followed on another.
    earlier_targets: Option<Vec<CancelTarget>>,
    /// The client may not have shown what was sent since it loaded the session, so its next prompt answers nothing.
    may_have_lost_replay: bool,
    /// When to repeat what the client may have dropped while it opened the session.
    follow_up_at: Option<Instant>,
}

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
            binding: None,
            picker: ConversationPicker::default(),
            view: None,
            options: SessionOptions::default(),
            offered_actions: Vec::new(),
            pending_turn: None,
            earlier_targets: None,
            may_have_lost_replay: false,
            follow_up_at: None,
        };
        tokio::spawn(session.run(inbox));
        handle
    }

    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<SessionMessage>) {
        loop {
            tokio::select! {
                received = inbox.recv() => match received.unwrap_or(SessionMessage::Close) {
                    SessionMessage::New => self.announce_session(),
                    SessionMessage::Load(responder) => if !self.load(responder).await { return },
                    SessionMessage::Prompt(blocks, responder) => self.handle_prompt(blocks, responder).await,
                    SessionMessage::Switch(request, responder) => {
                        let reply = self.switch(request).await.map_err(|error| protocol_error(&error));
                        let _ = responder.respond_with_result(reply);
                    }
                    SessionMessage::Cancel => self.cancel().await,
                    SessionMessage::EndTurn => self.make_way_for_prompt(),
                    SessionMessage::Close => return self.end_turn(StopReason::Cancelled),
                },
                Some(()) = OptionFuture::from(self.follow_up_at.map(sleep_until)) => self.follow_up().await,
                click = next_event(self.view.as_mut(), self.pending_turn.as_mut(), &self.updates) => if let Some(click) = click {
                    self.handle_click(click).await;
                },
            }
            self.refresh().await;
            let is_over = match (&mut self.pending_turn, &self.view) {
                (Some(pending), Some(view)) => pending.is_over(&view.row, &view.requests),
                _ => true,
            };
            self.flush();
            if is_over {
                self.finish_answer().await;
                self.end_turn(StopReason::EndTurn);
            }
        }
    }

    async fn refresh(&mut self) {
        let Some(view) = &mut self.view else { return };
        let may_act = self.control.may_act();
        view.refresh(&self.updates, may_act).await;
        for target in self.earlier_targets.iter_mut().flatten() {
            target.track_turn(&view.row);
        }
        let actions = slash_commands::actions_with_commands(if may_act { &view.row.control.actions } else { &[] });
        // t3code would set whatever it is offered before each prompt, and so undo a choice made in the terminal.
        if !self.control.is_t3code {
            self.options.refresh(&view.row, &actions, &self.control, &self.updates).await;
        }
        if actions != self.offered_actions {
            self.offered_actions = actions;
            self.announce_commands();
        }
    }

    /// Returns the reply, once the agent has confirmed the switch.
    async fn switch(&mut self, request: SwitchRequest) -> Result<Value> {
        self.control.check_may_act()?;
        let unbound = || Code::InvalidRequest.because("not_bound", "this session shows no conversation yet");
        let id = self.view.as_ref().ok_or_else(unbound)?.id();
        let receipt = self.control.configure(id, request.setting, &request.name).await?;
        self.options.invalidate();
        self.refresh().await;
        if receipt.state != ReceiptState::Applied {
            let message = format!("the agent has not confirmed the new {}, but may yet switch to it", request.setting);
            return Err(Code::Timeout.because("unconfirmed", message));
        }
        let options = SetSessionConfigOptionResponse::new(self.options.config_options.clone());
        Ok(if request.wants_options { json!(options) } else { json!({}) })
    }

    /// Makes the client show all that has been said, then the open requests, and then their card.
    fn flush(&mut self) {
        let is_folded = self.updates.turn_text().is_folded();
        let footer = self.view.as_ref().map(|view| view.footer(self.control.may_act(), is_folded));
        self.updates.flush(&footer.unwrap_or_default());
        if let Some(view) = &mut self.view {
            view.requests.offer_card(&self.updates);
        }
        self.save_last_shown();
    }

    fn save_last_shown(&mut self) {
        if !self.keeps_own_history() || self.updates.turn_text().has_unsent_text() {
            return;
        }
        let (Some(binding), Some(view)) = (&mut self.binding, &self.view) else { return };
        if binding.last_shown.as_ref() != Some(&view.last_shown) {
            binding.last_shown = Some(view.last_shown.clone());
            if let Err(error) = session_binding::save(&self.launcher.dirs, &self.updates.session_id, binding) {
                tracing::warn!("{error}");
            }
        }
    }

    /// Whether the client keeps what the thread has shown, and drops a replay.
    fn keeps_own_history(&self) -> bool {
        self.updates.quirks.shows_only_agent_text() && session_binding::is_thread(&self.updates.session_id)
    }

    fn end_turn(&mut self, reason: StopReason) {
        let Some(pending) = self.pending_turn.take() else { return };
        self.earlier_targets = None;
        if reason == StopReason::Cancelled {
            self.updates.turn_text().stop_turn();
        } else {
            self.updates.turn_text().end_turn();
            self.flush();
        }
        self.announce_commands();
        pending.end(reason);
    }

    /// Replies to the pending prompt, although for the client its turn goes on with the next one.
    fn make_way_for_prompt(&mut self) {
        let Some(mut pending) = self.pending_turn.take() else { return };
        self.earlier_targets.get_or_insert_default().extend(pending.cancel_target.take());
        pending.end(StopReason::EndTurn);
    }

    fn announce_commands(&self) {
        let (is_bound, may_act) = (self.binding.is_some(), self.control.may_act());
        self.updates.notify(slash_commands::available_commands(is_bound, may_act, &self.offered_actions));
    }

    fn announce_session(&mut self) {
        self.announce_commands();
        let delay = if self.keeps_own_history() { RESUME_DELAY } else { ANNOUNCE_AGAIN_DELAY };
        self.follow_up_at = Some(Instant::now() + delay);
    }

    async fn follow_up(&mut self) {
        self.follow_up_at = None;
        self.announce_commands();
        if let Err(error) = self.resume(true).await {
            self.updates.send_error("Not live", &error);
        }
    }

    /// Returns whether the session exists.
    async fn load(&mut self, responder: Responder) -> bool {
        let loaded = self.replay().await;
        let exists = loaded.is_ok();
        let config_options = Some(self.options.config_options.clone()).filter(|options| !options.is_empty());
        let reply = LoadSessionResponse::new().modes(self.options.modes.clone()).config_options(config_options);
        let _ = responder.respond_with_result(loaded.map(|()| json!(reply)).map_err(|error| protocol_error(&error)));
        if exists {
            self.announce_session();
        }
        exists
    }

    async fn replay(&mut self) -> Result<()> {
        self.binding = session_binding::load(&self.launcher.dirs, &self.updates.session_id)?;
        self.picker = ConversationPicker::UnknownList;
        self.may_have_lost_replay = self.updates.quirks.may_drop_replay;
        // This client would drop whatever came now, so the view is opened after our reply.
        if self.keeps_own_history() {
            return Ok(());
        }
        let Some(id) = self.bound_id() else { return Ok(()) };
        let row = self.find_showable(&id.to_string()).await?;
        if !self.updates.quirks.shows_only_agent_text() {
            self.open_view(row).await?;
            self.flush();
        }
        Ok(())
    }

    fn bound_id(&self) -> Option<Uuid> {
        self.binding.as_ref().map(|binding| binding.conversation_id)
    }

    /// Opens the view of a loaded session, if it has none yet. With `catches_up`, it shows what the thread has missed.
    async fn resume(&mut self, catches_up: bool) -> Result<()> {
        let (Some(binding), None) = (self.binding.clone(), &self.view) else { return Ok(()) };
        let row = self.find_showable(&binding.conversation_id.to_string()).await?;
        if !self.keeps_own_history() {
            return self.open_view(row).await;
        }
        let may_miss_entries = catches_up && binding.last_shown.is_none();
        let replay = binding.last_shown.filter(|_| catches_up).map_or(Replay::Nothing, Replay::After);
        self.view = Some(ConversationView::open(&self.launcher, row, replay, self.updates.quirks).await?);
        self.updates.send_notice(&thread_notices::resumed(may_miss_entries));
        self.refresh().await;
        Ok(())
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
        let heading = thread_notices::heading(&row);
        let advice = thread_notices::advice(&row, &self.control, self.updates.quirks);
        self.view = Some(ConversationView::open(&self.launcher, row, Replay::Recent, self.updates.quirks).await?);
        self.updates.send_notice(&heading);
        self.refresh().await;
        self.updates.send_notice(&advice);
        Ok(())
    }

    async fn handle_prompt(&mut self, blocks: Vec<ContentBlock>, responder: Responder) {
        self.make_way_for_prompt();
        if self.earlier_targets.is_none() {
            self.updates.turn_text().begin_turn();
        }
        let has_seen_requests = !std::mem::take(&mut self.may_have_lost_replay);
        if let Some(view) = self.view.as_mut().filter(|_| has_seen_requests) {
            view.requests.note_prompt();
        }
        let (until, cancel_target) = self.execute_prompt(blocks).await.unwrap_or_else(|error| {
            tracing::debug!(reason = error.reason(), "a prompt was refused");
            self.updates.send_error("Nothing was done", &error);
            END_NOW
        });
        self.pending_turn = Some(PendingTurn::new(responder, until, cancel_target));
    }

    async fn execute_prompt(&mut self, blocks: Vec<ContentBlock>) -> Result<TurnPlan> {
        let blocks = if self.control.is_t3code { t3code_quirks::without_instructions(blocks) } else { blocks };
        let (images, blocks) = prompt_images::take(blocks);
        let text = slash_commands::prompt_text(blocks)?;
        let command = SlashCommand::parse(&text);
        self.resume(!matches!(command, SlashCommand::History)).await?;
        self.refresh().await;
        // A prompt that is still queued will run below this one, where it needs a heading of its own.
        if let Some(view) = self.view.as_mut().filter(|view| !view.row.queued_prompts.is_empty()) {
            view.renderer.own_prompts.clear();
        }
        match (command, &mut self.view) {
            (SlashCommand::Prompt(text), Some(view)) if !images.is_empty() => {
                bound_commands::send_prompt(view, &self.control, &self.updates, text, images).await
            }
            _ if !images.is_empty() => {
                let message = "an image can go only with a prompt to the conversation that this thread shows";
                Err(Code::Unsupported.because("attachment", message))
            }
            (SlashCommand::Open(choice), None) => self.open(choice).await,
            (SlashCommand::Prompt(text), None) if conversation_picker::parse_number(text).is_some() => {
                self.open(text).await
            }
            (SlashCommand::Run { profile, text }, None) => self.start_agent(profile, text).await,
            (SlashCommand::List, _) | (_, None) => self.show_list().await,
            (SlashCommand::Clear(arguments), Some(view)) => {
                if let Some(id) =
                    conversation_commands::clear(&view.row, &self.control, &self.updates, arguments).await?
                {
                    self.follow_to(id).await;
                }
                Ok(END_NOW)
            }
            (command, Some(view)) => bound_commands::execute(view, &self.control, &self.updates, command).await,
        }
    }

    async fn show_list(&mut self) -> Result<TurnPlan> {
        let list = self.picker.list(&self.launcher).await?;
        let advice = thread_notices::list_advice(self.binding.is_some(), self.control.may_act());
        self.updates.send_notice(&format!("{list}\n{advice}"));
        Ok(END_NOW)
    }

    async fn open(&mut self, choice: &str) -> Result<TurnPlan> {
        let Some(id) = self.picker.choose(&self.launcher, choice).await? else { return self.show_list().await };
        self.bind(&id.to_string()).await?;
        // Only this client lets the user type while a turn is held open.
        let is_busy = |view: &ConversationView| view.requests.has_card() || view.row.status == Status::Working;
        let holds_turn = self.updates.quirks.is_cursor_driver && self.view.as_ref().is_some_and(is_busy);
        Ok(if holds_turn { (EndCondition::Idle, None) } else { END_NOW })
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

    /// Moves the session on to the conversation that its `/clear` has begun.
    async fn follow_to(&mut self, id: Uuid) {
        self.earlier_targets = None;
        if let Err(error) = self.bind(&id.to_string()).await {
            let done = "The new conversation has begun, but this thread cannot show it";
            self.updates.send_error_after_act(done, &error, &format!("`/open {id}` shows it in a new thread."));
        } else if !session_binding::is_thread(&self.updates.session_id) {
            self.updates
                .send_notice("Loaded again, this session shows the old conversation. The new one is listed too.");
        }
    }

    async fn bind(&mut self, target: &str) -> Result<()> {
        let row = self.find_showable(target).await?;
        let binding = SessionBinding { conversation_id: row.id, last_shown: Some(LastShown::default()) };
        // Any other session has a conversation's own id, which must go on naming that conversation.
        if session_binding::is_thread(&self.updates.session_id) {
            session_binding::save(&self.launcher.dirs, &self.updates.session_id, &binding)?;
        }
        self.binding = Some(binding);
        self.announce_commands();
        self.open_view(row).await
    }

    async fn handle_click(&mut self, click: CardClick) {
        let (Some(view), Some(decision)) = (&mut self.view, click.decision) else { return };
        let Some(request) = click.request else {
            let gone = Refusal::request_gone();
            let error = Code::StateConflict.because(gone.reason, gone.explanation);
            return self.updates.send_error("Nothing was done", &error);
        };
        // Where the agent offers no rule, the button approves once.
        let words = if click.asks_to_remember && request.can_remember { control_client::REMEMBER } else { "" };
        match bound_commands::respond(view, &self.control, &self.updates, &request, decision, words).await {
            Ok(cancel_target) => {
                if let Some(pending) = &mut self.pending_turn {
                    pending.cancel_target = cancel_target.or(pending.cancel_target.take());
                }
            }
            Err(error) => self.updates.send_error("Nothing was done", &error),
        }
    }

    async fn cancel(&mut self) {
        self.refresh().await;
        let Some(pending) = &mut self.pending_turn else { return };
        if let Some(view) = &self.view {
            pending.is_over(&view.row, &view.requests);
            let mut targets = self.earlier_targets.take().unwrap_or_default();
            targets.extend(pending.cancel_target.take());
            cancel::stop(&view.row, &self.control, &self.updates, &targets).await;
        }
        self.refresh().await;
        self.finish_answer().await;
        self.flush();
        self.end_turn(StopReason::Cancelled);
    }

    /// Waits briefly for the end of an answer whose agent has stopped, so that it is sent within the client's turn.
    async fn finish_answer(&mut self) {
        let deadline = Instant::now() + ENTRY_TIMEOUT * 2;
        let is_due =
            |view: &&mut ConversationView| view.answers.is_unfinished() && writing_status(&view.row) == Status::Idle;
        while self.pending_turn.is_some()
            && let Some(view) = self.view.as_mut().filter(is_due)
            && timeout_at(deadline, view.changed(&self.updates)).await.is_ok()
        {
            self.refresh().await;
        }
    }
}

/// Resolves when the session needs a refresh, with the click if a card was the cause. This is cancel-safe.
async fn next_event(
    view: Option<&mut ConversationView>,
    pending: Option<&mut PendingTurn>,
    updates: &UpdateSender,
) -> Option<CardClick> {
    let Some(view) = view else { return std::future::pending().await };
    tokio::select! {
        click = view.requests.next_click() => click,
        () = view.follower.changed() => None,
        () = view.answers.send_deltas(&mut view.renderer, updates) => None,
        Some(()) = OptionFuture::from(pending.map(|pending| pending.deadline_reached(updates))) => None,
    }
}
