//! The frames, rules and indents in which agents draw their dialogs.

/// A dialog's own rules begin near the left edge. One that begins further right is an input box beside a sidebar.
const MAX_RULE_INDENT: usize = 8;

fn is_frame_character(c: char) -> bool {
    matches!(c, '─'..='╿' | '▔')
}

/// Whether the line is a rule or a border. A rule may have a page number in it.
pub fn is_rule(line: &str) -> bool {
    let start = line.trim_start_matches([' ', '│', '╭', '╰']);
    start.chars().take(3).filter(|c| is_frame_character(*c)).count() == 3
}

pub fn is_top_of_frame(line: &str) -> bool {
    line.starts_with(['─', '▔', '╭']) && line.chars().all(is_frame_character)
}

pub fn has_rule_beside_sidebar(line: &str) -> bool {
    line.split_once("───").is_some_and(|(before, _)| before.chars().count() > MAX_RULE_INDENT)
}

pub fn is_at_left_edge(line: &str) -> bool {
    line.starts_with(|c: char| !c.is_whitespace())
}

/// Removes borders, rules, scroll bars and scroll arrows. The words stay in their columns.
pub fn without_frame(line: &str) -> String {
    if is_rule(line) || matches!(line.trim(), "↑" | "↓") {
        return String::new();
    }
    let words = line.trim_start_matches([' ', '│']);
    let indent = line.chars().count() - words.chars().count();
    format!("{:indent$}{words}", "").trim_end_matches([' ', '│', '┃']).to_owned()
}

pub fn indent_of(line: &str) -> usize {
    line.chars().take_while(|c| *c == ' ').count()
}

/// Joins lines without their common indent, and with at most one empty line between paragraphs.
pub fn join_lines(lines: &[String]) -> String {
    let indent = lines.iter().filter(|line| !line.is_empty()).map(|line| indent_of(line)).min().unwrap_or_default();
    let paragraphs = lines.split(String::is_empty).filter(|paragraph| !paragraph.is_empty());
    let join = |paragraph: &[String]| paragraph.iter().map(|line| &line[indent..]).collect::<Vec<_>>().join("\n");
    paragraphs.map(join).collect::<Vec<_>>().join("\n\n")
}
