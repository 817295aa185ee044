//! Says which ended rows can be resumed, and keeps a resumed conversation in its own row while its agent starts.

use std::sync::Arc;

use uuid::Uuid;

use super::{
    pane_claims::{PaneClaim, default_claim},
    paths_and_aliases::MAX_ALIASES,
    row::LocalRow,
};
use crate::{
    model::{Action, Availability, Conversation, ConversationKey, OwnerKind, Phase, Source},
    observation::{AgentPane, ManagedInfo},
};

/// What only a fresh look at the processes and the disk can tell is checked when the row is resumed.
fn can_resume(row: &Conversation, providers: &[&str]) -> bool {
    row.is_ended()
        && row.availability == Availability::Live
        && row.phase.is_none_or(Phase::is_over)
        && row.native_session_id.is_some()
        && row.cwd.is_some()
        && row.views.transcript.reason.is_none()
        && matches!(row.owner.kind, OwnerKind::None | OwnerKind::Unknown)
        && providers.contains(&row.provider.as_str())
}

pub fn is_action_up_to_date(row: &Conversation, providers: &[&str]) -> bool {
    row.control.actions.contains(&Action::Resume) == can_resume(row, providers)
}

pub fn update_action(row: &mut Conversation, providers: &[&str]) {
    row.control.actions.retain(|action| *action != Action::Resume);
    if can_resume(row, providers) {
        row.control.actions.push(Action::Resume);
    }
}

/// Gives the row to the agent `id`, which resumes it. The agent's id, and a path that `run` could not have given and
/// that the row now loses, become aliases.
pub fn link(row: &mut LocalRow, id: Uuid, info: &ManagedInfo) {
    let is_new = !row.conversation.has_id(id) && !info.phase.is_over();
    if is_new || info.phase.is_unstarted() {
        row.managed_id = Some(id);
    }
    if !is_new {
        return;
    }
    let conversation = Arc::make_mut(&mut row.conversation);
    if conversation.path.session_slug().is_some() {
        conversation.aliases.push(conversation.path.to_string());
    }
    conversation.aliases.push(id.to_string());
    conversation.aliases.drain(..conversation.aliases.len().saturating_sub(MAX_ALIASES));
}

/// Whether the row's agent has yet to show in a pane, or has just ended without ever showing in one.
pub fn has_no_pane_yet(row: &Conversation, info: &ManagedInfo) -> bool {
    let was_waiting = row.phase.is_some_and(Phase::is_unstarted) && !row.is_ended();
    info.resumes.is_some()
        && info.resumes == row.key()
        && row.locations.is_empty()
        && (info.phase.is_unstarted() || was_waiting)
}

/// We know what a starting agent was told to resume, which counts until its own files name a conversation.
pub fn claims_while_starting<'a>(
    pane: &'a AgentPane,
    claims: Vec<PaneClaim<'a>>,
    resumed: Option<&ConversationKey>,
) -> Vec<PaneClaim<'a>> {
    let is_named = claims.iter().any(|claim| claim.key.is_some() && claim.source == Source::Provider);
    match resumed {
        Some(key) if !is_named => {
            vec![PaneClaim { key: Some(key.clone()), source: Source::Herdr, ..default_claim(pane) }]
        }
        _ => claims,
    }
}
