//! The note in Claude Code's dialog about a destructive command, which it tells no hook or mod.

use crate::{agents::screen::Line, observation::CommandNote};

/// Lines of this character stand above and below the command.
const COMMAND_BORDER: &str = "╌╌╌";
const NOTE_PREFIX: &str = " Note: ";
const QUESTION: &str = " Do you want to proceed?";

pub fn find_command_note(lines: &[Line]) -> Option<CommandNote> {
    let mut parts = lines.rsplit(|line| line.shown.starts_with(COMMAND_BORDER));
    let below = parts.next()?;
    let command = parts.next()?;
    let question = below.iter().position(|line| line.shown.starts_with(QUESTION))?;
    let start = below[..question].iter().rposition(|line| line.shown.starts_with(NOTE_PREFIX))?;
    let joined = |lines: &[Line]| lines.iter().map(|line| line.shown.trim()).collect::<Vec<_>>().join(" ");
    Some(CommandNote { shown_command: joined(command), note: joined(&below[start..question]).trim().to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::screen::lines;

    #[test]
    fn only_a_note_between_the_command_and_the_question_counts() {
        let find = |command: &str, below: &str| {
            let screen = format!(" Bash command\n╌╌╌╌\n{command}\n╌╌╌╌\n{below}\n ❯ 1. Yes\n");
            find_command_note(&lines(&screen)).map(|found| (found.shown_command, found.note))
        };
        let wrapped = " It cannot be checked\n Note: may discard\n changes\n\n Do you want to proceed?";
        assert_eq!(
            find(" git reset\n --hard", wrapped),
            Some(("git reset --hard".into(), "Note: may discard changes".into()))
        );
        assert_eq!(find(" Note: harmless", " Do you want to proceed?"), None);
        assert_eq!(find(" ls", " Note: part of an answer"), None);
    }
}
