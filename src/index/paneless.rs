//! The birth of a row that no pane has.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::{
    naming,
    row::{Row, id_of},
};
use crate::model::{ConversationPath, EnvironmentId, Key, Source, Time};

/// A conversation that is known to exist without herdr's word.
pub struct Newcomer<'a> {
    pub key: &'a Key,
    /// It gets a suffix if it is taken.
    pub path: ConversationPath,
    /// The herdr session whose availability it shares, until a pane shows it.
    pub session: &'a str,
}

/// Returns the id of the new row; nothing if the conversation has one.
pub fn admit(
    rows: &mut BTreeMap<Uuid, Row>,
    environment_id: &EnvironmentId,
    newcomer: Newcomer,
    now: Time,
) -> Option<Uuid> {
    let id = id_of(environment_id, newcomer.key);
    if rows.contains_key(&id) {
        return None;
    }
    let mut conversation = naming::blank(id, naming::free_path(rows, id, newcomer.path), environment_id, now);
    conversation.provider.clone_from(&newcomer.key.provider);
    conversation.native_session_id = Some(newcomer.key.native_id.clone());
    conversation.identity_source = Source::Provider;
    tracing::debug!(%id, path = %conversation.path, "a new row without a pane");
    let session = newcomer.session.to_owned();
    rows.insert(id, Row { conversation: conversation.into(), session, confirmed: true, ..Row::default() });
    Some(id)
}
