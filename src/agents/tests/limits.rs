//! A page's size and cost do not depend on the file's.

use super::support::*;
use crate::{model::text::json_line, transcript::entries::MAX_TEXT_BYTES};

/// The newest page, and the bytes that it and its neighbours on either side took to read.
#[cfg(unix)]
fn page_and_cost(session: &TestSession, limit: usize) -> (TranscriptPage, u64) {
    use crate::transcript::page;
    let mut history = session.providers.open(&session.key, None).unwrap();
    let mut read = |before, after| page::read(history.as_mut(), &PageRequest { limit, before, after }).unwrap();
    let newest = read(None, None);
    read(newest.before.clone(), None);
    read(None, Some(newest.after.clone()));
    (newest, history.bytes_read())
}

/// A first prompt, a hole that takes no room on most disks, and then `tail`.
#[cfg(unix)]
fn with_hole(agent: &str, len: u64, tail: &str) -> TestSession {
    let session = TestSession::with_log(agent, prompt(agent, 0, None, "first"));
    std::fs::File::options().write(true).open(session.path()).unwrap().set_len(len).unwrap();
    session.append(format!("\n{tail}"));
    session
}

#[cfg(unix)]
#[test]
fn a_page_costs_the_same_from_a_gigabyte_as_from_a_megabyte() {
    for agent in LOG_AGENTS {
        let tail = numbered_prompts(agent, 1..200, &"x".repeat(1000));
        let [small, huge] = [1 << 20, 1 << 30].map(|len| page_and_cost(&with_hole(agent, len, &tail), 20).1);
        assert_eq!(small, huge, "{agent}");
        assert!(huge < 1 << 20, "{agent}: {huge}");
    }
}

#[cfg(unix)]
#[test]
fn a_huge_log_with_a_huge_last_event_names_both_gaps() {
    let tail = numbered_prompts("copilot", 1..50, "") + &prompt("copilot", 50, None, &"é".repeat(1 << 20));
    let (page, cost) = page_and_cost(&with_hole("copilot", 600 << 20, &tail), 20);
    assert_eq!(gaps(&page), [(GapKind::OlderEntries, None), (GapKind::Clipped, Some(1))]);
    assert_eq!((page.entries.len(), page.entries[19].text.len()), (20, MAX_TEXT_BYTES));
    assert!(cost < 32 << 20, "{cost}");
}

#[test]
fn a_line_of_fifty_megabytes_is_a_clipped_entry() {
    let log = prompts("claude", ["a", "@", "c"]).concat().replace('@', &"x".repeat(50 << 20));
    let page = TestSession::with_log("claude", log).whole_page();
    assert_eq!(page.entries.iter().map(|entry| entry.text.len()).collect::<Vec<_>>(), [1, MAX_TEXT_BYTES, 1]);
    assert_eq!(gaps(&page), [(GapKind::Clipped, Some(1))]);
}

#[test]
fn a_long_string_is_cut_between_escapes_and_marked() {
    for (stored, shown) in [(r"\u0041", "A"), (r#"\"\\"#, "\"\\"), (r"a\ud83d\ude00", "a😀"), ("世", "世")] {
        let log = prompt("copilot", 0, None, "@").replace('@', &stored.repeat(400_000));
        let entry = TestSession::with_log("copilot", log).whole_page().entries.remove(0);
        assert!(entry.clipped && shown.repeat(400_000).starts_with(&entry.text), "{stored}");
    }
}

#[test]
fn a_prompt_with_many_pasted_images_keeps_its_text() {
    let mut blocks = vec![json!({"type": "image", "source": {"data": "@"}}); 12];
    blocks.push(json!({"type": "text", "text": "compare these"}));
    let log = lines([claude("user", "a", None, blocks.into())]).replace('@', &"A".repeat(1 << 20));
    assert_eq!(TestSession::with_log("claude", log).messages(), ["compare these"]);
}

#[test]
fn a_page_stays_under_a_mebibyte_even_when_every_character_is_escaped() {
    for (text, count) in [("\u{1}".repeat(140_000), 2), ("x".repeat(100_000), 12)] {
        let session = TestSession::with_log("copilot", numbered_prompts("copilot", 0..count, &text));
        for page in [session.whole_page(), session.after(START_CURSOR, 1000).unwrap()] {
            assert!(json_line(&page).len() < 1 << 20 && (1..count).contains(&page.entries.len()));
        }
    }
}

#[test]
fn many_lost_parents_do_not_each_cost_a_read_of_the_file() {
    let log: String = (0..3000).map(|id| prompt("pi", id, Some(id + 10_000), &"x".repeat(300))).collect();
    let session = TestSession::with_log("pi", &log);
    let mut history = session.providers.open(&session.key, None).unwrap();
    for _ in 0..400 {
        assert_eq!(history.previous().unwrap().unwrap().entries.len(), 1);
    }
    assert!(history.bytes_read() < 40 * log.len() as u64, "{}", history.bytes_read());
}

#[test]
fn paging_forwards_reads_a_log_a_fixed_number_of_times() {
    use crate::transcript::page;
    for agent in LOG_AGENTS {
        let [small, large] = [400, 2400].map(|count| {
            let session = TestSession::with_log(agent, numbered_prompts(agent, 0..count, &"x".repeat(2000)));
            let mut after = START_CURSOR.to_owned();
            let mut cost = 0;
            for first in (0..count).step_by(50) {
                let mut history = session.providers.open(&session.key, None).unwrap();
                let page =
                    page::read(history.as_mut(), &PageRequest { limit: 50, before: None, after: Some(after) }).unwrap();
                assert!(page.entries[0].text.starts_with(&format!("{first}x")), "{agent}");
                after = page.after;
                cost += history.bytes_read();
                session.append(prompt(agent, count + first / 50, Some(count + first / 50 - 1), "more"));
            }
            cost
        });
        assert!(large < 8 * small, "{agent}: {small} and {large}");
    }
}

#[test]
fn a_rewind_while_paging_forwards_is_noticed() {
    let session = TestSession::with_log("claude", numbered_prompts("claude", 0..600, &"x".repeat(2000)));
    let first = session.after(START_CURSOR, 2).unwrap();
    session.append(prompt("claude", 600, Some(1), "instead"));
    assert_eq!(texts(&session.after(&first.after, 2).unwrap(), EntryKind::Message), ["instead"]);
}
