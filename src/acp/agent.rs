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
    binding, catalog,
    hands::Hands,
    session::{Order, Orders, Session},
    t3code_cursor::{self, Manner},
    voice::{Voice, protocol_error},
};
use crate::{client::Launcher, model::VERSION};

pub struct Agent {
    launcher: Launcher,
    hands: Hands,
    client: ConnectionTo<Client>,
    manner: Manner,
    sessions: HashMap<String, Orders>,
}

/// The only fields read from `session/new` and `session/load`. Their MCP servers hold credentials, and are ignored.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Opening {
    #[serde(default)]
    session_id: String,
    cwd: PathBuf,
}

fn parse<T: DeserializeOwned>(params: Value) -> Result<T> {
    serde_json::from_value(params).map_err(|error| Error::new(ErrorCode::INVALID_PARAMS, error.to_string()))
}

impl Agent {
    pub fn new(launcher: Launcher, may_act: bool, client: ConnectionTo<Client>) -> Self {
        let control = Hands::new(launcher.clone(), may_act);
        Self { launcher, hands: control, client, manner: Manner::default(), sessions: HashMap::new() }
    }

    pub async fn handle(&mut self, message: Dispatch) {
        match message {
            Dispatch::Request(request, responder) => {
                let (method, params) = request.into_parts();
                // Replying fails only once the client has gone.
                let _ = self.answer(&method, params, responder).await;
            }
            Dispatch::Notification(notification) if notification.method() == "session/cancel" => {
                if let Ok(cancel) = parse::<CancelNotification>(notification.into_parts().1) {
                    self.tell(&cancel.session_id.to_string(), Order::Cancel);
                }
            }
            _ => {}
        }
    }

    async fn answer(&mut self, method: &str, params: Value, responder: Responder) -> Result<()> {
        tracing::debug!(method, "ACP request");
        let result = match method {
            "initialize" => Ok(self.initialize(&params)),
            "authenticate" => {
                self.manner.hear_authenticate(&params);
                Ok(json!({}))
            }
            "session/new" => return self.create(params, responder),
            "session/load" => return self.load(params, responder),
            "session/prompt" => return self.prompt(params, responder),
            "session/list" => self.list(params).await,
            "session/set_config_option" => {
                if self.manner.is_cursor_driver {
                    self.tell(params["sessionId"].as_str().unwrap_or_default(), Order::MakeWay);
                }
                Ok(json!({ "configOptions": [] }))
            }
            other => t3code_cursor::answer(other).ok_or_else(Error::method_not_found),
        };
        responder.respond_with_result(result)
    }

    /// A client that prefers a newer version is answered with ours, as the protocol says.
    fn initialize(&mut self, params: &Value) -> Value {
        self.manner = Manner::of(params);
        self.hands.is_t3code |= t3code_cursor::is_t3code(params);
        let capabilities = AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(PromptCapabilities::new().embedded_context(true))
            .session_capabilities(SessionCapabilities::new().list(SessionListCapabilities::new()));
        let title = if self.hands.may_act() { "herdr" } else { "herdr (read-only)" };
        let info = Implementation::new("herdr-spyglass", VERSION).title(title.to_owned());
        json!(InitializeResponse::new(ProtocolVersion::V1).agent_capabilities(capabilities).agent_info(info))
    }

    async fn list(&self, params: Value) -> Result<Value> {
        let request = parse(if params.is_null() { json!({}) } else { params })?;
        Ok(json!(catalog::sessions(&self.launcher, request).await.map_err(|error| protocol_error(&error))?))
    }

    fn create(&mut self, params: Value, responder: Responder) -> Result<()> {
        let params: Opening = match parse(params) {
            Ok(params) => params,
            Err(error) => return responder.respond_with_error(error),
        };
        if self.manner.wants_text_generated {
            let refusal = "herdr has no model of its own; choose another provider for text generation";
            return responder.respond_with_error(Error::new(ErrorCode::INVALID_REQUEST, refusal));
        }
        let id = binding::new_session_id();
        responder.respond(json!(NewSessionResponse::new(id.clone())))?;
        self.start(&id, params.cwd, Order::Greet);
        Ok(())
    }

    fn load(&mut self, params: Value, responder: Responder) -> Result<()> {
        match parse::<Opening>(params) {
            Ok(params) => self.start(&params.session_id, params.cwd, Order::Load(responder)),
            Err(error) => responder.respond_with_error(error)?,
        }
        Ok(())
    }

    fn prompt(&self, params: Value, responder: Responder) -> Result<()> {
        let request: PromptRequest = match parse(params) {
            Ok(request) => request,
            Err(error) => return responder.respond_with_error(error),
        };
        let id = request.session_id.to_string();
        if self.sessions.get(&id).is_none_or(Orders::is_closed) {
            let message = "that session is not open; call session/load or session/new first";
            return responder.respond_with_error(Error::new(ErrorCode::RESOURCE_NOT_FOUND, message));
        }
        self.tell(&id, Order::Prompt(request.prompt, responder));
        Ok(())
    }

    fn start(&mut self, id: &str, cwd: PathBuf, first_message: Order) {
        // A session that is loaded again starts afresh. Its old task is closed, so that no update is sent twice.
        self.tell(id, Order::Close);
        let updates = Voice::new(self.client.clone(), id, self.manner);
        let session = Session::spawn(self.launcher.clone(), self.hands.clone(), updates, cwd);
        self.sessions.insert(id.to_owned(), session);
        self.tell(id, first_message);
    }

    fn tell(&self, id: &str, message: Order) {
        if let Some(session) = self.sessions.get(id) {
            let _ = session.send(message);
        }
    }
}
