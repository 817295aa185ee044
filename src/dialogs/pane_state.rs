//! What the index knows of a pane whose screen we follow.

use std::collections::BTreeMap;

use crate::{
    agents,
    model::{Action, Availability, Conversation, Listing, Location, PaneId, RequestId, Status, Time, TurnId},
    observation::TerminalKey,
};

/// A change in any of these is a reason to read the screen.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PaneState {
    pub pane_id: PaneId,
    pub provider: String,
    pub is_live: bool,
    pub status: Status,
    pub turn: Option<TurnId>,
    pub last_turn_end: Option<Time>,
    /// What the agent waits for, if a bridge or the agent's record says so.
    pub described_request: Option<RequestId>,
    /// The text of each open request that a bridge can answer. A subagent's is left out, because its dialog may
    /// really stay open after the answer.
    pub bridged_texts: Vec<String>,
    /// A bridge is connected, and says that the agent waits for no request.
    pub bridge_has_no_request: bool,
    /// A subagent has a request that no bridge can answer.
    pub subagent_waits: bool,
    pub herdr_status: Option<String>,
    pub provider_status: Option<Status>,
    pub title: Option<String>,
}

pub fn terminal_key(location: &Location) -> TerminalKey {
    (location.herdr_session.clone(), location.terminal_id.clone())
}

/// The panes of our own environment whose screens we follow.
pub fn followed_panes(listing: &Listing) -> BTreeMap<TerminalKey, PaneState> {
    let own = listing.environments.first().map(|state| &state.environment.id);
    let open = listing.conversations.iter().filter(|row| !row.is_ended() && Some(&row.environment_id) == own);
    let mut panes = BTreeMap::new();
    // The screen of an agent whose input box we do not know can only explain why it is blocked.
    for row in open.filter(|row| row.status == Status::Blocked || agents::find(&row.provider).screen.is_some()) {
        for location in row.locations.iter().filter(|location| location.on_screen == Some(true)) {
            panes.insert(terminal_key(location), PaneState::new(row, location));
        }
    }
    panes
}

impl PaneState {
    fn new(row: &Conversation, location: &Location) -> Self {
        let described = || row.requests.iter().filter(|it| it.explains_waiting());
        Self {
            pane_id: location.pane_id.clone(),
            provider: row.provider.clone(),
            is_live: row.availability == Availability::Live,
            status: row.status,
            turn: row.turn.as_ref().map(|turn| turn.id.clone()),
            last_turn_end: row.last_turn.as_ref().and_then(|turn| turn.ended_at),
            described_request: described().next().map(|it| it.id.clone()),
            bridged_texts: described().filter(|it| it.answerable && !it.subagent).map(|it| it.text.clone()).collect(),
            bridge_has_no_request: row.control.is_bridged(Action::Respond)
                && matches!(row.provider_status, Some(Status::Working | Status::Idle)),
            subagent_waits: row.requests.iter().any(|it| it.subagent && !it.explains_waiting()),
            herdr_status: row.herdr_status.clone(),
            provider_status: row.provider_status,
            title: row.title.clone(),
        }
    }
}
