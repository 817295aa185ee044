//! The protocol's methods. Each session runs as its own task, and receives messages from here.

use std::{collections::HashMap, path::PathBuf};

use agent_client_protocol::{
    Client, ConnectionTo, Dispatch, Error, ErrorCode, Responder, Result,
    schema::ProtocolVersion,
    v1::schema::{
        AgentCapabilities, CancelNotification, Implementation, InitializeResponse, NewSessionResponse,
        PromptCapabilities, PromptRequest, SessionCapabilities, SessionListCapabilities,
    },
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    control_client::ControlClient,
    conversation_list,
    session::{AcpSession, SessionHandle, SessionMessage, SwitchRequest},
    session_binding,
    setting::Setting,
    t3code_quirks::{self, ClientQuirks},
    update_sender::{UpdateSender, protocol_error},
};
use crate::{client::SidecarLauncher, model::VERSION};

pub struct AcpServer {
    launcher: SidecarLauncher,
    control: ControlClient,
    client: ConnectionTo<Client>,
    quirks: ClientQuirks,
    sessions: HashMap<String, SessionHandle>,
}

/// The only fields read from `session/new` and `session/load`. Their MCP servers hold credentials, and are ignored.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OpenSessionParams {
    #[serde(default)]
    session_id: String,
    cwd: PathBuf,
}

/// The parameters of `session/set_mode`, which has no `configId`, and of `session/set_config_option`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SwitchParams {
    session_id: String,
    config_id: Option<String>,
    #[serde(alias = "modeId")]
    value: String,
}

fn session_not_open() -> Error {
    Error::new(ErrorCode::RESOURCE_NOT_FOUND, "that session is not open; call session/load or session/new first")
}

fn parse_params<T: DeserializeOwned>(params: Value) -> Result<T> {
    serde_json::from_value(params).map_err(|error| Error::new(ErrorCode::INVALID_PARAMS, error.to_string()))
}

impl AcpServer {
    pub fn new(launcher: SidecarLauncher, may_act: bool, client: ConnectionTo<Client>) -> Self {
        let control = ControlClient::new(launcher.clone(), may_act);
        Self { launcher, control, client, quirks: ClientQuirks::default(), sessions: HashMap::new() }
    }

    pub async fn handle(&mut self, message: Dispatch) {
        match message {
            Dispatch::Request(request, responder) => {
                let (method, params) = request.into_parts();
                // Replying fails only once the client has gone.
                let _ = self.handle_request(&method, params, responder).await;
            }
            Dispatch::Notification(notification) if notification.method() == "session/cancel" => {
                if let Ok(cancel) = parse_params::<CancelNotification>(notification.into_parts().1) {
                    self.send_to_session(&cancel.session_id.to_string(), SessionMessage::Cancel);
                }
            }
            _ => {}
        }
    }

    async fn handle_request(&mut self, method: &str, params: Value, responder: Responder) -> Result<()> {
        tracing::debug!(method, "ACP request");
        let result = match method {
            "initialize" => Ok(self.initialize(&params)),
            "authenticate" => {
                self.quirks.apply_authenticate(&params);
                Ok(json!({}))
            }
            "session/new" => return self.new_session(params, responder),
            "session/load" => return self.load_session(params, responder),
            "session/prompt" => return self.prompt(params, responder),
            "session/list" => self.list_sessions(params).await,
            // t3code sets its own model and mode before a prompt, unasked. That must never reach the agent.
            "session/set_mode" | "session/set_config_option" if !self.control.is_t3code => {
                return self.switch(method == "session/set_mode", params, responder);
            }
            "session/set_config_option" => {
                if self.quirks.is_cursor_driver {
                    self.send_to_session(params["sessionId"].as_str().unwrap_or_default(), SessionMessage::EndTurn);
                }
                Ok(json!({ "configOptions": [] }))
            }
            other => t3code_quirks::extension_reply(other).ok_or_else(Error::method_not_found),
        };
        responder.respond_with_result(result)
    }

    /// A client that prefers a newer version is answered with ours, as the protocol says.
    fn initialize(&mut self, params: &Value) -> Value {
        self.quirks = ClientQuirks::from_initialize(params);
        self.control.is_t3code |= t3code_quirks::is_t3code(params);
        let capabilities = AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(PromptCapabilities::new().embedded_context(true).image(self.control.may_act()))
            .session_capabilities(SessionCapabilities::new().list(SessionListCapabilities::new()));
        let title = if self.control.may_act() { "herdr" } else { "herdr (read-only)" };
        let info = Implementation::new("herdr-spyglass", VERSION).title(title.to_owned());
        json!(InitializeResponse::new(ProtocolVersion::V1).agent_capabilities(capabilities).agent_info(info))
    }

    async fn list_sessions(&self, params: Value) -> Result<Value> {
        let request = parse_params(if params.is_null() { json!({}) } else { params })?;
        Ok(json!(
            conversation_list::list_sessions(&self.launcher, request).await.map_err(|error| protocol_error(&error))?
        ))
    }

    fn new_session(&mut self, params: Value, responder: Responder) -> Result<()> {
        let params: OpenSessionParams = match parse_params(params) {
            Ok(params) => params,
            Err(error) => return responder.respond_with_error(error),
        };
        if self.quirks.wants_text_generated {
            let refusal = "herdr has no model of its own; choose another provider for text generation";
            return responder.respond_with_error(Error::new(ErrorCode::INVALID_REQUEST, refusal));
        }
        let id = session_binding::new_session_id();
        responder.respond(json!(NewSessionResponse::new(id.clone())))?;
        self.start_session(&id, params.cwd, SessionMessage::New);
        Ok(())
    }

    fn load_session(&mut self, params: Value, responder: Responder) -> Result<()> {
        match parse_params::<OpenSessionParams>(params) {
            Ok(params) => self.start_session(&params.session_id, params.cwd, SessionMessage::Load(responder)),
            Err(error) => responder.respond_with_error(error)?,
        }
        Ok(())
    }

    fn prompt(&self, params: Value, responder: Responder) -> Result<()> {
        let request: PromptRequest = match parse_params(params) {
            Ok(request) => request,
            Err(error) => return responder.respond_with_error(error),
        };
        let id = request.session_id.to_string();
        if !self.is_open(&id) {
            return responder.respond_with_error(session_not_open());
        }
        self.send_to_session(&id, SessionMessage::Prompt(request.prompt, responder));
        Ok(())
    }

    fn switch(&self, is_set_mode: bool, params: Value, responder: Responder) -> Result<()> {
        let params: SwitchParams = match parse_params(params) {
            Ok(params) => params,
            Err(error) => return responder.respond_with_error(error),
        };
        let setting = if is_set_mode { Some(Setting::Mode) } else { params.config_id.and_then(|id| id.parse().ok()) };
        let Some(setting) = setting else {
            let message = "the only options are `model` and `mode`";
            return responder.respond_with_error(Error::new(ErrorCode::INVALID_PARAMS, message));
        };
        if !self.is_open(&params.session_id) {
            return responder.respond_with_error(session_not_open());
        }
        let request = SwitchRequest { setting, name: params.value, wants_options: !is_set_mode };
        self.send_to_session(&params.session_id, SessionMessage::Switch(request, responder));
        Ok(())
    }

    fn is_open(&self, id: &str) -> bool {
        self.sessions.get(id).is_some_and(|session| !session.is_closed())
    }

    fn start_session(&mut self, id: &str, cwd: PathBuf, first_message: SessionMessage) {
        // A session that is loaded again starts afresh. Its old task is closed, so that no update is sent twice.
        self.send_to_session(id, SessionMessage::Close);
        let updates = UpdateSender::new(self.client.clone(), id, self.quirks);
        let session = AcpSession::spawn(self.launcher.clone(), self.control.clone(), updates, cwd);
        self.sessions.insert(id.to_owned(), session);
        self.send_to_session(id, first_message);
    }

    fn send_to_session(&self, id: &str, message: SessionMessage) {
        if let Some(session) = self.sessions.get(id) {
            let _ = session.send(message);
        }
    }
}
