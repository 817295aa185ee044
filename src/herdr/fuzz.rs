//! A fuzzer's entry point, which checks what must hold for anything that herdr sends.

use super::{
    agent_panes::agent_panes,
    process_probes::ProcessProbes,
    wire::{AgentListReply, EventLine, PaneReadReply, ProcessReply, SnapshotReply, parse_reply},
};
use crate::model::text::clean_screen;

/// Reads any bytes as each kind of line that herdr sends.
pub fn check_line(bytes: &[u8]) {
    let line = String::from_utf8_lossy(bytes);
    if let Ok(SnapshotReply { snapshot }) = parse_reply(&line) {
        assert!(agent_panes("default", &snapshot, &ProcessProbes::default()).len() <= snapshot.panes.len());
    }
    let _ = parse_reply::<ProcessReply>(&line);
    let _ = parse_reply::<AgentListReply>(&line);
    let _ = serde_json::from_str::<EventLine>(&line);
    let screen = parse_reply::<PaneReadReply>(&line).map_or(line.to_string(), |reply| reply.read.text);
    assert!(!clean_screen(&screen, false).contains(['\x1b', '\u{9b}', '\r']));
}
