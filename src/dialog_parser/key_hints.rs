//! Finding the key hints at the foot of a dialog, such as `enter select · esc back`.

use super::list::is_numbered;

/// Key hints may wrap.
const MAX_FOOTER_LINES: usize = 3;
/// Agents offer Esc for these while they work or take a prompt, with no dialog open.
const OTHER_USES_OF_ESC: [&str; 5] = ["interrupt", "again", "edit", "esc", "clear"];

/// Whether the text offers a way out of a dialog, or a way to choose in it.
pub fn has_key_hint(text: &str) -> bool {
    let text = text.to_lowercase();
    let words: Vec<&str> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !matches!(*word, "" | "to")).collect();
    words.windows(2).any(|pair| match pair {
        ["esc", action] => !OTHER_USES_OF_ESC.contains(action),
        ["enter", "confirm" | "select" | "continue"] => true,
        _ => false,
    })
}

/// The number of the line on which the hints begin. They must be the last words on the screen.
pub fn find_footer(lines: &[String]) -> Option<usize> {
    let last = lines.iter().rposition(|line| !line.is_empty())?;
    let is_hint = |line: &&String| !is_numbered(line) && (line.contains(" · ") || has_key_hint(line));
    let start = last - lines[..last].iter().rev().take(MAX_FOOTER_LINES - 1).take_while(is_hint).count();
    has_key_hint(&lines[start..].join(" ")).then_some(start)
}
