//! One connection to the daemon, for one thread: joining it, and keeping up with it.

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

/// The protocol is experimental, and nothing older was tried.
const OLDEST: semver::Version = semver::Version::new(0, 177, 0);
const REPLY_PATIENCE: Duration = Duration::from_secs(30);
/// A thread's rollout is written a moment after its first turn begins.
const RESUBSCRIBE: Backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(5));
/// What we do not use, and would otherwise be sent for every token.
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

/// An error means that the connection is of no more use.
pub type Lasting<T> = Result<T, Obstacle>;

pub struct Session {
    pub state: State,
    pub wire: Wire,
    pub providers: Arc<Providers>,
    /// The prompts that have yet to be taken up.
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
        let wire = Wire::connect(thread.server.as_deref().ok_or_else(not_loaded)?).await?;
        let mut session = Self {
            state: State::new(&thread.key.native_id),
            wire,
            providers: providers.clone(),
            handed: Vec::new(),
            port: bridges.attach(thread.key.clone()),
            agent_pid: thread.agent_pid,
            reported: None,
            last_call: 0,
            resubscribe: RESUBSCRIBE,
            resubscribe_at: Instant::now(),
        };
        session.introduce().await?;
        session.subscribe(&thread.key.native_id).await?;
        session.find_subagents().await?;
        session.catch_up().await?;
        // The last of these calls was answered after the open requests had been repeated.
        session.reported = Some(Witness::default());
        session.report();
        Ok(session)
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

    /// Returns why it could not go on. `redial` is reset if the connection had lasted.
    pub async fn run(mut self, redial: &mut Backoff) -> Obstacle {
        let began = Instant::now();
        loop {
            if let Err(lack) = self.step().await {
                if began.elapsed() > REPLY_PATIENCE {
                    redial.reset();
                }
                return lack;
            }
        }
    }

    async fn step(&mut self) -> Lasting<()> {
        let is_waiting = !self.unsubscribed().is_empty();
        let order: Option<Order> = tokio::select! {
            // What the daemon has said goes first, so that an order meets the newest state.
            biased;
            message = self.wire.next() => {
                self.state.hear(&message?)?;
                None
            }
            order = self.port.orders.recv() => order,
            () = sleep_until(self.resubscribe_at), if is_waiting => None,
        };
        self.report();
        if let Some(order) = order {
            self.obey(order).await?;
        }
        self.catch_up().await?;
        self.report();
        Ok(())
    }

    pub fn report(&mut self) {
        let actions = vec![Action::Prompt, Action::Interrupt, Action::Respond];
        let witness =
            Witness { agent_pid: self.agent_pid, activity: self.state.activity(), actions, ..Witness::default() };
        if self.reported.as_ref().is_some_and(|reported| *reported != witness) {
            self.port.report(witness.clone());
            self.reported = Some(witness);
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
        let waiting = self.state.members.iter().filter(|(_, member)| member.has_begun && !member.is_subscribed);
        waiting.map(|(id, _)| id.clone()).collect()
    }

    /// The daemon calls this resuming. It would also load a thread that is not loaded, which we must never do.
    pub async fn subscribe(&mut self, id: &str) -> Lasting<()> {
        let thread = self.read(id).await?;
        if !matches!(text(&thread["status"]["type"]), "idle" | "active" | "systemError") {
            return self.state.unloaded(id);
        }
        let page = json!({ "limit": 1, "itemsView": "full" });
        match self
            .call("thread/resume", json!({ "threadId": id, "excludeTurns": true, "initialTurnsPage": page }))
            .await?
        {
            Ok(reply) => {
                tracing::debug!(id, "subscribed to a thread");
                self.resubscribe.reset();
                self.state.subscribed(id, &reply)
            }
            Err(fault) if id == self.state.root && !fault.message.contains("rollout") => {
                Err(unsupported(fault.message))
            }
            Err(fault) => {
                tracing::debug!(id, fault.message, "a thread cannot be subscribed to yet");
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

    /// Whether this is the thread of one of our subagents.
    async fn adopt(&mut self, id: &str) -> Lasting<bool> {
        let thread = self.read(id).await?;
        let is_ours = self.state.members.contains_key(text(&thread["parentThreadId"])) && thread["ephemeral"] != true;
        if is_ours {
            self.state.member(id).has_begun = true;
        }
        Ok(is_ours)
    }

    /// Null if the daemon does not know it.
    pub async fn read(&mut self, id: &str) -> Lasting<Value> {
        Ok(self.call("thread/read", json!({ "threadId": id })).await?.unwrap_or_default()["thread"].take())
    }

    /// The thread's commands that are running.
    pub async fn terminals(&mut self, id: &str) -> Lasting<Vec<Value>> {
        let listed = self.call("thread/backgroundTerminals/list", json!({ "threadId": id })).await?;
        Ok(items(&listed.unwrap_or_default()["data"]).to_vec())
    }

    /// A call that any daemon which we understand answers.
    async fn demand(&mut self, method: &str, params: Value) -> Lasting<Value> {
        self.call(method, params).await?.map_err(|fault| unsupported(fault.message))
    }

    /// Goes on hearing, and reporting, while it waits.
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

    /// Hears the daemon until `is_so`. Returns false if that is not within `patience`.
    pub async fn hear_until(&mut self, patience: Duration, is_so: impl Fn(&State) -> bool) -> Lasting<bool> {
        let deadline = Instant::now() + patience;
        while !is_so(&self.state) {
            let Ok(message) = timeout_at(deadline, self.wire.next()).await else { return Ok(false) };
            self.state.hear(&message?)?;
            self.report();
        }
        Ok(true)
    }
}
