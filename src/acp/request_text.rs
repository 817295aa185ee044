//! A request as Markdown, with the way to answer it.

use super::sanitize_markdown::sanitize;
use crate::model::{
    Conversation, Request, RequestId, RequestKind,
    markdown::{code, request_body, request_facts, text_or_code},
};

const SHORT_ID_CHARS: usize = 8;

/// How the user can answer in this session.
#[derive(Clone, Copy, PartialEq)]
pub enum AnswerMeans {
    ReadOnly,
    Command,
    /// Plain text is taken as the answer.
    Reply,
    Card {
        /// How many other requests are held back until the card is gone.
        other_count: usize,
    },
}

pub fn short_id(id: &RequestId) -> &str {
    &id[..id.floor_char_boundary(SHORT_ID_CHARS)]
}

/// Whether the word has the form of a request's id, whole or short.
pub fn looks_like_id(word: &str) -> bool {
    word.len() >= SHORT_ID_CHARS && word.chars().all(|c| c.is_ascii_hexdigit())
}

/// Whether the word is the start of an open request's id, and too long to be that by chance.
pub fn is_cut_id(word: &str, row: &Conversation) -> bool {
    word.len() >= SHORT_ID_CHARS / 2 && row.requests.iter().any(|request| request.id.starts_with(word))
}

/// The request's subject in a few words, for a sentence about it.
pub fn subject(request: &Request) -> String {
    code(if request.text.is_empty() { short_id(&request.id) } else { &request.text })
}

/// The whole request, and then how to answer it.
pub fn describe(request: &Request, row: &Conversation, means: AnswerMeans) -> String {
    let (body, _) = request_body(&request.text, request.diff.as_deref(), &request.questions, usize::MAX);
    let verb = if request.blocking { "Waits for" } else { "Asks for" };
    let mut out = format!("**{verb}** {}\n{}{body}\n", text_or_code(&request.label()), request_facts(&request.facts));
    if request.is_undescribed() {
        out += "The agent's record does not say what. `/screen` shows its terminal.\n\n";
    }
    if !request.blocking {
        out += "The agent works on meanwhile.\n\n";
    }
    if request.clipped {
        out += "**This is cut short.**\n\n";
    }
    out += &instructions(request, row, means);
    if request.can_remember && request.can_be_accepted() && means != AnswerMeans::ReadOnly {
        out += &format!(" `/approve {} remember` also grants the rule.", short_id(&request.id));
    }
    out
}

fn instructions(request: &Request, row: &Conversation, means: AnswerMeans) -> String {
    let id = short_id(&request.id);
    let is_approval = matches!(request.kind, RequestKind::Approval | RequestKind::Plan);
    let deny = format!("`/deny {id}`");
    match means {
        AnswerMeans::ReadOnly => "This connection is read-only. Answer in the terminal.".to_owned(),
        _ if !request.answerable => {
            let why = row.why_unanswerable(request).map(sanitize);
            format!("Answer in the terminal{}.", why.map(|why| format!(": {why}")).unwrap_or_default())
        }
        _ if !request.can_be_accepted() => {
            let verb = if is_approval { "approve" } else { "answer" };
            format!("Only the agent's terminal can {verb} it. {deny} refuses it.")
        }
        _ if request.asks_for_secret() => {
            format!(
                "**Answer in the terminal:** it asks for a secret, which this thread would store. {deny} refuses it."
            )
        }
        AnswerMeans::Card { other_count: 0 } => format!("Answer request `{id}` on the card below."),
        AnswerMeans::Card { other_count } => {
            format!("Answer request `{id}` on the card below. {} after it.", requests_wait(other_count))
        }
        _ if is_approval => format!("`/approve {id}` or {deny}"),
        AnswerMeans::Reply => format!("Reply with your answer, or send {deny}."),
        AnswerMeans::Command if request.questions.len() > 1 => {
            let has_optional = request.questions.iter().any(|question| !question.required);
            let skipping = if has_optional { ". Write `\"\"` to leave one out." } else { "" };
            format!("`/answer {id} \"FIRST\" \"SECOND\"` or {deny}{skipping}")
        }
        AnswerMeans::Command => format!("`/answer {id} ANSWER` or {deny}"),
    }
}

/// What stands above a card whose request is gone. `open_count` newer requests are held back.
pub fn describe_outdated_card(open_count: usize) -> String {
    let notice = "**The card below is out of date,** and its buttons only clear it.";
    match open_count {
        0 => format!("{notice} Press Cancel."),
        count => format!("{notice} **{}:** press Cancel to read on.", requests_wait(count)),
    }
}

fn requests_wait(count: usize) -> String {
    if count == 1 { "Another request waits".to_owned() } else { format!("{count} other requests wait") }
}
