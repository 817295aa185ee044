//! The fuzz target for the daemon's messages.

use std::collections::HashSet;

use super::{state::DaemonState, wire::DaemonMessage};
use crate::bridge::registry::Response;

/// Each line is a message about the thread `t`. No two open requests ever share an id.
pub fn wire(lines: &str, responses: &[Response]) {
    let mut state = DaemonState::new("t");
    for message in lines.lines().filter_map(|line| serde_json::from_str::<DaemonMessage>(line).ok()) {
        let outcome = if message.method.is_some() {
            state.handle_message(&message)
        } else {
            state.apply_subscription("t", &message.result)
        };
        if outcome.is_err() {
            return;
        }
        let requests = state.activity().requests;
        let ids: HashSet<_> = requests.iter().map(|request| &request.id).collect();
        assert_eq!(ids.len(), requests.len());
    }
    for dialog in &state.dialogs {
        assert!(responses.iter().all(|response| dialog.result_for(response).is_object()));
    }
}
