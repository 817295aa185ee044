//! What a command line says about an agent's process.

use std::path::Path;

use uuid::Uuid;

use crate::model::ApprovalMode;

/// Our hidden subcommand that starts a managed agent, and stays as its parent.
pub const LAUNCH: &str = "launch";

/// The agents that herdr 0.8 knows.
const AGENTS: &str = "agy amp claude cline codex copilot cursor devin droid gemini grok hermes kilo kimi kiro maki \
    mastracode omp opencode pi qodercli";

/// An agent that is a script is the second word of its command line, after one of these.
const INTERPRETERS: [&str; 4] = ["node", "bun", "python", "python3"];

/// Each program, and the argument with which it runs its conversations' commands apart from any terminal.
const DAEMONS: [(&str, &str); 4] =
    [("codex", "app-server"), ("opencode", "serve"), ("kilo", "serve"), ("claude", "daemon")];

/// With any of these, the agents that have it run commands without asking.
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

pub fn is_known_agent(name: &str) -> bool {
    AGENTS.split_whitespace().any(|known| known == name)
}

fn program_name(word: &str) -> String {
    let stem = Path::new(word).file_stem().unwrap_or_default();
    stem.to_string_lossy().trim_start_matches('.').to_lowercase()
}

/// Whether the program is named after an agent, as `claude` and `cursor-agent` are.
pub fn is_agent_program(command_line: &[String]) -> bool {
    let is_interpreter = |name: &String| INTERPRETERS.contains(&name.as_str());
    let name = command_line.iter().take(2).map(|word| program_name(word)).find(|name| !is_interpreter(name));
    name.is_some_and(|name| name.split('-').next().is_some_and(is_known_agent))
}

/// The agent whose daemon this is, if it is one.
pub fn daemon_of(command_line: &[String]) -> Option<&'static str> {
    // An agent from npm may be the second word, after its interpreter.
    let is_program = |program: &str| command_line.iter().take(2).any(|word| program_name(word).starts_with(program));
    let is_it =
        |(program, argument): &(&str, &str)| is_program(program) && command_line.iter().any(|it| it == argument);
    DAEMONS.into_iter().find(is_it).map(|(program, _)| program)
}

/// The id of the managed agent, if this is our launcher.
pub fn launched_agent(command_line: &[String]) -> Option<Uuid> {
    match command_line {
        [_, subcommand, _, id] if subcommand == LAUNCH => id.parse().ok(),
        _ => None,
    }
}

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

/// Whether a variable, given as `NAME=value`, has turned approvals off. Copilot's transcript does not record that.
pub fn variables_skip_approvals(provider: &str, variables: &[String]) -> bool {
    let is_on = |value: &str| !matches!(&*value.trim().to_lowercase(), "" | "false" | "0" | "no" | "off" | "n");
    provider == "copilot" && variables.iter().filter_map(|pair| pair.strip_prefix("COPILOT_ALLOW_ALL=")).any(is_on)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(str::to_owned).collect()
    }

    #[test]
    fn a_daemon_is_known_by_its_program_and_its_subcommand() {
        for (line, expected) in [
            ("/opt/vendor/codex app-server --listen unix://", true),
            ("node /lib/codex.js -c a=b app-server", true),
            ("/bin/.opencode serve --service", true),
            ("opencode.exe serve", true),
            ("codex resume", false),
            ("mkdocs serve", false),
            ("bash -l codex serve", false),
        ] {
            assert_eq!(daemon_of(&words(line)).is_some(), expected, "{line}");
        }
    }

    #[test]
    fn an_agents_program_is_known_by_its_name() {
        for (line, expected) in [
            ("/usr/bin/claude --resume", true),
            ("node /usr/bin/gemini", true),
            ("cursor-agent", true),
            ("pip install codex", false),
            ("nvim CLAUDE.md", false),
            ("bash pi-setup.sh", false),
        ] {
            assert_eq!(is_agent_program(&words(line)), expected, "{line}");
        }
    }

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
            let line = words(line);
            assert_eq!(mode_from_arguments(&line[0], &split_arguments(&line)), expected, "{line:?}");
        }
    }
}
