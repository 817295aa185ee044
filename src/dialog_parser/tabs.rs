//! Recognizing a panel with tabs. Agents keep their settings in those, and their arrows do more than move a pointer.

const SWITCH_HINT: &str = "←/→ to switch";
const MIN_TABS: usize = 3;

/// `text` is all the words of a dialog, with its key hints.
pub fn has_tabs(text: &str) -> bool {
    let first_line = text.lines().next().unwrap_or_default();
    let names: Vec<&str> = first_line.split("  ").map(str::trim).filter(|name| !name.is_empty()).collect();
    let is_tab_bar = names.len() >= MIN_TABS && names.iter().all(|name| name.starts_with(char::is_uppercase));
    is_tab_bar || arrows_switch_tabs(text)
}

/// Whether the left and right arrows only change the tab.
pub fn arrows_switch_tabs(text: &str) -> bool {
    text.contains(SWITCH_HINT)
}
