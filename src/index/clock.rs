//! The current time, as it is passed to the pure steps.

use std::time::Duration;

use crate::model::Time;

/// The time on two clocks, because the wall clock can jump and the steady one stops during a suspend.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClockReading {
    pub wall: Time,
    /// Since the sidecar started.
    pub steady: Duration,
}
