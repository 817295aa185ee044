//! What Copilot's dialog for a permission shows.
//!
//! The event's `permissionRequest` describes the call, and its `promptRequest` the one thing that this dialog decides.
//! A command may raise a dialog for a path, one for a URL, and one for itself.

use crate::{
    model::{RequestFacts, Rule},
    transcript::{call_details::CallDetails, record::JsonRecord},
};

/// These tell a person nothing.
const BOOKKEEPING_KEYS: &[&str] = &["kind", "requestId", "toolCallId", "approvalKey", "canPersistApproval"];
const IN_THIS_REPOSITORY: &str = "in this repository or folder";
const IN_THIS_SESSION: &str = "in this session";

/// `data` is that of a `permission.requested` event.
pub fn permission_details(data: &JsonRecord) -> CallDetails {
    let request = data.child("permissionRequest");
    let prompt = data.child("promptRequest");
    let tool = request.first_text(&["toolName", "shellType", "kind"]).unwrap_or_default();
    let mut details = CallDetails::approval(&tool, &subject(&request));
    details.diff = request.first_text(&["diff"]);
    details.facts = RequestFacts {
        title: title(&request, &prompt),
        cwd: request.first_text(&["resolvedWorkingDirectory", "workingDirectory"]),
        reason: reason(&request),
        warnings: Vec::new(),
        source: request.first_text(&["serverName"]),
        rule: rule(&prompt),
        other_arguments: None,
    };
    details.note_sandbox_bypass(request.flag("requestSandboxBypass") || prompt.flag("requestSandboxBypass"));
    details.facts.warnings.extend(warnings(&request, &prompt));
    details
}

/// Every field on a line of its own, for a request whose fields we do not know.
pub fn field_lines(record: &JsonRecord) -> String {
    let line = |key: &str| {
        let value = record.text(key).unwrap_or_else(|| record.raw(key).unwrap_or_default().into());
        format!("{key}: {value}")
    };
    record.keys().filter(|key| !BOOKKEEPING_KEYS.contains(key)).map(line).collect::<Vec<_>>().join("\n")
}

fn subject(request: &JsonRecord) -> String {
    let arguments = |key| request.text(key).map_or_else(|| request.raw(key).unwrap_or("{}").to_owned(), String::from);
    let extension_wants = |what: &str, key| {
        format!("The extension \"{}\" wants to {what}{}", request.str("extensionName"), request.strings(key).join(", "))
    };
    let known = match &*request.str("kind") {
        "" | "shell" | "write" | "read" | "url" => request.first_text(&["fullCommandText", "fileName", "path", "url"]),
        "mcp" | "custom-tool" => Some(arguments("args")),
        "hook" => Some(arguments("toolArgs")),
        "extension-permission-access" => Some(extension_wants("", "capabilities")),
        "extension-env-access" => Some(extension_wants("read ", "environmentVariables")),
        _ => None,
    };
    known.unwrap_or_else(|| field_lines(request))
}

fn title(request: &JsonRecord, prompt: &JsonRecord) -> Option<String> {
    let ours = match (&*prompt.str("kind"), &*request.str("kind")) {
        ("path", _) => "Allow path access",
        (_, "url") => return Some(format!("Allow access to {}", request.str("url"))),
        (_, "write" | "read") => return request.first_text(&["intention"]),
        (_, "mcp") => return request.first_text(&["toolTitle"]),
        (_, "hook") => "A hook asks for permission",
        (_, "extension-permission-access") => "Give an extension elevated permissions",
        _ => return None,
    };
    Some(ours.to_owned())
}

/// For a file, the `intention` is Copilot's own heading, and not the model's words.
fn reason(request: &JsonRecord) -> Option<String> {
    match &*request.str("kind") {
        "shell" | "url" => request.first_text(&["intention"]),
        "hook" => request.first_text(&["hookMessage"]),
        "custom-tool" => request.first_text(&["toolDescription"]),
        _ => None,
    }
}

fn warnings(request: &JsonRecord, prompt: &JsonRecord) -> Vec<String> {
    let text = |key| prompt.first_text(&[key]).or_else(|| request.first_text(&[key]));
    let mut warnings = Vec::new();
    warnings.extend(text("requestSandboxBypassReason"));
    if request.flag("requestSandboxPermissive") {
        warnings.push("It is first tried in a sandbox that records its access and does not block it".to_owned());
    }
    warnings.extend(text("warning"));
    let access = match &*prompt.str("accessKind") {
        "read" => "read",
        "write" => "write",
        _ => "read or write",
    };
    let paths = prompt.strings("paths");
    warnings.extend(paths.iter().map(|path| format!("May {access} {path}, outside the allowed paths")));
    let named_path = request.first_text(&["fileName", "path"]);
    let resolved_path = text("resolvedPath").filter(|path| Some(path) != named_path.as_ref());
    warnings.extend(resolved_path.map(|path| format!("The path leads to {path}")));
    warnings.extend(text("redirectedFrom").map(|url| format!("Redirected from {url}")));
    if request.str("kind") == "extension-env-access" {
        warnings.push("These variables may hold credentials, which the extension could pass on".to_owned());
    }
    warnings
}

fn rule(prompt: &JsonRecord) -> Option<Rule> {
    let is_offered = prompt.flag("canOfferSessionApproval");
    let (text, lasts) = match &*prompt.str("kind") {
        _ if prompt.flag("requestSandboxBypass") || prompt.flag("managedApprovalRequired") => return None,
        "commands" if is_offered => (prompt.strings("commandIdentifiers").join(", "), IN_THIS_REPOSITORY),
        "write" if is_offered => ("all file operations".to_owned(), IN_THIS_REPOSITORY),
        "mcp" => (format!("the tool {} of {}", prompt.str("toolName"), prompt.str("serverName")), IN_THIS_REPOSITORY),
        "path" => (prompt.strings("paths").join(", "), IN_THIS_SESSION),
        "url" => (format!("all URLs from {}", origin(&prompt.str("url"))?), "in this session, or permanently"),
        _ => return None,
    };
    (!text.is_empty()).then(|| Rule { text, lasts: lasts.to_owned() })
}

fn origin(address: &str) -> Option<String> {
    let address: axum::http::Uri = address.parse().ok()?;
    Some(format!("{}://{}", address.scheme()?, address.authority()?))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn details(request: Value, prompt: Value) -> CallDetails {
        let data = json!({ "permissionRequest": request, "promptRequest": prompt }).to_string();
        permission_details(&JsonRecord::parse(&data).unwrap())
    }

    #[test]
    fn a_command_outside_the_sandbox_has_every_warning_and_no_rule() {
        let request = json!({ "kind": "shell", "fullCommandText": "make", "warning": "It deletes files" });
        let prompt = json!({
            "kind": "commands",
            "commandIdentifiers": ["make"],
            "canOfferSessionApproval": true,
            "requestSandboxBypass": true,
            "requestSandboxBypassReason": "The network is blocked",
        });
        let facts = details(request, prompt).facts;
        assert_eq!(facts.warnings, ["Outside the sandbox", "The network is blocked", "It deletes files"]);
        assert_eq!(facts.rule, None);
    }

    #[test]
    fn an_extensions_request_is_a_sentence() {
        let request =
            json!({ "kind": "extension-permission-access", "extensionName": "a", "capabilities": ["b", "c"] });
        assert_eq!(details(request, json!({})).text, "The extension \"a\" wants to b, c");
    }

    #[test]
    fn an_unknown_kind_shows_all_its_fields_even_if_one_is_a_path() {
        let shown = details(json!({ "kind": "upload", "path": "a.txt", "to": ["b.example"] }), json!({}));
        assert_eq!((shown.tool.as_str(), shown.text.as_str()), ("upload", "path: a.txt\nto: [\"b.example\"]"));
    }
}
