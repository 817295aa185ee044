//! Describes the daemon's requests to approve a command, an edit or more permissions.

use serde_json::Value;

use super::{
    dialog_kind::DialogKind,
    fields::{stated_text, text},
};
use crate::{
    agents::codex::reader::calls::{MAY_LEAVE_SANDBOX, permissions_in, permissions_warning},
    model::Rule,
    transcript::{call_details::CallDetails, diff},
};

/// A command is shown without its shell only if the shell is in one of these, as the model may name any program.
const SHELL_FOLDERS: &[&str] = &["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];
/// A longer command is not repeated in its rule, where it would count twice towards the request's size.
const MAX_RULE_BYTES: usize = 200;
/// This is part of the reason that Codex gives when one of the user's rules makes it ask.
const RULE_REASON_MARKER: &str = "` requires approval";

pub const EDIT_METHOD: &str = "item/fileChange/requestApproval";
/// We add these two fields to a change that adds a file, once we have compared it with what is on disk.
pub const DISK_HUNKS: &str = "diskHunks";
pub const DISK_WARNING: &str = "diskWarning";

/// The name of the machine or container in which the request would be carried out, unless that is this one.
pub fn remote_environment(params: &Value) -> Option<String> {
    stated_text(&params["environmentId"]).filter(|name| name != "local")
}

pub fn session_rule(text: &str) -> Rule {
    Rule { text: text.to_owned(), lasts: "until Codex closes this conversation".to_owned() }
}

pub fn command(params: &Value) -> (DialogKind, CallDetails) {
    let line = text(&params["command"]);
    let script = unwrap_shell_script(line).unwrap_or_else(|| line.to_owned());
    let network = &params["networkApprovalContext"];
    let kind = match (text(&params["kind"]), params["approvalId"].is_string()) {
        _ if line.is_empty() || !network.is_null() => DialogKind::TerminalOnly,
        ("command", false) => DialogKind::Command,
        ("writeStdin", true) => DialogKind::Input,
        // Any other request with an `approvalId` is about one part of a command that is already running.
        _ => DialogKind::TerminalOnly,
    };
    let tool = if kind == DialogKind::Input { "write_stdin" } else { "exec_command" };
    let mut details = CallDetails::approval(tool, &script);
    details.facts.cwd = stated_text(&params["cwd"]);
    details.facts.reason = stated_text(&params["reason"]);
    details.facts.warnings.extend(permissions_warning(&params["additionalPermissions"]));
    if !network.is_null() {
        let warning = format!("Network access to {} ({})", text(&network["host"]), text(&network["protocol"]));
        details.facts.warnings.push(warning);
    }
    if kind == DialogKind::Command && details.facts.warnings.is_empty() {
        note_sandbox(&mut details);
        let is_short = script.len() <= MAX_RULE_BYTES && !script.contains('\n');
        details.facts.rule = Some(session_rule(if is_short { &script } else { "this exact command" }));
    }
    (kind, details)
}

/// The daemon does not say whether a command leaves the sandbox. The model can give a reason only for one that does,
/// but it need not, and Codex also asks about commands that stay inside.
fn note_sandbox(details: &mut CallDetails) {
    if details.facts.reason.as_ref().is_some_and(|reason| !reason.contains(RULE_REASON_MARKER)) {
        details.note_sandbox_bypass(true);
    } else {
        details.facts.warnings.push(MAY_LEAVE_SANDBOX.to_owned());
    }
}

/// Extracts the script that the model wrote from `/bin/bash -lc '…'`.
fn unwrap_shell_script(line: &str) -> Option<String> {
    let [shell, flag, script] = <[String; 3]>::try_from(shlex::split(line)?).ok()?;
    let (folder, name) = shell.rsplit_once('/')?;
    let is_shell = SHELL_FOLDERS.contains(&folder) && matches!(name, "sh" | "bash" | "zsh");
    (is_shell && matches!(flag.as_str(), "-c" | "-lc")).then_some(script)
}

pub fn edit(params: &Value, changes: &[Value]) -> (DialogKind, CallDetails) {
    let mut paths = Vec::new();
    let mut patch = String::new();
    for change in changes {
        let path = text(&change["path"]);
        let body = text(&change["diff"]);
        // For an added or deleted file, the daemon gives the content instead of a diff.
        patch += &match text(&change["kind"]["type"]) {
            "add" => added_file_diff(change),
            "delete" => format!("--- {path}\n+++ /dev/null\n{}", diff::file_hunks(body, "")),
            _ => format!("--- {path}\n+++ {}\n{body}", change["kind"]["move_path"].as_str().unwrap_or(path)),
        };
        if !patch.ends_with('\n') {
            patch.push('\n');
        }
        paths.push(path);
        paths.extend(change["kind"]["move_path"].as_str());
    }
    let kind = if changes.is_empty() { DialogKind::TerminalOnly } else { DialogKind::Edit };
    let mut details = CallDetails::approval("apply_patch", &paths.join("\n"));
    details.diff = (!patch.is_empty()).then_some(patch);
    details.facts.reason = stated_text(&params["reason"]);
    details.facts.warnings.extend(changes.iter().filter_map(|change| stated_text(&change[DISK_WARNING])));
    let root = stated_text(&params["grantRoot"]);
    details.facts.warnings.extend(root.map(|root| format!("Also asks to write under {root} for this session")));
    details.facts.rule = Some(session_rule("edits to these files"));
    (kind, details)
}

pub fn may_replace_file(changes: &[Value]) -> bool {
    changes.iter().any(|change| !change[DISK_WARNING].is_null())
}

fn added_file_diff(change: &Value) -> String {
    let path = text(&change["path"]);
    let old_path = if change[DISK_WARNING].is_null() { "/dev/null" } else { path };
    let hunks = match change[DISK_HUNKS].as_str() {
        Some(hunks) => hunks.to_owned(),
        None => diff::excerpt_hunk("", text(&change["diff"]), diff::WHOLE_FILE_NOTE),
    };
    format!("--- {old_path}\n+++ {path}\n{hunks}")
}

pub fn permissions(params: &Value) -> (DialogKind, CallDetails) {
    let mut details = CallDetails::approval("request_permissions", &permissions_in(&params["permissions"]).join("\n"));
    details.facts.title = Some("Grant these permissions for this turn".to_owned());
    details.facts.cwd = stated_text(&params["cwd"]);
    details.facts.reason = stated_text(&params["reason"]);
    details.facts.rule = Some(session_rule("these permissions"));
    (if details.text.is_empty() { DialogKind::TerminalOnly } else { DialogKind::Permissions }, details)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_deleted_files_lines_are_in_a_hunk_so_that_none_can_pass_for_a_heading() {
        let change = json!({ "path": "/a.sql", "kind": { "type": "delete" }, "diff": "-- /etc/other\n" });
        let diff = edit(&Value::Null, &[change]).1.diff.unwrap();
        assert_eq!(diff, "--- /a.sql\n+++ /dev/null\n@@ -1 +0,0 @@\n--- /etc/other\n");
    }
}
