//! Tests `includes`, the JSON comparison that most other tests rely on.

use crate::support::{includes, json};

#[test]
fn an_expected_null_needs_its_key() {
    let expected = json!({ "turn": null });
    assert!(includes(&json!({ "turn": null, "status": "idle" }), &expected));
    assert!(!includes(&json!({ "status": "idle" }), &expected));
}
