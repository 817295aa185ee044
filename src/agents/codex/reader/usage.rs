//! The context and the rate limits in Codex's rollout.

use super::content::RolloutItem;
use crate::{
    model::{ContextUsage, RateLimit, Time, Usage},
    transcript::record::JsonRecord,
};

/// `at` is the time of the item's record.
pub fn update(item: &RolloutItem, at: Option<Time>, usage: &mut Usage) {
    match item.kind() {
        // The newest count is now that of the summarising call. One with the new size follows.
        ("compacted", _) | ("event_msg", "thread_rolled_back") => usage.context = None,
        ("event_msg", "token_count") => {
            let info = item.payload.child("info");
            if let Some(tokens) = info.child("last_token_usage").number("total_tokens") {
                usage.context = ContextUsage::new(tokens, info.number("model_context_window"));
            }
            let limits = item.payload.child("rate_limits");
            // Codex also writes the limits of single models and of credits, each under an id of its own.
            if item.payload.has("rate_limits") && matches!(&*limits.str("limit_id"), "" | "codex") {
                usage.limits =
                    ["primary", "secondary"].iter().filter_map(|key| limit(&limits.child(key), at)).collect();
            }
        }
        _ => {}
    }
}

fn limit(window: &JsonRecord, at: Option<Time>) -> Option<RateLimit> {
    let percent: f64 = window.raw("used_percent")?.parse().ok()?;
    let millis = |key| i64::try_from(window.number(key)?).ok()?.checked_mul(1000);
    // Older versions count from the time of the record.
    let relative_reset = || Some(at?.shifted(millis("resets_in_seconds")?));
    let resets_at = millis("resets_at").and_then(Time::from_millis).or_else(relative_reset);
    let name = RateLimit::name_of_window(window.number("window_minutes")?);
    (percent.is_finite() && percent >= 0.0).then_some(RateLimit { name, percent, resets_at })
}
