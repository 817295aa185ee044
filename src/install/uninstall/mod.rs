//! Removing all that we added. Each step is safe to repeat, and one that fails does not stop the others.

mod managed_session;
mod own_files;
mod plan;
mod step;
mod worktrees;

use serde::Serialize;

pub use self::plan::Plan;
use crate::client::SidecarLauncher;

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Planned,
    Done,
    Failed,
    /// The step waits until all the others have succeeded.
    Skipped,
}

#[derive(PartialEq, Serialize)]
pub struct StepReport {
    pub name: &'static str,
    pub outcome: Outcome,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Plan {
    pub fn describe(&self, launcher: &SidecarLauncher) -> Vec<StepReport> {
        let describe = |step: &step::Step| {
            let (name, detail) = step.describe(&launcher.dirs);
            StepReport { name, outcome: Outcome::Planned, detail, error: None }
        };
        self.steps.iter().map(describe).collect()
    }

    pub async fn run(&self, launcher: &SidecarLauncher) -> Vec<StepReport> {
        let mut reports = self.describe(launcher);
        let mut has_failed = false;
        for (step, report) in self.steps.iter().zip(&mut reports) {
            if has_failed && step.removes_what_a_repeat_needs() {
                report.outcome = Outcome::Skipped;
                continue;
            }
            report.error = step.run(launcher).await.err().map(|error| error.message);
            report.outcome = if report.error.is_some() { Outcome::Failed } else { Outcome::Done };
            has_failed |= report.error.is_some();
        }
        reports
    }
}
