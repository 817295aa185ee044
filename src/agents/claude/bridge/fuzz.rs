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
    let mut mod_connection = ModLink::default();
    let mut hooks = Dialogs::default();
    let (to_hooks, _receiver) = mpsc::unbounded_channel();
    for (id, line) in (0..).zip(lines.lines()) {
        let _ = serde_json::from_str::<ToHook>(line);
        if let Ok(snapshot) = serde_json::from_str::<Snapshot>(line) {
            let _ = snapshot.obstacle();
            mod_connection.hear(snapshot);
        }
        if let Ok(request) = serde_json::from_str(line) {
            hooks.hear(id.into(), Hook::new("session".into(), id, request, to_hooks.clone()));
        }
        if let Some(snapshot) = mod_connection.snapshot() {
            hooks.compare(&snapshot.state.asks);
        }
    }
    for (request, response) in hooks.requests(&session).iter().zip(responses.iter().cycle()) {
        assert!(hooks.respond(&session, &request.id, response.clone()).is_some());
        assert!(hooks.respond(&session, &request.id, response.clone()).is_none());
    }
}
