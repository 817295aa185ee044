//! Parameters and results of the methods that act. Only the control socket and the devices' listener serve them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    AuditLog, AuditParams, AuthorizeParams, CallerInfo, CallerParams, Choices, ChoicesParams, ClearParams, Code,
    CommandId, CompactParams, ConfigureParams, ConversationPath, DeclareParams, Device, DeviceList, DevicesParams,
    Entry, Invitation, InviteParams, KeysParams, ListenParams, Location, MAX_ATTACHMENTS, ManagedCounts,
    ManagedCountsParams, Profiles, ProfilesParams, RequestId, Result, ResumeParams, RevokeParams, RunParams,
    RunReceipt, Time, TurnId, UPLOAD_ID, Upload, UploadParams, Via, call::table,
};

/// herdr takes requests of up to 1 MiB, and JSON may double the text.
pub const MAX_PROMPT_BYTES: usize = 256 << 10;
/// Room for the longest prompt, however it is escaped.
pub const MAX_ACT_BYTES: usize = 2 << 20;
pub(super) const COMMAND_ID: &str = "^[!-~]{1,128}$";

table! {
    /// The control table.
    Act {
        "prompt.send" => Send(SendParams) -> Receipt,
        "upload.add" => Upload(UploadParams) -> Upload,
        "prompt.cancel" => Cancel(CancelParams) -> Receipt,
        "prompt.send_now" => SendNow(SendNowParams) -> Receipt,
        "turn.interrupt" => Interrupt(InterruptParams) -> Receipt,
        "request.respond" => Respond(RespondParams) -> Receipt,
        "keys.send" => Keys(KeysParams) -> Receipt,
        "conversation.compact" => Compact(CompactParams) -> Receipt,
        "conversation.clear" => Clear(ClearParams) -> Receipt,
        "conversation.configure" => Configure(ConfigureParams) -> Receipt,
        "conversation.choices" => Choices(ChoicesParams) -> Choices,
        "conversation.resume" => Resume(ResumeParams) -> RunReceipt,
        "agent.run" => Run(RunParams) -> RunReceipt,
        "profile.list" => Profiles(ProfilesParams) -> Profiles,
        "managed.get" => ManagedCounts(ManagedCountsParams) -> ManagedCounts,
        "agent.kill" => Kill(KillParams) -> Receipt,
        "command.get" => Command(CommandParams) -> Receipt,
        "pane.focus" => Focus(FocusParams) -> PaneLocation,
        "pane.locate" => Locate(LocateParams) -> PaneLocation,
        "caller.get" => Caller(CallerParams) -> CallerInfo,
        "caller.declare" => Declare(DeclareParams) -> CallerInfo,
        "caller.authorize" => Authorize(AuthorizeParams) -> CallerInfo,
        "audit.list" => Audit(AuditParams) -> AuditLog,
        "device.invite" => Invite(InviteParams) -> Invitation,
        "device.list" => Devices(DevicesParams) -> DeviceList,
        "device.listen" => Listen(ListenParams) -> DeviceList,
        "device.revoke" => Revoke(RevokeParams) -> Device,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendParams {
    /// The caller's own id for this act. Repeating an id within 24 hours returns the receipt and does nothing else.
    #[schemars(regex(pattern = COMMAND_ID))]
    pub command_id: CommandId,
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
    /// At most 256 KiB, with no control character but newline and tab. It may be empty if there are attachments.
    pub text: String,
    /// The ids of uploads that this caller has made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_ATTACHMENTS), inner(regex(pattern = UPLOAD_ID)))]
    pub attachments: Vec<String>,
    #[serde(default)]
    pub when: When,
    /// Queue the prompt, and send it no earlier than this. It may be 8 days ahead at most, and `when` cannot be `steer`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
    /// Type the text as a command of the agent's own, such as `!ls`. Only a person at this machine may.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub command: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum When {
    /// Now, and only if the agent is idle.
    #[default]
    Idle,
    /// As soon as the agent is idle.
    Queue,
    /// Now, into the turn that is under way if there is one.
    Steer,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CancelParams {
    #[schemars(regex(pattern = COMMAND_ID))]
    pub command_id: CommandId,
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
    /// The `command_id` with which the prompt was queued.
    pub prompt_command_id: CommandId,
}

/// Sends a queued prompt as soon as the agent is idle, even if it is held or its time has not come.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendNowParams {
    #[schemars(regex(pattern = COMMAND_ID))]
    pub command_id: CommandId,
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
    /// The `command_id` with which the prompt was queued.
    pub prompt_command_id: CommandId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InterruptParams {
    #[schemars(regex(pattern = COMMAND_ID))]
    pub command_id: CommandId,
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
    #[schemars(length(min = 1, max = 256))]
    pub turn_id: TurnId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RespondParams {
    #[schemars(regex(pattern = COMMAND_ID))]
    pub command_id: CommandId,
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
    #[schemars(length(min = 1, max = 256))]
    pub request_id: RequestId,
    pub decision: Decision,
    /// With `deny`: what the agent is told.
    pub message: Option<String>,
    /// With `answer`: for each question in order, what was chosen or written. An optional question's may be empty.
    pub answers: Option<Vec<Vec<String>>>,
    /// Each answer is one text as a person types it: an option may be given by its number, and several with commas.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub typed: bool,
    /// With `approve`: also grant the request's `rule`, in the agent's memory. The request must have `can_remember`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub remember: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Decision {
    /// Approve this one request only, unless `remember` is set.
    Approve,
    Deny,
    Answer,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KillParams {
    #[schemars(regex(pattern = COMMAND_ID))]
    pub command_id: CommandId,
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
    /// Needed for an agent that we did not start.
    #[serde(default)]
    pub force: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommandParams {
    #[schemars(regex(pattern = COMMAND_ID))]
    pub command_id: CommandId,
}

/// Shows a conversation's pane in herdr.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FocusParams {
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
}

/// Finds the one pane that shows a conversation now, by a fresh read of herdr.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LocateParams {
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PaneLocation {
    pub conversation_id: Uuid,
    pub path: ConversationPath,
    pub location: Location,
    pub herdr_socket: std::path::PathBuf,
}

/// The current state of one act.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub command_id: CommandId,
    pub method: String,
    pub state: ReceiptState,
    pub via: Via,
    pub conversation_id: Uuid,
    pub path: ConversationPath,
    /// When the act was sent, or else queued.
    pub at: Time,
    /// For a prompt that was queued for a time: that time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
    /// Why the act was dropped.
    pub reason: Option<String>,
    /// Anything else that the caller should know, in plain words.
    pub note: Option<String>,
    /// For a prompt: whether a turn has been seen to begin.
    pub turn_started: bool,
    /// For a prompt: the transcript's cursor just before it was sent, if there was a transcript.
    pub after: Option<String>,
    /// The pane that showed the conversation.
    pub location: Option<Location>,
    /// For `conversation.clear`: the conversation that has begun in that pane.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_conversation_id: Option<Uuid>,
}

impl Receipt {
    pub fn check_not_dropped(&self) -> Result<()> {
        if self.state != ReceiptState::Dropped {
            return Ok(());
        }
        let message = self.note.as_deref().unwrap_or("it was dropped");
        Err(Code::StateConflict.because(self.reason.as_deref().unwrap_or("dropped"), message).with("receipt", self))
    }

    /// Whether an entry was written after this act, for when there is no cursor to say so.
    pub fn precedes(&self, entry: &Entry) -> bool {
        entry.at.is_none_or(|at| at >= self.at)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReceiptState {
    /// The agent has confirmed the act. This state is final.
    Applied,
    /// The sidecar holds the act, and has sent nothing.
    Queued,
    /// The act did not happen, and never will. This state is final.
    Dropped,
    /// The act may have happened. It is never sent again, and the agent's record may settle it later.
    #[default]
    #[serde(other)]
    Unconfirmed,
}

impl ReceiptState {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Applied | Self::Dropped)
    }
}
