//! One connection to the daemon, which subscribes to one thread and keeps that thread's state current.

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::{
    added_files,
    answers::{self, AnswerRelay},
    dialog::Dialog,
    fields::{items, text},
    pending_prompt::PendingPrompt,
    state::{DaemonState, MODEL_LIST_ID, is_loaded, not_loaded},
    wire::{DaemonError, DaemonMessage, DaemonSocket, UNWANTED_NOTIFICATIONS, not_answering, unsupported},
};
use crate::{
    agents::codex::reader::daemon,
    bridge::registry::{BridgeHandle, Bridges, PendingCommand},
    model::{Action, Refusal},
    observation::{BridgeReport, ShownThread},
    platform::Backoff,
    providers::Providers,
};

/// The protocol is experimental, and no older version was tested.
const MIN_VERSION: semver::Version = semver::Version::new(0, 177, 0);
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
/// Subscribing needs the thread's rollout file, which is written a moment after the first turn begins.
const RESUBSCRIBE_BACKOFF: Backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(5));
/// The daemon tells only a subscriber of a new model, so before the first turn the thread is read this often.
/// These calls take the place of the heartbeat's pings.
const UNSUBSCRIBED_READ_INTERVAL: Duration = Duration::from_secs(5);

/// An error means that the connection can no longer be used.
pub type ConnectionResult<T> = Result<T, Refusal>;

pub struct ThreadConnection {
    pub state: DaemonState,
    pub socket: DaemonSocket,
    pub providers: Arc<Providers>,
    pub pending_prompts: Vec<PendingPrompt>,
    handle: BridgeHandle,
    agent_pid: u32,
    server: PathBuf,
    /// This goes to `answer_task` once the thread can be subscribed to.
    idle_relay: Option<AnswerRelay>,
    answer_task: Option<AbortOnDropHandle<()>>,
    /// `None` until the thread has been joined.
    last_report: Option<BridgeReport>,
    last_call_id: u64,
    resubscribe_backoff: Backoff,
    resubscribe_at: Instant,
    root_read_at: Instant,
}

impl ThreadConnection {
    pub async fn open(bridges: &Bridges, providers: &Arc<Providers>, thread: &ShownThread) -> ConnectionResult<Self> {
        let server = thread.server.as_deref().ok_or_else(not_loaded)?;
        let socket = DaemonSocket::connect(server).await?;
        let answer_writer = bridges.answer_writer(thread.key.clone(), thread.agent_pid);
        let mut connection = Self {
            state: DaemonState::new(&thread.key.native_id),
            socket,
            providers: providers.clone(),
            pending_prompts: Vec::new(),
            handle: bridges.register(thread.key.clone()),
            agent_pid: thread.agent_pid,
            server: server.to_owned(),
            idle_relay: Some(AnswerRelay::new(&thread.key.native_id, answer_writer)),
            answer_task: None,
            last_report: None,
            last_call_id: 0,
            resubscribe_backoff: RESUBSCRIBE_BACKOFF,
            resubscribe_at: Instant::now(),
            root_read_at: Instant::now(),
        };
        connection.initialize().await?;
        connection.subscribe(&thread.key.native_id).await?;
        connection.socket.send(&json!({ "id": MODEL_LIST_ID, "method": "model/list", "params": {} })).await?;
        connection.find_subagents().await?;
        connection.catch_up().await?;
        // The daemon repeated the open requests before it answered the last of these calls, so the state is complete.
        connection.last_report = Some(BridgeReport::default());
        connection.report();
        Ok(connection)
    }

    async fn initialize(&mut self) -> ConnectionResult<()> {
        let capabilities = json!({ "experimentalApi": true, "optOutNotificationMethods": UNWANTED_NOTIFICATIONS });
        let reply = self.call_required("initialize", daemon::initialize_params(&capabilities)).await?;
        let version = text(&reply["userAgent"]).split(['/', ' ']).nth(1).unwrap_or_default();
        if !semver::Version::parse(version).is_ok_and(|version| version >= MIN_VERSION) {
            return Err(unsupported(format!("its daemon is version `{version}`, and {MIN_VERSION} is needed")));
        }
        self.socket.send(&json!({ "method": "initialized" })).await
    }

    /// Runs until the connection fails, and returns why. Resets `backoff` if the connection lasted a while.
    pub async fn run(mut self, backoff: &mut Backoff) -> Refusal {
        let began = Instant::now();
        loop {
            if let Err(failure) = self.step().await {
                if began.elapsed() > REPLY_TIMEOUT {
                    backoff.reset();
                }
                return failure;
            }
        }
    }

    async fn step(&mut self) -> ConnectionResult<()> {
        let is_waiting = !self.unsubscribed_threads().is_empty();
        let is_subscribed = self.state.root_thread().is_subscribed;
        let command: Option<PendingCommand> = tokio::select! {
            // The daemon's messages go first, so that a command is checked against the newest state.
            biased;
            message = self.socket.next() => {
                self.receive(&message?).await?;
                None
            }
            command = self.handle.commands.recv() => command,
            () = sleep_until(self.resubscribe_at), if is_waiting => None,
            () = sleep_until(self.root_read_at + UNSUBSCRIBED_READ_INTERVAL), if !is_subscribed => {
                self.read_thread(&self.state.root.clone()).await?;
                None
            }
        };
        self.report();
        if let Some(command) = command {
            self.execute(command).await?;
        }
        self.catch_up().await?;
        self.report();
        Ok(())
    }

    async fn receive(&mut self, message: &DaemonMessage) -> ConnectionResult<()> {
        added_files::compare_with_disk(&mut self.state, message).await;
        self.state.handle_message(message)
    }

    /// Compares the open edits with the disk again. One whose files have changed gets a new diff and a new id.
    pub async fn refresh_edits(&mut self) -> ConnectionResult<()> {
        let requests: Vec<DaemonMessage> = self.state.dialogs.iter().filter_map(Dialog::edit_request).collect();
        for request in &requests {
            self.receive(request).await?;
        }
        self.report();
        Ok(())
    }

    fn actions(&self) -> Vec<Action> {
        let mut actions = vec![Action::Prompt, Action::Interrupt, Action::Respond];
        // Before its first turn a thread has nothing to compact, and a new mode could not be read back.
        actions.extend(self.state.root_thread().is_subscribed.then_some(Action::Compact));
        actions.extend(self.state.settings.can_set_model().then_some(Action::Model));
        actions.extend(self.state.settings.can_set_mode().then_some(Action::Mode));
        actions.extend(self.state.settings.reads_images().then_some(Action::AttachImage));
        actions
    }

    pub fn report(&mut self) {
        let report = BridgeReport {
            agent_pid: self.agent_pid,
            activity: self.state.activity(),
            actions: self.actions(),
            choices: self.state.settings.choices(),
            skips_approvals: self.state.settings.skips_approvals,
            shows_non_blocking_question: self.state.has_async_question(),
            usage: self.state.usage.usage(),
            ..BridgeReport::default()
        };
        if self.last_report.as_ref().is_some_and(|reported| *reported != report) {
            self.handle.report(report.clone());
            self.last_report = Some(report);
        }
        let thread = self.state.root_thread();
        for prompt in self.pending_prompts.extract_if(.., |prompt| prompt.is_settled(thread)) {
            prompt.send_reply(thread);
        }
    }

    /// Asks for whatever the notifications have shown to be missing.
    async fn catch_up(&mut self) -> ConnectionResult<()> {
        while let Some(id) = self.state.unknown_threads.pop_first() {
            if !self.adopt_if_subagent(&id).await? {
                let _ = self.call("thread/unsubscribe", json!({ "threadId": id })).await?;
            }
        }
        if Instant::now() >= self.resubscribe_at {
            for id in self.unsubscribed_threads() {
                self.subscribe(&id).await?;
            }
        }
        while std::mem::take(&mut self.state.are_terminals_stale) {
            self.state.has_terminals = !self.running_commands(&self.state.root.clone()).await?.is_empty();
        }
        Ok(())
    }

    fn unsubscribed_threads(&self) -> Vec<String> {
        let waiting = self.state.threads.iter().filter(|(_, thread)| thread.has_begun && !thread.is_subscribed);
        waiting.map(|(id, _)| id.clone()).collect()
    }

    /// The daemon's `thread/resume` would also load a thread that is not loaded. We must never cause that.
    pub async fn subscribe(&mut self, id: &str) -> ConnectionResult<()> {
        let thread = self.read_thread(id).await?;
        if !is_loaded(&thread) {
            return self.state.handle_unloaded(id);
        }
        let page = json!({ "limit": 1, "itemsView": "full" });
        let params = json!({ "threadId": id, "excludeTurns": true, "initialTurnsPage": page });
        match self.call("thread/resume", params).await? {
            Ok(reply) => {
                tracing::debug!(id, "subscribed to a thread");
                self.resubscribe_backoff.reset();
                if let Some(relay) = self.idle_relay.take_if(|_| id == self.state.root) {
                    let task = tokio::spawn(answers::follow(self.server.clone(), relay));
                    self.answer_task = Some(AbortOnDropHandle::new(task));
                }
                self.state.apply_subscription(id, &reply)
            }
            Err(error) if id == self.state.root && !error.message.contains("rollout") => {
                Err(unsupported(error.message))
            }
            Err(error) => {
                tracing::debug!(id, error.message, "a thread cannot be subscribed to yet");
                self.state.thread_mut(id).has_begun |= thread["status"]["type"] == "active";
                self.resubscribe_at = Instant::now() + self.resubscribe_backoff.next_delay();
                Ok(())
            }
        }
    }

    /// Ids sort by age, so a parent comes before its children.
    async fn find_subagents(&mut self) -> ConnectionResult<()> {
        let loaded = self.call_required("thread/loaded/list", json!({})).await?;
        let mut younger: Vec<&str> =
            items(&loaded["data"]).iter().map(text).filter(|id| *id > &*self.state.root).collect();
        younger.sort_unstable();
        for id in younger {
            self.adopt_if_subagent(id).await?;
        }
        Ok(())
    }

    /// Starts to follow the thread if it belongs to one of our subagents, and returns whether it does.
    async fn adopt_if_subagent(&mut self, id: &str) -> ConnectionResult<bool> {
        let thread = self.read_thread(id).await?;
        let is_ours = self.state.threads.contains_key(text(&thread["parentThreadId"])) && thread["ephemeral"] != true;
        if is_ours {
            self.state.thread_mut(id).has_begun = true;
        }
        Ok(is_ours)
    }

    /// Returns null if the daemon does not know the thread.
    pub async fn read_thread(&mut self, id: &str) -> ConnectionResult<Value> {
        let thread = self.call("thread/read", json!({ "threadId": id })).await?.unwrap_or_default()["thread"].take();
        if id == self.state.root {
            self.root_read_at = Instant::now();
            self.state.settings.apply_thread(&thread);
        }
        Ok(thread)
    }

    pub async fn running_commands(&mut self, id: &str) -> ConnectionResult<Vec<Value>> {
        let listed = self.call("thread/backgroundTerminals/list", json!({ "threadId": id })).await?;
        Ok(items(&listed.unwrap_or_default()["data"]).to_vec())
    }

    /// Makes a call that every supported daemon answers, so an error means an unsupported version.
    async fn call_required(&mut self, method: &str, params: Value) -> ConnectionResult<Value> {
        self.call(method, params).await?.map_err(|error| unsupported(error.message))
    }

    /// Keeps applying and reporting the daemon's other messages while it waits for the reply.
    pub async fn call(&mut self, method: &str, params: Value) -> ConnectionResult<Result<Value, DaemonError>> {
        self.last_call_id += 1;
        self.socket.send(&json!({ "id": self.last_call_id, "method": method, "params": params })).await?;
        let deadline = Instant::now() + REPLY_TIMEOUT;
        loop {
            let message = timeout_at(deadline, self.socket.next())
                .await
                .map_err(|_| not_answering(format!("{method} hangs")))??;
            if message.method.is_none() && message.id == Some(self.last_call_id.into()) {
                return Ok(message.error.map_or(Ok(message.result), Err));
            }
            self.receive(&message).await?;
            self.report();
        }
    }

    /// Applies the daemon's messages until `condition` holds. Returns false on a timeout.
    pub async fn wait_until(
        &mut self,
        timeout: Duration,
        condition: impl Fn(&DaemonState) -> bool,
    ) -> ConnectionResult<bool> {
        let deadline = Instant::now() + timeout;
        while !condition(&self.state) {
            let Ok(message) = timeout_at(deadline, self.socket.next()).await else { return Ok(false) };
            self.receive(&message?).await?;
            self.report();
        }
        Ok(true)
    }
}
