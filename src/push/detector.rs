//! Detecting what deserves a notification, by comparing each listing with the last. This reads no clock.

use std::{collections::HashMap, time::Duration};

use uuid::Uuid;

use super::{
    failed_agents::FailedAgents,
    notification::{Notification, request_tag, wait_tag},
};
use crate::{
    config::DeviceSettings,
    model::{Availability, Conversation, LastTurn, Listing, Request, RequestKind, Status, Time, TurnOutcome},
};

/// A bridge and a file date the end of one turn a little differently.
const TURN_END_TOLERANCE: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub struct DetectedNotifications {
    /// The requests that have waited long enough. Each is repeated in every result for as long as it waits.
    pub waiting: Vec<Notification>,
    /// Events that are reported only once, such as a turn's end.
    pub events: Vec<Notification>,
    /// The wait tags of the conversations that are no longer blocked.
    pub cleared_tags: Vec<String>,
}

struct ConversationTracker {
    /// When each open request was first seen, by its tag.
    request_seen_at: HashMap<String, Time>,
    may_be_waiting: bool,
    busy_since: Option<Time>,
    /// A turn that ended before this time causes no notification.
    first_seen: Time,
    last_turn: Option<LastTurn>,
}

#[derive(Default)]
pub struct NotificationDetector {
    trackers: HashMap<Uuid, ConversationTracker>,
    failed_agents: FailedAgents,
}

impl NotificationDetector {
    pub fn detect(&mut self, listing: &Listing, settings: &DeviceSettings, now: Time) -> DetectedNotifications {
        let mut detected = DetectedNotifications::default();
        let mut before = std::mem::take(&mut self.trackers);
        for row in &listing.conversations {
            let Some(mut tracker) = before.remove(&row.id).or_else(|| ConversationTracker::begin(row, now)) else {
                continue;
            };
            if row.availability == Availability::Live && row.status != Status::Unknown {
                tracker.track_requests(row, settings.push_after.0, now, &mut detected);
                detected.events.extend(tracker.track_turns(row, settings.long_turn.0, now));
            }
            if !row.is_ended() {
                self.trackers.insert(row.id, tracker);
            }
        }
        detected.events.extend(self.failed_agents.detect(listing, now));
        detected
    }
}

impl ConversationTracker {
    fn begin(row: &Conversation, now: Time) -> Option<Self> {
        (!row.is_ended()).then(|| Self {
            request_seen_at: HashMap::new(),
            may_be_waiting: true,
            busy_since: None,
            first_seen: now,
            last_turn: row.last_turn.clone(),
        })
    }

    fn track_requests(
        &mut self,
        row: &Conversation,
        push_after: Duration,
        now: Time,
        detected: &mut DetectedNotifications,
    ) {
        let before = std::mem::take(&mut self.request_seen_at);
        let is_blocked = row.status == Status::Blocked;
        let is_waiting = row.needs_person();
        if self.may_be_waiting && !is_waiting {
            detected.cleared_tags.push(wait_tag(row.id));
        }
        self.may_be_waiting = is_waiting;
        let mut requests = row.shown_requests();
        if is_blocked && requests.is_empty() {
            // herdr has seen a dialog, of which nothing more is known.
            requests.push(Request { kind: RequestKind::Question, ..Request::default() });
        }
        for request in requests {
            let tag = request_tag(row, &request);
            let since = before.get(&tag).copied().unwrap_or(now);
            self.request_seen_at.insert(tag, since);
            if now.since(since) >= push_after {
                detected.waiting.push(Notification::for_request(row, &request));
            }
        }
    }

    fn track_turns(&mut self, row: &Conversation, long_turn: Duration, now: Time) -> Option<Notification> {
        let notification = self.detect_turn_end(row, long_turn);
        if row.turn.is_some() || matches!(row.status, Status::Working | Status::Blocked) {
            // One turn may follow another with no change of status.
            let earliest = self.last_end().unwrap_or_default();
            self.busy_since.get_or_insert(row.status_changed_at.max(earliest).min(now));
        } else if self.busy_since.is_some() && now.since(row.status_changed_at) > TURN_END_TOLERANCE {
            self.busy_since = None;
        }
        notification
    }

    fn last_end(&self) -> Option<Time> {
        self.last_turn.as_ref()?.ended_at
    }

    fn detect_turn_end(&mut self, row: &Conversation, long_turn: Duration) -> Option<Notification> {
        let turn = row.last_turn.as_ref()?;
        let ended_at = turn.ended_at.filter(|at| *at > self.last_end().unwrap_or(self.first_seen))?;
        if self.last_turn.replace(turn.clone()).is_some_and(|before| is_same_end(&before, turn)) {
            return None;
        }
        let length = self.busy_since.take().map(|since| ended_at.since(since));
        let should_notify = match turn.outcome {
            TurnOutcome::Completed => length.is_some_and(|length| length >= long_turn),
            TurnOutcome::Failed => true,
            // Whoever interrupted the turn already knows that it has ended.
            TurnOutcome::Interrupted => false,
        };
        should_notify.then(|| Notification::for_turn(row, turn))
    }
}

fn is_same_end(before: &LastTurn, after: &LastTurn) -> bool {
    let is_close =
        before.ended_at.zip(after.ended_at).is_some_and(|(before, after)| after.since(before) < TURN_END_TOLERANCE);
    let has_other_prompt = before.prompt_id.as_ref().zip(after.prompt_id.as_ref()).is_some_and(|(a, b)| a != b);
    is_close && before.outcome == after.outcome && !has_other_prompt
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Time {
        Time::default().shifted(1_000_000 + seconds * 1000)
    }

    fn row(status: Status, since: i64) -> Conversation {
        Conversation { status, status_changed_at: at(since), availability: Availability::Live, ..Default::default() }
    }

    fn after(outcome: TurnOutcome, ended: i64, row: Conversation) -> Conversation {
        let last_turn = Some(LastTurn { outcome, error: None, ended_at: Some(at(ended)), prompt_id: None });
        Conversation { last_turn, ..row }
    }

    fn stale(mut row: Conversation) -> Conversation {
        row.lose_contact(Availability::Stale, at(0));
        row
    }

    /// The seconds at which a notification was detected.
    fn notification_times(timeline: Vec<(i64, Conversation)>) -> Vec<i64> {
        let mut detector = NotificationDetector::default();
        let mut times = Vec::new();
        for (seconds, row) in timeline {
            let listing = Listing { conversations: vec![row.into()], ..Listing::default() };
            let detected = detector.detect(&listing, &DeviceSettings::default(), at(seconds));
            times.extend(detected.waiting.iter().chain(&detected.events).map(|_| seconds));
        }
        times
    }

    #[test]
    fn each_request_waits_ten_seconds_of_its_own() {
        let asks = |id: &str| Conversation {
            requests: vec![Request { id: id.into(), ..Request::default() }],
            ..row(Status::Blocked, 0)
        };
        let timeline = [(0, "a"), (9, "a"), (10, "a"), (11, "b"), (20, "b"), (21, "b")];
        assert_eq!(notification_times(timeline.map(|(seconds, id)| (seconds, asks(id))).into()), [10, 21]);
        assert!(notification_times(vec![(0, asks("a")), (30, stale(asks("a")))]).is_empty());
    }

    #[test]
    fn a_question_that_does_not_block_is_notified_and_then_cleared() {
        let question = Request { id: "a".into(), blocking: false, ..Request::default() };
        let asks = Conversation { requests: vec![question], ..row(Status::Working, 0) };
        let mut detector = NotificationDetector::default();
        let mut counts = |seconds, row: Conversation| {
            let listing = Listing { conversations: vec![row.into()], ..Listing::default() };
            let detected = detector.detect(&listing, &DeviceSettings::default(), at(seconds));
            (detected.waiting.len(), detected.cleared_tags.len())
        };
        assert_eq!(counts(0, asks.clone()), (0, 0));
        assert_eq!(counts(10, asks), (1, 0));
        assert_eq!(counts(11, row(Status::Working, 0)), (0, 1));
    }

    #[test]
    fn only_a_long_or_failed_turn_is_notified() {
        use TurnOutcome::{Completed, Failed, Interrupted};
        for (outcome, length, count) in [(Completed, 59, 0), (Completed, 60, 1), (Failed, 3, 1), (Interrupted, 90, 0)] {
            let idle = after(outcome, length, row(Status::Idle, length));
            let timeline = vec![(0, row(Status::Working, 0)), (length, idle.clone()), (length + 1, idle)];
            assert_eq!(notification_times(timeline).len(), count, "{outcome} after {length} s");
        }
    }

    #[test]
    fn an_end_is_not_notified_after_a_restart_a_reconnect_or_a_second_report() {
        let failed = |ended| after(TurnOutcome::Failed, ended, row(Status::Idle, ended));
        assert!(notification_times(vec![(100, failed(90)), (101, failed(90))]).is_empty());
        assert!(notification_times(vec![(100, row(Status::Idle, 0)), (101, failed(90))]).is_empty());
        let timeline =
            vec![(0, row(Status::Working, 0)), (5, failed(5)), (6, failed(6)), (7, stale(failed(6))), (9, failed(6))];
        assert_eq!(notification_times(timeline), [5]);
    }

    #[test]
    fn a_failure_just_after_another_turns_end_is_notified() {
        let ended = |outcome, at| (at, after(outcome, at, row(Status::Idle, at)));
        assert_eq!(notification_times(vec![ended(TurnOutcome::Completed, 0), ended(TurnOutcome::Failed, 1)]), [1]);
    }

    #[test]
    fn a_short_turn_that_follows_a_long_one_at_once_is_short() {
        let working = row(Status::Working, 0);
        let timeline = vec![
            (0, working.clone()),
            (70, after(TurnOutcome::Completed, 70, working)),
            (80, after(TurnOutcome::Completed, 80, row(Status::Idle, 80))),
        ];
        assert_eq!(notification_times(timeline), [70]);
    }
}
