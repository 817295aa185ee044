//! The registry of connected bridges, by conversation.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use tokio::sync::{Notify, mpsc, oneshot};

use crate::{
    access::Grant,
    live::{AnswerWriter, LiveAnswers},
    model::{Action, Choices, ConversationKey, Refusal, RequestId, TurnId},
    observation::{BridgeReport, Observation},
    platform::locked,
    uploads::StoredUpload,
};

/// Acts on one conversation run one at a time, so the queue fills only if the bridge hangs.
const COMMAND_QUEUE_CAPACITY: usize = 8;

#[derive(Clone, Debug)]
pub enum BridgeCommand {
    /// Without `steer`, the agent must refuse this during a turn.
    Prompt {
        text: String,
        steer: bool,
        /// The text already names each of these. The bridge gives the model those that are images.
        attachments: Vec<StoredUpload>,
    },
    /// Lets the agent read the files of a typed prompt without asking. Only a bridge that lists `AttachFile` gets it.
    AllowReading(Vec<PathBuf>),
    /// Ends that turn, its dialogs and its foreground command, and no later turn.
    Interrupt {
        turn: TurnId,
    },
    Respond {
        request: RequestId,
        response: Response,
    },
    /// The agent must refuse this during a turn. It is applied once the agent has visibly begun to compact.
    Compact,
    /// Begins a new conversation in the same terminal. The agent must refuse this during a turn.
    Clear,
    /// It is applied only once the agent has reported this model as its own.
    SetModel(String),
    /// It is applied only once the agent has reported this mode as its own.
    SetMode(String),
}

impl BridgeCommand {
    fn action(&self) -> Action {
        match self {
            Self::Prompt { attachments, .. } if attachments.iter().any(|file| file.upload.image) => Action::AttachImage,
            Self::Prompt { .. } => Action::Prompt,
            Self::AllowReading(_) => Action::AttachFile,
            Self::Interrupt { .. } => Action::Interrupt,
            Self::Respond { .. } => Action::Respond,
            Self::Compact => Action::Compact,
            Self::Clear => Action::Clear,
            Self::SetModel(_) => Action::Model,
            Self::SetMode(_) => Action::Mode,
        }
    }
}

/// A response that has already been checked against the request's kind and questions.
#[derive(Clone, Debug)]
pub enum Response {
    /// Approves this request only.
    Approve,
    /// Approves this request and grants its rule, in the agent's memory. Only a request with `can_remember` gets it.
    ApproveAndRemember,
    Deny {
        message: Option<String>,
    },
    /// One list for each question.
    Answer(Vec<Vec<String>>),
}

/// The agent's reply to a command. An adapter that cannot tell drops the sender, which leaves the act unconfirmed.
#[derive(Debug)]
pub enum AgentReply {
    /// `note` describes any part of the command that had no effect.
    Applied { note: Option<String> },
    /// The agent certainly did nothing.
    Refused(Refusal),
}

impl AgentReply {
    /// The reply to an interrupt that ended the turn but not its command.
    pub fn command_survives() -> Self {
        let note = "the turn has ended, but its command could not be stopped and runs in the background";
        Self::Applied { note: Some(note.to_owned()) }
    }
}

pub type PendingCommand = (BridgeCommand, oneshot::Sender<AgentReply>);

struct RegisteredBridge {
    id: u64,
    commands: mpsc::Sender<PendingCommand>,
    report: Option<BridgeReport>,
}

#[derive(Default)]
struct BridgeTable {
    /// A conversation has several bridges only if several processes claim it. The index decides which to believe.
    by_key: HashMap<ConversationKey, Vec<RegisteredBridge>>,
    last_id: u64,
    /// The conversations whose latest reports have not been sent to the index yet.
    changed: Vec<ConversationKey>,
}

#[derive(Clone, Default)]
pub struct Bridges {
    table: Arc<Mutex<BridgeTable>>,
    on_change: Arc<Notify>,
    live_answers: LiveAnswers,
}

impl Bridges {
    pub fn new(live_answers: LiveAnswers) -> Self {
        Self { live_answers, ..Self::default() }
    }

    /// Where the bridge in the process `agent_pid` puts the answers that its agent is writing.
    pub fn answer_writer(&self, key: ConversationKey, agent_pid: u32) -> AnswerWriter {
        self.live_answers.writer(key, agent_pid)
    }

    /// The conversation has a bridge from the handle's first report until the handle is dropped.
    pub fn register(&self, key: ConversationKey) -> BridgeHandle {
        let (sender, commands) = mpsc::channel(COMMAND_QUEUE_CAPACITY);
        let mut table = locked(&self.table);
        table.last_id += 1;
        let id = table.last_id;
        tracing::debug!(?key, "a bridge has joined");
        table.by_key.entry(key.clone()).or_default().push(RegisteredBridge { id, commands: sender, report: None });
        BridgeHandle { bridges: self.clone(), key, id, commands }
    }

    /// Whether the bridge in the process `agent_pid` supports `action`.
    pub fn supports(&self, key: &ConversationKey, agent_pid: u32, action: Action) -> bool {
        self.sender_for(key, agent_pid, action).is_some()
    }

    /// The models and modes that the bridge in the process `agent_pid` has last reported.
    pub fn choices(&self, key: &ConversationKey, agent_pid: u32) -> Option<Choices> {
        self.reports(key).into_iter().find(|report| report.agent_pid == agent_pid).map(|report| report.choices)
    }

    /// An error means that nothing was sent.
    pub fn send(
        &self,
        _: &Grant,
        key: &ConversationKey,
        agent_pid: u32,
        command: BridgeCommand,
    ) -> Result<oneshot::Receiver<AgentReply>, Refusal> {
        let commands = self.sender_for(key, agent_pid, command.action()).ok_or_else(Refusal::no_bridge)?;
        let (reply, receiver) = oneshot::channel();
        commands.try_send((command, reply)).map_err(|_| Refusal::no_bridge())?;
        Ok(receiver)
    }

    fn sender_for(
        &self,
        key: &ConversationKey,
        agent_pid: u32,
        action: Action,
    ) -> Option<mpsc::Sender<PendingCommand>> {
        let table = locked(&self.table);
        let can_act = |report: &BridgeReport| report.agent_pid == agent_pid && report.actions.contains(&action);
        let bridge = table.by_key.get(key)?.iter().find(|bridge| bridge.report.as_ref().is_some_and(can_act))?;
        Some(bridge.commands.clone())
    }

    /// Sends changed reports to the index. A burst of changes to one conversation is sent as one.
    pub async fn forward_reports(self, observations: mpsc::Sender<Observation>) {
        loop {
            self.on_change.notified().await;
            let changed = std::mem::take(&mut locked(&self.table).changed);
            for key in changed {
                let reports = self.reports(&key);
                let _ = observations.send(Observation::Bridges(key, reports)).await;
            }
        }
    }

    fn reports(&self, key: &ConversationKey) -> Vec<BridgeReport> {
        let table = locked(&self.table);
        table.by_key.get(key).into_iter().flatten().filter_map(|bridge| bridge.report.clone()).collect()
    }

    fn update(&self, key: &ConversationKey, edit: impl FnOnce(&mut Vec<RegisteredBridge>)) {
        let mut table = locked(&self.table);
        let known = table.by_key.entry(key.clone()).or_default();
        edit(known);
        if known.is_empty() {
            table.by_key.remove(key);
        }
        if !table.changed.contains(key) {
            table.changed.push(key.clone());
        }
        self.on_change.notify_one();
    }
}

/// An adapter's end of one conversation's bridge.
pub struct BridgeHandle {
    bridges: Bridges,
    key: ConversationKey,
    id: u64,
    pub commands: mpsc::Receiver<PendingCommand>,
}

impl BridgeHandle {
    /// Replaces the previous report.
    pub fn report(&self, report: BridgeReport) {
        self.bridges.update(&self.key, |all| {
            if let Some(bridge) = all.iter_mut().find(|bridge| bridge.id == self.id) {
                bridge.report = Some(report);
            }
        });
    }
}

impl Drop for BridgeHandle {
    fn drop(&mut self) {
        tracing::debug!(key = ?self.key, "a bridge has left");
        self.bridges.update(&self.key, |all| all.retain(|bridge| bridge.id != self.id));
        // These commands never reached the agent, so a queued prompt among them can wait for the next bridge.
        self.commands.close();
        while let Ok((_, reply)) = self.commands.try_recv() {
            let _ = reply.send(AgentReply::Refused(Refusal::no_bridge()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_its_bridge_never_took_is_refused_and_not_left_unconfirmed() {
        let bridges = Bridges::default();
        let key = ConversationKey::new("codex", "thread");
        let handle = bridges.register(key.clone());
        handle.report(BridgeReport { actions: vec![Action::Prompt], ..BridgeReport::default() });
        let (reply, mut receiver) = oneshot::channel();
        let prompt = BridgeCommand::Prompt { text: "go".to_owned(), steer: false, attachments: Vec::new() };
        bridges.sender_for(&key, 0, Action::Prompt).unwrap().try_send((prompt, reply)).unwrap();
        drop(handle);
        assert!(matches!(receiver.try_recv(), Ok(AgentReply::Refused(refusal)) if refusal.is_retryable()));
    }
}
