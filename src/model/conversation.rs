use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    Control, ConversationKey, ConversationPath, EnvironmentId, ExitReason, Gc, LastTurn, NativeId, Note, PaneId, Phase,
    QueuedPrompt, Reason, Request, RequestId, RequestKind, Step, Task, TerminalId, Time, Turn, Usage, View, Views,
    WorkKind, Worktree, none_if_unknown, short_id,
};

/// One conversation of one agent in one environment. Panes are only places where it can be.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conversation {
    /// UUIDv5 of environment id, provider and native session id; random while there is no native id.
    pub id: Uuid,
    /// `unmanaged/<herdr session>/<first pane>`, fixed when the row is made; or the path that `run` was given.
    pub path: ConversationPath,
    /// Provisional ids and paths that still resolve to this row.
    #[serde(default)]
    pub aliases: Vec<String>,
    pub environment_id: EnvironmentId,
    pub provider: String,
    pub native_session_id: Option<NativeId>,
    pub identity_source: Source,
    /// Where the conversation was found. This implies no ownership.
    pub origin: String,
    pub managed: bool,
    pub title: Option<String>,
    pub cwd: Option<String>,
    pub git_branch: Option<String>,
    /// Null unless the agent was started in a worktree of its own.
    #[serde(default)]
    pub worktree: Option<Worktree>,
    pub model: Option<String>,
    /// `default`, `plan` or another of the agent's modes. Null where it is not known.
    #[serde(default)]
    pub mode: Option<String>,
    /// The agent is known to run commands without asking a person.
    #[serde(default)]
    pub skips_approvals: bool,
    /// The newest message, cut to one line.
    pub last_message: Option<String>,
    /// Always `unknown` or `ended` unless `availability` is `live`.
    pub status: Status,
    pub status_source: Source,
    /// True for the agent's own record or a hook's report; false for a reading of the screen.
    pub status_confirmed: bool,
    /// The status that herdr last reported.
    pub herdr_status: Option<String>,
    /// What the agent's own record says, while its owner is alive.
    pub provider_status: Option<Status>,
    pub last_known_status: Status,
    pub waiting_for: Option<WaitingFor>,
    /// Null unless the status is `working`, and during ordinary work.
    #[serde(default, deserialize_with = "none_if_unknown")]
    pub activity: Option<WorkKind>,
    /// The agent's own record shows a subagent or shell that still runs. An `idle` agent takes prompts all the same.
    #[serde(default)]
    pub background_work: bool,
    /// The tool call that runs now. Null unless the status is `working`, and while the agent waits for its model.
    #[serde(default)]
    pub step: Option<Step>,
    /// The subagents and background commands that still run, oldest first, as far as the agent's record names them.
    #[serde(default)]
    pub tasks: Vec<Task>,
    /// Null where the agent gives no figures.
    #[serde(default)]
    pub usage: Option<Usage>,
    pub availability: Availability,
    pub observed_at: Time,
    pub status_changed_at: Time,
    pub owner: Owner,
    /// The panes that hold the conversation, or that last held it if it is not live. Empty once it has left every pane.
    pub locations: Vec<Location>,
    pub views: Views,
    /// Opaque; changes whenever the transcript may have.
    pub transcript_revision: Option<String>,
    /// The agent's own command to resume an ended conversation. Text only: it is never run.
    pub resume_command: Option<String>,
    /// Doubts about this row's identity.
    #[serde(default)]
    pub notes: Vec<Note>,
    /// Null between turns, and where the agent's own state is not known.
    #[serde(default)]
    pub turn: Option<Turn>,
    #[serde(default)]
    pub last_turn: Option<LastTurn>,
    /// What the agent waits for a person to decide, oldest first.
    #[serde(default)]
    pub requests: Vec<Request>,
    #[serde(default)]
    pub control: Control,
    /// Oldest first.
    #[serde(default)]
    pub queued_prompts: Vec<QueuedPrompt>,
    /// This and the fields below are null unless the conversation is `managed`.
    #[serde(default, deserialize_with = "none_if_unknown")]
    pub phase: Option<Phase>,
    /// The agent's place in the queue. The oldest queued agent has 1.
    #[serde(default)]
    pub queue_position: Option<usize>,
    /// The conversation whose agent ran this one.
    #[serde(default)]
    pub parent_id: Option<Uuid>,
    #[serde(default, deserialize_with = "none_if_unknown")]
    pub gc: Option<Gc>,
    #[serde(default, deserialize_with = "none_if_unknown")]
    pub exit_reason: Option<ExitReason>,
}

impl Conversation {
    pub fn short_id(&self) -> String {
        short_id(self.id)
    }

    pub fn key(&self) -> Option<ConversationKey> {
        Some(ConversationKey::new(&self.provider, self.native_session_id.as_deref()?))
    }

    /// Whether this is its id, or one that it had while it was provisional.
    pub fn has_id(&self, id: Uuid) -> bool {
        self.id == id || self.aliases.iter().any(|alias| alias.parse() == Ok(id))
    }

    pub fn note(&self, kind: &str) -> Option<&Note> {
        self.notes.iter().find(|note| note.kind == kind)
    }

    pub fn is_ended(&self) -> bool {
        self.status == Status::Ended
    }

    /// Whether its turn is over, but a shell or subagent that it started still runs.
    pub fn is_idle_with_background_work(&self) -> bool {
        self.status == Status::Idle && self.background_work
    }

    /// The pane whose screen may be showing this conversation.
    pub fn screen_location(&self) -> Option<&Location> {
        let with = |on_screen| self.locations.iter().find(|location| location.on_screen == on_screen);
        with(Some(true)).or_else(|| with(None))
    }

    /// The herdr session of its first location, or else the one in its path.
    pub fn herdr_session(&self) -> &str {
        match self.locations.first() {
            Some(location) => &location.herdr_session,
            None => self.path.session_slug().unwrap_or_default(),
        }
    }

    /// Resets every field that is only valid with a current observation.
    pub fn lose_contact(&mut self, availability: Availability, now: Time) {
        self.availability = availability;
        if self.is_ended() {
            return;
        }
        if self.status != Status::Unknown {
            self.status = Status::Unknown;
            self.status_changed_at = now;
        }
        self.status_source = Source::None;
        self.status_confirmed = false;
        self.clear_activity();
        self.owner = Owner::default();
        self.views.terminal = View::unavailable(Reason::Offline);
        self.control = self.refusal().map(Control::none).unwrap_or_default();
    }

    /// Clears the fields that only a running agent's own record can supply.
    pub fn clear_activity(&mut self) {
        self.provider_status = None;
        self.waiting_for = None;
        self.activity = None;
        self.background_work = false;
        self.step = None;
        self.tasks.clear();
        self.turn = None;
        self.requests.clear();
    }

    /// Whether anything but the observation time differs.
    pub fn differs_from(&self, other: &Self) -> bool {
        if self.observed_at == other.observed_at {
            return self != other;
        }
        *other != Self { observed_at: other.observed_at, ..self.clone() }
    }

    /// Whether the agent waits for a person, or has asked one something and works on.
    pub fn needs_person(&self) -> bool {
        self.status == Status::Blocked || !self.requests.is_empty()
    }

    /// A sort key that is lowest for the rows that need the user most.
    pub fn urgency_rank(&self) -> u8 {
        match (self.status, self.availability) {
            _ if self.needs_person() => 0,
            (Status::Blocked | Status::Working, _) => 1,
            (Status::Idle, _) => 2,
            (Status::Unknown, Availability::Live) => 3,
            (Status::Unknown, _) => 4,
            (Status::Ended, _) => 5,
        }
    }

    /// The open requests. A dialog that the agent's record does not describe has only `waiting_for`, which stands in.
    pub fn shown_requests(&self) -> Vec<Request> {
        let waiting = match &self.waiting_for {
            Some(waiting) if self.requests.is_empty() => waiting.clone(),
            _ => return self.requests.clone(),
        };
        let kind = if waiting.kind == WaitKind::Approval { RequestKind::Approval } else { RequestKind::Question };
        let text = waiting.command.or(waiting.question).unwrap_or_default();
        vec![Request { kind, tool: waiting.tool, text, ..Request::default() }]
    }

    pub fn has_request(&self, id: &RequestId) -> bool {
        self.requests.iter().any(|request| request.id == *id)
    }

    /// Whether the agent has stopped for a request that can be answered through us.
    pub fn waits_for_answerable_request(&self) -> bool {
        self.requests.iter().any(|request| request.blocking && request.answerable)
    }

    /// The open dialog that only its screen shows.
    pub fn screen_dialog(&self) -> Option<&Request> {
        self.requests.iter().find(|request| request.kind == RequestKind::Dialog)
    }

    /// Why only the terminal can answer a request, if the row says. No bridge would help with a dialog.
    pub fn why_unanswerable(&self, request: &Request) -> Option<&str> {
        self.control.explanation.as_deref().filter(|_| request.kind != RequestKind::Dialog)
    }

    /// When it last changed its status or finished a turn, which may be too quick to change the status.
    pub fn active_at(&self) -> Time {
        let turn_end = self.last_turn.as_ref().and_then(|last| last.ended_at);
        self.status_changed_at.max(turn_end.unwrap_or_default())
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Working,
    Idle,
    Blocked,
    Ended,
    #[default]
    #[serde(other)]
    Unknown,
}

/// The source of a fact: the agent's own files (`provider`), `herdr`, or nobody.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Source {
    Provider,
    Herdr,
    #[default]
    #[serde(other)]
    None,
}

/// `live`: answered within 10 s. `stale`: not answering, or not confirmed yet. `offline`: nothing listens.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Availability {
    // Numbered from best to worst, since serde wants the fallback last.
    Live = 0,
    Offline = 2,
    #[default]
    #[serde(other)]
    Stale = 1,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitingFor {
    pub kind: WaitKind,
    pub tool: Option<String>,
    /// The command, or else the file or address, that an approval is about.
    pub command: Option<String>,
    pub question: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WaitKind {
    Approval,
    #[serde(other)]
    Question,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    pub kind: OwnerKind,
    pub pid: Option<u32>,
    /// True only on the evidence of the agent's own lock or pid file.
    pub confirmed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OwnerKind {
    HerdrPane,
    OtherProcess,
    Contested,
    None,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    pub herdr_session: String,
    pub workspace_id: String,
    pub workspace_label: Option<String>,
    pub tab_id: String,
    pub pane_id: PaneId,
    pub terminal_id: TerminalId,
    /// Whether the pane shows this conversation; null where the evidence cannot tell.
    pub on_screen: Option<bool>,
}
