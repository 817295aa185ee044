//! Deciding when a watcher reads from herdr, and how much. This is pure: it touches no clock or socket.
//!
//! # Recovery
//! A failed read is retried with backoff, or at once on a hint. A broken event stream is renewed with its own backoff,
//! and the fallback reads continue meanwhile.

use std::time::Duration;

use tokio::time::Instant;

use super::process_probes::ProbeDepth;
use crate::platform::Backoff;

/// The session is read this often even without a hint, because no event announces a session id and hooks get lost.
const FALLBACK_INTERVAL: Duration = Duration::from_millis(1500);
const MAX_FALLBACK_INTERVAL: Duration = Duration::from_secs(3);
/// While the hook works, the fallback interval grows to this multiple of a read's duration, to spare a large session.
const FALLBACK_COST_FACTOR: u32 = 250;
/// The interval also grows after this long without activity: a new session id comes with a prompt or a new process.
const QUIET_AFTER: Duration = Duration::from_secs(5);
/// Statuses are polled only while someone is looking and no hook reports status changes.
const STATUS_POLL_INTERVAL: Duration = Duration::from_millis(150);
/// With many agents a poll is slow, so the poll interval grows to this multiple of a poll's duration.
const POLL_COST_FACTOR: u32 = 25;
const PLUGIN_CHECK_INTERVAL: Duration = Duration::from_secs(4);
/// How long after or before a status change its hook may arrive and still count.
const HOOK_WINDOW: Duration = Duration::from_secs(1);
const MIN_EVENT_SPACING: Duration = Duration::from_millis(20);
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(50);
const MAX_READ_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_SUBSCRIBE_RETRY_DELAY: Duration = Duration::from_secs(10);

/// Something that has happened and that affects the time of the next read.
#[derive(Clone, Copy, Debug)]
pub enum ScheduleInput {
    /// A read of the whole session has succeeded.
    Read {
        took: Duration,
        found_status_change: bool,
    },
    ReadFailed,
    /// Our plugin's hook ran.
    HookRan,
    /// The hook named no pane, or reading that pane alone did not suffice.
    HookNeedsRead,
    /// A caller is about to act on the row, and needs a fresh read.
    Confirm,
    /// An event that could mean a change.
    Event,
    Polled {
        took: Duration,
        found_change: bool,
    },
    TriedToSubscribe,
    StreamEnded,
    PluginChecked {
        is_enabled: bool,
    },
}

impl ScheduleInput {
    fn is_activity(self) -> bool {
        match self {
            Self::Read { found_status_change, .. } => found_status_change,
            Self::Polled { found_change, .. } => found_change,
            Self::PluginChecked { .. } | Self::TriedToSubscribe => false,
            _ => true,
        }
    }
}

pub struct ReadSchedule {
    /// When to read the whole session, and how many panes to probe then.
    pub read_at: Instant,
    pub depth: ProbeDepth,
    /// The earliest time to subscribe, if there is no stream.
    pub subscribe_at: Instant,
    pub plugin_check_at: Instant,
    poll_at: Instant,
    /// When the last read ended, and what it cost herdr. `None` while reads fail.
    last_read: Option<(Instant, Duration)>,
    /// When a hook, an event or a read last showed any activity.
    last_activity_at: Instant,
    read_retry: Backoff,
    subscribe_retry: Backoff,
    hook: HookHealth,
}

/// Whether status changes reach us without polling. This goes by results, because a registered hook may still not run.
#[derive(Default)]
struct HookHealth {
    is_registered: bool,
    ran_at: Option<Instant>,
    /// When a read found a change that no hook had announced.
    missed_at: Option<Instant>,
}

impl HookHealth {
    /// When the hook starts to count as broken: `long_ago` if there is no hook, and `None` if it has missed nothing.
    fn fails_at(&self, long_ago: Instant) -> Option<Instant> {
        if !self.is_registered && self.ran_at.is_none() {
            return Some(long_ago);
        }
        self.missed_at.map(|at| at + HOOK_WINDOW)
    }
}

impl ReadSchedule {
    pub fn new(now: Instant) -> Self {
        Self {
            read_at: now,
            depth: ProbeDepth::All,
            subscribe_at: now,
            plugin_check_at: now,
            poll_at: now,
            last_read: None,
            last_activity_at: now,
            read_retry: Backoff::new(FIRST_RETRY_DELAY, MAX_READ_RETRY_DELAY),
            subscribe_retry: Backoff::new(FIRST_RETRY_DELAY, MAX_SUBSCRIBE_RETRY_DELAY),
            hook: HookHealth::default(),
        }
    }

    /// When to compare the agents' statuses, if someone is looking then.
    pub fn poll_at(&self) -> Option<Instant> {
        self.last_read?;
        Some(self.hook.fails_at(self.poll_at)?.max(self.poll_at))
    }

    pub fn is_failing(&self) -> bool {
        self.last_read.is_none()
    }

    pub fn apply(&mut self, input: ScheduleInput, now: Instant) {
        // The pause before the next read is in proportion to what the last read cost herdr.
        let (last_read_end, cost) = self.last_read.unwrap_or((now, Duration::ZERO));
        if input.is_activity() {
            self.last_activity_at = now;
        }
        match input {
            ScheduleInput::Read { took, found_status_change } => self.after_read(took, found_status_change, now),
            ScheduleInput::ReadFailed => {
                self.last_read = None;
                self.read_at = now + self.read_retry.next_delay();
                self.depth = ProbeDepth::All;
                self.subscribe_at = now;
                self.subscribe_retry.reset();
            }
            ScheduleInput::HookRan => {
                self.hook.ran_at = Some(now);
                self.hook.missed_at = None;
            }
            ScheduleInput::HookNeedsRead => self.bring_forward(last_read_end + cost, ProbeDepth::Changed),
            ScheduleInput::Confirm => self.bring_forward(now, ProbeDepth::All),
            ScheduleInput::Event => {
                self.bring_forward(last_read_end + MIN_EVENT_SPACING.max(cost * 4), ProbeDepth::Changed)
            }
            ScheduleInput::Polled { took, found_change } => {
                self.poll_at = now
                    + (took * POLL_COST_FACTOR)
                        .clamp(STATUS_POLL_INTERVAL, STATUS_POLL_INTERVAL * 4)
                        .saturating_sub(took);
                if found_change {
                    self.bring_forward(now, ProbeDepth::Changed);
                }
            }
            ScheduleInput::TriedToSubscribe => self.subscribe_at = now + self.subscribe_retry.next_delay(),
            ScheduleInput::StreamEnded => {
                if now > self.subscribe_at + MAX_SUBSCRIBE_RETRY_DELAY {
                    self.subscribe_retry.reset();
                }
                self.apply(ScheduleInput::Event, now);
            }
            ScheduleInput::PluginChecked { is_enabled } => {
                // Changes that were missed before the plugin was enabled do not count against its hook.
                if is_enabled && !self.hook.is_registered {
                    self.hook.missed_at = None;
                }
                self.hook.is_registered = is_enabled;
                self.plugin_check_at = now + PLUGIN_CHECK_INTERVAL;
            }
        }
    }

    fn after_read(&mut self, took: Duration, found_status_change: bool, now: Instant) {
        if found_status_change && self.hook.ran_at.is_none_or(|at| now > at + HOOK_WINDOW) {
            self.hook.missed_at.get_or_insert(now);
        }
        let hook_works = self.hook.fails_at(now).is_none_or(|at| now < at);
        let is_quiet = now >= self.last_activity_at + QUIET_AFTER;
        let stretched = if is_quiet {
            MAX_FALLBACK_INTERVAL
        } else {
            (took * FALLBACK_COST_FACTOR).clamp(FALLBACK_INTERVAL, MAX_FALLBACK_INTERVAL)
        };
        self.read_at = now + if hook_works { stretched } else { FALLBACK_INTERVAL };
        self.depth = ProbeDepth::ChangedAndOldest;
        self.poll_at = now + STATUS_POLL_INTERVAL;
        // A read that was slow because herdr slept is no reason to wait as long again.
        self.last_read = Some((now, took.min(MIN_EVENT_SPACING * 2)));
        self.read_retry.reset();
    }

    /// The next read probes only as deeply as its trigger needs, but a pending request to probe all panes is kept.
    fn bring_forward(&mut self, at: Instant, depth: ProbeDepth) {
        self.read_at = self.read_at.min(at);
        if self.depth != ProbeDepth::All {
            self.depth = depth;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{ProbeDepth::*, ScheduleInput::*, *};

    const PLUGIN: ScheduleInput = PluginChecked { is_enabled: true };

    fn read(millis: u64) -> ScheduleInput {
        Read { took: Duration::from_millis(millis), found_status_change: false }
    }

    /// Applies each input at its time, in ms. Returns the schedule and the start time.
    async fn after(inputs: &[(u64, ScheduleInput)]) -> (ReadSchedule, Instant) {
        let zero = Instant::now();
        let mut schedule = ReadSchedule::new(zero);
        for (millis, input) in inputs {
            tokio::time::sleep_until(zero + Duration::from_millis(*millis)).await;
            schedule.apply(*input, Instant::now());
        }
        (schedule, zero)
    }

    #[tokio::test(start_paused = true)]
    async fn the_next_read_follows_from_what_has_happened() {
        let changed = Polled { took: Duration::ZERO, found_change: true };
        let failed = (0, ReadFailed);
        type Case<'a> = (&'a str, &'a [(u64, ScheduleInput)], u128, ProbeDepth);
        let cases: &[Case] = &[
            ("the first", &[], 0, All),
            ("the backstop", &[(0, read(8))], 1500, ChangedAndOldest),
            ("stretched under a hook", &[(0, PLUGIN), (0, read(8))], 2000, ChangedAndOldest),
            ("but only to double", &[(0, PLUGIN), (0, read(90))], 3000, ChangedAndOldest),
            ("and in a calm", &[(0, PLUGIN), (5000, read(1))], 8000, ChangedAndOldest),
            ("which a hook ends", &[(0, PLUGIN), (4000, HookRan), (5000, read(1))], 6500, ChangedAndOldest),
            ("and which needs one", &[(5000, read(1))], 6500, ChangedAndOldest),
            ("a hook that one pane settled", &[(0, read(1)), (5, HookRan)], 1500, ChangedAndOldest),
            ("one that it did not", &[(0, read(7)), (2, HookNeedsRead)], 7, Changed),
            ("events are spaced", &[(0, read(1)), (1, Event), (2, Event)], 20, Changed),
            ("more after a costly read", &[(0, read(30)), (1, Event)], 120, Changed),
            ("not by herdr's sleep", &[(0, read(105)), (1, Event)], 160, Changed),
            ("the end of the stream", &[(0, read(1)), (1, StreamEnded)], 20, Changed),
            ("a confirmation is whole", &[(0, read(30)), (3, Confirm), (4, Event)], 3, All),
            ("a poll that finds a change", &[(0, read(1)), (150, changed)], 150, Changed),
            ("failures back off", &[failed; 3], 200, All),
            ("up to a limit", &[failed; 9], 1000, All),
            ("and afresh after a success", &[failed, failed, (0, read(1)), failed], 50, All),
            ("a hook cuts that short", &[failed, (10, HookNeedsRead)], 10, All),
        ];
        for (name, inputs, millis, depth) in cases {
            let (schedule, zero) = after(inputs).await;
            assert_eq!(((schedule.read_at - zero).as_millis(), schedule.depth), (*millis, *depth), "{name}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn statuses_are_polled_only_while_the_hook_does_not_work() {
        let change = Read { took: Duration::ZERO, found_status_change: true };
        let slow_poll = Polled { took: Duration::from_millis(10), found_change: false };
        type Case<'a> = (&'a str, &'a [(u64, ScheduleInput)], Option<u128>);
        let cases: &[Case] = &[
            ("no plugin", &[(0, read(1))], Some(150)),
            ("a slow poll", &[(0, read(1)), (160, slow_poll)], Some(400)),
            ("herdr is down", &[(0, read(1)), (5, ReadFailed)], None),
            ("a plugin", &[(0, read(1)), (0, PLUGIN)], None),
            ("an announced change", &[(0, HookRan), (900, change)], None),
            ("a missed one", &[(0, PLUGIN), (900, change)], Some(1900)),
            ("whose hook comes late", &[(0, PLUGIN), (900, change), (950, HookRan)], None),
            ("one from before the plugin", &[(0, change), (5, PLUGIN)], None),
        ];
        for (name, inputs, millis) in cases {
            let (schedule, zero) = after(inputs).await;
            assert_eq!(schedule.poll_at().map(|at| (at - zero).as_millis()), *millis, "{name}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_stream_that_keeps_breaking_is_renewed_ever_more_slowly() {
        let tried = (0, TriedToSubscribe);
        let cases: &[(&[(u64, ScheduleInput)], u128)] = &[
            (&[tried, (0, StreamEnded), tried], 100),
            (&[tried; 12], 10_000),
            (&[tried, tried, (20_000, StreamEnded), (20_000, TriedToSubscribe)], 20_050),
            (&[tried, tried, (7, ReadFailed)], 7),
        ];
        for (inputs, millis) in cases {
            let (schedule, zero) = after(inputs).await;
            assert_eq!((schedule.subscribe_at - zero).as_millis(), *millis, "{inputs:?}");
        }
    }
}
