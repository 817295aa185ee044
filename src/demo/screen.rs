//! What the made-up terminals show.

use std::collections::VecDeque;

use crate::model::text::inert_line;

const WIDTH: usize = 60;
const KEPT_LINES: usize = 10;
const HEADING: &str = "\x1b[2m(demo screen)\x1b[0m\n\n";

/// The fixed screen of a pane that has no running made-up agent.
pub fn for_recording(provider: &str, status: &str) -> String {
    format!("{HEADING} \x1b[1;35m{provider}\x1b[0m in ~/demo\n\n \x1b[34m●\x1b[0m {status}\n\n ❯ \n")
}

#[derive(Default)]
pub struct DemoScreen {
    lines: VecDeque<String>,
}

impl DemoScreen {
    pub fn add(&mut self, marker: char, text: &str) {
        self.lines.push_back(format!(" \x1b[34m{marker}\x1b[0m {}\n", inert_line(text, WIDTH)));
        self.lines.drain(..self.lines.len().saturating_sub(KEPT_LINES));
    }

    /// `dialog` is the text of the open request, if there is one.
    pub fn draw(&self, is_working: bool, dialog: Option<&str>) -> String {
        let foot = match dialog {
            Some(subject) => boxed(&format!("{}\n\nWaiting for your answer", subject.trim_end())),
            None if is_working => " \x1b[35m◐ Working\x1b[0m\n".to_owned(),
            None => format!("{rule}\n❯ \n{rule}\n", rule = "─".repeat(WIDTH)),
        };
        let lines: String = self.lines.iter().map(String::as_str).collect();
        format!("{HEADING}{lines}\n{foot}")
    }
}

fn boxed(text: &str) -> String {
    let rule = "─".repeat(WIDTH + 2);
    let side = "\x1b[33m│\x1b[0m";
    let rows: Vec<String> = text.lines().map(|line| format!("{side} {line:WIDTH$} {side}")).collect();
    format!("\x1b[33m╭{rule}╮\x1b[0m\n{}\n\x1b[33m╰{rule}╯\x1b[0m\n", rows.join("\n"))
}
