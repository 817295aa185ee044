//! A fuzzer's entry point, which checks what must hold for anything that herdr sends.

use super::{
    probes::Probes,
    sightings::sightings,
    wire::{AgentsReply, EventLine, ProcessReply, ReadReply, SnapshotReply, reply},
};
use crate::model::text::clean_screen;

/// Reads any bytes as each kind of line that herdr sends.
pub fn line(bytes: &[u8]) {
    let line = String::from_utf8_lossy(bytes);
    if let Ok(SnapshotReply { snapshot }) = reply(&line) {
        assert!(sightings("default", &snapshot, &Probes::default()).len() <= snapshot.panes.len());
    }
    let _ = reply::<ProcessReply>(&line);
    let _ = reply::<AgentsReply>(&line);
    let _ = serde_json::from_str::<EventLine>(&line);
    let screen = reply::<ReadReply>(&line).map_or(line.to_string(), |reply| reply.read.text);
    assert!(!clean_screen(&screen, false).contains(['\x1b', '\u{9b}', '\r']));
}
