//! The fuzz target for the messages of the mod and its hooks.

use futures_util::FutureExt;
use tokio::sync::mpsc;

use super::{
    answers::AnswerRelay,
    mod_connection::ModConnection,
    pending_hooks::{PendingHook, PendingHooks},
    usage,
    wire::{AnswerUpdate, ModSnapshot, ToHook},
};
use crate::{bridge::registry::Response, live::LiveAnswers, model::ConversationKey};

/// Each line is a mod's snapshot, an answer's update or a new hook's request.
/// Every listed request must accept exactly one response.
pub fn wire(lines: &str, responses: &[Response]) {
    let session = "session".into();
    let mut mod_connection = ModConnection::default();
    let mut hooks = PendingHooks::default();
    let (to_hooks, _receiver) = mpsc::unbounded_channel();
    let live = LiveAnswers::default();
    let key = ConversationKey::new("claude", "session");
    let _reader = live.reader(key.clone(), 1);
    let mut answers = AnswerRelay::new(live.writer(key, 1));
    answers.switched().now_or_never();
    for (id, line) in (0..).zip(lines.lines()) {
        let _ = serde_json::from_str::<ToHook>(line);
        if let Ok(snapshot) = serde_json::from_str::<ModSnapshot>(line) {
            let _ = snapshot.refusal();
            let _ = usage::parse(&snapshot.state.usage);
            mod_connection.handle_report(snapshot);
        }
        if let Ok(update) = serde_json::from_str::<AnswerUpdate>(line) {
            answers.apply(&AnswerUpdate { stream_token: answers.stream_token().to_owned(), ..update });
        }
        if let Ok(request) = serde_json::from_str(line) {
            hooks.insert(id.into(), PendingHook::new("session".into(), id, request, to_hooks.clone()));
        }
        if let Some(snapshot) = mod_connection.snapshot() {
            hooks.match_calls(&snapshot.state.permission_calls);
        }
    }
    for (request, response) in hooks.requests(&session).iter().zip(responses.iter().cycle()) {
        assert!(hooks.respond(&session, &request.id, response.clone()).is_some());
        assert!(hooks.respond(&session, &request.id, response.clone()).is_none());
    }
}
