//! Codex's permissions. Its rollout has each change, but is not written before the first prompt.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    model::ApprovalMode,
    platform::files,
    providers::provider::RunningAgent,
    transcript::log::{Log, find_newest},
};

const SYSTEM_CONFIG: &str = "/etc/codex/config.toml";
const MAX_CONFIG_BYTES: u64 = 1 << 20;
/// `/permissions` leaves this on the screen, followed by the name of the choice.
const SELECTION_NOTICE: &str = "• Permission selection requested: ";

pub fn recorded_mode(log: Log) -> io::Result<Option<ApprovalMode>> {
    find_newest(log, r#""approval_policy""#, |record| {
        let payload = record.child("payload");
        let settings = match (&*record.str("type"), &*payload.str("type")) {
            ("turn_context", _) => payload,
            ("event_msg", "thread_settings_applied") => payload.child("thread_settings"),
            _ => return None,
        };
        // Older versions have only the policy, and newer ones may have only the profile.
        let has_no_sandbox = matches!(&*settings.child("permission_profile").str("type"), "disabled" | "external")
            || matches!(&*settings.child("sandbox_policy").str("type"), "danger-full-access" | "external-sandbox");
        let runs_anything = has_no_sandbox && settings.str("approval_policy") != "untrusted";
        Some(mode(runs_anything, settings.text("approvals_reviewer").as_deref()))
    })
}

/// Codex does not say which of its files applies, so the least strict one counts.
pub fn mode_before_first_prompt(home: &Path, agent: &RunningAgent) -> ApprovalMode {
    let selected = agent.above_input.iter().rev().find_map(|line| line.strip_prefix(SELECTION_NOTICE));
    match selected.map(str::trim) {
        Some("Ask for approval" | "Read Only") => ApprovalMode::Asks,
        Some("Approve for me") => ApprovalMode::ModelApproves,
        Some(_) => ApprovalMode::SkipsApprovals,
        None => config_files(home, agent).iter().map(|path| configured_mode(path)).fold(ApprovalMode::Asks, Ord::max),
    }
}

fn config_files(home: &Path, agent: &RunningAgent) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::from(SYSTEM_CONFIG), home.join("config.toml")];
    let profiles = agent.arguments.windows(2).filter(|pair| pair[0] == "-p" || pair[0] == "--profile");
    paths.extend(profiles.map(|pair| home.join(format!("{}.config.toml", pair[1]))));
    let folders = agent.cwd.iter().flat_map(|cwd| cwd.ancestors());
    paths.extend(folders.map(|folder| folder.join(".codex/config.toml")));
    paths
}

fn configured_mode(path: &Path) -> ApprovalMode {
    let text = files::read_text(path, MAX_CONFIG_BYTES).unwrap_or_default();
    let config: Value = toml::from_str(&text).unwrap_or_default();
    let has_no_sandbox =
        config["sandbox_mode"] == "danger-full-access" || config["default_permissions"] == ":danger-full-access";
    mode(has_no_sandbox, config["approvals_reviewer"].as_str())
}

fn mode(runs_anything: bool, reviewer: Option<&str>) -> ApprovalMode {
    match reviewer {
        _ if runs_anything => ApprovalMode::SkipsApprovals,
        None | Some("user") => ApprovalMode::Asks,
        Some(_) => ApprovalMode::ModelApproves,
    }
}
