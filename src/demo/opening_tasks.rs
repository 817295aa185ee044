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
}

const fn repeated(project: &'static str, prompt: &'static str, script: &'static TurnScript) -> OpeningTask {
    OpeningTask { project, prompt, script, follow_up: None }
}

pub const OPENING_TASKS: [OpeningTask; 5] = [
    repeated("api", "Add an index to the orders table", &MIGRATION),
    repeated("shop", "Fix the rounding of the cart's total", &FIX),
    repeated("site", "Draft the release announcement", &ANNOUNCEMENT),
    repeated("engine", "Run the slow test suites", &SUITES),
    OpeningTask {
        project: review_script::PROJECT,
        prompt: "Let an invoice take a discount code",
        script: &DISCOUNT_CODES,
        follow_up: Some(&CORRECTION),
    },
];
