//! Converts a hook's request to a tool call, and our response to the hook's decision.

use serde_json::{Map, Value, json};

use super::wire::HookRequest;
use crate::{
    bridge::registry::Response,
    model::RequestKind,
    transcript::{call_details::CallDetails, turn::OpenCall},
};

/// The message is all that the model learns about a denial.
const DEFAULT_DENIAL_MESSAGE: &str = "The user denied this.";

pub fn tool_call(request: &HookRequest) -> OpenCall {
    let ask = CallDetails::from_call(&request.tool, &request.input.to_string());
    OpenCall {
        id: request.call.clone().unwrap_or_default(),
        details: ask,
        at: Some(request.asked_at),
        ..OpenCall::default()
    }
    .clipped()
}

/// Claude Code ignores an `allow` without `updatedInput` for a question or a plan.
pub fn for_response(request: &HookRequest, ask: &CallDetails, response: Response) -> Value {
    match response {
        Response::Deny { message } => {
            json!({ "behavior": "deny", "message": message.as_deref().unwrap_or(DEFAULT_DENIAL_MESSAGE) })
        }
        Response::Approve if ask.kind == RequestKind::Plan => {
            // This is the dialog's choice that keeps asking before each edit.
            let leave_plan_mode = json!({ "type": "setMode", "mode": "default", "destination": "session" });
            json!({ "behavior": "allow", "updatedInput": {}, "updatedPermissions": [leave_plan_mode] })
        }
        Response::Approve => json!({ "behavior": "allow" }),
        Response::Answer(answers) => {
            let pairs = ask.questions.iter().zip(answers);
            let answers: Map<_, _> =
                pairs.map(|(question, chosen)| (question.text.clone(), chosen.join(", ").into())).collect();
            let mut input = request.input.as_object().cloned().unwrap_or_default();
            input.insert("answers".to_owned(), answers.into());
            json!({ "behavior": "allow", "updatedInput": input })
        }
    }
}
