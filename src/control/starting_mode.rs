//! The approval mode in which an agent starts, going by its name, its arguments and its variables.

use crate::{model::ApprovalMode, platform::process};

/// An agent that is started with any of these arguments runs commands without asking.
const SKIPPING_FLAGS: [&str; 8] = [
    "--dangerously-skip-permissions",
    "--dangerously-bypass-approvals-and-sandbox",
    "--allow-all",
    "--allow-all-tools",
    "--yolo",
    "yolo",
    "bypassPermissions",
    "danger-full-access",
];

/// With either of these, Codex lets a model approve its requests.
const MODEL_APPROVAL_FLAGS: [&str; 2] = ["--approve-for-me", "auto_review"];

/// These agents have no approvals to turn off.
const NEVER_ASKING: [&str; 2] = ["pi", "omp"];
/// These run commands without asking unless their settings, which we do not read, say otherwise.
const NOT_ASKING_BY_DEFAULT: [&str; 3] = ["opencode", "kilo", "amp"];

pub fn may_not_ask(provider: &str) -> bool {
    NEVER_ASKING.contains(&provider) || NOT_ASKING_BY_DEFAULT.contains(&provider)
}

/// The mode that an agent may be in if nothing shows which it is in.
pub fn default_mode(provider: &str) -> ApprovalMode {
    match provider {
        // It starts in auto mode unless its settings name another.
        "claude" => ApprovalMode::ModelApproves,
        _ if may_not_ask(provider) => ApprovalMode::SkipsApprovals,
        _ => ApprovalMode::Asks,
    }
}

/// Splits each value from its flag or key, as in `--permission-mode=manual` and `sandbox_mode="read-only"`.
pub fn split_arguments(command_line: &[String]) -> Vec<String> {
    let parts = command_line.iter().flat_map(|word| word.split('='));
    parts.map(|part| part.trim_matches([' ', '"', '\'', ':']).to_owned()).collect()
}

/// The mode in which an agent was started, if its arguments say. They come from [`split_arguments`].
pub fn mode_from_arguments(provider: &str, arguments: &[String]) -> Option<ApprovalMode> {
    let has_any = |flags: &[&str]| arguments.iter().any(|word| flags.contains(&word.as_str()));
    if NEVER_ASKING.contains(&provider) || has_any(&SKIPPING_FLAGS) {
        return Some(ApprovalMode::SkipsApprovals);
    }
    if has_any(&MODEL_APPROVAL_FLAGS) {
        return Some(ApprovalMode::ModelApproves);
    }
    arguments.windows(2).any(|pair| pair == ["--permission-mode", "manual"]).then_some(ApprovalMode::Asks)
}

/// Blocks. Whether a variable of these processes has turned approvals off. Copilot's transcript does not record that.
pub fn variables_skip_approvals(provider: &str, pids: &[u32]) -> bool {
    if provider != "copilot" {
        return false;
    }
    let is_on = |value: &str| !matches!(&*value.trim().to_lowercase(), "" | "false" | "0" | "no" | "off" | "n");
    let mut variables = pids.iter().copied().flat_map(process::environment);
    variables.any(|pair| pair.strip_prefix("COPILOT_ALLOW_ALL=").is_some_and(is_on))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_that_sets_the_mode_is_found_in_each_spelling() {
        use ApprovalMode::{Asks, ModelApproves, SkipsApprovals};
        for (line, expected) in [
            ("claude --permission-mode=bypassPermissions", Some(SkipsApprovals)),
            ("claude --permission-mode bypassPermissions", Some(SkipsApprovals)),
            ("claude --permission-mode=manual", Some(Asks)),
            ("claude manual", None),
            ("codex -c sandbox_mode=\"danger-full-access\"", Some(SkipsApprovals)),
            ("codex -c default_permissions=':danger-full-access'", Some(SkipsApprovals)),
            ("codex --approve-for-me", Some(ModelApproves)),
            ("copilot --yolo", Some(SkipsApprovals)),
            ("copilot --allow-all-urls", None),
            ("pi", Some(SkipsApprovals)),
        ] {
            let line: Vec<String> = line.split(' ').map(str::to_owned).collect();
            assert_eq!(mode_from_arguments(&line[0], &split_arguments(&line)), expected, "{line:?}");
        }
    }
}
