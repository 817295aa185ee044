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

impl ContextUsage {
    /// Returns `None` for no tokens, which agents write for a call that failed.
    pub fn new(tokens: u64, window: Option<u64>) -> Option<Self> {
        (tokens > 0).then_some(Self { tokens, window: window.filter(|window| *window > 0) })
    }

    /// Returns `None` without a window.
    pub fn percent(self) -> Option<f64> {
        self.window.filter(|window| *window > 0).map(|window| self.tokens as f64 * 100.0 / window as f64)
    }
}

impl RateLimit {
    /// Some windows are reported a minute short, such as 299 minutes.
    pub fn name_of_window(minutes: u64) -> String {
        let hours = minutes.div_ceil(60);
        match hours {
            _ if minutes == 0 || !matches!(minutes % 60, 0 | 59) => format!("{minutes}-minute"),
            168 => "weekly".to_owned(),
            _ if hours.is_multiple_of(24) => format!("{}-day", hours / 24),
            _ => format!("{hours}-hour"),
        }
    }

    pub fn is_spent(&self) -> bool {
        self.percent >= 100.0
    }
}
