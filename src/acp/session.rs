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
    binding, catalog, checkout,
    command::{self, Command},
    hands::Hands,
    hold::{Hold, Stake, Until},
    prose::safe,
    requests::{self, Click},
    view::View,
    voice::{Voice, protocol_error},
};
use crate::{
    client::Launcher,
    model::{Code, Conversation, Decision, Error, Obstacle, PromptMark, Receipt, ReceiptState, Request, Result},
};

const READ_ONLY: &str = "This connection is read-only.";

pub enum Order {
    Greet,
    Load(Responder),
    Prompt(Vec<ContentBlock>, Responder),
    Cancel,
    /// The client has another prompt, which it holds back until the pending turn is over.
    MakeWay,
    Close,
}

pub type Orders = mpsc::UnboundedSender<Order>;

pub struct Session {
    launcher: Launcher,
    hands: Hands,
    voice: Voice,
    cwd: PathBuf,
    bound_to: Option<Uuid>,
    view: Option<View>,
    hold: Option<Hold>,
    /// The client may have dropped the replayed updates, so the open requests are shown again at its first prompt.
    is_unheard: bool,
}

/// What a prompt's turn waits for, and what cancelling it would stop.
type Wait = (Until, Option<Stake>);
const DONE: Wait = (Until::Now, None);

impl Session {
    pub fn spawn(launcher: Launcher, control: Hands, updates: Voice, cwd: PathBuf) -> Orders {
        let (handle, inbox) = mpsc::unbounded_channel();
        let session = Self {
            launcher,
            hands: control,
            voice: updates,
            cwd,
            bound_to: None,
            view: None,
            hold: None,
            is_unheard: false,
        };
        tokio::spawn(session.run(inbox));
        handle
    }

    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Order>) {
        loop {
            tokio::select! {
                received = inbox.recv() => match received.unwrap_or(Order::Close) {
                    Order::Greet => self.offer_commands(),
                    Order::Load(responder) => if !self.load(responder).await { return },
                    Order::Prompt(blocks, responder) => self.prompt(blocks, responder).await,
                    Order::Cancel => self.cancel().await,
                    Order::MakeWay => self.end_turn(StopReason::EndTurn),
                    Order::Close => return self.end_turn(StopReason::Cancelled),
                },
                click = stirring(self.view.as_mut(), self.hold.as_mut(), &self.voice) => if let Some(click) = click {
                    self.take_click(click).await;
                },
            }
            self.refresh().await;
            let is_over = match (&mut self.hold, &self.view) {
                (Some(pending), Some(view)) => pending.is_over(&view.row, &view.requests),
                _ => true,
            };
            self.voice.flush();
            if is_over {
                self.end_turn(StopReason::EndTurn);
            }
        }
    }

    async fn refresh(&mut self) {
        if let Some(view) = &mut self.view {
            view.refresh(&self.voice, self.hands.may_act()).await;
        }
    }

    fn end_turn(&mut self, reason: StopReason) {
        if let Some(pending) = self.hold.take() {
            pending.end(reason);
        }
    }

    fn offer_commands(&self) {
        self.voice.update(command::on_offer(self.bound_to.is_some(), self.hands.may_act()));
    }

    /// Returns whether the session exists.
    async fn load(&mut self, responder: Responder) -> bool {
        let loaded = self.replay().await;
        let exists = loaded.is_ok();
        let _ = responder.respond_with_result(loaded.map(|()| json!({})).map_err(|error| protocol_error(&error)));
        if exists {
            self.offer_commands();
        }
        exists
    }

    async fn replay(&mut self) -> Result<()> {
        self.bound_to = binding::load(&self.launcher.dirs, &self.voice.session_id)?;
        // This client would drop the history if it came now, so it is sent with the next prompt.
        if self.voice.manner.shows_only_agent_text() && binding::is_thread(&self.voice.session_id) {
            return Ok(());
        }
        let Some(id) = self.bound_to else { return Ok(()) };
        let row = self.find(&id.to_string()).await?;
        if self.voice.manner.shows_only_agent_text() {
            return Ok(());
        }
        self.is_unheard = self.voice.manner.may_drop_replay;
        self.show(row).await
    }

    async fn find(&mut self, target: &str) -> Result<Conversation> {
        let row = catalog::find(&self.launcher, target).await?;
        if self.hands.is_t3code
            && let Some(folder) = &row.cwd
            && catalog::is_local(&self.launcher, &row).await?
        {
            checkout::check_apart(&self.cwd, Path::new(folder))?;
        }
        Ok(row)
    }

    async fn show(&mut self, row: Conversation) -> Result<()> {
        let view = View::open(&self.launcher, row).await?;
        let read_only_notice = if self.hands.may_act() { "" } else { READ_ONLY };
        self.voice.say(&format!("`{}` {}\n\n{read_only_notice}", view.row.short_id(), catalog::summary(&view.row)));
        self.view = Some(view);
        self.refresh().await;
        Ok(())
    }

    async fn prompt(&mut self, blocks: Vec<ContentBlock>, responder: Responder) {
        self.end_turn(StopReason::EndTurn);
        if std::mem::take(&mut self.is_unheard)
            && let Some(view) = &mut self.view
        {
            view.requests.forget_uncarded();
        }
        let (until, cancel_target) = self.obey(blocks).await.unwrap_or_else(|error| {
            tracing::debug!(reason = error.reason(), "a prompt was refused");
            self.refuse(&error);
            DONE
        });
        self.hold = Some(Hold::new(responder, until, cancel_target));
    }

    fn refuse(&mut self, error: &Error) {
        self.voice.complain("Nothing was done", error);
        if let Some(view) = &mut self.view {
            view.requests.forget_uncarded();
        }
    }

    async fn obey(&mut self, blocks: Vec<ContentBlock>) -> Result<Wait> {
        let text = command::text_of(blocks)?;
        let command = Command::parse(&text);
        if let (Some(id), None) = (self.bound_to, &self.view) {
            let row = self.find(&id.to_string()).await?;
            self.show(row).await?;
        }
        self.refresh().await;
        match (command, &mut self.view) {
            (Command::Open(target), None) => {
                self.bind(target).await?;
                let has_card = self.view.as_ref().is_some_and(|view| view.requests.has_card());
                Ok(if has_card { (Until::Rest, None) } else { DONE })
            }
            (Command::Run { profile, text }, None) => self.start_agent(profile, text).await,
            (Command::List, _) | (_, None) => {
                let read_only_notice = if self.hands.may_act() { "" } else { READ_ONLY };
                self.voice.say(&format!("{}\n{read_only_notice}", catalog::overview(&self.launcher).await?));
                Ok(DONE)
            }
            (command, Some(view)) => direct(view, &self.hands, &self.voice, command).await,
        }
    }

    async fn start_agent(&mut self, profile: &str, text: &str) -> Result<Wait> {
        // This is checked first, so that no agent is started for a thread that may not show it.
        if self.hands.is_t3code
            && let Some(profile) = self.hands.profile(profile).await?
        {
            checkout::check_apart(&self.cwd, &profile.cwd)?;
        }
        let receipt = self.hands.run(profile, text).await?;
        let id = receipt.conversation_id;
        if let Err(error) = self.bind(&id.to_string()).await {
            let done = "The agent was started, but this thread cannot show it";
            self.voice.complain_after_act(done, &error, &format!("`/open {id}` shows it in a new thread."));
            return Ok(DONE);
        }
        Ok((Until::TurnAfter(None), Some(Stake::of_prompt(&receipt))))
    }

    async fn bind(&mut self, target: &str) -> Result<()> {
        let row = self.find(target).await?;
        binding::save(&self.launcher.dirs, &self.voice.session_id, row.id)?;
        self.bound_to = Some(row.id);
        self.offer_commands();
        self.show(row).await
    }

    async fn take_click(&mut self, click: Click) {
        let (Some(view), Some(decision)) = (&mut self.view, click.decision) else { return };
        match respond(view, &self.hands, &self.voice, &click.request, decision, "").await {
            Ok(cancel_target) => {
                if let Some(pending) = &mut self.hold {
                    pending.stake = cancel_target.or(pending.stake.take());
                }
            }
            Err(error) => self.refuse(&error),
        }
    }

    /// Stops only work that the pending turn began or unblocked, because a client also cancels when it closes a thread.
    async fn cancel(&mut self) {
        self.refresh().await;
        let Some(mut pending) = self.hold.take() else { return };
        if let Some(view) = &self.view {
            pending.is_over(&view.row, &view.requests);
            let cancel_target = pending.stake.take().unwrap_or_default();
            match stop(&view.row, &self.hands, &cancel_target).await {
                Ok(Some(receipt)) => report(&self.voice, &receipt),
                Ok(None) if cancel_target.prompt.is_some() => {
                    self.voice.say("**Not stopped:** no turn that this prompt began is known to be under way.");
                }
                Ok(None) => {}
                Err(error) => self.voice.complain("Not stopped", &error),
            }
        }
        pending.end(StopReason::Cancelled);
    }
}

/// Returns `None` if there is nothing of ours to stop.
async fn stop(row: &Conversation, control: &Hands, cancel_target: &Stake) -> Result<Option<Receipt>> {
    if let Some(prompt) = cancel_target.queued_prompt(row) {
        return control.withdraw(row.id, prompt).await.map(Some);
    }
    let turn = match &cancel_target.prompt {
        Some(prompt) => cancel_target.turn_begun_by(&control.receipt(prompt.clone()).await?, row),
        None => cancel_target.turn.clone(),
    };
    OptionFuture::from(turn.map(|turn| control.interrupt(row.id, turn))).await.transpose()
}

/// Resolves when the session needs a refresh, with the click if a card was the cause. This is cancel-safe.
async fn stirring(view: Option<&mut View>, pending: Option<&mut Hold>, updates: &Voice) -> Option<Click> {
    let Some(view) = view else { return std::future::pending().await };
    tokio::select! {
        click = view.requests.click() => Some(click),
        () = view.follower.changed() => None,
        Some(()) = OptionFuture::from(pending.map(|pending| pending.ripened(updates))) => None,
    }
}

async fn direct(view: &mut View, control: &Hands, updates: &Voice, command: Command<'_>) -> Result<Wait> {
    match command {
        Command::Screen => view.show_screen(updates).await?,
        Command::History => {
            view.show_history(updates).await?;
            view.requests.forget_uncarded();
        }
        Command::Follow => {
            view.requests.forget_uncarded();
            return Ok((Until::TurnAfter(view.row.last_turn.clone()), None));
        }
        Command::Interrupt => {
            control.check()?;
            let no_turn = || Code::StateConflict.because(Obstacle::turn_over().reason, "no turn is under way");
            let turn = view.row.turn.clone().ok_or_else(no_turn)?;
            report(updates, &control.interrupt(view.id(), turn.id).await?);
            return Ok((Until::Rest, None));
        }
        Command::Respond { decision, id, words } => {
            control.check()?;
            let request = requests::named(&view.row, id)?.clone();
            return Ok((Until::Rest, respond(view, control, updates, &request, decision, words).await?));
        }
        Command::Prompt(text) => {
            let receipt = control.send(&view.row, text).await?;
            report(updates, &receipt);
            view.narrator.own_prompts.push(PromptMark::of(text));
            let cancel_target = Stake::of_prompt(&receipt);
            return Ok((Until::answered(control.check()?, receipt, text), Some(cancel_target)));
        }
        Command::List | Command::Open(_) | Command::Run { .. } => {
            let message = "this thread shows one conversation for good; start a new thread for another";
            return Err(Code::StateConflict.because("already_bound", message));
        }
    }
    Ok(DONE)
}

/// Returns the turn that the answer unblocked, unless someone else may have answered first.
async fn respond(
    view: &mut View,
    control: &Hands,
    updates: &Voice,
    request: &Request,
    decision: Decision,
    words: &str,
) -> Result<Option<Stake>> {
    let receipt = control.respond(view.id(), request, decision, words).await?;
    view.requests.mark_answered(&request.id);
    if receipt.state == ReceiptState::Applied {
        let verb = match decision {
            Decision::Approve => "Approved",
            Decision::Deny => "Denied",
            Decision::Answer => "Answered",
        };
        updates.say(&format!("**{verb}** `{}`.", requests::short_id(&request.id)));
    }
    report(updates, &receipt);
    let turn = view.row.turn.as_ref().map(|turn| turn.id.clone());
    Ok((receipt.state == ReceiptState::Applied).then_some(Stake { prompt: None, turn }))
}

/// Tells the user if the act is queued or unconfirmed, and shows the receipt's note.
fn report(updates: &Voice, receipt: &Receipt) {
    match receipt.state {
        ReceiptState::Queued => updates.say("**Queued** until the agent is idle."),
        ReceiptState::Unconfirmed => updates.say("**Unconfirmed:** it may have happened, and will not be sent again."),
        ReceiptState::Applied | ReceiptState::Dropped => {}
    }
    if let Some(note) = &receipt.note {
        updates.say(&safe(note));
    }
}
