//! Decides a row's status from all its sources. [`decide`] has the order of precedence.
//!
//! A background job is not a source of its own: its process is a holder, so its record counts like any other.
//! Rows that are not observed at all (a restored snapshot, a lost peer) get [`Conversation::lose_contact`] instead.

use crate::{
    model::{Conversation, Source, Status, Time, WorkKind},
    observation::{Activity, BridgeReport},
};

/// Where a conversation is in this round.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Presence {
    /// It is a managed agent's, and no pane has shown it yet.
    NotStarted,
    /// It is a managed agent's, which ended before any pane showed it.
    NeverStarted,
    #[default]
    InPane,
    /// No pane has it, but a live process holds it.
    HeldOutsidePanes,
    /// No pane has it, and no recent read of herdr and the agents' files proves that it has left.
    OutOfContact,
    /// It has just been proved to have neither a pane nor a holder.
    Gone,
    /// It had ended before, and no process has taken it up since.
    StillEnded,
}

/// What herdr says of a pane that has the conversation on screen.
#[derive(Clone, Copy, Debug, Default)]
pub struct PaneStatus<'a> {
    pub herdr_status: &'a str,
    /// The agent's hook reported the status; otherwise herdr read it off the screen.
    pub is_from_hook: bool,
    /// herdr has not observed the agent, or has not noticed yet that it is exiting.
    pub is_unreliable: bool,
    pub title_says_blocked: bool,
    pub has_herdr_just_restarted: bool,
}

#[derive(Clone, Debug, Default)]
pub struct StatusSources<'a> {
    pub presence: Presence,
    /// The agent's process is alive in its terminal, but suspended or in the background.
    pub is_hidden: bool,
    pub panes: Vec<PaneStatus<'a>>,
    /// The conversation was last seen in a pane whose herdr session is not answering.
    pub has_unreachable_pane: bool,
    /// What the agent's own files say, if they are current and a live process stands behind them.
    pub record: Option<&'a Activity>,
    /// The agent's files have a change that we have failed to read in time.
    pub is_record_overdue: bool,
    pub has_holder: bool,
    pub bridge: Option<&'a BridgeReport>,
    /// The bridge had a request open a moment ago, so herdr may still be reporting that dialog.
    pub herdr_may_lag: bool,
    /// The agent's screen shows a dialog.
    pub is_at_dialog: bool,
}

/// The status, and the parts of each source that were believed in reaching it.
#[derive(Debug)]
pub struct StatusDecision<'a> {
    status: Status,
    source: Source,
    is_confirmed: bool,
    last_known: Status,
    changed_at: Time,
    pub herdr_status: Option<&'a str>,
    pub record: Option<&'a Activity>,
    /// Whether the record's pending calls wait for a person. Some agents record such a call just like a running one.
    pub is_record_waiting: bool,
    pub bridge_status: Option<Status>,
    pub has_background_work: bool,
    work_kind: Option<WorkKind>,
}

/// `before` is the row as it was last published.
pub fn decide<'a>(before: &Conversation, sources: &StatusSources<'a>, now: Time) -> StatusDecision<'a> {
    use Status::{Blocked, Ended, Unknown};

    let (pane, herdr) = herdr_status(before, sources);
    let is_from_hook = pane.is_some_and(|pane| pane.is_from_hook);
    let record = believed_record(sources, is_from_hook && herdr == Status::Working);
    let has_background_work = has_background_work(sources.bridge, record);
    let bridge = sources.bridge.and_then(|bridge| bridge_status(&bridge.activity));
    let works_on = shows_only_non_blocking_question(sources.bridge, record);
    let herdr_sees_dialog =
        pane.is_some_and(|pane| pane.herdr_status == "blocked") && !sources.herdr_may_lag && !works_on;

    // The first arm that matches wins.
    let (observed, source, is_confirmed) = match (sources.presence, bridge, record.map(|record| record.status)) {
        (Presence::StillEnded, ..) => (Ended, before.status_source, before.status_confirmed),
        (Presence::NeverStarted, ..) => (Ended, Source::None, false),
        (Presence::NotStarted | Presence::OutOfContact, ..) => (Unknown, Source::None, false),
        (Presence::Gone, ..) if sources.is_hidden => (Unknown, Source::None, false),
        (Presence::Gone, ..) => (Ended, Source::Herdr, false),
        // An agent has dialogs that its bridge never hears of, such as a sign-in.
        (_, Some(bridge), _) if bridge != Blocked && herdr_sees_dialog => (Blocked, Source::Herdr, false),
        (_, Some(bridge), _) => (bridge, Source::Provider, true),
        (_, None, Some(record)) if record == Blocked || herdr != Blocked || works_on => {
            (record, Source::Provider, true)
        }
        _ if herdr != Unknown => (herdr, Source::Herdr, is_from_hook),
        _ => (Unknown, Source::None, false),
    };
    // A dialog on the screen outranks all that, on an open row that is live. It does not change `last_known`.
    let is_open_and_live = observed != Ended && sources.presence != Presence::OutOfContact;
    let (status, source, is_confirmed) = if sources.is_at_dialog && is_open_and_live && observed != Blocked {
        (Blocked, Source::Herdr, false)
    } else {
        (observed, source, is_confirmed)
    };

    let keeps_age = status == before.status || (sources.presence == Presence::OutOfContact && before.is_ended());
    let keeps_last_known = observed == Unknown || sources.presence == Presence::StillEnded;
    StatusDecision {
        status,
        source,
        is_confirmed,
        last_known: if keeps_last_known { before.last_known_status } else { observed },
        changed_at: if keeps_age { before.status_changed_at } else { now },
        herdr_status: pane.map(|pane| pane.herdr_status),
        record,
        is_record_waiting: herdr == Blocked || record.is_some_and(|record| record.status == Blocked),
        bridge_status: bridge,
        has_background_work,
        work_kind: work_kind(sources.bridge, record).filter(|_| status == Status::Working),
    }
}

impl StatusDecision<'_> {
    /// Returns a copy of `before` that has the decided status.
    pub fn applied_to(&self, before: &Conversation) -> Conversation {
        Conversation {
            status: self.status,
            status_source: self.source,
            status_confirmed: self.is_confirmed,
            last_known_status: self.last_known,
            status_changed_at: self.changed_at,
            activity: self.work_kind,
            ..before.clone()
        }
    }
}

/// Returns the most urgent of the panes, and the status that it stands for.
fn herdr_status<'a>(before: &Conversation, sources: &StatusSources<'a>) -> (Option<PaneStatus<'a>>, Status) {
    let was_busy = matches!(before.last_known_status, Status::Working | Status::Blocked);
    let status_of = |pane: &PaneStatus| match pane.herdr_status {
        _ if pane.is_unreliable => Status::Unknown,
        _ if pane.title_says_blocked => Status::Blocked,
        "working" => Status::Working,
        "blocked" => Status::Blocked,
        // A new server calls every agent idle at first, which must not read as a finished turn.
        "idle" if was_busy && pane.has_herdr_just_restarted => Status::Unknown,
        "idle" | "done" => Status::Idle,
        _ => Status::Unknown,
    };
    let urgency = |status| [Status::Idle, Status::Working, Status::Blocked].iter().position(|known| *known == status);
    let pane = sources.panes.iter().copied().max_by_key(|pane| urgency(status_of(pane)));
    // The agent may be blocked in the pane that we cannot see, or working according to the record that we cannot read.
    let may_be_busy = sources.has_unreachable_pane || (sources.is_record_overdue && sources.has_holder);
    match pane.as_ref().map_or(Status::Unknown, status_of) {
        Status::Idle if may_be_busy => (pane, Status::Unknown),
        status => (pane, status),
    }
}

/// Such a question makes a terminal call for attention just as a dialog does, and herdr cannot tell the two apart.
fn shows_only_non_blocking_question(bridge: Option<&BridgeReport>, record: Option<&Activity>) -> bool {
    if let Some(bridge) = bridge.filter(|bridge| bridge.activity.status != Status::Unknown) {
        return bridge.shows_non_blocking_question;
    }
    let requests = record.map_or(&[][..], |record| &record.requests);
    !requests.is_empty() && requests.iter().all(|request| !request.blocking)
}

fn believed_record<'a>(sources: &StatusSources<'a>, hook_says_working: bool) -> Option<&'a Activity> {
    let record = sources.record?;
    match record.status {
        // A hidden agent's work is frozen, but it is still true that it is idle or waits for a person.
        Status::Working if sources.is_hidden => None,
        // An agent without a holder does not record some work, such as a retry, which its hook still reports.
        Status::Idle if hook_says_working && !sources.has_holder => None,
        _ => Some(record),
    }
}

fn has_background_work(bridge: Option<&BridgeReport>, record: Option<&Activity>) -> bool {
    let is_recorded = record.is_some_and(|record| record.background_work);
    match bridge {
        Some(bridge) if bridge.activity.status != Status::Unknown => {
            bridge.activity.background_work || (bridge.misses_background && is_recorded)
        }
        _ => is_recorded,
    }
}

fn work_kind(bridge: Option<&BridgeReport>, record: Option<&Activity>) -> Option<WorkKind> {
    let reported = bridge.map(|bridge| &bridge.activity).filter(|activity| activity.status != Status::Unknown);
    reported.or(record)?.work_kind
}

/// Returns `None` if the bridge leaves the status to the other sources.
fn bridge_status(activity: &Activity) -> Option<Status> {
    match activity.status {
        _ if activity.requests.iter().any(|request| request.blocking) => Some(Status::Blocked),
        Status::Unknown => None,
        status => Some(status),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Request;

    const NOW: i64 = 1000;

    /// Decides from facts that are given as words. A source's own word is written `source=status`.
    fn decide_from(facts: &str) -> (Conversation, Conversation) {
        let words = || facts.split_whitespace();
        let has = |fact: &str| words().any(|word| word == fact);
        let values = |name: &'static str| words().filter_map(move |word| word.strip_prefix(name)?.strip_prefix('='));
        let status = |name| values(name).next().map(|value| value.parse::<Status>().unwrap());
        let activity =
            |name, background_work| Some(Activity { status: status(name)?, background_work, ..Activity::default() });

        let record = activity("record", has("recorded_shell"));
        let bridge = activity("bridge", has("bridged_shell")).map(|mut activity| {
            activity.requests.extend(has("request").then(Request::default));
            BridgeReport { activity, misses_background: has("misses_background"), ..BridgeReport::default() }
        });
        let pane = |herdr_status| PaneStatus {
            herdr_status,
            is_from_hook: has("hook"),
            is_unreliable: has("unreliable"),
            title_says_blocked: has("blocked_title"),
            has_herdr_just_restarted: has("restarted"),
        };
        let presences = [
            ("not_started", Presence::NotStarted),
            ("never_started", Presence::NeverStarted),
            ("held_outside", Presence::HeldOutsidePanes),
            ("out_of_contact", Presence::OutOfContact),
            ("gone", Presence::Gone),
            ("still_ended", Presence::StillEnded),
        ];
        let sources = StatusSources {
            presence: presences.into_iter().find(|(word, _)| has(word)).unwrap_or_default().1,
            is_hidden: has("hidden"),
            panes: values("herdr").map(pane).collect(),
            has_unreachable_pane: has("unreachable_pane"),
            record: record.as_ref(),
            is_record_overdue: has("overdue"),
            has_holder: has("holder"),
            bridge: bridge.as_ref(),
            herdr_may_lag: has("lag"),
            is_at_dialog: has("startup_dialog"),
        };
        let was = status("was").unwrap_or_default();
        let before = Conversation {
            status: was,
            last_known_status: was,
            status_source: Source::Herdr,
            ..Conversation::default()
        };
        (decide(&before, &sources, Time::from_millis(NOW).unwrap()).applied_to(&before), before)
    }

    #[test]
    fn each_rule_and_each_precedence_gives_its_status() {
        for (facts, expected) in [
            ("", "unknown none"),
            // herdr alone.
            ("herdr=working", "working herdr"),
            ("herdr=working hook", "working herdr confirmed"),
            ("herdr=blocked", "blocked herdr"),
            ("herdr=idle", "idle herdr"),
            ("herdr=done", "idle herdr"),
            ("herdr=novel hook", "unknown none"),
            ("herdr=idle blocked_title", "blocked herdr"),
            ("herdr=working blocked_title unreliable", "unknown none"),
            ("herdr=idle restarted was=working", "unknown none"),
            ("herdr=idle restarted was=blocked", "unknown none"),
            ("herdr=idle restarted was=idle", "idle herdr"),
            ("herdr=done restarted was=working", "idle herdr"),
            ("herdr=idle herdr=novel", "idle herdr"),
            ("herdr=working herdr=idle", "working herdr"),
            ("herdr=blocked herdr=working", "blocked herdr"),
            ("herdr=idle unreachable_pane", "unknown none"),
            ("herdr=working unreachable_pane", "working herdr"),
            ("herdr=idle overdue holder", "unknown none"),
            ("herdr=idle overdue", "idle herdr"),
            // The agent's record against herdr.
            ("record=working herdr=idle", "working provider confirmed"),
            ("record=idle herdr=working", "idle provider confirmed"),
            ("record=blocked herdr=working", "blocked provider confirmed"),
            ("record=blocked herdr=blocked", "blocked provider confirmed"),
            ("record=working herdr=blocked", "blocked herdr"),
            ("record=working herdr=idle blocked_title", "blocked herdr"),
            ("record=idle herdr=working hook", "working herdr confirmed"),
            ("record=idle herdr=working hook holder", "idle provider confirmed"),
            // The bridge against both.
            ("bridge=idle record=blocked herdr=working", "idle provider confirmed"),
            ("bridge=working record=idle herdr=idle", "working provider confirmed"),
            ("bridge=unknown record=working", "working provider confirmed"),
            ("bridge=unknown herdr=idle", "idle herdr"),
            ("bridge=unknown request record=working", "blocked provider confirmed"),
            ("bridge=working request herdr=blocked", "blocked provider confirmed"),
            ("bridge=working herdr=blocked hook", "blocked herdr"),
            ("bridge=working herdr=blocked lag", "working provider confirmed"),
            ("bridge=working herdr=idle blocked_title", "working provider confirmed"),
            ("bridge=idle bridged_shell", "idle provider confirmed"),
            ("bridge=idle record=working recorded_shell", "idle provider confirmed"),
            ("bridge=idle record=working recorded_shell misses_background", "idle provider confirmed"),
            // In no pane.
            ("held_outside record=working", "working provider confirmed"),
            ("held_outside was=working", "unknown none"),
            ("held_outside hidden record=working", "unknown none"),
            ("held_outside hidden record=blocked", "blocked provider confirmed"),
            ("held_outside hidden record=idle", "idle provider confirmed"),
            ("held_outside hidden record=working bridge=working", "working provider confirmed"),
            ("out_of_contact record=working bridge=working", "unknown none"),
            ("out_of_contact was=ended", "unknown none"),
            ("gone was=working", "ended herdr"),
            ("gone hidden was=working", "unknown none"),
            ("still_ended was=ended", "ended herdr"),
            // A managed agent.
            ("not_started", "unknown none"),
            ("never_started", "ended none"),
            ("startup_dialog not_started", "blocked herdr"),
            ("startup_dialog bridge=idle record=idle herdr=idle hook", "blocked herdr"),
            ("startup_dialog never_started", "ended none"),
            ("startup_dialog gone", "ended herdr"),
            ("startup_dialog out_of_contact", "unknown none"),
        ] {
            let (row, _) = decide_from(facts);
            let confirmed = if row.status_confirmed { " confirmed" } else { "" };
            assert_eq!(format!("{} {}{confirmed}", row.status, row.status_source), expected, "{facts}");
        }
    }

    #[test]
    fn the_age_and_the_last_known_status_follow_what_was_observed() {
        for (facts, last_known, is_age_reset) in [
            ("was=idle herdr=idle", Status::Idle, false),
            ("was=idle herdr=working", Status::Working, true),
            ("was=idle herdr=working bridge=idle", Status::Idle, false),
            ("was=working out_of_contact", Status::Working, true),
            ("was=working gone hidden", Status::Working, true),
            ("was=working gone", Status::Ended, true),
            ("was=ended still_ended", Status::Ended, false),
            ("was=ended out_of_contact", Status::Ended, false),
            ("was=idle herdr=idle startup_dialog", Status::Idle, true),
            ("was=blocked herdr=idle startup_dialog", Status::Idle, false),
            ("was=blocked not_started startup_dialog", Status::Blocked, false),
        ] {
            let (row, before) = decide_from(facts);
            let has_new_age = row.status_changed_at != before.status_changed_at;
            assert_eq!((row.last_known_status, has_new_age), (last_known, is_age_reset), "{facts}");
        }
    }
}
