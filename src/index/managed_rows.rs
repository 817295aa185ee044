//! The rows of managed agents, which are created before they have a pane and show what the manager reports.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use uuid::Uuid;

use super::{
    pane_claims::PaneClaim,
    paths_and_aliases, resumed_rows,
    row::{LocalRow, conversation_id},
    status::{self, Presence, StatusSources},
    watched_session::WatchedSession,
};
use crate::{
    model::{
        Availability, Control, Conversation, ConversationKey, EnvironmentId, ExitReason, Note, Phase, Reason, Refusal,
        TerminalId, Time, View, Worktree,
    },
    observation::{AgentPane, ManagedInfo, ManagedSnapshot},
};

/// Subscribers are told only the first positions. Otherwise each step of a long queue would resend every queued row.
const ANNOUNCED_POSITIONS: usize = 20;

#[derive(Debug, Default)]
pub struct ManagedAgents {
    snapshot: ManagedSnapshot,
    by_terminal: HashMap<TerminalId, Uuid>,
}

impl ManagedAgents {
    /// Stores the manager's report, and creates a row for each managed agent that has none.
    pub fn apply_snapshot(
        &mut self,
        snapshot: ManagedSnapshot,
        rows: &mut BTreeMap<Uuid, LocalRow>,
        environment_id: &EnvironmentId,
        now: Time,
    ) {
        let mut listed = HashSet::new();
        for row in rows.values_mut().filter(|row| row.conversation.managed) {
            // A resumed conversation has had several agents, and belongs to the newest.
            let aliases = row.conversation.aliases.iter().rev().filter_map(|alias| alias.parse().ok());
            let own: Vec<Uuid> =
                aliases.chain([row.conversation.id]).filter(|id| snapshot.by_id.contains_key(id)).collect();
            row.managed_id = own.first().copied().or(row.managed_id);
            listed.extend(own);
        }
        for (id, info) in &snapshot.by_id {
            if let Some(row) = info.resumes.as_ref().and_then(|key| rows.get_mut(&conversation_id(environment_id, key)))
            {
                resumed_rows::link(row, *id, info);
                continue;
            }
            if listed.contains(id) || self.snapshot.by_id.contains_key(id) {
                continue;
            }
            // Its conversation has been resumed by hand since, and is no longer managed.
            if info.phase.is_over() && rows.values().any(|row| row.conversation.has_id(*id)) {
                continue;
            }
            let mut conversation = paths_and_aliases::blank_conversation(*id, info.path.clone(), environment_id, now);
            conversation.managed = true;
            conversation.provider.clone_from(&info.provider);
            conversation.cwd = Some(info.cwd.clone());
            let session = snapshot.session.clone().unwrap_or_default();
            rows.insert(
                *id,
                LocalRow { conversation: conversation.into(), session, managed_id: Some(*id), ..LocalRow::default() },
            );
        }
        let open = snapshot.by_id.iter().filter(|(_, info)| !info.phase.is_over());
        self.by_terminal = open.filter_map(|(id, info)| Some((info.terminal.clone()?, *id))).collect();
        self.snapshot = snapshot;
    }

    fn is_in_our_session(&self, pane: &AgentPane) -> bool {
        self.snapshot.session.as_ref() == Some(&pane.location.herdr_session)
    }

    pub fn agent_id_in(&self, pane: &AgentPane) -> Option<Uuid> {
        let id = self.by_terminal.get(&pane.location.terminal_id)?;
        self.is_in_our_session(pane).then_some(*id)
    }

    /// The conversation that the pane's agent was told to resume, while that agent starts.
    pub fn resumed_key_in(&self, pane: &AgentPane) -> Option<&ConversationKey> {
        let info = self.snapshot.by_id.get(&self.agent_id_in(pane)?)?;
        info.resumes.as_ref().filter(|_| info.phase == Phase::Starting)
    }

    pub fn resumable_providers(&self) -> &[&'static str] {
        &self.snapshot.resumable_providers
    }

    /// The row's worktree as it is now, if the row is behind. A row keeps its worktree when its agent's record has gone.
    pub fn changed_worktree(&self, row: &Conversation, info: Option<&ManagedInfo>) -> Option<Worktree> {
        let own = row.worktree.as_ref();
        let path = info.and_then(|info| info.worktree.as_ref()).or(own.map(|worktree| &worktree.path))?;
        self.snapshot.worktrees.get(path).filter(|current| own != Some(current)).cloned()
    }

    pub fn is_unclaimed_pane(&self, pane: &AgentPane) -> bool {
        self.is_in_our_session(pane) && self.agent_id_in(pane).is_none()
    }

    /// Links the row to the managed agent whose pane it is in, if it is in any pane, and returns the linked agent.
    pub fn link_row(&self, row: &mut LocalRow, claims: &[(PaneClaim, &WatchedSession)]) -> Option<&ManagedInfo> {
        if !claims.is_empty() {
            row.managed_id = claims.iter().find_map(|(claim, _)| self.agent_id_in(claim.pane));
        }
        self.snapshot.by_id.get(&row.managed_id?)
    }
}

pub fn is_up_to_date(row: &Conversation, info: &ManagedInfo) -> bool {
    let has_left_its_agent = row.is_ended()
        && row.native_session_id.is_some()
        && !info.phase.is_over()
        && !resumed_rows::has_no_pane_yet(row, info);
    has_left_its_agent
        || (row.phase == Some(info.phase)
            && row.queue_position == info.queue_position
            && row.exit_reason == info.exit_reason)
}

fn is_far_back_in_queue(row: &Conversation) -> bool {
    row.queue_position.is_some_and(|position| position > ANNOUNCED_POSITIONS)
}

/// Returns the row without its queue position if no event would keep that position up to date.
pub fn for_subscribers(mut row: Arc<Conversation>) -> Arc<Conversation> {
    if is_far_back_in_queue(&row) {
        Arc::make_mut(&mut row).queue_position = None;
    }
    row
}

/// Whether the two differ only in a queue position that subscribers are not told.
pub fn is_same_to_subscribers(before: &Conversation, next: &Conversation) -> bool {
    is_far_back_in_queue(before)
        && is_far_back_in_queue(next)
        && !before.differs_from(&Conversation { queue_position: before.queue_position, ..next.clone() })
}

/// A session that has just lost its last pane proves no absence, since herdr may be restarting. But the manager ends an
/// agent only once herdr has said that its pane is gone.
pub fn is_known_to_be_closed(info: Option<&ManagedInfo>, session: Option<&WatchedSession>) -> bool {
    info.is_some_and(|info| info.phase == Phase::Ended) && session.is_some_and(WatchedSession::is_live)
}

/// Whether no pane has shown the agent yet, so that only the manager knows about it.
pub fn has_no_pane_yet(row: &Conversation) -> bool {
    row.native_session_id.is_none() && row.locations.is_empty() && !row.is_ended()
}

pub fn row_without_pane(row: &Conversation, info: &ManagedInfo, now: Time) -> Conversation {
    let presence = if info.phase.is_over() { Presence::NeverStarted } else { Presence::NotStarted };
    let sources = StatusSources { presence, is_at_dialog: info.is_at_dialog, ..StatusSources::default() };
    let mut next = status::decide(row, &sources, now).applied_to(row);
    next.availability = Availability::Live;
    next.observed_at = now;
    next.views.terminal = View::unavailable(if next.is_ended() { Reason::Ended } else { Reason::NotOnScreen });
    next.phase = Some(info.phase);
    // The notes of a resumed row are about its earlier agent.
    next.notes.clear();
    next.control = Control::none(next.refusal().unwrap_or_else(Refusal::not_on_screen));
    next
}

/// A managed row that is in a pane but has no `info` was resumed by hand, and so is no longer managed.
pub fn apply_info(row: &mut Conversation, info: Option<&ManagedInfo>, is_in_pane: bool) {
    let Some(info) = info else {
        if row.managed && is_in_pane {
            row.managed = false;
            row.phase = None;
            row.gc = None;
            row.exit_reason = None;
        }
        return;
    };
    row.managed = true;
    row.path = info.path.clone();
    row.phase = Some(info.phase);
    row.queue_position = info.queue_position;
    row.parent_id = info.parent_id;
    row.gc = Some(info.gc);
    row.exit_reason = info.exit_reason;
    if row.note(Note::MOVED_ON).is_some() {
        row.phase = Some(Phase::Ended);
        row.exit_reason = Some(ExitReason::Completed);
    }
    if let Some(failure) = &info.failure
        && row.note(Note::FAILED).is_none()
    {
        row.notes.push(Note::new(Note::FAILED, failure));
    }
}
