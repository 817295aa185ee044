//! One act, and everything that its clients were told about it.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use super::transports::Transport;
use crate::support::clock::true_time;
use crate::support::{Value, json};

/// An act's `command_id`. Each text that the act sends contains it, so it also appears in the agent's log.
pub fn tag(number: usize) -> String {
    format!("act{number}x")
}

pub fn tags_in(text: &str) -> Vec<String> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new("act[0-9]+x").unwrap());
    TAG.find_iter(text).map(|found| found.as_str().to_owned()).collect()
}

#[derive(Clone, Debug)]
pub enum ActReply {
    Receipt(Value),
    /// A refusal with this reason, which promises that nothing was done.
    Refusal(#[expect(dead_code, reason = "the history of a failed run shows it")] String),
    /// No reply, or an error that promises nothing.
    Unknown(String),
}

impl ActReply {
    /// Parses an object with a `result` or an `error`. Only a caller that `is_revoked` may lack permission.
    pub fn parse(message: &Value, is_revoked: bool) -> Self {
        let error = &message["error"];
        let receipt = [&message["result"], &error["details"]["receipt"]].into_iter().find(|it| it["state"].is_string());
        if let Some(receipt) = receipt {
            let kept = ["state", "reason", "at", "via"].map(|key| (key.to_owned(), receipt[key].clone()));
            return Self::Receipt(Value::Object(kept.into_iter().collect()));
        }
        if error["details"]["unconfirmed"] == true {
            return Self::Unknown(error["message"].to_string());
        }
        let is_denied = matches!(error["code"].as_str(), Some("unauthorized" | "forbidden"));
        if is_denied && is_revoked {
            return Self::Refusal(error["details"]["reason"].to_string());
        }
        let is_ours = is_denied || matches!(error["code"].as_str(), Some("invalid_request" | "unknown_method"));
        assert!(!is_ours, "a well-formed act was turned down: {error}");
        match (error["code"].as_str(), error["details"]["reason"].as_str()) {
            (Some("state_conflict" | "not_found"), Some(reason)) => Self::Refusal(reason.to_owned()),
            _ => Self::Unknown(error["message"].to_string()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Act {
    pub tag: String,
    pub method: &'static str,
    pub params: Value,
    /// The agent's own id for the target conversation. `agent.run` has no target.
    pub session: Option<String>,
    /// For a response: the tag in the request as it was shown.
    pub shown: Option<String>,
    pub made_at: Timestamp,
    /// The reply to each try, with the transport that the try used.
    pub replies: Vec<(Transport, ActReply)>,
    /// What `command.get` returned at the end of the run, if the sidecar knew the act.
    pub last_receipt: Option<Value>,
}

impl Act {
    pub fn new(tag: &str, method: &'static str, mut params: Value) -> Self {
        params["command_id"] = tag.into();
        Self {
            tag: tag.to_owned(),
            method,
            params,
            session: None,
            shown: None,
            made_at: Timestamp::now(),
            replies: Vec::new(),
            last_receipt: None,
        }
    }

    pub fn on(row: &Value, tag: &str, method: &'static str, mut params: Value) -> Self {
        params["target"] = row["id"].clone();
        Self { session: row["native_session_id"].as_str().map(str::to_owned), ..Self::new(tag, method, params) }
    }

    pub fn prompt(row: &Value, tag: &str, text: &str, when: &str) -> Self {
        Self::on(row, tag, "prompt.send", json!({ "text": text, "when": when }))
    }

    pub fn interrupt(row: &Value, tag: &str) -> Self {
        Self::on(row, tag, "turn.interrupt", json!({ "turn_id": row["turn"]["id"] }))
    }

    /// Responds to the row's first request. A question is answered with the tag if it takes free text.
    /// Otherwise the answer is Blue, because Enter in the agent's terminal chooses Red.
    pub fn response(row: &Value, tag: &str, agrees: bool) -> Self {
        let request = &row["requests"][0];
        let answer = if request["questions"][0]["free_text"] == true { tag } else { "Blue" };
        let mut params = match (agrees, request["kind"] == "question") {
            (true, true) => json!({ "decision": "answer", "answers": [[answer]] }),
            (true, false) => json!({ "decision": "approve" }),
            (false, _) => json!({ "decision": "deny", "message": tag }),
        };
        params["request_id"] = request["id"].clone();
        Self { shown: tags_in(&request.to_string()).pop(), ..Self::on(row, tag, "request.respond", params) }
    }

    pub fn param(&self, name: &str) -> &str {
        self.params[name].as_str().unwrap_or_default()
    }

    fn receipts(&self) -> impl Iterator<Item = &Value> {
        let given = self
            .replies
            .iter()
            .filter_map(|(_, reply)| if let ActReply::Receipt(it) = reply { Some(it) } else { None });
        given.chain(&self.last_receipt)
    }

    pub fn was_ever(&self, state: &str) -> bool {
        self.receipts().any(|receipt| receipt["state"] == state)
    }

    /// The state of the last receipt, or `refused` if there is no receipt.
    pub fn state(&self) -> &str {
        self.last_receipt.as_ref().map_or("refused", |receipt| receipt["state"].as_str().unwrap())
    }

    pub fn reason(&self) -> &str {
        self.last_receipt.as_ref().and_then(|receipt| receipt["reason"].as_str()).unwrap_or_default()
    }

    pub fn sent_at(&self) -> Option<Timestamp> {
        let stated = self.receipts().last()?["at"].as_str()?.parse().ok()?;
        Some(true_time(stated, self.made_at))
    }

    pub fn was_tried_through(&self, transport: Transport) -> bool {
        self.replies.iter().any(|(taken, _)| *taken == transport)
    }

    /// Whether every try used this transport. Otherwise the act belongs to the first caller, which is unknown.
    pub fn is_only_through(&self, transport: Transport) -> bool {
        self.replies.iter().all(|(taken, _)| *taken == transport)
    }

    /// Whether a client was told that the act has not happened and will not.
    pub fn was_reported_unsent(&self) -> bool {
        let was_refused = self.replies.iter().all(|(_, reply)| matches!(reply, ActReply::Refusal(_)));
        was_refused || self.was_ever("dropped") || self.last_receipt.is_none()
    }
}
