//! The approval mode that each agent's screen, transcript and settings show.

use serde_json::{Value, json};

use super::support::{TestSession, copilot, lines, write};
use crate::{
    model::{
        ApprovalMode::{self, AcceptsEdits, Asks, ModelApproves, SkipsApprovals},
        Conversation,
    },
    providers::RunningAgent,
};

fn mode(session: &TestSession, agent: &RunningAgent) -> Option<ApprovalMode> {
    let row = Conversation {
        provider: session.key.provider.clone(),
        native_session_id: Some(session.key.native_id.clone()),
        ..Conversation::default()
    };
    session.providers.approval_mode(&row, agent).unwrap()
}

fn recorded_mode(agent: &str, records: impl IntoIterator<Item = Value>) -> Option<ApprovalMode> {
    mode(&TestSession::with_log(agent, lines(records)), &RunningAgent::default())
}

fn split(text: &str, separator: char) -> Vec<String> {
    text.split(separator).map(str::to_owned).collect()
}

#[test]
fn claudes_footer_outranks_its_transcript() {
    let record = |mode| json!({ "type": "permission-mode", "permissionMode": mode });
    let session = TestSession::with_log("claude", lines([record("default"), record("acceptEdits")]));
    for (footer, expected) in [
        ("  ⏸ manual mode on · esc to interrupt\n  ◯ bypass permissions on", Asks),
        ("  ? for shortcuts", Asks),
        ("  my status line\n  ⏵⏵ auto mode on (shift+tab to cycle)", ModelApproves),
        ("  ⏵⏵ bypass permissions on (shift+tab to cycle)", SkipsApprovals),
        ("  ⏵⏵ auto mode", ModelApproves),
        ("  ⏵⏵ a…", ModelApproves),
        ("  ⏸ manual", Asks),
        ("  paste again to expand", AcceptsEdits),
    ] {
        let agent = RunningAgent { footer: split(footer, '\n'), ..RunningAgent::default() };
        assert_eq!(mode(&session, &agent), Some(expected), "{footer}");
    }
}

#[test]
fn copilots_newest_change_counts_however_far_back_it_is() {
    let change = |is_on| copilot("session.permissions_changed", json!({ "allowAllPermissions": is_on }));
    let long_answer = copilot("assistant.message", json!({ "content": "x".repeat(2 << 20) }));
    assert_eq!(recorded_mode("copilot", [change(false), change(true), long_answer]), Some(SkipsApprovals));
    assert_eq!(recorded_mode("copilot", [change(true), change(false)]), Some(Asks));
}

#[test]
fn codexs_sandbox_and_reviewer_make_its_mode() {
    for (sandbox, policy, reviewer, expected) in [
        ("managed", "on-request", "user", Asks),
        ("managed", "on-request", "auto_review", ModelApproves),
        ("disabled", "on-request", "user", SkipsApprovals),
        ("disabled", "untrusted", "user", Asks),
    ] {
        let settings = json!({
            "permission_profile": { "type": sandbox },
            "approval_policy": policy,
            "approvals_reviewer": reviewer,
        });
        let turn = json!({ "type": "turn_context", "payload": settings });
        assert_eq!(recorded_mode("codex", [turn]), Some(expected), "{settings}");
    }
}

#[test]
fn a_codex_whose_sandbox_lets_it_write_changes_files_without_asking() {
    let profile = |access| json!({ "type": "managed", "file_system": { "entries": [{ "access": access }] } });
    for (mut settings, expected) in [
        (json!({ "permission_profile": profile("read") }), Asks),
        (json!({ "permission_profile": profile("write") }), AcceptsEdits),
        (json!({ "sandbox_policy": { "type": "workspace-write" } }), AcceptsEdits),
    ] {
        settings["approval_policy"] = "on-request".into();
        let turn = json!({ "type": "turn_context", "payload": settings });
        assert_eq!(recorded_mode("codex", [turn]), Some(expected), "{settings}");
    }
}

#[test]
fn an_unused_codex_has_the_mode_of_its_profile_or_its_project() {
    let session = TestSession::without_files("codex");
    let project = session.user_home.path().join("project");
    write(&session.home().join("free.config.toml"), "\u{feff}sandbox_mode = 'danger-full-access'\r\n".as_bytes());
    write(&project.join(".codex/config.toml"), b"approvals_reviewer = 'auto_review'");
    let with_profile = RunningAgent { arguments: split("codex -p free", ' '), ..RunningAgent::default() };
    let in_project = RunningAgent { cwd: Some(project.join("src")), ..RunningAgent::default() };
    let read_only = RunningAgent { arguments: split("codex --sandbox read-only", ' '), ..RunningAgent::default() };
    assert_eq!(mode(&session, &RunningAgent::default()), Some(AcceptsEdits));
    assert_eq!(mode(&session, &read_only), Some(Asks));
    assert_eq!(mode(&session, &with_profile), Some(SkipsApprovals));
    assert_eq!(mode(&session, &in_project), Some(ModelApproves));
}
