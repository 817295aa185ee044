//! The forms and links with which MCP servers ask for input.
//!
//! Only the terminal can answer them: Claude Code shows such a dialog only after its hooks have ended.

use super::wire::{McpForm, ModState};
use crate::{
    model::{NativeId, Request, RequestKind, Time},
    transcript::{
        call_details::CallDetails,
        form,
        record::JsonRecord,
        turn::{self, OpenCall},
    },
};

pub fn requests(session: &NativeId, state: &ModState) -> Vec<Request> {
    let calls: Vec<OpenCall> = state.forms.iter().map(open_call).collect();
    turn::requests(session, &calls)
}

fn open_call(asked: &McpForm) -> OpenCall {
    let mut details = CallDetails { kind: RequestKind::Question, text: asked.message.clone(), ..Default::default() };
    details.questions = form::questions(&asked.message, &JsonRecord::parse(&asked.schema).unwrap_or_default());
    details.facts.source = Some(asked.server.clone());
    details.clipped = asked.clipped;
    if let Some(url) = &asked.url {
        details.facts.title = Some("Open a URL".to_owned());
        details.text = format!("{}\n{url}", asked.message);
    }
    OpenCall { request_id: Some(asked.id.clone()), details, at: Time::from_millis(asked.at), ..OpenCall::default() }
        .clipped()
}
