//! Copilot's permission mode. Its transcript has each change, but is not written before the first prompt.

use std::{io, path::Path};

use serde_json::Value;

use super::extensions::read_settings;
use crate::{
    model::ApprovalMode,
    providers::provider::RunningAgent,
    transcript::log::{Log, find_newest},
};

const CHANGE_EVENT: &str = "session.permissions_changed";

pub fn recorded_mode(log: Log) -> io::Result<Option<ApprovalMode>> {
    find_newest(log, CHANGE_EVENT, |record| {
        if record.str("type") != CHANGE_EVENT {
            return None;
        }
        let data = record.child("data");
        if data.flag("allowAllPermissions") {
            return Some(ApprovalMode::SkipsApprovals);
        }
        let is_manual = data.text("allowAllPermissionMode").is_none_or(|mode| mode == "off");
        Some(if is_manual { ApprovalMode::Asks } else { ApprovalMode::ModelApproves })
    })
}

/// The settings count too, because a narrow footer may leave the mode out.
pub fn mode_before_first_prompt(home: &Path, agent: &RunningAgent) -> ApprovalMode {
    let settings = if agent.was_made_to_ask { Value::Null } else { read_settings(home) };
    let configured = settings["defaultPermissionMode"].as_str().unwrap_or_default();
    let footer = agent.footer.join(" ");
    if configured == "allow-all" || footer.contains("Allow All") {
        ApprovalMode::SkipsApprovals
    } else if configured == "assisted" || footer.contains("Assisted") {
        ApprovalMode::ModelApproves
    } else {
        ApprovalMode::Asks
    }
}
