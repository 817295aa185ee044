//! The index's one input.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::{BridgeReport, FileEvidence, ManagedSnapshot, OwnPrompts, ScreenFindings, SessionReport, TerminalKey};
use crate::model::{Availability, ConversationKey, Listing, Problem};

/// Something that a source has newly learnt.
#[derive(Debug)]
pub enum Observation {
    /// herdr's reports, by session, and what the agents' files said just after. They come together because a pane's
    /// status means nothing until the files say which conversation it shows.
    Local {
        reports: Vec<(String, SessionReport)>,
        evidence: FileEvidence,
    },
    Peer {
        name: String,
        report: PeerReport,
    },
    /// The names of the peers, after any change to their settings.
    ConfiguredPeers(Vec<String>),
    /// All that the bridges now say of one conversation. Empty once the last has left.
    Bridges(ConversationKey, Vec<BridgeReport>),
    /// The state of our own prompts for every conversation. It replaces the previous map.
    OwnPrompts(BTreeMap<Uuid, OwnPrompts>),
    /// What was found on each pane's screen. It replaces the previous map.
    Screens(BTreeMap<TerminalKey, ScreenFindings>),
    /// Every managed agent. It replaces the previous snapshot.
    Managed(ManagedSnapshot),
    /// The id of this environment's t3code, which linking can change.
    T3code {
        environment_id: Option<String>,
    },
}

/// The state of the link to a peer.
#[derive(Clone, Debug)]
pub enum PeerReport {
    /// The peer's environment and rows, with times moved to our clock. Until `is_whole`, ended rows may be missing.
    Seen {
        listing: Listing,
        is_whole: bool,
    },
    Lost(Availability, Problem),
}
