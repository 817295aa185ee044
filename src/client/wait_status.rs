//! Waiting for conversations to reach a status.

use std::{collections::HashMap, sync::Arc, time::Duration};

use uuid::Uuid;

use super::feed::LiveListing;
use crate::{
    agents,
    model::{Conversation, Phase, Status, Time},
};

/// A dialog that follows a turn is drawn, and read off the screen, within this time of the turn's end.
const DIALOG_DELAY: Duration = Duration::from_millis(800);

/// A managed agent is idle for a moment before its first prompt is sent.
fn awaits_first_prompt(row: &Conversation) -> bool {
    row.status == Status::Idle && row.phase == Some(Phase::Starting)
}

/// For how much longer an idle row may still prove to be at a dialog that follows its turn, such as an offer to carry
/// out its plan.
fn time_until_surely_idle(row: &Conversation, now: Time) -> Option<Duration> {
    let has_such_dialogs = agents::find(&row.provider).screen.as_ref()?.has_unreported_dialogs;
    // A peer's clock may be ahead, which must not prolong the wait.
    let ended_at = Some(row.active_at()).filter(|ended_at| *ended_at <= now)?;
    DIALOG_DELAY.checked_sub(now.since(ended_at)).filter(|_| has_such_dialogs && row.status == Status::Idle)
}

/// An agent is idle for a moment before its first prompt and before some dialogs, and that does not count.
fn is_status_sure(row: &Conversation, now: Time) -> bool {
    !awaits_first_prompt(row) && time_until_surely_idle(row, now).is_none()
}

fn is_settled(row: &Conversation, now: Time) -> bool {
    let has_stopped = matches!(row.status, Status::Idle | Status::Blocked | Status::Ended);
    has_stopped && !row.is_idle_with_background_work() && is_status_sure(row, now)
}

impl LiveListing {
    /// Waits until all rows are settled at once, or each has had the status `until`. Keeps `rows` up to date meanwhile.
    /// `on_pending` is given each row that is still waited for, whenever anything changes.
    pub async fn wait_for_all(
        &mut self,
        rows: &mut [Arc<Conversation>],
        until: Option<Status>,
        mut on_pending: impl FnMut(&Conversation),
    ) {
        let mut has_reached = vec![false; rows.len()];
        loop {
            let now = Time::now();
            for (row, has_reached) in rows.iter_mut().zip(&mut has_reached) {
                // A status that was asked for may be brief, so reaching it once is enough.
                if until.is_some() && *has_reached {
                    continue;
                }
                *has_reached = false;
                if let Some(current) = self.listing.get(row.id) {
                    *has_reached = match until {
                        Some(wanted) => {
                            (current.status == wanted && is_status_sure(current, now)) || current.is_ended()
                        }
                        None => is_settled(current, now),
                    };
                    *row = current.clone();
                    if !*has_reached {
                        on_pending(row);
                    }
                }
            }
            if has_reached.iter().all(|has_reached| *has_reached) {
                return;
            }
            self.changed_or_surely_idle(now).await;
        }
    }

    /// Returns when a row changes, or when one that was in doubt at `now` has stayed idle for long enough.
    async fn changed_or_surely_idle(&mut self, now: Time) {
        match self.listing.conversations.iter().filter_map(|row| time_until_surely_idle(row, now)).min() {
            Some(left) => drop(tokio::time::timeout(left, self.changed()).await),
            None => self.changed().await,
        }
    }

    /// Waits until a row is blocked, or has become idle or ended. Conversations that begin meanwhile count too.
    pub async fn wait_for_any(&mut self, is_watched: impl Fn(&Conversation) -> bool) -> Vec<Arc<Conversation>> {
        let mut last_known: HashMap<Uuid, Arc<Conversation>> = HashMap::new();
        loop {
            let now = Time::now();
            let mut ready = Vec::new();
            let is_known = |row: &&Arc<Conversation>| row.status != Status::Unknown && is_status_sure(row, now);
            for row in self.listing.conversations.iter().filter(is_known) {
                // An ended row has lost the pane by which it may have been chosen.
                if !is_watched(row) && !last_known.contains_key(&row.id) {
                    continue;
                }
                let before = last_known.insert(row.id, row.clone());
                if needs_attention(row, before.as_deref()) {
                    ready.push(row.clone());
                }
            }
            if !ready.is_empty() {
                return ready;
            }
            self.changed_or_surely_idle(now).await;
        }
    }
}

fn needs_attention(row: &Conversation, before: Option<&Conversation>) -> bool {
    match (row.status, before) {
        (Status::Blocked, _) => true,
        (Status::Idle, _) if row.background_work => false,
        // A quick turn may never show as `working`, and then only `last_turn` changes.
        (Status::Idle, Some(before)) => {
            let had_work = before.status == Status::Working || before.background_work;
            had_work || (row.last_turn.is_some() && row.last_turn != before.last_turn)
        }
        (Status::Ended, Some(before)) => !before.is_ended(),
        _ => false,
    }
}
