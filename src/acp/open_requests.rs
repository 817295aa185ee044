//! Showing an agent's requests to the user. A card, which is the client's own permission dialog, is used only with a
//! client that always leaves the answer to a person.

use std::collections::HashMap;

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};

use super::{sanitize_markdown::sanitize, t3code_quirks, update_sender::UpdateSender};
use crate::model::{
    Code, Conversation, Decision, Refusal, Request, RequestId, RequestKind, Result, Status,
    markdown::{request_body, text_or_code},
};

const SHORT_ID_CHARS: usize = 8;

/// The user's response to a card. `decision` is `None` if the card was only dismissed.
pub struct CardClick {
    pub request: Request,
    pub decision: Option<Decision>,
}

#[derive(Clone, Copy, PartialEq)]
enum RequestStage {
    /// The request has been shown, but this connection cannot answer it.
    Unanswerable,
    /// The request waits for one of our slash commands.
    AwaitingCommand,
    OnCard,
    Answered,
}

#[derive(Default)]
pub struct OpenRequests {
    stages: HashMap<RequestId, RequestStage>,
    cards: FuturesUnordered<BoxFuture<'static, CardClick>>,
}

pub fn short_id(id: &RequestId) -> &str {
    &id[..id.floor_char_boundary(SHORT_ID_CHARS)]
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
        (None, _) => {
            let gone = row.refusal().unwrap_or_else(Refusal::request_gone);
            Err(Code::StateConflict.because(gone.reason, gone.explanation))
        }
    }
}

impl OpenRequests {
    /// Shows each new request of the row in full, before it offers any way to approve the request.
    pub fn show(&mut self, updates: &UpdateSender, row: &Conversation, may_act: bool) {
        let open = row.shown_requests();
        // While the row cannot be seen, its requests are not known to be gone.
        if row.status != Status::Unknown {
            self.forget_closed(updates, &open);
        }
        for request in open {
            let can_answer = may_act && request.answerable;
            let stage = self.stages.get(&request.id);
            if stage.is_some_and(|stage| *stage != RequestStage::Unanswerable || !can_answer) {
                continue;
            }
            let takes_card = request.kind != RequestKind::Question && !request.clipped;
            let stage = match (can_answer, takes_card && updates.quirks.is_cursor_driver) {
                (true, true) => RequestStage::OnCard,
                (true, false) => RequestStage::AwaitingCommand,
                (false, _) => RequestStage::Unanswerable,
            };
            tracing::debug!(request = %request.id, can_answer, "showing a request");
            updates.send_notice(&describe(&request, row, may_act));
            self.stages.insert(request.id.clone(), stage);
            if stage == RequestStage::OnCard {
                let reply = updates.show_card(&request, short_id(&request.id));
                let click = |reply: Option<_>| CardClick {
                    request,
                    decision: reply.as_ref().and_then(t3code_quirks::card_decision),
                };
                self.cards.push(reply.map(click).boxed());
            }
        }
    }

    fn forget_closed(&mut self, updates: &UpdateSender, open: &[Request]) {
        self.stages.retain(|id, stage| {
            let is_open = open.iter().any(|request| request.id == *id);
            if !is_open && *stage == RequestStage::OnCard {
                let short_id = short_id(id);
                updates.send_notice(&format!(
                    "Request `{short_id}` is no longer open. Its card does nothing; Cancel clears it."
                ));
            }
            is_open
        });
    }

    /// Makes the unanswered requests that have no card appear again, below whatever has been sent since.
    pub fn mark_for_reshow(&mut self) {
        self.stages.retain(|_, stage| matches!(stage, RequestStage::OnCard | RequestStage::Answered));
    }

    pub fn mark_answered(&mut self, id: &RequestId) {
        self.stages.insert(id.clone(), RequestStage::Answered);
    }

    pub fn has_card(&self) -> bool {
        self.stages.values().any(|stage| *stage == RequestStage::OnCard)
    }

    /// Whether a request waits for the user to type, which most clients allow only between turns.
    pub fn needs_command(&self) -> bool {
        self.stages.values().any(|stage| matches!(stage, RequestStage::AwaitingCommand | RequestStage::Unanswerable))
    }

    /// This is cancel-safe.
    pub async fn next_click(&mut self) -> CardClick {
        let Some(click) = self.cards.next().await else { return std::future::pending().await };
        if let Some(stage @ RequestStage::OnCard) = self.stages.get_mut(&click.request.id) {
            *stage = RequestStage::AwaitingCommand;
        }
        click
    }
}

fn describe(request: &Request, row: &Conversation, may_act: bool) -> String {
    let (body, _) = request_body(&request.text, request.diff.as_deref(), &request.questions, usize::MAX);
    let id = short_id(&request.id);
    let mut out = format!("**Waits for** {}\n{body}\n", text_or_code(&request.label()));
    if request.is_undescribed() {
        out += "The agent's record does not say what. `/screen` shows its terminal.\n\n";
    }
    if request.clipped {
        out += "**This is cut short,** so only the agent's terminal can approve it.\n\n";
    }
    let instructions = match request.kind {
        _ if !may_act => "This connection is read-only. Answer in the terminal.".to_owned(),
        _ if !request.answerable => {
            let why = row.control.explanation.as_deref().map(sanitize);
            format!("Answer in the terminal{}.", why.map(|why| format!(": {why}")).unwrap_or_default())
        }
        _ if request.clipped => format!("`/deny {id}`"),
        RequestKind::Question if request.questions.len() > 1 => {
            format!("`/answer {id} \"FIRST\" \"SECOND\"` or `/deny {id}`")
        }
        RequestKind::Question | RequestKind::Dialog => format!("`/answer {id} ANSWER` or `/deny {id}`"),
        RequestKind::Approval | RequestKind::Plan => format!("`/approve {id}` or `/deny {id}`"),
    };
    out + &instructions
}
