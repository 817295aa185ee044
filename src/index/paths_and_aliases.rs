//! Gives each new row a path, and keeps its provisional id and path as aliases when its real id arrives.

use std::{collections::BTreeMap, sync::Arc};

use uuid::Uuid;

use super::{pane_claims::PaneClaim, row::LocalRow};
use crate::model::{Conversation, ConversationPath, EnvironmentId, Reason, Time, View};

/// Each resume that starts without an id adds up to two aliases. The oldest are dropped first.
pub const MAX_ALIASES: usize = 32;

pub fn new_row(
    rows: &BTreeMap<Uuid, LocalRow>,
    id: Uuid,
    environment_id: &EnvironmentId,
    claim: &PaneClaim,
    now: Time,
) -> LocalRow {
    let location = &claim.pane.location;
    let path = unused_path(rows, id, ConversationPath::unmanaged(&location.herdr_session, &location.pane_id));
    let mut conversation = blank_conversation(id, path, environment_id, now);
    conversation.provider.clone_from(&claim.pane.provider);
    conversation.native_session_id = claim.key.as_ref().map(|key| key.native_id.clone());
    tracing::debug!(%id, path = %conversation.path, source = %claim.source, "a new row");
    LocalRow { conversation: Arc::new(conversation), ..LocalRow::default() }
}

pub fn blank_conversation(id: Uuid, path: ConversationPath, environment_id: &EnvironmentId, now: Time) -> Conversation {
    let mut conversation = Conversation {
        id,
        path,
        environment_id: environment_id.clone(),
        origin: "herdr".to_owned(),
        status_changed_at: now,
        ..Conversation::default()
    };
    conversation.views.transcript = View::unavailable(Reason::NotFound);
    conversation
}

pub fn unused_path(rows: &BTreeMap<Uuid, LocalRow>, id: Uuid, plain: ConversationPath) -> ConversationPath {
    let is_taken = |path: &ConversationPath| {
        let mut rows = rows.values().map(|row| &row.conversation);
        rows.any(|row| row.path == *path || row.aliases.iter().any(|alias| alias == path.as_str()))
    };
    let hex = id.simple().to_string();
    let short = [plain.clone(), plain.with_suffix(&hex[..6])];
    short.into_iter().find(|path| !is_taken(path)).unwrap_or_else(|| plain.with_suffix(&hex))
}

/// Moves a provisional row to its real id. If the conversation already had a row, that row keeps its path.
pub fn absorb_provisional(rows: &mut BTreeMap<Uuid, LocalRow>, old: Uuid, id: Uuid, claim: &PaneClaim) {
    let Some(provisional) = rows.remove(&old) else { return };
    tracing::debug!(%old, %id, source = %claim.source, "a provisional row has its native id");
    let old_path = provisional.conversation.path.clone();
    let row = Arc::make_mut(&mut rows.entry(id).or_insert(provisional).conversation);
    if row.id == old {
        row.id = id;
        row.title = None;
        row.native_session_id = claim.key.as_ref().map(|key| key.native_id.clone());
    }
    row.aliases.push(old.to_string());
    if row.path != old_path {
        row.aliases.push(old_path.to_string());
    }
    row.aliases.drain(..row.aliases.len().saturating_sub(MAX_ALIASES));
}
