//! What a command line says about an agent's process.

use std::path::Path;

use uuid::Uuid;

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
}
