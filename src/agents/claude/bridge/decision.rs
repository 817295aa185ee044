//! Converts our response to a hook's decision.

use serde_json::{Map, Value, json};

use super::{rules, wire::HookRequest};
use crate::{
    bridge::registry::Response,
    model::{Question, RequestKind},
    transcript::call_details::CallDetails,
};

/// The message is all that the model learns about a denial.
const DEFAULT_DENIAL_MESSAGE: &str = "The user denied this.";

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
        Response::ApproveAndRemember => json!({ "behavior": "allow", "updatedPermissions": [rules::grant(request)] }),
        Response::Answer(answers) => {
            let pairs = ask.questions.iter().zip(answers);
            let answers: Map<_, _> = pairs
                .map(|(question, chosen)| (question.text.clone(), answer_text(question, &chosen).into()))
                .collect();
            let mut input = request.input.as_object().cloned().unwrap_or_default();
            input.insert("answers".to_owned(), answers.into());
            json!({ "behavior": "allow", "updatedInput": input })
        }
    }
}

/// Like Claude Code's own dialog, this quotes each of several choices that could be misread in a list.
fn answer_text(question: &Question, chosen: &[String]) -> String {
    let quoted = |choice: &String| {
        let is_ambiguous = question.multiple && (choice.contains(", ") || choice.contains('"'));
        if is_ambiguous { json!(choice).to_string() } else { choice.clone() }
    };
    chosen.iter().map(quoted).collect::<Vec<_>>().join(", ")
}
