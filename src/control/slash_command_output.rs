//! What an agent's screen says about a command or prompt that was typed into it.

use super::input_box;
use crate::model::text::{clean_screen, inert_line};

/// In lower case, how the agents say that they will not run a command.
const REJECTIONS: &[&str] =
    &["unknown command", "unrecognized command", "no matching commands", "is disabled while a task"];
/// In lower case, how an agent says that it takes no prompt at all. It records nothing of that.
const PROMPT_REJECTIONS: &[&str] = &["must be logged in to send"];
const MAX_REJECTION_CHARS: usize = 200;

/// The lines in which the agent rejects a command, oldest first.
pub fn rejections(ansi_screen: &str) -> Vec<String> {
    lines_with(ansi_screen, REJECTIONS)
}

/// The lines in which the agent rejects a prompt, oldest first.
pub fn prompt_rejections(ansi_screen: &str) -> Vec<String> {
    lines_with(ansi_screen, PROMPT_REJECTIONS)
}

fn lines_with(ansi_screen: &str, phrases: &[&str]) -> Vec<String> {
    let is_rejection = |line: &&str| phrases.iter().any(|words| line.to_lowercase().contains(words));
    let words_of = |line: &str| {
        let words = line.trim_matches(|c: char| !c.is_ascii_graphic());
        inert_line(words, MAX_REJECTION_CHARS)
    };
    clean_screen(ansi_screen, false).lines().filter(is_rejection).map(words_of).collect()
}

/// Whether the agent offers completions of which none is `command`. Enter would then run one of them instead.
pub fn offers_only_others(provider: &str, ansi_screen: &str, command: &str) -> bool {
    let Some(name) = command.strip_prefix('/').filter(|name| !name.contains(char::is_whitespace)) else {
        return false;
    };
    let above = input_box::lines_above(provider, ansi_screen);
    let upwards = above.iter().rev().map(|line| line.trim_matches([' ', '┃', '❯', '›']));
    // An agent may fill a short list up with empty lines.
    let rows = upwards.skip_while(|line| line.is_empty()).take_while(|line| !line.is_empty());
    // A row has the name, perhaps an alias in brackets, and after a gap a description.
    let first_columns = rows.filter_map(|row| Some(row.strip_prefix('/')?.split_once("  ")?.0));
    let offered: Vec<&str> = first_columns.filter(|names| !names.contains('/')).collect();
    let is_ours = |names: &&str| names.split([' ', '(', ')', ',']).any(|offered| offered == name);
    !offered.is_empty() && !offered.iter().any(is_ours)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agents_rejection_is_found() {
        let screen =
            "∷ Unknown command: /a. Did you mean /b?\nfine\n• Unrecognized command '/c'.\n ✗ Unknown command: /d   ┃";
        assert_eq!(
            rejections(screen),
            ["Unknown command: /a. Did you mean /b?", "Unrecognized command '/c'.", "Unknown command: /d"]
        );
    }

    #[test]
    fn a_list_without_our_command_is_noticed() {
        let offers_others = |list: &str, command: &str| {
            offers_only_others("claude", &format!("{list}\n────\n❯ {command}\n────\n"), command)
        };
        assert!(offers_others("  ❯ /compact   Summarize\n", "/compcat"));
        assert!(offers_others("› /approve  approve one retry", "/app"));
        assert!(!offers_others("  ❯ /clear (reset)   Start anew\n    /resume   Go on", "/reset"));
        assert!(!offers_others("   /yolo on  Approve all\n", "/yolo"));
        assert!(!offers_others(" ❯ /compact      08:22\n\n ~/demo", "/new"));
        assert!(!offers_others("  /usr/bin  12 GB\n", "/new"));
        for (agent, screen) in [
            ("copilot", include_str!("../../fixtures/screens/copilot-completions.ansi")),
            ("opencode", include_str!("../../fixtures/screens/opencode-completions.ansi")),
        ] {
            assert!(offers_only_others(agent, screen, "/comp"), "{agent}");
            assert!(!offers_only_others(agent, screen, "/compact"), "{agent}");
        }
    }
}
