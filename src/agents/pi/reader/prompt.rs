//! What the person typed, out of what was sent to the model.

use crate::{model::IMAGE_PLACEHOLDER, transcript::record::JsonRecord};

/// The prompt in a record, if it holds one.
pub fn typed(record: &JsonRecord) -> Option<String> {
    let text = match &*record.str("type") {
        "message" => typed_message(&record.child("message")),
        "custom_message" => typed_skill(record),
        _ => None,
    };
    text.filter(|text| !text.trim().is_empty())
}

/// oh-my-pi sends reminders of its own in the user's role, and marks them.
fn typed_message(message: &JsonRecord) -> Option<String> {
    if message.str("role") != "user" || message.flag("synthetic") || message.str("attribution") == "agent" {
        return None;
    }
    let text = without_image_notes(message.content("content"));
    Some(expanded_skill_command(&text).unwrap_or(text))
}

/// Pi adds a line for the model about each image that it has shrunk or converted.
fn without_image_notes(text: String) -> String {
    if !text.ends_with(IMAGE_PLACEHOLDER) {
        return text;
    }
    let is_note = |line: &str| line.starts_with("[Image: original ") || line.starts_with("[Image converted from ");
    text.lines().filter(|line| !is_note(line)).collect::<Vec<_>>().join("\n")
}

/// Pi stores a skill's whole text in place of the command that called it.
fn expanded_skill_command(text: &str) -> Option<String> {
    let (name, rest) = text.strip_prefix("<skill name=\"")?.split_once("\" location=\"")?;
    let (_body, arguments) = rest.split_once("\n</skill>")?;
    Some(skill_command(name, arguments))
}

/// oh-my-pi gives a skill a record of its own.
fn typed_skill(record: &JsonRecord) -> Option<String> {
    if record.str("customType") != "skill-prompt" || record.str("attribution") != "user" {
        return None;
    }
    let details = record.child("details");
    Some(details.first_text(&["prompt"]).unwrap_or_else(|| skill_command(&details.str("name"), &details.str("args"))))
}

fn skill_command(name: &str, arguments: &str) -> String {
    format!("/skill:{name} {}", arguments.trim_start()).trim_end().to_owned()
}
