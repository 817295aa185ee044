//! What a command line says about an agent's process.

use std::path::Path;

use uuid::Uuid;

use crate::agents::{self, Agent};

/// Our hidden subcommand that starts a managed agent, and stays as its parent.
pub const LAUNCH: &str = "launch";

/// An agent that is a script is the second word of its command line, after one of these.
const INTERPRETERS: [&str; 4] = ["node", "bun", "python", "python3"];

pub fn is_known_agent(name: &str) -> bool {
    agents::all().any(|agent| agent.name == name)
}

fn program_name(word: &str) -> String {
    let stem = Path::new(word).file_stem().unwrap_or_default();
    stem.to_string_lossy().trim_start_matches('.').to_lowercase()
}

/// Whether the program is named after an agent, with or without a suffix such as `-agent`.
pub fn is_agent_program(command_line: &[String]) -> bool {
    agent_of_program(command_line).is_some()
}

/// The agent after which the program is named.
pub fn agent_of_program(command_line: &[String]) -> Option<&'static str> {
    let is_interpreter = |name: &String| INTERPRETERS.contains(&name.as_str());
    let name = command_line.iter().take(2).map(|word| program_name(word)).find(|name| !is_interpreter(name));
    let name = name?;
    agents::all().map(|agent| agent.name).find(|agent| name.split('-').next() == Some(agent))
}

/// The agent whose daemon this is, if it is one.
pub fn daemon_of(command_line: &[String]) -> Option<&'static str> {
    // An agent from npm may be the second word, after its interpreter.
    let is_program = |program: &str| command_line.iter().take(2).any(|word| program_name(word).starts_with(program));
    let has_argument = |argument: &str| command_line.iter().any(|word| word == argument);
    let is_its_daemon = |agent: &&Agent| agent.daemon_subcommand.is_some_and(has_argument) && is_program(agent.name);
    agents::all().find(is_its_daemon).map(|agent| agent.name)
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
