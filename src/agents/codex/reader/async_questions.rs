//! Questions that Codex asks while it works on. The answer is a prompt in a format of its own, within the same turn.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::daemon::request_key;
use crate::{
    model::{Question, RequestKind, Time},
    transcript::{call_details::CallDetails, record::JsonRecord, turn::OpenCall},
};

const TOOL: &str = "request_user_input_async";
const REPLY_TAGS: [&str; 2] = ["<send_user_message_question_reply>", "</send_user_message_question_reply>"];

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QuestionReply {
    answer: String,
    question: String,
    /// The id of the call that [`open_calls`] made for the question.
    pub question_item_id: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Replies {
    One(QuestionReply),
    Several(Vec<QuestionReply>),
}

/// One call for each question of an agent's message, because Codex's terminal answers or skips each by itself.
pub fn open_calls(turn_id: &str, message: &JsonRecord, at: Option<Time>) -> Vec<OpenCall> {
    let open_call = |(index, asked): (usize, JsonRecord)| {
        let question = Question {
            text: asked.str("title").into_owned(),
            options: asked.strings("options").into_iter().map(String::from).collect(),
            free_text: true,
            ..Question::default()
        };
        let mut details = CallDetails::approval(TOOL, &question.text);
        details.kind = RequestKind::Question;
        details.questions = vec![question];
        details.lets_agent_work_on = true;
        details.drops_denial_message = true;
        let id = json!([TOOL, message.str("id"), index]).to_string();
        OpenCall { request_id: Some(request_key(turn_id, &id)), id, details, at, ..OpenCall::default() }
    };
    message.items("questions").enumerate().map(open_call).collect()
}

/// The prompt with which Codex's terminal would give this answer.
pub fn reply_prompt(call: &OpenCall, answer: &str) -> String {
    let reply = QuestionReply {
        answer: answer.to_owned(),
        question: call.details.text.clone(),
        question_item_id: call.id.clone(),
    };
    format!("{}\n{}\n{}", REPLY_TAGS[0], json!([reply]), REPLY_TAGS[1])
}

/// Empty for an ordinary prompt.
pub fn replies_in(prompt: &str) -> Vec<QuestionReply> {
    let body = prompt.trim().strip_prefix(REPLY_TAGS[0]).and_then(|rest| rest.strip_suffix(REPLY_TAGS[1]));
    match body.and_then(|body| serde_json::from_str(body).ok()) {
        Some(Replies::One(reply)) => vec![reply],
        Some(Replies::Several(replies)) => replies,
        None => Vec::new(),
    }
}

/// Gives a reply as its question, quoted, and its answer. Any other prompt stays as it is.
pub fn readable_prompt(prompt: String) -> String {
    let readable = |reply: &QuestionReply| format!("> {}\n\n{}", reply.question.replace('\n', "\n> "), reply.answer);
    let replies: Vec<_> = replies_in(&prompt).iter().map(readable).collect();
    if replies.is_empty() { prompt } else { replies.join("\n\n") }
}
