//! `logs --follow` and `top` show an answer while it is being written, on a real pseudo-terminal.

use std::io::Write;

use alacritty_terminal::{
    Term,
    event::VoidListener,
    term::{Config, test::TermSize},
    vte::ansi::Processor,
};

use crate::{
    full_screen::{COLUMNS, FullScreenCommand, ROWS},
    support::{bridge::FakeBridge, *},
};

fn lab() -> (Lab, Process, FakeBridge) {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "working", Some("native"))]);
    lab.prompt("native", "the prompt");
    let sidecar = lab.serve();
    let bridge = lab.bridge("w1:p1", "native").with_heartbeats();
    (lab, sidecar, bridge)
}

fn start(id: &str, text: &str) -> Value {
    json!({ "type": "start", "id": id, "text": text, "lacks_beginning": false })
}

/// The text that a terminal shows after all that the command has written.
fn screen(command: &FullScreenCommand) -> String {
    let mut terminal = Term::new(Config::default(), &TermSize::new(COLUMNS.into(), ROWS.into()), VoidListener);
    let mut parser: Processor = Processor::new();
    parser.advance(&mut terminal, &command.output.lock().unwrap());
    let cells: Vec<char> = terminal.grid().display_iter().map(|cell| cell.c).collect();
    cells.chunks(COLUMNS.into()).map(|line| String::from_iter(line).trim_end().to_owned() + "\n").collect()
}

#[track_caller]
fn screen_with(command: &FullScreenCommand, text: &str) -> String {
    until(|| screen(command), |screen| screen.contains(text))
}

#[test]
fn logs_prints_an_answer_once_as_it_is_written_and_keeps_a_split_escape_inert() {
    let (lab, _sidecar, mut bridge) = lab();
    let logs = FullScreenCommand::running(&lab, &["logs", "native", "--follow"]);
    bridge.expect_switch(true);
    bridge.live(start("a", "One \x1b"));
    screen_with(&logs, "assistant\n  One ␛\n");
    bridge.live(json!({ "type": "delta", "text": "[2J\ntwo" }));
    screen_with(&logs, "  One ␛[2J\n  two\n");
    lab.answer("native", "One \x1b[2J\ntwo three");
    screen_with(&logs, "two three");
    lab.prompt("native", "another prompt");
    bridge.live(start("b", "Four"));
    screen_with(&logs, "Four");
    bridge.live(json!({ "type": "end", "interrupted": true }));
    let screen = screen_with(&logs, "  Four\n  [cut off]\n");
    assert!(screen.contains("  the prompt\n\nassistant\n  One ␛[2J\n  two three\n\nuser"), "{screen}");
    assert_eq!(screen.matches("One").count(), 1, "{screen}");
}

#[test]
fn logs_for_a_program_does_not_make_the_bridge_stream() {
    let (lab, _sidecar, mut bridge) = lab();
    let piped = lab.spawn(&["logs", "native", "--follow"]);
    let as_json = FullScreenCommand::running(&lab, &["logs", "native", "--follow", "--json"]);
    while !piped.line().contains("the prompt") {}
    as_json.shows("the prompt");
    lab.answer("native", "the answer");
    while !piped.line().contains("the answer") {}
    as_json.shows("the answer");
    bridge.state(json!({ "turn": "t2" }));
    lab.row("native", json!({ "turn": { "id": "t2" } }));
    let _interrupter = lab.spawn(&["interrupt", "native"]);
    assert_includes(&bridge.0.json(), json!({ "call": "interrupt" }));
}

#[test]
fn top_shows_a_partial_answer_until_its_entry_comes_and_only_watches_the_transcript_that_it_shows() {
    let (lab, _sidecar, mut bridge) = lab();
    let mut top = FullScreenCommand::running(&lab, &["top"]);
    bridge.expect_switch(true);
    bridge.live(start("a", "One"));
    bridge.live(json!({ "type": "delta", "text": " two" }));
    screen_with(&top, "  the prompt\n\nassistant · writing\n  One two\n");
    lab.answer("native", "One two three");
    until(|| screen(&top), |screen| screen.contains("\n  One two three\n") && !screen.contains("writing"));
    top.keyboard.write_all(b"t").unwrap();
    bridge.expect_switch(false);
}
