//! One caller's try at one act.

use super::{
    actor::Actor,
    audit::AuditLine,
    journal::{Object, Record},
};
use crate::model::{
    Call, CancelParams, CommandId, Conversation, InterruptParams, KillParams, Receipt, RespondParams, SendParams, Time,
    Via,
    text::{digest, json_line},
};

/// The methods that take a `command_id`.
#[derive(Clone, Debug)]
pub enum Deed {
    Send(SendParams),
    Cancel(CancelParams),
    Interrupt(InterruptParams),
    Respond(RespondParams),
    Kill(KillParams),
}

impl Deed {
    pub fn command_id(&self) -> &CommandId {
        match self {
            Self::Send(params) => &params.command_id,
            Self::Cancel(params) => &params.command_id,
            Self::Interrupt(params) => &params.command_id,
            Self::Respond(params) => &params.command_id,
            Self::Kill(params) => &params.command_id,
        }
    }
}

pub struct Attempt {
    pub actor: Actor,
    pub target: String,
    /// Of the method and its parameters.
    pub digest: String,
    pub line: AuditLine,
}

impl Attempt {
    pub fn of(actor: Actor, deed: &Deed) -> Self {
        match deed {
            Deed::Send(params) => {
                let mut attempt = Self::new(actor, params, &params.command_id, &params.target);
                attempt.line.digest = Some(digest(params.text.as_bytes()));
                attempt
            }
            Deed::Interrupt(params) => {
                let mut attempt = Self::new(actor, params, &params.command_id, &params.target);
                attempt.line.turn_id = Some(params.turn_id.clone());
                attempt
            }
            Deed::Respond(params) => {
                let mut attempt = Self::new(actor, params, &params.command_id, &params.target);
                let said = params.message.clone().or_else(|| params.answers.as_ref().map(json_line));
                attempt.line.digest = said.map(|said| digest(said.as_bytes()));
                attempt.line.request_id = Some(params.request_id.clone());
                attempt.line.decision = Some(params.decision);
                attempt
            }
            Deed::Cancel(params) => Self::new(actor, params, &params.command_id, &params.target),
            Deed::Kill(params) => Self::new(actor, params, &params.command_id, &params.target),
        }
    }

    pub fn new<C: Call>(actor: Actor, params: &C, command_id: &CommandId, target: &str) -> Self {
        let line = AuditLine {
            who: actor.who.clone(),
            device_id: actor.device_id.clone(),
            method: C::NAME.to_owned(),
            command_id: command_id.clone(),
            ..AuditLine::default()
        };
        Self { actor, target: target.to_owned(), digest: digest(json_line(&params.request(0)).as_bytes()), line }
    }

    pub fn command_id(&self) -> &CommandId {
        &self.line.command_id
    }

    /// The record of this act just before it is sent, and so unconfirmed.
    pub fn record(&self, row: &Conversation, via: Via, object: Object) -> Record {
        let receipt = Receipt {
            command_id: self.command_id().clone(),
            method: self.line.method.clone(),
            via,
            conversation_id: row.id,
            path: row.path.clone(),
            at: Time::now(),
            location: row.screen_location().cloned(),
            ..Receipt::default()
        };
        let line = AuditLine { conversation_id: Some(row.id), ..self.line.clone() };
        Record { receipt, digest: self.digest.clone(), line, object }
    }
}
