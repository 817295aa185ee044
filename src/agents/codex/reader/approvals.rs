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
    transcript::{
        log::{Log, find_newest},
        record::JsonRecord,
    },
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
        // With this policy Codex asks before any command that it does not know to be harmless.
        let asks_first = settings.str("approval_policy") == "untrusted";
        let sandbox_mode = if asks_first { ApprovalMode::Asks } else { mode_of_sandbox(&settings) };
        Some(sandbox_mode.max(mode_of_reviewer(settings.text("approvals_reviewer").as_deref())))
    })
}

/// Codex runs a command without asking wherever its sandbox allows that command.
fn mode_of_sandbox(settings: &JsonRecord) -> ApprovalMode {
    // Older versions have only the policy, and newer ones may have only the profile.
    let policy = settings.child("sandbox_policy");
    let profile = settings.child("permission_profile");
    let file_system = profile.child("file_system");
    let has_no_sandbox = matches!(&*profile.str("type"), "disabled" | "external")
        || matches!(&*policy.str("type"), "danger-full-access" | "external-sandbox")
        || file_system.str("type") == "unrestricted";
    let may_write = policy.str("type") == "workspace-write"
        || file_system.items("entries").any(|entry| entry.str("access") == "write");
    if has_no_sandbox {
        ApprovalMode::SkipsApprovals
    } else if may_write {
        ApprovalMode::AcceptsEdits
    } else {
        ApprovalMode::Asks
    }
}

fn mode_of_reviewer(reviewer: Option<&str>) -> ApprovalMode {
    match reviewer {
        None | Some("user") => ApprovalMode::Asks,
        Some(_) => ApprovalMode::ModelApproves,
    }
}

pub fn mode_before_first_prompt(home: &Path, agent: &RunningAgent) -> ApprovalMode {
    let selected = agent.above_input.iter().rev().find_map(|line| line.strip_prefix(SELECTION_NOTICE));
    match selected.map(str::trim) {
        Some("Read Only") => ApprovalMode::Asks,
        Some("Ask for approval") => ApprovalMode::AcceptsEdits,
        Some("Approve for me") => ApprovalMode::ModelApproves,
        Some(_) => ApprovalMode::SkipsApprovals,
        None => mode_at_start(home, agent),
    }
}

/// Codex does not say which of its files applies, so the least strict one counts, unless an argument overrides it.
/// By default it may write.
fn mode_at_start(home: &Path, agent: &RunningAgent) -> ApprovalMode {
    let has_pair = |wanted: [&str; 2]| agent.arguments.windows(2).any(|pair| pair == wanted);
    let has_sandbox = |name: &str| has_pair(["--sandbox", name]) || has_pair(["-s", name]);
    let is_read_only = has_sandbox("read-only");
    let is_sandboxed = is_read_only || has_sandbox("workspace-write");
    let configured = ConfiguredApprovals::read(home, agent.cwd.as_deref(), &agent.arguments);
    if configured.has_no_sandbox && !is_sandboxed {
        ApprovalMode::SkipsApprovals
    } else if configured.has_model_reviewer && !has_pair(["approvals_reviewer", "user"]) {
        ApprovalMode::ModelApproves
    } else if is_read_only {
        ApprovalMode::Asks
    } else {
        ApprovalMode::AcceptsEdits
    }
}

/// What any of the config files that may apply says.
#[derive(Default)]
pub struct ConfiguredApprovals {
    pub has_no_sandbox: bool,
    /// A file names the read-only sandbox, or a profile of its own that may be as strict.
    pub may_be_read_only: bool,
    pub has_model_reviewer: bool,
}

impl ConfiguredApprovals {
    pub fn read(home: &Path, cwd: Option<&Path>, arguments: &[String]) -> Self {
        let mut configured = Self::default();
        for path in config_files(home, cwd, arguments) {
            let text = files::read_text(&path, MAX_CONFIG_BYTES).unwrap_or_default();
            let config: Value = toml::from_str(&text).unwrap_or_default();
            let has_sandbox =
                |name: &str| config["sandbox_mode"] == name || config["default_permissions"] == format!(":{name}");
            configured.has_no_sandbox |= has_sandbox("danger-full-access");
            let has_own_profile = config["default_permissions"].as_str().is_some_and(|name| !name.starts_with(':'));
            configured.may_be_read_only |= has_sandbox("read-only") || has_own_profile;
            configured.has_model_reviewer |=
                mode_of_reviewer(config["approvals_reviewer"].as_str()) != ApprovalMode::Asks;
        }
        configured
    }
}

fn config_files(home: &Path, cwd: Option<&Path>, arguments: &[String]) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::from(SYSTEM_CONFIG), home.join("config.toml")];
    let words: Vec<&str> = arguments.iter().flat_map(|word| word.split('=')).collect();
    let profiles = words.windows(2).filter(|pair| pair[0] == "-p" || pair[0] == "--profile");
    paths.extend(profiles.map(|pair| home.join(format!("{}.config.toml", pair[1]))));
    paths.extend(cwd.into_iter().flat_map(Path::ancestors).map(|folder| folder.join(".codex/config.toml")));
    paths
}
