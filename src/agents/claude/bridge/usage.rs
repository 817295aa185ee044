//! Reads the figures that Claude Code gives its mods in `$.session.usage()`.

use serde_json::Value;

use crate::model::{ContextUsage, RateLimit, Time, Usage, text::inert_line};

const MAX_LIMITS: usize = 8;
const MAX_NAME_CHARS: usize = 40;

/// Returns `None` if the mod sent no figures. One that cannot be understood is left out.
pub fn parse(usage: &Value) -> Option<Usage> {
    let window = usage["context"]["window"].as_u64();
    let tokens = usage["context"]["tokens"].as_u64();
    let limits = usage["rateLimits"].as_array().into_iter().flatten().filter_map(parse_limit);
    usage.is_object().then(|| Usage {
        context: tokens.and_then(|tokens| ContextUsage::new(tokens, window)),
        limits: limits.take(MAX_LIMITS).collect(),
    })
}

fn parse_limit(limit: &Value) -> Option<RateLimit> {
    let name = match limit["kind"].as_str()? {
        "five_hour" => "5-hour".to_owned(),
        "seven_day" => "weekly".to_owned(),
        "spend_limit" => "spending".to_owned(),
        other => inert_line(&other.replace('_', " "), MAX_NAME_CHARS),
    };
    let percent = limit["percentUsed"].as_f64().filter(|percent| *percent >= 0.0)?;
    Some(RateLimit { name, percent, resets_at: limit["resetsAt"].as_str().and_then(Time::parse) })
}
