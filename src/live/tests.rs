use futures_util::FutureExt;

use super::*;
use crate::model::{ConversationKey, LiveEvent, MAX_LIVE_TEXT_BYTES};

fn key() -> ConversationKey {
    ConversationKey::new("agent", "session")
}

fn ready_events(reader: &mut AnswerReader) -> Vec<LiveEvent> {
    std::iter::from_fn(|| reader.next().now_or_never()).collect()
}

fn start(id: &str, text: &str) -> LiveEvent {
    LiveEvent::Start { id: id.to_owned(), text: text.to_owned(), lacks_beginning: false }
}

fn delta(text: &str) -> LiveEvent {
    LiveEvent::Delta { text: text.to_owned() }
}

fn watched() -> (LiveAnswers, AnswerWriter, AnswerReader) {
    let answers = LiveAnswers::default();
    let reader = answers.reader(key(), 7);
    let mut writer = answers.writer(key(), 7);
    assert_eq!(writer.next_switch().now_or_never(), Some(true));
    (answers, writer, reader)
}

#[test]
fn deltas_are_on_only_while_somebody_reads_that_process() {
    let answers = LiveAnswers::default();
    let mut writer = answers.writer(key(), 7);
    let _of_another_process = answers.reader(key(), 8);
    assert_eq!(writer.next_switch().now_or_never(), None);
    let [first, second] = [answers.reader(key(), 7), answers.reader(key(), 7)];
    assert_eq!(writer.next_switch().now_or_never(), Some(true));
    writer.start("a", "One", false);
    drop(first);
    assert_eq!(writer.next_switch().now_or_never(), None);
    drop(second);
    assert_eq!(writer.next_switch().now_or_never(), Some(false));
    writer.start("b", "Sent before the bridge was switched off", false);
    assert_eq!(ready_events(&mut answers.reader(key(), 7)), []);
}

#[test]
fn a_slow_reader_and_a_late_one_get_the_whole_text() {
    let (answers, mut writer, mut slow) = watched();
    writer.start("a", "One", false);
    assert_eq!(ready_events(&mut slow), [start("a", "One")]);
    writer.append(" two");
    writer.append(" three");
    assert_eq!(ready_events(&mut answers.reader(key(), 7)), [start("a", "One two three")]);
    writer.end(false);
    writer.append(" late");
    assert_eq!(ready_events(&mut slow), [delta(" two three"), LiveEvent::End { interrupted: false }]);
    assert_eq!(ready_events(&mut answers.reader(key(), 7)), []);
}

#[test]
fn a_bridge_that_leaves_interrupts_only_its_own_answer() {
    let (answers, mut old, mut reader) = watched();
    old.start("a", "One", false);
    let mut reconnected = answers.writer(key(), 7);
    assert_eq!(reconnected.next_switch().now_or_never(), Some(true));
    reconnected.start("a", "One two", false);
    old.append(" stale");
    drop(old);
    assert_eq!(ready_events(&mut reader), [start("a", "One two")]);
    drop(reconnected);
    assert_eq!(ready_events(&mut reader), [LiveEvent::End { interrupted: true }]);
}

#[test]
fn a_long_answer_stops_growing() {
    let (_answers, mut writer, mut reader) = watched();
    writer.start("a", "€", false);
    writer.append(&"€".repeat(MAX_LIVE_TEXT_BYTES));
    writer.append("more");
    assert_eq!(ready_events(&mut reader), [start("a", &"€".repeat(MAX_LIVE_TEXT_BYTES.div_ceil(3)))]);
}
