//! What Codex's calls ask for, in words that the reader and the bridge share.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::transcript::{call_details::CallDetails, form::as_text, record::JsonRecord};

pub const MCP_PREFIX: &str = "mcp__";
pub const MAY_LEAVE_SANDBOX: &str = "May run outside the sandbox";
/// Codex's result for a call of an MCP tool that was denied, and for one that was cancelled in its terminal.
pub const MCP_REFUSALS: [&str; 2] = ["user rejected MCP tool call", "user cancelled MCP tool call"];
const HIDDEN_ANSWER: &str = "(secret)";

/// What the person would be asked, as far as a call in the rollout shows it.
pub fn recorded_call(tool: &str, arguments: &str) -> CallDetails {
    let mut details = CallDetails::from_call(tool, arguments);
    let fields = JsonRecord::parse(arguments).unwrap_or_default();
    details.drops_denial_message = true;
    for (question, asked) in details.questions.iter_mut().zip(fields.items("questions")) {
        question.secret = asked.flag("isSecret");
    }
    if tool == "exec" && arguments.contains("require_escalated") {
        // The rollout has only the script, and not the calls that it makes.
        details.facts.warnings.push(MAY_LEAVE_SANDBOX.to_owned());
    }
    details
}

pub fn permissions_warning(profile: &Value) -> Option<String> {
    let permissions = permissions_in(profile);
    (!permissions.is_empty()).then(|| format!("Extra permissions: {}", permissions.join("; ")))
}

/// Such as `network` and `write /srv`. A part of the profile that we do not know is given as JSON.
pub fn permissions_in(profile: &Value) -> Vec<String> {
    let mut permissions = Vec::new();
    for (name, value) in stated_fields(profile) {
        match name {
            "network" if *value == json!({ "enabled": true }) => permissions.push(name.to_owned()),
            "fileSystem" | "file_system" if value.is_object() => permissions.extend(file_permissions(value)),
            _ => permissions.push(format!("{name} {value}")),
        }
    }
    // The daemon names each path twice, in an older and a newer format.
    let mut seen = HashSet::new();
    permissions.retain(|permission| seen.insert(permission.clone()));
    permissions
}

fn file_permissions(file_system: &Value) -> Vec<String> {
    let of_entry = |entry: &Value| {
        let path = &entry["path"];
        format!("{} {}", as_text(&entry["access"]), as_text(path.get("path").unwrap_or(path)))
    };
    let of_field = |(name, value): (&str, &Value)| match (name, value.as_array()) {
        ("entries", Some(entries)) => entries.iter().map(of_entry).collect(),
        (_, Some(paths)) => paths.iter().map(|path| format!("{name} {}", as_text(path))).collect(),
        (_, None) => vec![format!("{name} {value}")],
    };
    stated_fields(file_system).flat_map(of_field).collect()
}

/// The fields of an object that are not null.
pub fn stated_fields(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let fields = object.as_object().into_iter().flatten();
    fields.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.as_str(), value))
}

/// Codex records a secret answer in clear. Returns the call's `output` without it, or `None` if it has none.
pub fn without_secrets(arguments: &str, output: &str) -> Option<String> {
    let questions = JsonRecord::parse(arguments)?.items("questions");
    let mut result: Value = serde_json::from_str(output).ok()?;
    let mut has_secret = false;
    for asked in questions.filter(|asked| asked.flag("isSecret")) {
        if let Some(answer) = result.get_mut("answers")?.get_mut(&*asked.str("id")) {
            *answer = json!({ "answers": [HIDDEN_ANSWER] });
            has_secret = true;
        }
    }
    has_secret.then(|| result.to_string())
}
