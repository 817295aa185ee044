//! The agents that run from the demo's start, and what each does first.

use super::{
    review_script::{self, CORRECTION, DISCOUNT_CODES},
    script::{ANNOUNCEMENT, FIX, MIGRATION, SUITES, TurnScript},
};

pub struct OpeningTask {
    pub project: &'static str,
    pub prompt: &'static str,
    pub script: &'static TurnScript,
    /// What the agent does on any later prompt. An agent that has none repeats its task after each idle period.
    pub follow_up: Option<&'static TurnScript>,
    pub context_percent: u64,
    /// How much of its 5-hour limit is spent, if it has one.
    pub limit_percent: Option<f64>,
}

const fn repeated(
    project: &'static str,
    prompt: &'static str,
    script: &'static TurnScript,
    context_percent: u64,
) -> OpeningTask {
    OpeningTask { project, prompt, script, follow_up: None, context_percent, limit_percent: None }
}

pub const OPENING_TASKS: [OpeningTask; 5] = [
    repeated("api", "Add an index to the orders table", &MIGRATION, 23),
    repeated("shop", "Fix the rounding of the cart's total", &FIX, 41),
    repeated("site", "Draft the release announcement", &ANNOUNCEMENT, 12),
    OpeningTask { limit_percent: Some(64.0), ..repeated("engine", "Run the slow test suites", &SUITES, 57) },
    OpeningTask {
        project: review_script::PROJECT,
        prompt: "Let an invoice take a discount code",
        script: &DISCOUNT_CODES,
        follow_up: Some(&CORRECTION),
        context_percent: 90,
        limit_percent: None,
    },
];
