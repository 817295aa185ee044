//! Workarounds for t3code, mostly for 0.0.33, which starts us as if we were Cursor's agent.

use agent_client_protocol::v1::schema::{
    ContentBlock, PermissionOption, PermissionOptionKind, RequestPermissionRequest, SessionUpdate, ToolCallUpdate,
    ToolCallUpdateFields, ToolKind,
};
use serde_json::{Value, json};

use super::request_text::short_id;
use crate::model::{
    Decision, Request, VERSION,
    text::{verbatim, verbatim_preview},
};

/// How much of a line a card (t3code's permission dialog) shows on a phone without scrolling.
const MAX_CARD_CHARS: usize = 36;
const MAX_CARD_LINES: usize = 4;

/// How a client departs from the protocol. The default is a client that follows it.
#[derive(Clone, Copy, Default)]
pub struct ClientQuirks {
    /// No t3code is known to show what arrives during `session/load`.
    pub may_drop_replay: bool,
    is_old_t3code: bool,
    /// The client leaves a [`permission_card`] to a person in every mode, and sets the model before each prompt.
    pub is_cursor_driver: bool,
    /// The client would use whatever we send as a title or a commit message.
    pub wants_text_generated: bool,
}

fn client_info(initialize: &Value) -> &Value {
    initialize.get("clientInfo").unwrap_or(&initialize["info"])
}

/// Whether any part of t3code is the client. Its probes and its text generation add a suffix to the name.
pub fn is_t3code(initialize: &Value) -> bool {
    client_info(initialize)["name"].as_str().is_some_and(|name| name.starts_with("t3-code"))
}

impl ClientQuirks {
    /// Every t3code reports its version as 0.0.0, but from 0.1 on it asks for version 2 of the protocol.
    pub fn from_initialize(initialize: &Value) -> Self {
        let client = client_info(initialize);
        let is_t3code = client["name"] == "t3-code";
        Self {
            may_drop_replay: is_t3code,
            is_old_t3code: is_t3code && client["version"] == "0.0.0" && initialize["protocolVersion"] == 1,
            is_cursor_driver: false,
            wants_text_generated: client["name"] == "t3-code-git-text",
        }
    }

    pub fn apply_authenticate(&mut self, params: &Value) {
        self.is_cursor_driver = self.is_old_t3code && params["methodId"] == "cursor_login";
    }

    /// The client shows neither a replayed history nor the user's chunks, and buffers text until a [`flush_update`].
    pub fn shows_only_agent_text(self) -> bool {
        self.is_old_t3code
    }

    /// t3code 0.0.33 has not been tried with this update, and an update that it cannot parse might end its session.
    pub fn knows_usage_update(self) -> bool {
        !self.is_old_t3code
    }

    /// A [`flush_update`] ends a message, so a client that needs one would show each word as a message of its own.
    pub fn shows_growing_text(self) -> bool {
        !self.is_old_t3code
    }
}

/// The reply to `about --format json`, which is t3code's health probe. Without a user, t3code warns of no sign-in.
pub fn about_reply() -> Value {
    json!({ "cliVersion": VERSION, "userEmail": "herdr-spyglass" })
}

/// t3code needs a model to offer. Ours never changes, because t3code gives a thread another model if its own is gone.
pub fn extension_reply(method: &str) -> Option<Value> {
    (method == "cursor/list_available_models")
        .then(|| json!({ "models": [{ "value": "herdr", "name": "herdr conversations" }] }))
}

/// t3code's notifications have an empty id, which would make them parse as requests.
pub fn strip_empty_id(line: String) -> String {
    if !line.contains(r#""id":"#) || !line.contains("session/cancel") {
        return line;
    }
    match serde_json::from_str(&line) {
        Ok(Value::Object(mut message)) if message.get("id").is_some_and(|id| id == "") => {
            message.remove("id");
            Value::Object(message).to_string()
        }
        _ => line,
    }
}

/// An invisible update that makes t3code show the text that it has buffered.
pub fn flush_update() -> SessionUpdate {
    SessionUpdate::ToolCallUpdate(ToolCallUpdate::new("flush", ToolCallUpdateFields::new()))
}

/// The text on a card. It is the bare command only if that is all that the user needs to know. Otherwise it still
/// has the command's start, since the thread may be scrolled to another command.
pub fn card_text(request: &Request) -> String {
    let text = verbatim(&request.text);
    let facts = &request.facts;
    let marks = [
        (!facts.warnings.is_empty(), "a warning"),
        (facts.other_arguments.is_some(), "other arguments"),
        (facts.cwd.is_some(), "another folder"),
        (facts.source.is_some(), "a server"),
        (request.diff.is_some(), "a diff"),
    ];
    let marks: Vec<&str> = marks.into_iter().filter_map(|(is_there, mark)| is_there.then_some(mark)).collect();
    let is_one_line = !text.is_empty() && text.trim() == text && !text.contains('\n');
    if marks.is_empty() && is_one_line && text.chars().count() <= MAX_CARD_CHARS {
        return text;
    }
    let mut lines = vec![format!("Request {}: read it above", short_id(&request.id))];
    lines.extend((!marks.is_empty()).then(|| format!("It has {}", marks.join(", "))));
    let room = (MAX_CARD_LINES - lines.len()) * MAX_CARD_CHARS;
    let preview: Vec<char> = verbatim_preview(&request.text, room - 1).chars().collect();
    lines.extend(preview.chunks(MAX_CARD_CHARS).map(String::from_iter));
    lines.join("\n")
}

/// In full-access mode t3code picks any allowing option without asking. So we offer none, and t3code then shows the
/// card with all its buttons. Its card for a question, `cursor/ask_question`, is not used: t3code reads no update
/// until that is answered.
pub fn permission_card(session_id: &str, request: &Request) -> RequestPermissionRequest {
    let detail = card_text(request);
    let kind = if request.diff.is_some() { ToolKind::Edit } else { ToolKind::Execute };
    let fields = ToolCallUpdateFields::new().kind(kind).title(request.label()).raw_input(json!({ "command": detail }));
    let reject = PermissionOption::new("reject-once", "Decline", PermissionOptionKind::RejectOnce);
    let call = ToolCallUpdate::new(request.id.to_string(), fields);
    RequestPermissionRequest::new(session_id.to_owned(), call, vec![reject])
}

/// Whether "Always allow this session" was pressed.
pub fn card_asks_to_remember(reply: &Value) -> bool {
    reply["outcome"]["optionId"] == "allow-always"
}

/// The decision for the button that was pressed.
pub fn card_decision(reply: &Value) -> Option<Decision> {
    match reply["outcome"]["optionId"].as_str()? {
        "allow-once" | "allow-always" => Some(Decision::Approve),
        "reject-once" => Some(Decision::Deny),
        _ => None,
    }
}

/// Removes what t3code 0.1 adds to a prompt for its own models: a last block, and instructions around the user's text.
pub fn without_instructions(mut blocks: Vec<ContentBlock>) -> Vec<ContentBlock> {
    if let [_, .., ContentBlock::Text(last)] = &blocks[..]
        && last.text.starts_with("<runtime_info>")
    {
        blocks.pop();
    }
    if let Some(ContentBlock::Text(first)) = blocks.first_mut()
        && let Some(request) = user_request(&first.text)
    {
        first.text = request;
    }
    blocks
}

/// The outermost tags are taken, because the user's text may hold the same ones.
fn user_request(text: &str) -> Option<String> {
    let (_, rest) = text.strip_prefix("<t3_code_instructions>")?.split_once("</t3_code_instructions>")?;
    let (request, after) = rest.trim_start().strip_prefix("<user_request>")?.rsplit_once("</user_request>")?;
    Some(format!("{}{after}", request.trim_matches('\n')))
}

/// The names of a prompt's images, which t3code gives only in the prompt's text.
pub fn image_names(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| Some(line.strip_prefix("[Attached image \"")?.rsplit_once("\" is saved at: ")?.0))
}
