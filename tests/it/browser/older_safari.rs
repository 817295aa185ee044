//! An iPhone gets notifications from iOS 16.4, so the page must need nothing newer. No test runs Safari itself.

use super::harness::*;

#[test]
fn the_page_uses_none_of_these_newer_features() {
    let newer = ["light-dark(", "AbortSignal.any", "checkVisibility", "popover", "URL.canParse", "@starting-style"];
    for (path, (bytes, _)) in files_in(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src/web")) {
        let text = String::from_utf8_lossy(&bytes);
        assert_eq!(newer.iter().find(|feature| text.contains(**feature)), None, "{path:?}");
    }
}
