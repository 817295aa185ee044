//! What the bridges, and our own acts, add to a row.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use uuid::Uuid;

use super::{clock::ClockReading, status::StatusDecision};
use crate::{
    agents::{self, Clearing},
    model::{
        Action, Control, Conversation, ConversationKey, LastTurn, Note, OwnerKind, Reason, Refusal, Status, Time, Turn,
        Via, View,
    },
    observation::{AgentPane, BridgeReport, Holder, OwnPrompts},
};

/// herdr reads a dialog off the screen, and goes on saying `blocked` for a moment after it has been answered.
const HERDR_LAG: Duration = Duration::from_secs(3);
/// If the bridge's and the transcript's times for a turn's end are this close, they mean the same turn.
const SAME_TURN_END_TOLERANCE: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct BridgeReports {
    /// An entry is removed when the conversation's last bridge disconnects.
    by_conversation: HashMap<ConversationKey, ConversationReports>,
    pub own_prompts: BTreeMap<Uuid, OwnPrompts>,
    /// For each row, the process whose bridge is believed. It is rebuilt in each round.
    pub believed_pids: HashMap<Uuid, u32>,
    /// The holders that the last round added to the evidence, which may outlive that round.
    added_holders: Vec<Holder>,
}

#[derive(Debug, Default)]
struct ConversationReports {
    reports: Vec<BridgeReport>,
    /// When the bridge last had a request open, on the steady clock.
    had_request_at: Option<Duration>,
}

/// The processes that are known to have a conversation.
pub struct HoldingProcesses<'a> {
    pub holders: &'a [&'a Holder],
    pub pane_pids: &'a [u32],
}

impl HoldingProcesses<'_> {
    /// Some agents take no lock after a resume until the first prompt, so without a holder the pane's process will do.
    fn includes_agent_of(&self, report: &BridgeReport) -> bool {
        if self.holders.is_empty() {
            return self.pane_pids.contains(&report.agent_pid);
        }
        self.holders.iter().any(|holder| holder.pid == report.agent_pid)
    }
}

impl BridgeReports {
    pub fn record(&mut self, key: ConversationKey, reports: Vec<BridgeReport>, now: ClockReading) {
        if reports.is_empty() {
            self.by_conversation.remove(&key);
            return;
        }
        let entry = self.by_conversation.entry(key).or_default();
        if entry.reports.iter().any(|report| !report.activity.requests.is_empty() || report.shows_non_blocking_question)
        {
            entry.had_request_at = Some(now.steady);
        }
        entry.reports = reports;
    }

    /// For agents whose files name no process, counts each bridge in the foreground of a pane as a holder.
    pub fn renew_holders(&mut self, holders: &mut Vec<Holder>, panes: &[&AgentPane]) {
        holders.retain(|holder| !self.added_holders.contains(holder));
        self.added_holders.clear();
        for (key, entry) in &self.by_conversation {
            for BridgeReport { agent_pid: pid, ancestors, .. } in &entry.reports {
                let runs_bridge = |pane: &&AgentPane| {
                    pane.quirks.is_held_by_bridge && pane.provider == key.provider && pane.agent_pids().contains(pid)
                };
                if panes.iter().any(runs_bridge) {
                    self.added_holders.push(Holder { key: key.clone(), pid: *pid, ancestors: ancestors.clone() });
                }
            }
        }
        holders.extend_from_slice(&self.added_holders);
    }

    /// Returns the report of the bridge that is believed about `row`, and whether herdr may lag behind that bridge.
    pub fn believed_report(
        &self,
        row: &Conversation,
        holding: &HoldingProcesses,
        now: ClockReading,
    ) -> Option<(&BridgeReport, bool)> {
        let entry = self.by_conversation.get(&row.key()?)?;
        let report = entry.reports.iter().find(|report| holding.includes_agent_of(report))?;
        Some((report, entry.had_request_at.is_some_and(|at| now.steady < at + HERDR_LAG)))
    }

    /// Adds what the bridge and our own acts say to `row`, which has what herdr and the agent's files say.
    pub fn apply(&self, row: &mut Conversation, report: Option<&BridgeReport>, decision: &StatusDecision, now: Time) {
        if let Some(report) = report {
            apply_on_screen(row, report);
            apply_activity(row, report, decision.bridge_status, now);
        }
        apply_breakdown(row, report);
        apply_model_and_mode(row, report);
        row.control = available_control(row, report);
        for request in &mut row.requests {
            request.answerable &= row.control.is_bridged(Action::Respond);
            request.can_remember &= request.answerable && !request.clipped && request.facts.rule.is_some();
        }
        let prompts = self.own_prompts.iter().find(|(id, _)| row.has_id(**id)).map(|(_, prompts)| prompts);
        row.queued_prompts = prompts.map(|prompts| prompts.queued_prompts.clone()).unwrap_or_default();
        if let Some((turn, prompts)) = row.turn.as_mut().zip(prompts) {
            turn.external = !prompts.is_delivering && prompts.our_turn.as_ref() != Some(&turn.id);
        }
    }
}

/// A bridge knows better than a title which conversation its pane shows.
fn apply_on_screen(row: &mut Conversation, report: &BridgeReport) {
    let (Some(is_shown), [location]) = (report.on_screen, &mut row.locations[..]) else { return };
    location.on_screen = Some(is_shown);
    row.views.terminal = if is_shown { View::AVAILABLE } else { View::unavailable(Reason::NotOnScreen) };
    row.notes.retain(|note| note.kind != "on_screen_unknown");
    if row.owner.kind == OwnerKind::Unknown {
        row.owner.kind = OwnerKind::HerdrPane;
    }
}

fn apply_breakdown(row: &mut Conversation, report: Option<&BridgeReport>) {
    row.notes.retain(|note| note.kind != Note::AGENT_BROKEN);
    if report.is_some_and(|report| report.is_broken) {
        let message = "The agent fails every prompt after an internal error; end it, then resume it";
        row.notes.push(Note::new(Note::AGENT_BROKEN, message));
    }
}

/// The agent's files name a model only once it has answered, so they lag behind a switch.
fn apply_model_and_mode(row: &mut Conversation, report: Option<&BridgeReport>) {
    if let Some(model) = report.and_then(|report| report.choices.model.as_ref()) {
        row.model = Some(model.clone());
    }
    row.mode = report.and_then(|report| report.choices.mode.clone());
    // What the arguments say stays, because an agent's own report of its mode may leave out a flag that allows tools.
    row.skips_approvals &= !row.is_ended();
    row.skips_approvals |= report.is_some_and(|report| report.skips_approvals);
}

fn apply_activity(row: &mut Conversation, report: &BridgeReport, bridge_status: Option<Status>, now: Time) {
    let activity = &report.activity;
    if let Some(reported) =
        report.last_turn.as_ref().filter(|reported| replaces_last_turn(reported, row.last_turn.as_ref(), now))
    {
        row.last_turn = Some(reported.clone());
    }
    let Some(status) = bridge_status else { return };
    if activity.status != Status::Unknown {
        row.turn = activity.turn.clone().map(|id| Turn { id, external: true });
    }
    row.provider_status = Some(status);
    row.requests.retain(|request| report.misses_background && request.subagent && status == Status::Blocked);
    row.requests.splice(..0, activity.requests.iter().cloned());
    row.waiting_for.clone_from(&activity.waiting_for);
}

/// Where both describe the same turn, the transcript's account is kept, because it names the prompt.
fn replaces_last_turn(reported: &LastTurn, recorded: Option<&LastTurn>, now: Time) -> bool {
    let Some(recorded) = recorded else { return true };
    let reported_at = reported.ended_at.unwrap_or_default();
    let recorded_at: Time = recorded.ended_at.unwrap_or_default();
    // An end that lies in the future was recorded before the clock was set back.
    let predates_clock_change = recorded_at > now && reported_at <= now;
    let is_later_turn = recorded_at.since(reported_at) > SAME_TURN_END_TOLERANCE && !predates_clock_change;
    let is_same_end = recorded.outcome == reported.outcome && reported_at.since(recorded_at) <= SAME_TURN_END_TOLERANCE;
    !is_later_turn && !is_same_end
}

fn available_control(row: &Conversation, report: Option<&BridgeReport>) -> Control {
    if let Some(refusal) = row.refusal() {
        return Control::none(refusal);
    }
    // Any agent can be prompted by typing into its pane, and a prompt can name a file.
    let mut control =
        Control { via: Via::Keys, actions: vec![Action::Prompt, Action::AttachFile], ..Control::default() };
    for action in report.iter().flat_map(|report| &report.actions) {
        control.via = Via::Bridge;
        control.add_action(*action);
    }
    let is_cleared_by_typing = matches!(agents::find(&row.provider).clearing, Clearing::Typed(_));
    if is_cleared_by_typing && control.via == Via::Bridge {
        control.add_action(Action::Clear);
    }
    if [Action::Interrupt, Action::Respond].iter().all(|action| control.actions.contains(action)) {
        return control;
    }
    control.with_refusal(report.and_then(|report| report.unavailable.clone()).unwrap_or_else(Refusal::no_bridge))
}
