//! One connection to the daemon, which subscribes to one thread and keeps that thread's state current.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    dialog::{items, text},
    handed::Handed,
    state::{State, not_loaded},
    wire::{Fault, Wire, silent, unsupported},
};
use crate::{
    agents::codex::reader::daemon,
    bridge::hub::{Bridges, Order, Port},
    model::{Action, Obstacle},
    observation::{ShownThread, Witness},
    platform::Backoff,
    providers::Providers,
};

/// The protocol is experimental, and no older version was tested.
const OLDEST: semver::Version = semver::Version::new(0, 177, 0);
const REPLY_PATIENCE: Duration = Duration::from_secs(30);
/// Subscribing needs the thread's rollout file, which is written a moment after the first turn begins.
const RESUBSCRIBE: Backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(5));
/// We do not use these notifications, and the daemon would send them for every token.
const UNWANTED: &[&str] = &[
    "item/agentMessage/delta",
    "item/plan/delta",
    "item/reasoning/summaryTextDelta",
    "item/reasoning/summaryPartAdded",
    "item/reasoning/textDelta",
    "item/commandExecution/outputDelta",
    "item/fileChange/outputDelta",
    "thread/tokenUsage/updated",
    "turn/diff/updated",
];

/// An error means that the connection can no longer be used.
pub type Lasting<T> = Result<T, Obstacle>;

pub struct Session {
    pub state: State,
    pub wire: Wire,
    pub providers: Arc<Providers>,
    pub handed: Vec<Handed>,
    port: Port,
    agent_pid: u32,
    /// `None` until the thread has been joined.
    reported: Option<Witness>,
    last_call: u64,
    resubscribe: Backoff,
    resubscribe_at: Instant,
}

impl Session {
    pub async fn open(bridges: &Bridges, providers: &Arc<Providers>, thread: &ShownThread) -> Lasting<Self> {
        let socket = Wire::connect(thread.server.as_deref().ok_or_else(not_loaded)?).await?;
        let mut connection = Self {
            state: State::new(&thread.key.native_id),
            wire: socket,
            providers: providers.clone(),
            handed: Vec::new(),
            port: bridges.attach(thread.key.clone()),
            agent_pid: thread.agent_pid,
            reported: None,
            last_call: 0,
            resubscribe: RESUBSCRIBE,
            resubscribe_at: Instant::now(),
        };
        connection.introduce().await?;
        connection.subscribe(&thread.key.native_id).await?;
        connection.find_subagents().await?;
        connection.catch_up().await?;
        // The daemon repeated the open requests before it answered the last of these calls, so the state is complete.
        connection.reported = Some(Witness::default());
        connection.report();
        Ok(connection)
    }

    async fn introduce(&mut self) -> Lasting<()> {
        let capabilities = json!({ "experimentalApi": true, "optOutNotificationMethods": UNWANTED });
        let reply = self.demand("initialize", daemon::introduction(&capabilities)).await?;
        let version = text(&reply["userAgent"]).split(['/', ' ']).nth(1).unwrap_or_default();
        if !semver::Version::parse(version).is_ok_and(|version| version >= OLDEST) {
            return Err(unsupported(format!("its daemon is version `{version}`, and {OLDEST} is needed")));
        }
        self.wire.send(&json!({ "method": "initialized" })).await
    }

    /// Runs until the connection fails, and returns why. Resets `backoff` if the connection lasted a while.
    pub async fn run(mut self, backoff: &mut Backoff) -> Obstacle {
        let began = Instant::now();
        loop {
            if let Err(failure) = self.step().await {
                if began.elapsed() > REPLY_PATIENCE {
                    backoff.reset();
                }
                return failure;
            }
        }
    }

    async fn step(&mut self) -> Lasting<()> {
        let is_waiting = !self.unsubscribed().is_empty();
        let command: Option<Order> = tokio::select! {
            // The daemon's messages go first, so that a command is checked against the newest state.
            biased;
            message = self.wire.next() => {
                self.state.hear(&message?)?;
                None
            }
            command = self.port.orders.recv() => command,
            () = sleep_until(self.resubscribe_at), if is_waiting => None,
        };
        self.report();
        if let Some(command) = command {
            self.obey(command).await?;
        }
        self.catch_up().await?;
        self.report();
        Ok(())
    }

    pub fn report(&mut self) {
        let actions = vec![Action::Prompt, Action::Interrupt, Action::Respond];
        let report =
            Witness { agent_pid: self.agent_pid, activity: self.state.activity(), actions, ..Witness::default() };
        if self.reported.as_ref().is_some_and(|reported| *reported != report) {
            self.port.report(report.clone());
            self.reported = Some(report);
        }
        let thread = self.state.thread();
        for prompt in self.handed.extract_if(.., |prompt| prompt.is_settled(thread)) {
            prompt.give_word(thread);
        }
    }

    /// Asks for whatever the notifications have shown to be missing.
    async fn catch_up(&mut self) -> Lasting<()> {
        while let Some(id) = self.state.strangers.pop_first() {
            if !self.adopt(&id).await? {
                let _ = self.call("thread/unsubscribe", json!({ "threadId": id })).await?;
            }
        }
        if Instant::now() >= self.resubscribe_at {
            for id in self.unsubscribed() {
                self.subscribe(&id).await?;
            }
        }
        while std::mem::take(&mut self.state.are_terminals_stale) {
            self.state.has_terminals = !self.terminals(&self.state.root.clone()).await?.is_empty();
        }
        Ok(())
    }

    fn unsubscribed(&self) -> Vec<String> {
        let waiting = self.state.members.iter().filter(|(_, thread)| thread.has_begun && !thread.is_subscribed);
        waiting.map(|(id, _)| id.clone()).collect()
    }

    /// The daemon's `thread/resume` would also load a thread that is not loaded. We must never cause that.
    pub async fn subscribe(&mut self, id: &str) -> Lasting<()> {
        let thread = self.read(id).await?;
        if !matches!(text(&thread["status"]["type"]), "idle" | "active" | "systemError") {
            return self.state.unloaded(id);
        }
        let page = json!({ "limit": 1, "itemsView": "full" });
        let params = json!({ "threadId": id, "excludeTurns": true, "initialTurnsPage": page });
        match self.call("thread/resume", params).await? {
            Ok(reply) => {
                tracing::debug!(id, "subscribed to a thread");
                self.resubscribe.reset();
                self.state.subscribed(id, &reply)
            }
            Err(error) if id == self.state.root && !error.message.contains("rollout") => {
                Err(unsupported(error.message))
            }
            Err(error) => {
                tracing::debug!(id, error.message, "a thread cannot be subscribed to yet");
                self.state.member(id).has_begun |= thread["status"]["type"] == "active";
                self.resubscribe_at = Instant::now() + self.resubscribe.delay();
                Ok(())
            }
        }
    }

    /// Ids sort by age, so a parent comes before its children.
    async fn find_subagents(&mut self) -> Lasting<()> {
        let loaded = self.demand("thread/loaded/list", json!({})).await?;
        let mut younger: Vec<&str> =
            items(&loaded["data"]).iter().map(text).filter(|id| *id > &*self.state.root).collect();
        younger.sort_unstable();
        for id in younger {
            self.adopt(id).await?;
        }
        Ok(())
    }

    /// Starts to follow the thread if it belongs to one of our subagents, and returns whether it does.
    async fn adopt(&mut self, id: &str) -> Lasting<bool> {
        let thread = self.read(id).await?;
        let is_ours = self.state.members.contains_key(text(&thread["parentThreadId"])) && thread["ephemeral"] != true;
        if is_ours {
            self.state.member(id).has_begun = true;
        }
        Ok(is_ours)
    }

    /// Returns null if the daemon does not know the thread.
    pub async fn read(&mut self, id: &str) -> Lasting<Value> {
        Ok(self.call("thread/read", json!({ "threadId": id })).await?.unwrap_or_default()["thread"].take())
    }

    pub async fn terminals(&mut self, id: &str) -> Lasting<Vec<Value>> {
        let listed = self.call("thread/backgroundTerminals/list", json!({ "threadId": id })).await?;
        Ok(items(&listed.unwrap_or_default()["data"]).to_vec())
    }

    /// Makes a call that every supported daemon answers, so an error means an unsupported version.
    async fn demand(&mut self, method: &str, params: Value) -> Lasting<Value> {
        self.call(method, params).await?.map_err(|error| unsupported(error.message))
    }

    /// Keeps applying and reporting the daemon's other messages while it waits for the reply.
    pub async fn call(&mut self, method: &str, params: Value) -> Lasting<Result<Value, Fault>> {
        self.last_call += 1;
        self.wire.send(&json!({ "id": self.last_call, "method": method, "params": params })).await?;
        let deadline = Instant::now() + REPLY_PATIENCE;
        loop {
            let message =
                timeout_at(deadline, self.wire.next()).await.map_err(|_| silent(format!("{method} hangs")))??;
            if message.method.is_none() && message.id == Some(self.last_call.into()) {
                return Ok(message.error.map_or(Ok(message.result), Err));
            }
            self.state.hear(&message)?;
            self.report();
        }
    }

    /// Applies the daemon's messages until `condition` holds. Returns false on a timeout.
    pub async fn hear_until(&mut self, timeout: Duration, condition: impl Fn(&State) -> bool) -> Lasting<bool> {
        let deadline = Instant::now() + timeout;
        while !condition(&self.state) {
            let Ok(message) = timeout_at(deadline, self.wire.next()).await else { return Ok(false) };
            self.state.hear(&message?)?;
            self.report();
        }
        Ok(true)
    }
}
