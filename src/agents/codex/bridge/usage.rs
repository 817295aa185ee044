//! A thread's context and the account's rate limits, built from the daemon's notifications.

use serde_json::Value;

use crate::model::{ContextUsage, RateLimit, Time, Usage};

/// Other ids are those of limits on single models, which need not be the thread's.
const ACCOUNT_LIMIT_ID: &str = "codex";

#[derive(Default)]
pub struct ThreadUsage {
    context: Option<ContextUsage>,
    /// The primary and the secondary limit.
    limits: [Option<RateLimit>; 2],
    /// Whether a compaction runs that has not yet reported the new size.
    awaits_compacted_size: bool,
}

impl ThreadUsage {
    /// Returns `None` until the daemon has given a figure.
    pub fn usage(&self) -> Option<Usage> {
        let limits: Vec<_> = self.limits.iter().flatten().cloned().collect();
        (self.context.is_some() || !limits.is_empty()).then_some(Usage { context: self.context, limits })
    }

    pub fn apply_item(&mut self, item: &Value, is_new: bool) {
        self.awaits_compacted_size = is_new && item["type"] == "contextCompaction";
    }

    pub fn apply_tokens(&mut self, usage: &Value) {
        // A compaction reports the summarising call, and then the new size, which has no input because it is no call.
        if self.awaits_compacted_size && usage["last"]["inputTokens"] != 0 {
            return;
        }
        self.awaits_compacted_size = false;
        let tokens = usage["last"]["totalTokens"].as_u64();
        self.context = tokens.and_then(|tokens| ContextUsage::new(tokens, usage["modelContextWindow"].as_u64()));
    }

    /// An update may leave out a limit that still holds.
    pub fn apply_limits(&mut self, limits: &Value) {
        if limits["limitId"].as_str().is_some_and(|id| id != ACCOUNT_LIMIT_ID) {
            return;
        }
        for (known, rank) in self.limits.iter_mut().zip(["primary", "secondary"]) {
            *known = parse_limit(&limits[rank], rank).or(known.take());
        }
    }
}

fn parse_limit(limit: &Value, rank: &str) -> Option<RateLimit> {
    let percent = limit["usedPercent"].as_f64().filter(|percent| *percent >= 0.0)?;
    let name = limit["windowDurationMins"].as_u64().map_or_else(|| rank.to_owned(), RateLimit::name_of_window);
    let resets_at = limit["resetsAt"].as_i64().and_then(|seconds| Time::from_millis(seconds.checked_mul(1000)?));
    Some(RateLimit { name, percent, resets_at })
}
