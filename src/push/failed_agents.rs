//! Detecting managed agents that have failed. Nobody may be watching when a queued one gets its turn to start.

use std::collections::HashSet;

use uuid::Uuid;

use super::notification::Notification;
use crate::model::{ExitReason, Listing, Time};

#[derive(Default)]
pub struct FailedAgents {
    /// The time of the first listing. What had failed by then causes no notification.
    watched_since: Option<Time>,
    reported: HashSet<Uuid>,
}

impl FailedAgents {
    pub fn detect(&mut self, listing: &Listing, now: Time) -> Vec<Notification> {
        let since = *self.watched_since.get_or_insert(now);
        let mut notifications = Vec::new();
        for row in &listing.conversations {
            let has_failed = row.exit_reason == Some(ExitReason::Failed) && row.is_ended();
            if has_failed && row.status_changed_at > since && self.reported.insert(row.id) {
                notifications.push(Notification::for_failed_agent(row));
            }
        }
        notifications
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Conversation, Status};

    #[test]
    fn only_a_new_failure_is_notified_and_only_once() {
        let at = |seconds: i64| Time::default().shifted(seconds * 1000);
        let ended = |reason, seconds| Conversation {
            id: Uuid::new_v4(),
            status: Status::Ended,
            status_changed_at: at(seconds),
            exit_reason: Some(reason),
            ..Conversation::default()
        };
        let rows = [ended(ExitReason::Failed, 5), ended(ExitReason::Canceled, 20), ended(ExitReason::Failed, 20)];
        let new_failure = rows[2].id;
        let listing = Listing { conversations: rows.map(Into::into).into(), ..Listing::default() };
        let mut failed = FailedAgents::default();
        failed.detect(&Listing::default(), at(10));
        let notified: Vec<_> = failed.detect(&listing, at(21)).iter().map(|it| it.conversation_id).collect();
        assert_eq!(notified, [Some(new_failure)]);
        assert!(failed.detect(&listing, at(22)).is_empty());
    }
}
