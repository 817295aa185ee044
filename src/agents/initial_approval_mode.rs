//! The approval mode in which an agent starts, going by its name, its arguments and its variables.

use crate::{agents, model::ApprovalMode, platform::process};

/// Splits each value from its flag or key, as in `--permission-mode=manual` and `sandbox_mode="read-only"`.
pub fn split_arguments(command_line: &[String]) -> Vec<String> {
    let parts = command_line.iter().flat_map(|word| word.split('='));
    parts.map(|part| part.trim_matches([' ', '"', '\'', ':']).to_owned()).collect()
}

/// The mode in which an agent was started, if its arguments say. They come from [`split_arguments`].
///
/// Every agent's flags count for every other, because agents that we know little about copy them.
pub fn mode_from_arguments(provider: &str, arguments: &[String]) -> Option<ApprovalMode> {
    let has_any = |flags: &[&str]| arguments.iter().any(|word| flags.contains(&word.as_str()));
    let has_pair = |wanted: [&str; 2]| arguments.windows(2).any(|pair| pair == wanted);
    let rules = || agents::all().map(|agent| &agent.approvals);
    if agents::find(provider).approvals.never_asks || rules().any(|rule| has_any(rule.skipping_arguments)) {
        Some(ApprovalMode::SkipsApprovals)
    } else if rules().any(|rule| has_any(rule.model_arguments)) {
        Some(ApprovalMode::ModelApproves)
    } else if rules().any(|rule| rule.asking_arguments.is_some_and(has_pair)) {
        Some(ApprovalMode::Asks)
    } else {
        None
    }
}

/// Whether a variable of these processes has turned approvals off. This blocks.
pub fn variables_skip_approvals(provider: &str, pids: &[u32]) -> bool {
    let Some(name) = agents::find(provider).approvals.skipping_variable else { return false };
    let is_on = |value: &str| !matches!(&*value.trim().to_lowercase(), "" | "false" | "0" | "no" | "off" | "n");
    let mut variables = pids.iter().copied().flat_map(process::environment);
    variables.any(|(found, value)| found == name && is_on(&value))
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
            ("omp --approval-mode=always-ask", None),
            ("omp --yolo", Some(SkipsApprovals)),
        ] {
            let line: Vec<String> = line.split(' ').map(str::to_owned).collect();
            assert_eq!(mode_from_arguments(&line[0], &split_arguments(&line)), expected, "{line:?}");
        }
    }
}
