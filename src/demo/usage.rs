//! The made-up figures for an agent's context and rate limit.

use std::time::{Duration, SystemTime};

use crate::model::{ContextUsage, RateLimit, Usage};

const WINDOW_TOKENS: u64 = 200_000;
/// How full the context is in a new conversation, and after a compaction.
pub const SMALL_CONTEXT_PERCENT: u64 = 6;
const TIME_TO_RESET: Duration = Duration::from_secs(2 * 60 * 60);

pub fn context(percent: u64) -> ContextUsage {
    ContextUsage { tokens: WINDOW_TOKENS * percent / 100, window: Some(WINDOW_TOKENS) }
}

pub fn made_up(context_percent: u64, five_hour_percent: Option<f64>) -> Usage {
    let limit = |percent| RateLimit {
        name: "5-hour".to_owned(),
        percent,
        resets_at: Some((SystemTime::now() + TIME_TO_RESET).into()),
    };
    Usage { context: Some(context(context_percent)), limits: five_hour_percent.map(limit).into_iter().collect() }
}
