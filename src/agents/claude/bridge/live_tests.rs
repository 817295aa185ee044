//! Cases of streaming and usage that a real Claude Code cannot be made to produce.

use futures_util::FutureExt;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{answers::AnswerRelay, mod_connection::ModConnection, usage, wire::AnswerUpdate};
use crate::{
    live::LiveAnswers,
    model::{ConversationKey, LiveEvent},
};

fn update(stream_token: &str, sequence: u64, is_start: bool, text: &str) -> AnswerUpdate {
    let (session, stream_token, id, text) = ("talk".into(), stream_token.to_owned(), "a".to_owned(), text.to_owned());
    AnswerUpdate { session, stream_token, sequence, id, is_start, text, end: None }
}

#[tokio::test]
async fn a_post_that_is_late_or_repeated_adds_nothing_twice() {
    let live = LiveAnswers::default();
    let key = ConversationKey::new("claude", "talk");
    let mut relay = AnswerRelay::new(live.writer(key.clone(), 1));
    assert_eq!(relay.stream_token(), "");
    let mut reader = live.reader(key, 1);
    relay.switched().await;
    let stream_token = relay.stream_token().to_owned();

    relay.apply(&update("an earlier token", 1, true, "old"));
    assert_eq!(reader.next().now_or_never(), None);
    relay.apply(&update(&stream_token, 2, true, "één"));
    assert!(matches!(reader.next().await, LiveEvent::Start { text, .. } if text == "één"));
    relay.apply(&update(&stream_token, 4, true, "één two three"));
    relay.apply(&update(&stream_token, 3, false, " two"));
    assert_eq!(reader.next().await, LiveEvent::Delta { text: " two three".to_owned() });

    relay.handle_reload();
    assert_eq!(reader.next().await, LiveEvent::End { interrupted: true });
    assert_ne!(relay.stream_token(), stream_token);
    drop(reader);
    relay.switched().await;
    assert_eq!(relay.stream_token(), "");
}

#[test]
fn a_poll_is_answered_with_the_switch_only_if_the_mod_can_use_it() {
    let reply_to = |polled: Value, wanted: &str| {
        let mut connection = ModConnection::default();
        let (poll, mut reply) = oneshot::channel();
        let snapshot = json!({ "bridge": 1, "session": "talk", "stream_token": polled });
        connection.handle_poll(serde_json::from_value(snapshot).unwrap(), poll);
        connection.set_stream_token(wanted);
        reply.try_recv().ok()
    };
    assert_eq!(reply_to(json!(""), "new"), Some(json!({ "stream_token": "new" })));
    assert_eq!(reply_to(json!("old"), ""), Some(json!({ "stream_token": "" })));
    assert_eq!(reply_to(json!("new"), "new"), None);
    assert_eq!(reply_to(Value::Null, "new"), None, "an older mod would poll again at once, for ever");
}

#[test]
fn a_figure_that_cannot_be_understood_is_left_out() {
    assert_eq!(usage::parse(&Value::Null), None);
    let limits = json!([{ "kind": "five_hour" }, { "kind": "one_day", "percentUsed": 3, "resetsAt": 7 }]);
    let usage = usage::parse(&json!({ "context": { "window": 200_000 }, "rateLimits": limits }));
    let expected = json!({ "context": null, "limits": [{ "name": "one day", "percent": 3.0, "resets_at": null }] });
    assert_eq!(json!(usage), expected);
}
