//! How full an agent's context is, and how much of its rate limits it has spent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Time;

/// The agent's own figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Null where the agent gives no figure, as just after a compaction.
    pub context: Option<ContextUsage>,
    /// The one that binds comes first. A limit is dropped at its reset time.
    pub limits: Vec<RateLimit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ContextUsage {
    pub tokens: u64,
    /// How many tokens fit. Null where the agent does not say.
    pub window: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RateLimit {
    /// Such as `5-hour` or `weekly`.
    pub name: String,
    /// How much of it is spent.
    pub percent: f64,
    pub resets_at: Option<Time>,
}

impl Usage {
    /// Drops the limits that have reset, and puts the one that binds first. Returns `None` if no figure is left.
    pub fn current(mut self, now: Time) -> Option<Self> {
        self.limits.retain(|limit| limit.resets_at.is_none_or(|reset| reset > now));
        // Of two limits that are spent, the agent cannot go on before the later one resets.
        let spent_share = |limit: &RateLimit| limit.percent.min(100.0);
        self.limits.sort_by(|a, b| spent_share(b).total_cmp(&spent_share(a)).then(b.resets_at.cmp(&a.resets_at)));
        (self.context.is_some() || !self.limits.is_empty()).then_some(self)
    }

    pub fn binding_limit(&self) -> Option<&RateLimit> {
        self.limits.first()
    }
}

impl RateLimit {
    pub fn is_spent(&self) -> bool {
        self.percent >= 100.0
    }
}
