//! The fuzz target for the daemon's messages.

use std::collections::HashSet;

use futures_util::FutureExt;

use super::{answers::AnswerRelay, state::DaemonState, wire::DaemonMessage};
use crate::{bridge::registry::Response, live::LiveAnswers, model::ConversationKey};

/// Each line is a message about the thread `t`. No two open requests ever share an id.
pub fn wire(lines: &str, responses: &[Response]) {
    let mut state = DaemonState::new("t");
    let live = LiveAnswers::default();
    let key = ConversationKey::new("codex", "t");
    let _reader = live.reader(key.clone(), 1);
    let mut answers = AnswerRelay::new("t", live.writer(key, 1));
    answers.writer.next_switch().now_or_never();
    for message in lines.lines().filter_map(|line| serde_json::from_str::<DaemonMessage>(line).ok()) {
        answers.apply(&message);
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
