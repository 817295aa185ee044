//! What an agent asks, as text for a terminal: verbatim and whole.

use clap::builder::styling::Style;

use super::output::{BAD, DIM, GOOD, Output, PLAIN, WARNING};
use crate::model::{
    Conversation, Question, Request, RequestFacts,
    text::{inert_line, verbatim, verbatim_preview},
};

/// Begins each of the agent's lines, so that it cannot be mistaken for our text, nor a wrapped line for a new one.
pub const GUTTER: &str = "  │ ";

/// One request, under a heading.
pub fn render(output: Output, request: &Request) -> String {
    let heading = format!("Waits for {}", inert_line(&request.label(), 200));
    let mut text = output.paint(WARNING.bold(), &heading) + "\n";
    text += &render_facts(output, &request.facts);
    text += &render_body(output, &request.text, request.diff.as_deref(), &request.questions);
    if request.is_undescribed() {
        text += "  The agent's record does not say what. Its terminal does.\n";
    }
    if !request.blocking {
        text += "  The agent works on meanwhile.\n";
    }
    if request.deny_only {
        text += "  It can be denied from here, but only the agent's terminal can agree to it.\n";
    }
    if request.clipped {
        text += &output.paint(WARNING, "  This is too long and has been cut. Read the rest in the agent's terminal.");
        text += "\n";
    }
    text
}

/// Every open request, each after an empty line.
pub fn render_all(output: Output, row: &Conversation) -> String {
    let requests = row.shown_requests();
    let mut text = String::new();
    for (request, number) in requests.iter().zip(1..) {
        let place = format!("Request {number} of {}  {}", requests.len(), request.id);
        text += &format!("\n{}\n{}", output.paint(DIM, &inert_line(&place, 200)), render(output, request));
    }
    text
}

/// The first request on one line, for a list.
pub fn summary(row: &Conversation) -> Option<String> {
    let requests = row.shown_requests();
    let first = requests.first()?;
    let mut line = format!("waits for {}", inert_line(&first.label_with_warnings(), 200));
    if requests.len() > 1 {
        line += &format!(", 1 of {}", requests.len());
    }
    if !first.text.is_empty() {
        line += &format!(": {}", verbatim_preview(&first.text, 200));
    }
    Some(line)
}

/// The body of a request, or of a transcript's entry.
pub fn render_body(output: Output, text: &str, diff: Option<&str>, questions: &[Question]) -> String {
    let mut out = String::new();
    if !Question::make_up_text(questions, text) {
        out += &quoted(output, text, |_| PLAIN);
    }
    if let Some(diff) = diff {
        out += &quoted(output, diff.strip_suffix('\n').unwrap_or(diff), diff_line_style);
    }
    out.extend(questions.iter().map(|question| render_question(output, question)));
    out
}

/// Each fact under its label. A value's later lines are behind the gutter, so that none can pass for another fact.
pub fn render_facts(output: Output, facts: &RequestFacts) -> String {
    let line_break = format!("\n{}", output.paint(DIM, GUTTER));
    let render = |(label, value): (&str, String)| {
        let style = if label == RequestFacts::WARNING_LABEL { WARNING.bold() } else { DIM };
        format!("  {} {}\n", output.paint(style, &format!("{label}:")), verbatim(&value).replace('\n', &line_break))
    };
    facts.labelled().into_iter().map(render).collect()
}

fn render_question(output: Output, question: &Question) -> String {
    let mut out = quoted(output, &question.as_text(), |_| PLAIN);
    if let Some(hint) = question.answer_hint() {
        out += &format!("  {}\n", output.paint(DIM, &format!("({})", verbatim(&hint).replace('\n', " "))));
    }
    out
}

fn diff_line_style(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => GOOD,
        Some('-') => BAD,
        Some('@') => DIM,
        _ => PLAIN,
    }
}

fn quoted(output: Output, text: &str, style_of: fn(&str) -> Style) -> String {
    let gutter = output.paint(DIM, GUTTER);
    verbatim(text).split('\n').map(|line| format!("{gutter}{}\n", output.paint(style_of(line), line))).collect()
}
