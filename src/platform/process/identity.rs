//! What tells one process from another.

use crate::model::Time;

/// A live process. Its start time tells it from a later process with the same pid.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Process {
    /// Rounded down to a second, except on Linux.
    pub started: Time,
    /// Linux's start time in ticks since boot, which no change of the clock moves.
    pub start_ticks: Option<u64>,
    /// Suspended, as by Ctrl-Z.
    pub is_stopped: bool,
}
