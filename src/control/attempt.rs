//! The state of one act while it goes through the pipeline: who asked for it, and what has been recorded.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use tokio_util::sync::CancellationToken;

use crate::{
    access::Operation,
    model::{
        AuditLine, Call, CommandId, Conversation, Receipt, Time, Via,
        text::{digest, json_line},
    },
    store::{ActDetails, ActRecord, Actor, Uptime},
};

pub struct Attempt {
    pub actor: Actor,
    /// The digest of the method and its parameters.
    pub digest: String,
    /// Another digest under which the same act may have been recorded. It is not stored itself.
    pub(super) other_digest: Option<String>,
    pub audit_line: AuditLine,
    /// The operation is authorized at the start, and again just before anything is sent.
    pub(super) operation: Operation,
    /// For a prompt: cancelled if the conversation is interrupted while the prompt waits.
    pub(super) interruption: Option<Arc<CancellationToken>>,
    is_recorded: AtomicBool,
}

impl Attempt {
    pub fn new<C: Call>(actor: Actor, params: &C, command_id: &CommandId) -> Self {
        let audit_line = AuditLine { command_id: command_id.clone(), ..actor.audit_line(C::NAME) };
        Self::from_parts(actor, Self::digest_of(params), audit_line)
    }

    pub(super) fn digest_of(params: &impl Call) -> String {
        digest(json_line(&params.request(0)).as_bytes())
    }

    /// An attempt to send a queued prompt, on behalf of whoever queued it.
    pub(super) fn for_queued(record: &ActRecord, operation: Operation) -> Self {
        Self { operation, ..Self::from_parts(record.actor.clone(), record.digest.clone(), record.audit_line.clone()) }
    }

    fn from_parts(actor: Actor, digest: String, audit_line: AuditLine) -> Self {
        Self {
            actor,
            digest,
            other_digest: None,
            audit_line,
            operation: Operation::ReadStatus,
            interruption: None,
            is_recorded: false.into(),
        }
    }

    /// Whether `record` is of an act with the same method and parameters.
    pub(super) fn repeats(&self, record: &ActRecord) -> bool {
        record.digest == self.digest || self.other_digest.as_ref() == Some(&record.digest)
    }

    pub fn command_id(&self) -> &CommandId {
        &self.audit_line.command_id
    }

    /// Whether the act's intent is on disk. Until then nothing can have been sent.
    pub(super) fn is_recorded(&self) -> bool {
        self.is_recorded.load(Ordering::Relaxed)
    }

    pub(super) fn mark_recorded(&self) {
        self.is_recorded.store(true, Ordering::Relaxed);
    }

    pub(super) fn was_interrupted(&self) -> bool {
        self.interruption.as_ref().is_some_and(|token| token.is_cancelled())
    }

    /// Builds the record that is stored just before the act is sent. Its state is `unconfirmed`.
    pub fn new_record(&self, row: &Conversation, via: Via, details: ActDetails, now: Uptime) -> ActRecord {
        let receipt = Receipt {
            command_id: self.command_id().clone(),
            method: self.audit_line.method.clone(),
            via,
            conversation_id: row.id,
            path: row.path.clone(),
            at: Time::now(),
            location: row.screen_location().cloned(),
            ..Receipt::default()
        };
        let audit_line = AuditLine { conversation_id: Some(row.id), ..self.audit_line.clone() };
        ActRecord { receipt, digest: self.digest.clone(), actor: self.actor.clone(), audit_line, details, sent_at: now }
    }
}
