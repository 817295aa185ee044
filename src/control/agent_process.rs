//! What a command line says about an agent's process.

use std::path::Path;

use uuid::Uuid;

/// Our hidden subcommand that starts a managed agent, and stays as its parent.
pub const LAUNCH: &str = "launch";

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

/// These agents have no approvals to turn off.
const NEVER_ASKING: [&str; 2] = ["pi", "omp"];
/// These run commands without asking unless their settings, which we do not read, say otherwise.
const NOT_ASKING_BY_DEFAULT: [&str; 3] = ["opencode", "kilo", "amp"];

/// The agent whose daemon this is, if it is one.
pub fn daemon_of(command_line: &[String]) -> Option<&'static str> {
    // An agent from npm may be the second word, after its interpreter.
    let is_program = |program: &str| {
        let name = |word: &String| Path::new(word).file_stem().map(|stem| stem.to_string_lossy().to_lowercase());
        command_line.iter().take(2).filter_map(name).any(|name| name.trim_start_matches('.').starts_with(program))
    };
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

pub fn never_asks(provider: &str) -> bool {
    NEVER_ASKING.contains(&provider)
}

pub fn may_not_ask(provider: &str) -> bool {
    never_asks(provider) || NOT_ASKING_BY_DEFAULT.contains(&provider)
}

pub fn skips_approvals(command_line: &[String]) -> bool {
    // A value may be joined to its flag, as in `--permission-mode=bypassPermissions`.
    command_line.iter().flat_map(|word| word.split('=')).any(|word| SKIPPING_FLAGS.contains(&word))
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
    fn a_flag_that_turns_approvals_off_is_found_in_either_spelling() {
        for (line, expected) in [
            ("claude --permission-mode=bypassPermissions", true),
            ("claude --permission-mode bypassPermissions", true),
            ("copilot --yolo", true),
            ("claude --permission-mode=manual", false),
            ("copilot --allow-all-urls", false),
        ] {
            assert_eq!(skips_approvals(&words(line)), expected, "{line}");
        }
    }
}
