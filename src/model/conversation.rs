use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Time, word};

/// One conversation of one agent in one environment. Panes are only places where it can be.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conversation {
    /// UUIDv5 of environment id, provider and native session id; random while there is no native id.
    pub id: Uuid,
    /// `unmanaged/<herdr session>/<first pane>`, fixed when the row is made.
    pub path: String,
    /// Provisional ids and paths that still resolve to this row.
    #[serde(default)]
    pub aliases: Vec<String>,
    pub environment_id: String,
    pub provider: String,
    pub native_session_id: Option<String>,
    pub identity_source: Source,
    /// Where it was found. Implies no ownership.
    pub origin: String,
    pub managed: bool,
    pub title: Option<String>,
    pub cwd: Option<String>,
    pub git_branch: Option<String>,
    pub model: Option<String>,
    /// The newest message, cut to one line.
    pub last_message: Option<String>,
    /// Always `unknown` or `ended` unless `availability` is `live`.
    pub status: Status,
    pub status_source: Source,
    /// True for the agent's own record or a hook's report; false for a reading of the screen.
    pub status_confirmed: bool,
    /// herdr's own word, as last seen.
    pub herdr_status: Option<String>,
    /// What the agent's own record says, while its owner is alive.
    pub provider_status: Option<Status>,
    pub last_known_status: Status,
    pub waiting_for: Option<WaitingFor>,
    /// The agent's own record shows a subagent or shell that still runs.
    #[serde(default)]
    pub background_work: bool,
    pub availability: Availability,
    pub observed_at: Time,
    pub status_changed_at: Time,
    pub owner: Owner,
    /// Where it is, or was last seen if it is not live. Empty once it has left every pane.
    pub locations: Vec<Location>,
    pub views: Views,
    /// Opaque; changes whenever the transcript may have.
    pub transcript_revision: Option<String>,
    /// The agent's own command to resume an ended conversation. Text only: it is never run.
    pub resume_command: Option<String>,
    /// Doubts about this row's identity.
    #[serde(default)]
    pub notes: Vec<Note>,
}

pub fn short_id(id: Uuid) -> String {
    format!("{:08x}", id.as_fields().0)
}

impl Conversation {
    pub fn short_id(&self) -> String {
        short_id(self.id)
    }

    pub fn is_ended(&self) -> bool {
        self.status == Status::Ended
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
            None => self.path.split('/').nth(1).unwrap_or_default(),
        }
    }

    /// Withdraws every claim that needs a current observation.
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
        self.provider_status = None;
        self.waiting_for = None;
        self.background_work = false;
        self.owner = Owner::default();
        self.views.terminal = View::unavailable(Reason::Offline);
    }

    /// Whether anything but the observation time differs.
    pub fn differs_from(&self, other: &Self) -> bool {
        if self.observed_at == other.observed_at {
            return self != other;
        }
        *other != Self { observed_at: other.observed_at, ..self.clone() }
    }

    /// Sorts what needs the user first.
    pub fn urgency(&self) -> u8 {
        match (self.status, self.availability) {
            (Status::Blocked, _) => 0,
            (Status::Working, _) => 1,
            (Status::Idle, _) => 2,
            (Status::Unknown, Availability::Live) => 3,
            (Status::Unknown, _) => 4,
            (Status::Ended, _) => 5,
        }
    }

    /// The status in a word or two, with the reason if it is unknown for lack of contact.
    pub fn status_label(&self) -> String {
        match (self.status, self.availability) {
            (Status::Unknown, Availability::Stale | Availability::Offline) => {
                format!("unknown ({})", word(self.availability))
            }
            (status, _) => word(status),
        }
    }

    /// Where the status comes from, in plain words.
    pub fn status_basis(&self) -> Option<&'static str> {
        match (self.status_source, self.status_confirmed) {
            (Source::None, _) => None,
            (Source::Provider, _) => Some("the agent's own record"),
            (Source::Herdr, _) if self.is_ended() => Some("herdr no longer has it"),
            (Source::Herdr, true) => Some("the agent's hook, through herdr"),
            (Source::Herdr, false) => Some("herdr's reading of the screen, unconfirmed"),
        }
    }

    pub fn display_title(&self) -> &str {
        self.title.as_deref().or(self.cwd.as_deref()).unwrap_or("(untitled)")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Working,
    Idle,
    Blocked,
    #[default]
    Unknown,
    Ended,
}

/// Who said so: the agent's own files (`provider`), `herdr`, or nobody.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Provider,
    Herdr,
    #[default]
    None,
}

/// `live`: answered within 10 s. `stale`: not answering, or not confirmed yet. `offline`: nothing listens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Availability {
    Live,
    #[default]
    Stale,
    Offline,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitingFor {
    pub kind: WaitKind,
    pub tool: Option<String>,
    /// The command, or else the file or address, that an approval is about.
    pub command: Option<String>,
    pub question: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    Approval,
    Question,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    pub kind: OwnerKind,
    pub pid: Option<u32>,
    /// True only on the evidence of the agent's own lock or pid file.
    pub confirmed: bool,
}

impl Owner {
    pub fn explanation(&self) -> String {
        let who = match self.kind {
            OwnerKind::HerdrPane => "the process in the herdr pane",
            OwnerKind::OtherProcess => "a process outside herdr",
            OwnerKind::Contested => return "contested: more than one process holds it".to_owned(),
            OwnerKind::None => return "none: its process has gone".to_owned(),
            OwnerKind::Unknown => return "unknown".to_owned(),
        };
        self.pid
            .filter(|_| self.confirmed)
            .map_or_else(|| format!("{who} (unconfirmed)"), |pid| format!("{who} (pid {pid})"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OwnerKind {
    HerdrPane,
    OtherProcess,
    Contested,
    None,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    pub herdr_session: String,
    pub workspace_id: String,
    pub workspace_label: Option<String>,
    pub tab_id: String,
    pub pane_id: String,
    pub terminal_id: String,
    /// Whether the pane shows this conversation; null where the evidence cannot tell.
    pub on_screen: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Views {
    pub terminal: View,
    pub transcript: View,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct View {
    pub available: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
}

impl View {
    pub const AVAILABLE: Self = Self { available: true, reason: None };

    pub fn unavailable(reason: Reason) -> Self {
        Self { available: false, reason: Some(reason) }
    }
}

/// Why a view cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NoNativeId,
    UnsupportedProvider,
    NotFound,
    Unreadable,
    InvalidNativeId,
    NotOnScreen,
    Ended,
    Offline,
}

impl Reason {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::NoNativeId => "the agent's session id is not known",
            Self::UnsupportedProvider => "there is no reader for this agent's files",
            Self::NotFound => "no transcript file was found in this environment; agents write it with the first prompt",
            Self::Unreadable => "the transcript file cannot be read or understood",
            Self::InvalidNativeId => "the reported session id is not a valid one",
            Self::NotOnScreen => "no pane is showing this conversation",
            Self::Ended => "the conversation has ended",
            Self::Offline => "its herdr session or environment is not answering",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    /// `no_native_id`, `session_mismatch`, `herdr_id_stale` or `on_screen_unknown`.
    pub kind: String,
    pub message: String,
}
