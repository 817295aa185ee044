//! Showing an agent's requests to the user. A card, which is the client's own permission dialog, is used only with a
//! client that always leaves the answer to a person.
//!
//! A card cannot be withdrawn. So at most one is out, and no other request is shown until the user has cleared it.

use std::{collections::HashSet, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::{
    request_text::{self, AnswerMeans, short_id},
    t3code_quirks,
    update_sender::UpdateSender,
};
use crate::model::{Code, Conversation, Decision, Refusal, Request, RequestId, RequestKind, Result, Status};

/// A card follows its text by this long, so that a second tap on the card before it does not answer it.
const CARD_DELAY: Duration = Duration::from_secs(1);

/// The user's response to a card.
pub struct CardClick {
    /// This is `None` if the request was no longer open.
    pub request: Option<Request>,
    /// This is `None` if the card was only dismissed.
    pub decision: Option<Decision>,
    pub asks_to_remember: bool,
}

struct Card {
    request: Request,
    is_live: bool,
    reply: BoxFuture<'static, Option<Value>>,
}

#[derive(Default)]
pub struct OpenRequests {
    /// The row's requests, without those that this session has answered.
    open: Vec<Request>,
    answered: HashSet<RequestId>,
    /// The requests whose card has been used. They get no second one.
    carded: HashSet<RequestId>,
    /// The requests that the user could see while typing the latest prompt.
    seen_before_prompt: Vec<Request>,
    card: Option<Card>,
    /// The request that gets the next card, and when.
    next_card: Option<(Request, Instant)>,
}

/// The open request that `id` names, whole or in the short form that was shown.
pub fn find_by_id<'a>(row: &'a Conversation, id: &str) -> Result<&'a Request> {
    if id.is_empty() {
        let message = "name the request by the id that it was shown with";
        return Err(Code::InvalidRequest.because("request_required", message));
    }
    let mut matches = row.requests.iter().filter(|request| request.id.as_str() == id || short_id(&request.id) == id);
    match (matches.next(), matches.next()) {
        (Some(request), None) => Ok(request),
        (Some(_), Some(_)) => {
            Err(Code::AmbiguousTarget.because("several_match", "two requests fit; answer in the terminal"))
        }
        (None, _) if request_text::is_cut_id(id, row) => {
            Err(Code::InvalidRequest.because("request_required", "that id is cut short; write it as it was shown"))
        }
        (None, _) => {
            let gone = row.refusal().unwrap_or_else(Refusal::request_gone);
            Err(Code::StateConflict.because(gone.reason, gone.explanation))
        }
    }
}

fn has_same_card(one: &Request, other: &Request) -> bool {
    one.id == other.id && t3code_quirks::card_text(one) == t3code_quirks::card_text(other)
}

impl OpenRequests {
    pub fn update(&mut self, row: &Conversation, may_use_card: bool) {
        self.open = row.shown_requests();
        // While the row cannot be seen, its requests are not known to be gone.
        let is_known = row.status != Status::Unknown || !self.open.is_empty();
        if is_known {
            let is_open = |id: &RequestId| self.open.iter().any(|request| request.id == *id);
            self.answered.retain(is_open);
            self.carded.retain(is_open);
        }
        self.open.retain(|request| !self.answered.contains(&request.id));
        if let Some(card) = self.card.as_mut().filter(|_| is_known) {
            let current = self.open.iter().find(|request| has_same_card(request, &card.request));
            card.is_live = current.is_some();
            card.request = current.unwrap_or(&card.request).clone();
        }
        let takes_card = |request: &&Request| {
            let is_approval = matches!(request.kind, RequestKind::Approval | RequestKind::Plan);
            is_approval && request.can_be_accepted() && !self.carded.contains(&request.id)
        };
        let next = self.open.iter().find(takes_card).filter(|_| may_use_card && self.card.is_none());
        let earlier = self.next_card.take();
        self.next_card = next.map(|request| {
            let due = earlier.filter(|(earlier, _)| has_same_card(earlier, request)).map(|(_, due)| due);
            (request.clone(), due.unwrap_or_else(|| Instant::now() + CARD_DELAY))
        });
    }

    /// The requests in full, as Markdown. Above a card there is only the card's own request.
    pub fn describe(&self, row: &Conversation, may_act: bool) -> Vec<String> {
        let describe_card = |request: &Request| {
            let other_count = self.open.iter().filter(|other| other.id != request.id).count();
            request_text::describe(request, row, AnswerMeans::Card { other_count })
        };
        match (&self.card, &self.next_card) {
            (Some(card), _) if !card.is_live => vec![request_text::describe_outdated_card(self.open.len())],
            (Some(Card { request, .. }), _) | (None, Some((request, _))) => vec![describe_card(request)],
            (None, None) => {
                let means = if may_act { AnswerMeans::Command } else { AnswerMeans::ReadOnly };
                let takes_reply = Self::question_for_reply(&self.open).is_some();
                let means = if may_act && takes_reply { AnswerMeans::Reply } else { means };
                self.open.iter().map(|request| request_text::describe(request, row, means)).collect()
            }
        }
    }

    /// Whether the user is about to act on what [`Self::describe`] gives.
    pub fn must_stay_last(&self) -> bool {
        self.is_above_card() || self.open.iter().any(|request| request.blocking)
    }

    /// Whether a card is out or about to be, be it for an open request or not.
    pub fn is_above_card(&self) -> bool {
        self.card.is_some() || self.next_card.is_some()
    }

    /// Opens the next card if it is due. Its request must have been described last.
    pub fn offer_card(&mut self, updates: &UpdateSender) {
        let Some((request, _)) = self.next_card.take_if(|(_, due)| *due <= Instant::now()) else { return };
        tracing::debug!(request = %request.id, "showing a card");
        let reply = updates.show_card(&request).boxed();
        self.card = Some(Card { request, is_live: true, reply });
    }

    /// Notes what the user could see when a prompt arrives. This must precede the next [`Self::update`].
    pub fn note_prompt(&mut self) {
        self.seen_before_prompt = if self.is_above_card() { Vec::new() } else { self.open.clone() };
    }

    /// The question that the latest prompt answers, if that is plain text. It may have closed since.
    pub fn question_replied_to(&self) -> Option<&Request> {
        Self::question_for_reply(&self.seen_before_prompt)
    }

    fn question_for_reply(requests: &[Request]) -> Option<&Request> {
        let [request] = requests else { return None };
        let is_one_question = request.takes_answers() && request.questions.len() == 1;
        (is_one_question && request.blocking && request.can_be_accepted()).then_some(request)
    }

    /// The question that an `/answer` without an id means.
    pub fn only_question(&self) -> Result<&Request> {
        let mut questions = self.seen_before_prompt.iter().filter(|request| !request.questions.is_empty());
        match (questions.next(), questions.next()) {
            (Some(request), None) => Ok(request),
            _ if self.open.is_empty() => Err(Code::StateConflict.because("no_request", "no question is open")),
            _ => Err(Code::InvalidRequest.because("request_required", "write the question's id after /answer")),
        }
    }

    pub fn mark_answered(&mut self, id: &RequestId) {
        self.answered.insert(id.clone());
    }

    /// Whether the user has a card in front of them that would answer an open request.
    pub fn has_live_card(&self) -> bool {
        self.card.as_ref().is_some_and(|card| card.is_live)
    }

    /// Whether an open request has a card, or is about to get one.
    pub fn has_card(&self) -> bool {
        self.next_card.is_some() || self.has_live_card()
    }

    /// Whether a request waits for the user to type, which most clients allow only between turns.
    pub fn needs_command(&self) -> bool {
        let is_new = |request: &Request| self.seen_before_prompt.iter().all(|seen| seen.id != request.id);
        !self.has_card() && self.open.iter().any(|request| request.blocking || is_new(request))
    }

    /// Resolves with a click, or with `None` when the next card is due. This is cancel-safe.
    pub async fn next_click(&mut self) -> Option<CardClick> {
        if let Some((_, due)) = self.next_card {
            sleep_until(due).await;
            return None;
        }
        let Some(card) = &mut self.card else { return std::future::pending().await };
        let reply = (&mut card.reply).await.unwrap_or_default();
        let decision = t3code_quirks::card_decision(&reply);
        let request = self.card.take().filter(|card| card.is_live).map(|card| card.request);
        self.carded.extend(request.iter().map(|request| request.id.clone()));
        Some(CardClick { request, decision, asks_to_remember: t3code_quirks::card_asks_to_remember(&reply) })
    }
}
