//! The JSON of a push. Safari shows its declarative form by itself, and opens the link without the service worker.

use serde_json::json;

use super::notification::{Notification, NotificationKind};
use crate::model::text::json_line;

/// A push service must accept 4,096 bytes, of which encryption takes the rest.
const MAX_PAYLOAD_BYTES: usize = 3993;
/// This value of `web_push` marks a declarative push.
const DECLARATIVE_MARK: u16 = 8030;

/// The declarative form repeats the text, so it is left out of a push that would be too long with it.
pub fn encode(notification: &Notification, page_url: Option<&str>) -> String {
    let declarative = page_url.map(|page_url| {
        let mut payload = json!(notification);
        payload["web_push"] = json!(DECLARATIVE_MARK);
        payload["notification"] = json!({
            "title": notification.title,
            "body": notification.body,
            "tag": notification.tag,
            "renotify": true,
            "navigate": format!("{page_url}#{}", fragment(notification)),
        });
        json_line(&payload)
    });
    declarative.filter(|payload| payload.len() <= MAX_PAYLOAD_BYTES).unwrap_or_else(|| json_line(notification))
}

/// This is the link that `linkFor` in src/web/worker.js builds. Both ids are ours, and need no escaping.
fn fragment(notification: &Notification) -> String {
    match (notification.conversation_id, &notification.request_id) {
        _ if notification.kind == NotificationKind::Paired => "settings".to_owned(),
        (Some(conversation), Some(request)) => format!("c={conversation}&request={request}"),
        (Some(conversation), None) => format!("c={conversation}"),
        (None, _) => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_push_goes_without_its_declarative_form() {
        let encoded = |length| {
            let notification = Notification { body: "x".repeat(length), ..Notification::test() };
            encode(&notification, Some("https://box.example.net/"))
        };
        assert!(encoded(300).contains("navigate"));
        assert!(!encoded(2700).contains("navigate"));
    }
}
