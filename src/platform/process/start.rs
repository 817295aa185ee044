//! What tells a process from a later one with the same pid.

use crate::model::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Process {
    /// Rounded down to a second, except on Linux.
    pub started: Time,
    /// Linux's start time in ticks since boot, which no change of the clock moves.
    pub start_ticks: Option<u64>,
    /// Suspended, as by Ctrl-Z.
    pub is_stopped: bool,
}
