//! Showing an agent's requests to the user. A card, which is the client's own permission dialog, is used only with a
//! client that always leaves the answer to a person.

use std::collections::HashMap;

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};

use super::{prose::safe, t3code_cursor, voice::Voice};
use crate::model::{
    Code, Conversation, Decision, Obstacle, Request, RequestId, RequestKind, Result, Status,
    markdown::{asked, prose},
};

const SHORT_ID_CHARS: usize = 8;

/// The user's response to a card. `decision` is `None` if the card was only dismissed.
pub struct Click {
    pub request: Request,
    pub decision: Option<Decision>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The request has been shown, but this connection cannot answer it.
    Told,
    /// The request waits for one of our slash commands.
    Offered,
    OnCard,
    Answered,
}

#[derive(Default)]
pub struct Requests {
    stages: HashMap<RequestId, Stage>,
    cards: FuturesUnordered<BoxFuture<'static, Click>>,
}

pub fn short_id(id: &RequestId) -> &str {
    &id[..id.floor_char_boundary(SHORT_ID_CHARS)]
}

/// The open request that `id` names, whole or in the short form that was shown.
pub fn named<'a>(row: &'a Conversation, id: &str) -> Result<&'a Request> {
    if id.is_empty() {
        let message = "name the request by the id that it was shown with";
        return Err(Code::InvalidRequest.because("request_required", message));
    }
    let mut matches = row.requests.iter().filter(|request| request.id.as_str() == id || short_id(&request.id) == id);
    match (matches.next(), matches.next()) {
        (Some(request), None) => Ok(request),
        (Some(_), Some(_)) => {
            Err(Code::AmbiguousTarget.because("several_match", "two requests fit; answer at the desk"))
        }
        (None, _) => {
            let gone = row.obstacle().unwrap_or_else(Obstacle::request_gone);
            Err(Code::StateConflict.because(gone.reason, gone.explanation))
        }
    }
}

impl Requests {
    /// Shows each new request of the row in full, before it offers any way to approve the request.
    pub fn show(&mut self, updates: &Voice, row: &Conversation, may_act: bool) {
        let open = row.shown_requests();
        // While the row cannot be seen, its requests are not known to be gone.
        if row.status != Status::Unknown {
            self.forget_all_but(updates, &open);
        }
        for request in open {
            let can_answer = may_act && request.answerable;
            let stage = self.stages.get(&request.id);
            if stage.is_some_and(|stage| *stage != Stage::Told || !can_answer) {
                continue;
            }
            let takes_card = request.kind != RequestKind::Question && !request.clipped;
            let stage = match (can_answer, takes_card && updates.manner.is_cursor_driver) {
                (true, true) => Stage::OnCard,
                (true, false) => Stage::Offered,
                (false, _) => Stage::Told,
            };
            tracing::debug!(request = %request.id, can_answer, "showing a request");
            updates.say(&describe(&request, row, may_act));
            self.stages.insert(request.id.clone(), stage);
            if stage == Stage::OnCard {
                let reply = updates.card(&request, short_id(&request.id));
                let click =
                    |reply: Option<_>| Click { request, decision: reply.as_ref().and_then(t3code_cursor::decision) };
                self.cards.push(reply.map(click).boxed());
            }
        }
    }

    fn forget_all_but(&mut self, updates: &Voice, open: &[Request]) {
        self.stages.retain(|id, stage| {
            let is_open = open.iter().any(|request| request.id == *id);
            if !is_open && *stage == Stage::OnCard {
                let short_id = short_id(id);
                updates
                    .say(&format!("Request `{short_id}` is no longer open. Its card does nothing; Cancel clears it."));
            }
            is_open
        });
    }

    /// Makes the unanswered requests that have no card appear again, below whatever has been sent since.
    pub fn forget_uncarded(&mut self) {
        self.stages.retain(|_, stage| matches!(stage, Stage::OnCard | Stage::Answered));
    }

    pub fn mark_answered(&mut self, id: &RequestId) {
        self.stages.insert(id.clone(), Stage::Answered);
    }

    pub fn has_card(&self) -> bool {
        self.stages.values().any(|stage| *stage == Stage::OnCard)
    }

    /// Whether a request waits for the user to type, which most clients allow only between turns.
    pub fn needs_command(&self) -> bool {
        self.stages.values().any(|stage| matches!(stage, Stage::Offered | Stage::Told))
    }

    /// This is cancel-safe.
    pub async fn click(&mut self) -> Click {
        let Some(click) = self.cards.next().await else { return std::future::pending().await };
        if let Some(stage @ Stage::OnCard) = self.stages.get_mut(&click.request.id) {
            *stage = Stage::Offered;
        }
        click
    }
}

fn describe(request: &Request, row: &Conversation, may_act: bool) -> String {
    let (body, _) = asked(&request.text, request.diff.as_deref(), &request.questions, usize::MAX);
    let id = short_id(&request.id);
    let mut out = format!("**Waits for** {}\n{body}\n", prose(&request.label()));
    if request.is_undescribed() {
        out += "The agent's record does not say what. `/screen` shows its terminal.\n\n";
    }
    if request.clipped {
        out += "**This is cut short,** so only the agent's terminal can approve it.\n\n";
    }
    let instructions = match request.kind {
        _ if !may_act => "This connection is read-only. Answer at the desk.".to_owned(),
        _ if !request.answerable => {
            let why = row.control.explanation.as_deref().map(safe);
            format!("Answer at the desk{}.", why.map(|why| format!(": {why}")).unwrap_or_default())
        }
        _ if request.clipped => format!("`/deny {id}`"),
        RequestKind::Question if request.questions.len() > 1 => {
            format!("`/answer {id} \"FIRST\" \"SECOND\"` or `/deny {id}`")
        }
        RequestKind::Question => format!("`/answer {id} ANSWER` or `/deny {id}`"),
        RequestKind::Approval | RequestKind::Plan => format!("`/approve {id}` or `/deny {id}`"),
    };
    out + &instructions
}
