//! What a bridge script says of its agent's context and rate limits.

use serde::Deserialize;

use crate::model::{ContextUsage, RateLimit, Usage, text::inert_line};

const MAX_LIMITS: usize = 8;
const MAX_NAME_CHARS: usize = 40;

#[derive(Deserialize)]
pub struct ScriptUsage {
    context: Option<ContextUsage>,
    #[serde(default)]
    limits: Vec<RateLimit>,
}

impl ScriptUsage {
    pub fn to_usage(&self) -> Usage {
        // An agent gives a window of 0 for a model that it does not know.
        let context = self.context.map(|it| ContextUsage { window: it.window.filter(|window| *window > 0), ..it });
        let shown = |limit: &RateLimit| RateLimit {
            name: inert_line(&limit.name, MAX_NAME_CHARS),
            percent: limit.percent.max(0.0),
            resets_at: limit.resets_at,
        };
        Usage { context, limits: self.limits.iter().take(MAX_LIMITS).map(shown).collect() }
    }
}
