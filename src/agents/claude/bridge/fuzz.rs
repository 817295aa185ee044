//! The fuzz target for the messages of the mod and its hooks.

use tokio::sync::mpsc;

use super::{
    dialogs::{Dialogs, Hook},
    mod_link::ModLink,
    wire::{Snapshot, ToHook},
};
use crate::bridge::hub::Response;

/// Each line is a mod's snapshot or a new hook's request. Every listed request must accept exactly one response.
pub fn wire(lines: &str, responses: &[Response]) {
    let session = "session".into();
    let mut mod_link = ModLink::default();
    let mut dialogs = Dialogs::default();
    let (to_hooks, _heard) = mpsc::unbounded_channel();
    for (number, line) in (0..).zip(lines.lines()) {
        let _ = serde_json::from_str::<ToHook>(line);
        if let Ok(snapshot) = serde_json::from_str::<Snapshot>(line) {
            let _ = snapshot.obstacle();
            mod_link.hear(snapshot);
        }
        if let Ok(asking) = serde_json::from_str(line) {
            dialogs.hear(number.into(), Hook::new("session".into(), number, asking, to_hooks.clone()));
        }
        if let Some(snapshot) = mod_link.snapshot() {
            dialogs.compare(&snapshot.state.asks);
        }
    }
    for (request, response) in dialogs.requests(&session).iter().zip(responses.iter().cycle()) {
        assert!(dialogs.respond(&session, &request.id, response.clone()).is_some());
        assert!(dialogs.respond(&session, &request.id, response.clone()).is_none());
    }
}
