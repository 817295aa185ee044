//! Queued prompts that wait for a time, and holding them when a prompt is typed at the terminal meanwhile.

use std::time::Duration;

use uuid::Uuid;

use super::{controller::Controller, preconditions::invalid_request};
use crate::{
    model::{
        CommandId, Conversation, DEFAULT_PAGE_ENTRIES, Entry, GapKind, MAX_PAGE_ENTRIES, PromptMark, Reason, Result,
        Status, Time, When,
    },
    store::{ActRecord, Schedule},
};

/// This leaves room for a weekly limit that has only just begun.
const MAX_WAIT_DAYS: u64 = 8;
/// A time this far in the past counts as now, since the call takes a while and the caller's clock may differ.
const PAST_TOLERANCE: Duration = Duration::from_secs(60);
/// An agent may write a prompt to its transcript this long after it was given.
const WRITE_DELAY: Duration = Duration::from_secs(10);
/// A command never appears in the transcript, so the list of our own prompts needs a limit.
const MAX_OWN_PROMPTS: usize = 32;
/// The cursor is saved after this many entries, so that a long turn is neither read again nor saved on every change.
const SAVE_AFTER_ENTRIES: usize = 50;
const TYPING_NOTE: &str = "it is held, because a prompt was typed at the terminal after it was queued";
const UNREADABLE_NOTE: &str = "it waits until the transcript can be read, to see whether a prompt has been typed";

pub(super) fn check_time(time: Time, when: When, now: Time) -> Result<()> {
    if when == When::Steer {
        return Err(invalid_request(
            "steer_later",
            "a prompt that waits for a time cannot steer; leave out one of them",
        ));
    }
    if now.since(time) > PAST_TOLERANCE {
        let message = format!("{} has passed; give a later time, or none to send now", time.to_local());
        return Err(invalid_request("time_passed", message));
    }
    if time.since(now) > Duration::from_hours(24 * MAX_WAIT_DAYS) {
        let message = format!("{} is more than {MAX_WAIT_DAYS} days away; give an earlier time", time.to_local());
        return Err(invalid_request("time_too_far", message));
    }
    Ok(())
}

impl Controller {
    pub(super) async fn new_schedule(&self, row: &Conversation, not_before: Time) -> Schedule {
        let page = self.read_transcript(row.id, Some(DEFAULT_PAGE_ENTRIES), None).await;
        let mut own_prompts = self.recent_steering.of_running_turn(row);
        own_prompts.retain(|(_, mark)| !page.iter().flat_map(|page| &page.entries).any(|entry| mark.fits(entry)));
        Schedule {
            not_before,
            own_prompts,
            cursor: page.map(|page| page.after),
            checked_until: Time::now(),
            was_busy: row.status != Status::Idle,
            turn: row.turn.as_ref().map(|turn| turn.id.clone()),
            ..Schedule::default()
        }
    }

    /// Tells the row's scheduled prompts that we are about to send this prompt, so that it does not hold them.
    pub(super) async fn expect_own_prompt(&self, row: &Conversation, id: &CommandId, mark: PromptMark) {
        self.recent_steering.add(row, id, &mark);
        let add = |own: &mut Vec<(CommandId, PromptMark)>| {
            own.retain(|(other, _)| other != id);
            own.push((id.clone(), mark.clone()));
            own.drain(..own.len().saturating_sub(MAX_OWN_PROMPTS));
        };
        self.change_own_prompts(row, id, add).await;
    }

    /// Undoes [`Self::expect_own_prompt`] for a prompt that did not go, since someone may now type the same words.
    pub(super) async fn forget_own_prompt(&self, row: &Conversation, id: &CommandId) {
        self.recent_steering.remove(id);
        self.change_own_prompts(row, id, |own| own.retain(|(other, _)| other != id)).await;
    }

    async fn change_own_prompts(
        &self,
        row: &Conversation,
        id: &CommandId,
        change: impl Fn(&mut Vec<(CommandId, PromptMark)>),
    ) {
        for record in self.queue_of(row).iter().filter(|record| record.id() != id) {
            let Some(before) = record.schedule().filter(|schedule| !schedule.is_held_by_typing) else { continue };
            let mut after = before.clone();
            change(&mut after.own_prompts);
            if after != *before {
                self.update_queued(record.id(), move |record| save_schedule(record, after)).await;
            }
        }
    }

    /// Holds each scheduled prompt if someone has typed a prompt since it was queued. Returns the ids of those that
    /// must wait, because the transcript cannot be read to find out.
    /// The caller holds the row's prompt lock.
    pub(super) async fn hold_after_typing(&self, row: &Conversation) -> Vec<CommandId> {
        let mut unchecked = Vec::new();
        for record in self.queue_of(row) {
            let Some(before) = record.schedule().filter(|schedule| !schedule.is_held_by_typing) else { continue };
            match self.check_schedule(row, before.clone()).await {
                Some(after) if after == *before => {}
                Some(after) => self.update_queued(record.id(), move |record| save_schedule(record, after)).await,
                None => {
                    unchecked.push(record.id().clone());
                    if before.not_before <= Time::now() && record.receipt.note.as_deref() != Some(UNREADABLE_NOTE) {
                        let explain = |record: &mut ActRecord| record.receipt.note = Some(UNREADABLE_NOTE.to_owned());
                        self.update_queued(record.id(), explain).await;
                    }
                }
            }
        }
        unchecked
    }

    /// Returns the schedule as it should now be stored, or `None` if the transcript that it had cannot be read.
    async fn check_schedule(&self, row: &Conversation, mut schedule: Schedule) -> Option<Schedule> {
        if self.follow_cursor(row.id, &mut schedule).await.is_some() {
            return Some(schedule);
        }
        let Some(page) = self.read_transcript(row.id, Some(MAX_PAGE_ENTRIES), None).await else {
            schedule.is_held_by_typing = shows_other_turn(row, &schedule);
            // A transcript that is only late will have our prompts, which must still be known then.
            if row.views.transcript.reason != Some(Reason::NotFound) {
                follow_status(row.status, &mut schedule);
            }
            return schedule.cursor.is_none().then_some(schedule);
        };
        // The transcript is new or has been rewritten, so only the times say which entries came later.
        let is_later = |entry: &&Entry| entry.at.is_none_or(|at| at > schedule.checked_until);
        let later: Vec<Entry> = page.entries.iter().filter(is_later).cloned().collect();
        let may_hide_prompt = page.has_gap(GapKind::OlderEntries) && later.len() == page.entries.len();
        detect_typed_prompt(&later, &mut schedule);
        schedule.is_held_by_typing |= may_hide_prompt;
        schedule.cursor = Some(page.after);
        Some(schedule)
    }

    /// Reads from the schedule's cursor to the end. Returns `None` if it has no cursor that works.
    async fn follow_cursor(&self, id: Uuid, schedule: &mut Schedule) -> Option<()> {
        let mut cursor = schedule.cursor.clone()?;
        while !schedule.is_held_by_typing {
            let page = self.read_transcript(id, Some(MAX_PAGE_ENTRIES), Some(cursor.clone())).await?;
            detect_typed_prompt(&page.entries, schedule);
            if page.entries.len() >= SAVE_AFTER_ENTRIES || page.entries.iter().any(Entry::is_prompt) {
                schedule.cursor = Some(page.after.clone());
            }
            if page.after == cursor {
                break;
            }
            cursor = page.after;
        }
        Some(())
    }
}

/// Changes nothing if someone has asked meanwhile to send the prompt now.
fn save_schedule(record: &mut ActRecord, schedule: Schedule) {
    let Some(stored) = record.schedule_mut() else { return };
    *stored = schedule;
    if let Some(entry) = record.queue_entry_mut().filter(|entry| entry.is_held_by_typing()) {
        entry.is_held = true;
        record.receipt.note = Some(TYPING_NOTE.to_owned());
    }
}

/// Each prompt that we have sent accounts for one prompt in the transcript. Any other was typed.
fn detect_typed_prompt(entries: &[Entry], schedule: &mut Schedule) {
    let until = schedule.checked_until;
    for entry in entries.iter().filter(|entry| entry.is_prompt()) {
        let came_before = entry.at.is_some_and(|at| at < until && until.since(at) < WRITE_DELAY);
        match schedule.own_prompts.iter().position(|(_, mark)| mark.fits(entry)) {
            Some(own) => {
                schedule.own_prompts.remove(own);
                schedule.checked_until = until.max(entry.at.unwrap_or(until));
            }
            None => schedule.is_held_by_typing |= !came_before,
        }
    }
}

/// For an agent without a transcript: whether its row shows a turn that is neither ours nor the one that was running.
fn shows_other_turn(row: &Conversation, schedule: &Schedule) -> bool {
    if let Some(turn) = &row.turn {
        return turn.external && schedule.turn.as_ref() != Some(&turn.id);
    }
    let ended_at = row.last_turn.as_ref().and_then(|turn| turn.ended_at);
    let has_worked = row.status == Status::Working || ended_at.is_some_and(|at| at > schedule.checked_until);
    has_worked && !schedule.was_busy && schedule.own_prompts.is_empty()
}

/// For an agent without a transcript: a turn that was running, or was ours, excuses no later one.
fn follow_status(status: Status, schedule: &mut Schedule) {
    if status == Status::Working && !schedule.own_prompts.is_empty() {
        schedule.own_prompts.clear();
        schedule.was_busy = true;
    } else if status == Status::Idle && schedule.was_busy {
        schedule.was_busy = false;
        schedule.checked_until = Time::now();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{EntryKind, Role, Turn};

    #[test]
    fn only_a_later_prompt_that_we_did_not_send_holds_it() {
        let queued_at = Time::now();
        let prompt = |(text, seconds): &(&str, i64)| Entry {
            kind: EntryKind::Message,
            role: Role::User,
            text: (*text).into(),
            at: Some(queued_at.shifted(seconds * 1000)),
            ..Entry::default()
        };
        for (prompts, is_held_by_typing) in [
            (&[("ours", 1)][..], false),
            (&[("ours", 1), ("ours", 2)], true),
            (&[("typed", 1)], true),
            (&[("written late", -1)], false),
            (&[("typed after the clock was set back", -600)], true),
        ] {
            let own_prompts = vec![("a".into(), PromptMark::of("ours"))];
            let mut schedule = Schedule { checked_until: queued_at, own_prompts, ..Schedule::default() };
            detect_typed_prompt(&prompts.iter().map(prompt).collect::<Vec<_>>(), &mut schedule);
            assert_eq!(schedule.is_held_by_typing, is_held_by_typing, "{prompts:?}");
        }
    }

    #[test]
    fn without_a_transcript_a_new_turn_that_is_not_ours_holds_it() {
        let schedule = Schedule { was_busy: true, turn: Some("running".into()), ..Schedule::default() };
        for (id, external, is_held_by_typing) in [("running", true, false), ("new", false, false), ("new", true, true)]
        {
            let row = Conversation { turn: Some(Turn { id: id.into(), external }), ..Conversation::default() };
            assert_eq!(shows_other_turn(&row, &schedule), is_held_by_typing, "{id} {external}");
        }
        let working = Conversation { status: Status::Working, ..Conversation::default() };
        assert!(!shows_other_turn(&working, &schedule));
        assert!(shows_other_turn(&working, &Schedule::default()));
    }

    #[test]
    fn without_a_transcript_or_turn_ids_only_the_running_turn_and_our_own_are_excused() {
        let working = Conversation { status: Status::Working, ..Conversation::default() };
        let ours = Schedule { own_prompts: vec![("a".into(), PromptMark::of("ours"))], ..Schedule::default() };
        for mut schedule in [ours, Schedule { was_busy: true, ..Schedule::default() }] {
            follow_status(Status::Working, &mut schedule);
            assert!(!shows_other_turn(&working, &schedule));
            follow_status(Status::Idle, &mut schedule);
            assert!(shows_other_turn(&working, &schedule));
        }
    }
}
