//! What an agent's record shows to be running.

use crate::model::{Step, Task};

/// This counts only while the record's [`super::Activity`] is believed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunningWork {
    pub step: Option<Step>,
    /// The record says when the step was allowed. Otherwise its start may lie before a wait for approval.
    pub is_step_start_exact: bool,
    /// The subagents for which the turn waits.
    pub foreground_tasks: Vec<Task>,
    pub background_tasks: Vec<Task>,
}
