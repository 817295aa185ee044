//! Converts a hook's request to a tool call, and our response to the hook's decision.

use serde_json::{Map, Value, json};

use super::wire::Asking;
use crate::{
    bridge::hub::Response,
    model::RequestKind,
    transcript::{ask::Ask, turn::Call},
};

/// The message is all that the model learns about a denial.
const PLAIN_DENIAL: &str = "The user denied this.";

pub fn call(request: &Asking) -> Call {
    let ask = Ask::of_call(&request.tool, &request.input.to_string());
    Call { id: request.call.clone().unwrap_or_default(), ask, at: Some(request.asked_at), ..Call::default() }.capped()
}

/// Claude Code ignores an `allow` without `updatedInput` for a question or a plan.
pub fn decision(request: &Asking, ask: &Ask, response: Response) -> Value {
    match response {
        Response::Deny { message } => {
            json!({ "behavior": "deny", "message": message.as_deref().unwrap_or(PLAIN_DENIAL) })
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
