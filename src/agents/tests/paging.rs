//! Pages of any size, in either direction, add up to one large page.

use proptest::{prelude::*, test_runner::RngSeed};

use super::support::*;

#[track_caller]
fn assert_pages_agree(session: &TestSession, sizes: &[usize]) {
    let whole = session.whole_page();
    let mut sizes = sizes.iter().copied().cycle();
    let damage = |page: &TranscriptPage| {
        page.gaps.iter().filter(|gap| gap.kind == GapKind::Damaged).filter_map(|gap| gap.count).sum::<u32>()
    };
    let mut pages = vec![session.newest(sizes.next().unwrap()).unwrap()];
    while let Some(cursor) = &pages[0].before {
        pages.insert(0, session.before(cursor, sizes.next().unwrap()).unwrap());
    }
    // Forwards from the origin, and from the end of the oldest page.
    let mut runs = vec![];
    for first in [session.after(START_CURSOR, sizes.next().unwrap()).unwrap(), pages[0].clone()] {
        let mut run = vec![first];
        while let Some(last) = run.last().filter(|page| page.has_gap(GapKind::NewerEntries)) {
            run.push(session.after(&last.after, sizes.next().unwrap()).unwrap());
        }
        runs.push(run);
    }
    for (index, run) in [&pages, &runs[0], &runs[1]].into_iter().enumerate() {
        let entries: Vec<Entry> = run.iter().flat_map(|page| page.entries.clone()).collect();
        assert_eq!(entries, whole.entries, "{:?}, run {index}", session.key);
        assert!(run.iter().skip(1).all(|page| page.has_gap(GapKind::OlderEntries) && !page.complete));
        // Damage between two pages belongs to the one that was read second.
        assert!(index == 2 || run.iter().map(damage).sum::<u32>() >= damage(&whole), "run {index}");
    }
}

#[test]
fn pages_of_every_recording_agree() {
    for name in recordings(&[""]) {
        let session = TestSession::recorded(&name);
        assert_pages_agree(&session, &[1]);
        assert_pages_agree(&session, &[2, 5, 3]);
    }
}

#[test]
fn pages_agree_across_many_read_windows() {
    for agent in LOG_AGENTS {
        assert_pages_agree(
            &TestSession::with_log(agent, numbered_prompts(agent, 0..60, &"x".repeat(9000))),
            &[7, 31, 2],
        );
    }
}

/// A record of one of a few kinds, whose parent lies `back` records further back than the last.
fn generated_line(agent: &str, id: usize, kind: u8, back: usize) -> String {
    let parent = id.checked_sub(1 + back);
    let own = format!("r{id}");
    let named = parent.map(|id| format!("r{id}"));
    let text = format!("answer {}", id / 2);
    let blocks = json!([{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": text}]);
    let codex = |outer: &str, payload| json!({"type": outer, "payload": payload});
    lines([match (agent, kind) {
        ("copilot", 0 | 1) => copilot("assistant.message", json!({"content": text, "toolRequests": [{"name": "ls"}]})),
        ("claude", 0) => claude("assistant", &own, named.as_deref(), blocks),
        ("claude", 1) => claude("user", &own, named.as_deref(), json!([{"type": "tool_result", "content": text}])),
        ("codex", 0) if back > 0 => codex("event_msg", json!({"type": "thread_rolled_back", "num_turns": back})),
        ("codex", 0) => codex("event_msg", json!({"type": "agent_message", "message": text})),
        ("codex", 1) => codex("response_item", json!({"type": "message", "role": "assistant", "content": blocks})),
        ("pi", 0 | 1) => {
            json!({"type": "message", "id": own, "parentId": named, "message": {"role": "assistant", "content": blocks}})
        }
        (_, 2) => json!({"type": "novel", "uuid": own, "parentUuid": named, "id": own, "parentId": named}),
        _ => return prompt(agent, id, parent, &format!("prompt {id}")),
    }])
}

fn damaged(line: String, how: u8) -> String {
    match how {
        0 => line[..line.len() / 2].to_owned(),
        1 => format!("{}\n", &line[..line.len() / 2]),
        2 => line.trim_end().to_owned(),
        3 => format!("\0\0\0{line}"),
        4 => "\n".to_owned(),
        _ => line,
    }
}

fn quick() -> ProptestConfig {
    ProptestConfig { cases: 48, failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(quick())]

    #[test]
    fn pages_of_logs_with_branches_and_damage_agree(
        records in prop::collection::vec((0..5_u8, prop_oneof![4 => Just(0), 1 => 1..4_usize], 0..25_u8), 0..30),
        sizes in prop::collection::vec(1..6_usize, 1..4),
    ) {
        for agent in LOG_AGENTS {
            let line = |((kind, back, how), id): (&(u8, usize, u8), usize)| damaged(generated_line(agent, id, *kind, *back), *how);
            let log: String = records.iter().zip(1..).map(line).collect();
            assert_pages_agree(&TestSession::with_log(agent, prompt(agent, 0, None, "first") + &log), &sizes);
        }
    }

    #[test]
    fn the_transcript_fuzzer_finds_nothing_in_mangled_logs(
        edits in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(&b"{}\"\\\n\r\0\xff"[..])), 0..8),
    ) {
        let mut log = LOG_AGENTS.map(|agent| numbered_prompts(agent, 0..3, "")).concat().into_bytes();
        for (at, byte) in edits {
            *at.get_mut(&mut log) = byte;
        }
        fuzz::transcript(&log);
    }
}
