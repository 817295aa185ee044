//! What to type next. The sidecar's messages name no command or flag, since a phone and an editor show them too.

use crate::model::{Code, Error, NOTHING_WAS_DONE};

/// The advice for the reason of a refusal, or for the kind of a note.
fn hint_for(reason: &str) -> Option<&'static str> {
    Some(match reason {
        "working" => "`wait` for it, or `send` with --queue or --steer",
        "not_started" => "`wait` for it",
        "blocked" => "`requests` shows it, and says how to answer",
        "not_answerable" | "deny_only" | "menu_open" => "use `attach --control`",
        "status_unknown" | "request_unknown" | "not_submitted" => "look with `screen`",
        "no_bridge" | "no_daemon" => "`herdr-spyglass doctor` says how to load a bridge",
        "no_native_id" => "`herdr-spyglass doctor` says how to fix that",
        "other_environment" => "run this command there",
        "would_run" => "or pass --command to run it",
        "force_required" => "pass --force to close its pane",
        "agent_broken" => "use `kill --force` and `resume`",
        "wrong_decision" => "`requests` shows what it asks",
        "agent_not_found" => "or name another with -a",
        "too_many_devices" => "use `herdr-spyglass devices revoke`",
        "no_such_device" => "see `herdr-spyglass devices`",
        _ => return None,
    })
}

pub fn with_hint(reason: &str, message: &str) -> String {
    let Some(hint) = hint_for(reason) else { return message.to_owned() };
    match message.strip_suffix(NOTHING_WAS_DONE) {
        Some(cause) => format!("{cause}; {hint}{NOTHING_WAS_DONE}"),
        None => format!("{message}; {hint}"),
    }
}

pub fn add_to(error: &Error) -> Error {
    // Advice assumes that nothing has happened. A wait that ends at a dialog gives advice of its own.
    if error.may_have_happened() || error.code == Code::Blocked {
        return error.clone();
    }
    Error { message: with_hint(error.reason().unwrap_or_default(), &error.message), ..error.clone() }
}
