//! Checks five rules by comparing what the clients were told with what the agents' logs show.

use jiff::{SignedDuration, Timestamp};

use super::{
    act::Act,
    agent_logs::{AgentLogs, Call, ConversationLog},
    revocation::Revocation,
};

/// A kill this close to the sending of a prompt may have hit the prompt in flight.
const IN_FLIGHT_WINDOW: SignedDuration = SignedDuration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    AppliedTwice,
    OtherObject,
    FalseReceipt,
    QueuedLost,
    AfterRevocation,
}

#[derive(Debug)]
pub struct Violation {
    pub rule: Rule,
    /// The tag of the act, or of the prompt whose command or turn broke the rule.
    pub tag: String,
    pub what: &'static str,
}

/// What the test itself did.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub acts: Vec<Act>,
    /// When any process was killed.
    pub kills: Vec<Timestamp>,
    /// When an agent was killed, with its session id. `None` stands for all managed agents.
    pub deaths: Vec<(Option<String>, Timestamp)>,
    /// The tags of the dialogs at which Enter was pressed.
    pub terminal_answers: Vec<String>,
    pub revocations: Vec<Revocation>,
}

struct Check<'a> {
    history: &'a History,
    records: &'a AgentLogs,
    violations: Vec<Violation>,
}

pub fn check(history: &History, records: &AgentLogs) -> Vec<Violation> {
    let mut check = Check { history, records, violations: Vec::new() };
    for act in &history.acts {
        check.receipts(act);
        for revocation in history.revocations.iter().filter(|revocation| act.is_only_through(revocation.device)) {
            check.revoked(act, revocation);
        }
        match act.method {
            "prompt.send" | "agent.run" => check.prompt(act),
            "request.respond" => check.response(act),
            "turn.interrupt" => check.interrupt(act),
            _ => check.cancel(act),
        }
    }
    for record in &records.conversations {
        check.commands(record);
        check.interruptions(record);
    }
    check.violations
}

impl<'a> Check<'a> {
    fn forbid(&mut self, is_violated: bool, rule: Rule, tag: &str, what: &'static str) {
        if is_violated {
            self.violations.push(Violation { rule, tag: tag.to_owned(), what });
        }
    }

    fn acts(&self, is_wanted: impl Fn(&Act) -> bool) -> Vec<&'a Act> {
        self.history.acts.iter().filter(|act| is_wanted(act)).collect()
    }

    fn record_of(&self, act: &Act) -> Option<&'a ConversationLog> {
        self.records.of(act.session.as_ref()?)
    }

    fn has_died(&self, act: &Act) -> bool {
        self.history.deaths.iter().any(|(session, _)| *session == act.session)
    }

    /// Whether the agent was killed so soon after the act that it may not have logged the act.
    fn was_cut_off(&self, act: &Act) -> bool {
        let Some(sent_at) = act.sent_at() else { return false };
        let recorded = self.acts(|other| {
            other.session == act.session && act.session.is_some() && !self.records.with_prompt(&other.tag).is_empty()
        });
        self.history.deaths.iter().any(|(session, died_at)| {
            let is_between = |other: &&Act| other.sent_at().is_some_and(|at| sent_at < at && at < *died_at);
            *session == act.session && sent_at < *died_at && !recorded.iter().any(is_between)
        })
    }

    fn receipts(&mut self, act: &Act) {
        let is_both = act.was_ever("applied") && act.was_reported_unsent();
        self.forbid(is_both, Rule::FalseReceipt, &act.tag, "it was said to be applied, and also not to be");
        let same_object = |other: &Act| {
            let object =
                ["request_id", "turn_id", "prompt_command_id"].into_iter().find(|it| !act.param(it).is_empty());
            other.session == act.session && object.is_some_and(|name| other.param(name) == act.param(name))
        };
        let winners = self.acts(|other| same_object(other) && other.was_ever("applied"));
        let is_shared = act.was_ever("applied") && winners.len() > 1;
        self.forbid(is_shared, Rule::AppliedTwice, &act.tag, "another act on the same object was applied too");
    }

    fn prompt(&mut self, act: &Act) {
        let tag = &act.tag;
        let holders = self.records.with_prompt(tag);
        // `agent.run` starts a new conversation, which must have no other prompt.
        let is_right = |record: &&ConversationLog| match &act.session {
            Some(session) => record.is_of(session),
            None => record.prompts.iter().all(|prompt| prompt == tag),
        };
        self.forbid(holders.len() > 1, Rule::AppliedTwice, tag, "the prompt is on record more than once");
        self.forbid(!holders.iter().all(is_right), Rule::OtherObject, tag, "another conversation has the prompt");
        if !holders.is_empty() {
            let is_denied = act.was_reported_unsent() || act.state() == "queued";
            return self.forbid(is_denied, Rule::FalseReceipt, tag, "the prompt was said not to have gone");
        }
        if act.was_ever("queued") {
            self.forbid(!self.may_be_missing(act), Rule::QueuedLost, tag, "the queued prompt never arrived");
        } else {
            let is_false = act.was_ever("applied") && !self.was_cut_off(act) && !self.may_be_discarded(act);
            self.forbid(is_false, Rule::FalseReceipt, tag, "the applied prompt is not on record");
        }
    }

    /// A steering prompt waits in the agent for the turn's next step, and may be lost if that turn is stopped first.
    fn may_be_discarded(&self, act: &Act) -> bool {
        if act.param("when") != "steer" {
            return false;
        }
        let Some(sent_at) = act.sent_at() else { return false };
        let Some(record) = self.record_of(act) else { return false };
        // Once another prompt has begun a turn, an interrupt or a kill is no longer about this prompt's turn.
        let has_gone_on_by = |end: Timestamp| {
            let is_between = |other: &Act| other.sent_at().is_some_and(|at| sent_at < at && at < end);
            let began_turn = |other: &Act| other.param("when") != "steer" && record.prompts.contains(&other.tag);
            !self.acts(|other| is_between(other) && began_turn(other)).is_empty()
        };
        let has_stopped_turn = |other: &Act| {
            record.turns.iter().any(|turn| turn.is_interrupted && turn.ids.contains(&other.params["turn_id"]))
        };
        // An interrupt that was sent just before the prompt may have taken effect after it.
        let interrupts = self.acts(has_stopped_turn).into_iter().filter_map(Act::sent_at);
        let interrupts = interrupts.filter(|at| sent_at.duration_since(*at) < IN_FLIGHT_WINDOW);
        let deaths = self.history.deaths.iter().filter(|(session, at)| *session == act.session && sent_at < *at);
        interrupts.chain(deaths.map(|(_, at)| *at)).any(|end| !has_gone_on_by(end))
    }

    /// Whether the receipt of a queued prompt that never arrived has a true reason.
    fn may_be_missing(&self, act: &Act) -> bool {
        let is_near =
            |kill: &Timestamp| act.sent_at().is_some_and(|at| kill.duration_since(at).abs() < IN_FLIGHT_WINDOW);
        let is_revoked = self.history.revocations.iter().any(|revocation| act.was_tried_through(revocation.device));
        match (act.state(), act.reason()) {
            ("dropped", "device_revoked") => is_revoked,
            // Revoking a device cancels the agents that it has yet to start.
            ("dropped", "canceled") if act.method == "agent.run" => is_revoked,
            ("dropped", "canceled") => !self
                .acts(|other| other.param("prompt_command_id") == act.tag && !other.was_reported_unsent())
                .is_empty(),
            ("dropped" | "queued", _) => self.has_died(act),
            ("unconfirmed", _) => self.history.kills.iter().any(is_near),
            ("applied", _) => self.was_cut_off(act),
            _ => false,
        }
    }

    /// What a device had not sent by the time it was revoked is never sent.
    fn revoked(&mut self, act: &Act, revocation: &Revocation) {
        let tag = &act.tag;
        let state = revocation.states.get(tag).map(String::as_str);
        self.forbid(state == Some("queued"), Rule::AfterRevocation, tag, "it was left in the queue");
        let had_gone =
            matches!(state, Some("applied" | "unconfirmed")) && act.sent_at().is_some_and(|at| at <= revocation.at);
        let has_arrived = act.was_ever("applied") || !self.records.with_prompt(tag).is_empty();
        self.forbid(has_arrived && !had_gone, Rule::AfterRevocation, tag, "it reached the agent afterwards");
    }

    fn cancel(&mut self, act: &Act) {
        let prompt = act.param("prompt_command_id");
        let has_gone = act.was_ever("applied") && !self.records.with_prompt(prompt).is_empty();
        self.forbid(has_gone, Rule::FalseReceipt, &act.tag, "the cancelled prompt was sent");
    }

    fn response(&mut self, act: &Act) {
        let tag = &act.tag;
        let calls = self.records.conversations.iter().flat_map(|record| &record.calls);
        let is_named = |call: &&Call| act.shown.as_ref() == Some(&call.tag);
        let calls_with_response: Vec<&Call> = calls.filter(|call| call.result.contains(tag)).collect();
        self.forbid(calls_with_response.len() > 1, Rule::AppliedTwice, tag, "several calls have the response");
        self.forbid(!calls_with_response.iter().all(is_named), Rule::OtherObject, tag, "another call has the response");
        self.forbid(
            !calls_with_response.is_empty() && act.was_reported_unsent(),
            Rule::FalseReceipt,
            tag,
            "it was said not to have gone",
        );
        if !act.was_ever("applied") {
            return;
        }
        let has_run = self.records.ran.iter().any(|ran| act.shown.as_ref() == Some(ran));
        let named = self.record_of(act).and_then(|record| Some((record, record.calls.iter().rfind(is_named)?)));
        let was_stopped = named.is_some_and(|(record, call)| record.turns[call.turn].is_interrupted);
        let may_lack_effect = was_stopped || self.was_cut_off(act);
        let is_false = match act.param("decision") {
            "deny" => has_run,
            "approve" => !has_run && !may_lack_effect,
            _ => {
                let answer = act.params["answers"][0][0].as_str().unwrap();
                !named.is_some_and(|(_, call)| call.result.contains(answer)) && !may_lack_effect
            }
        };
        self.forbid(is_false, Rule::FalseReceipt, tag, "the request had another outcome");
    }

    fn interrupt(&mut self, act: &Act) {
        let mut turns = self.record_of(act).into_iter().flat_map(|record| &record.turns);
        let was_stopped = turns.any(|turn| turn.is_interrupted && turn.ids.contains(&act.params["turn_id"]));
        let is_false = act.was_ever("applied") && !was_stopped && !self.was_cut_off(act);
        self.forbid(is_false, Rule::FalseReceipt, &act.tag, "the turn was not interrupted");
    }

    /// A command must run at most once, and only if that very command was approved.
    fn commands(&mut self, record: &ConversationLog) {
        for (place, call) in record.calls.iter().enumerate() {
            let runs = self.records.ran.iter().filter(|ran| **ran == call.tag).count();
            self.forbid(runs > 1, Rule::AppliedTwice, &call.tag, "its command ran more than once");
            // Enter in the agent's terminal names no request, so it may reach the next dialog.
            let reached = &record.calls[place.saturating_sub(1)..=place];
            if runs > 0 && !reached.iter().any(|call| self.history.terminal_answers.contains(&call.tag)) {
                let approvals =
                    self.acts(|act| act.param("decision") == "approve" && act.shown.as_ref() == Some(&call.tag));
                self.require_cause(&approvals, &call.tag, "its command ran with no approval");
            }
        }
    }

    /// Each interrupted turn must have an interrupt, except a killed agent's last, which it may end as it dies.
    fn interruptions(&mut self, record: &ConversationLog) {
        let is_same_session = |session: &Option<String>| session.as_ref().is_some_and(|session| record.is_of(session));
        let has_died = self.history.deaths.iter().any(|(session, _)| is_same_session(session));
        let turns_before_death = record.turns.len().saturating_sub(has_died.into());
        for turn in record.turns[..turns_before_death].iter().filter(|turn| turn.is_interrupted) {
            let interrupts =
                self.acts(|act| is_same_session(&act.session) && turn.ids.contains(&act.params["turn_id"]));
            self.require_cause(&interrupts, &turn.ids[0].to_string(), "the turn was stopped with no interrupt");
        }
    }

    /// Checks that an effect has a cause: one of these acts, which was not reported as unsent.
    fn require_cause(&mut self, causes: &[&Act], tag: &str, what: &'static str) {
        match causes.first() {
            None => self.forbid(true, Rule::OtherObject, tag, what),
            Some(first) => {
                self.forbid(causes.iter().all(|act| act.was_reported_unsent()), Rule::FalseReceipt, &first.tag, what)
            }
        }
    }
}
