//! Which source a row's usage, step and tasks come from, and when they go.

use std::sync::Arc;

use super::{
    clock::ClockReading, peer_rows::PeerRows, reconcile::reconcile, row::LocalRow, state::IndexState, status, steps,
    usage,
};
use crate::{
    model::*,
    observation::{Activity, BridgeReport, FileFacts, RunningWork},
};

fn at(seconds: i64) -> Time {
    Time::from_millis(seconds * 1000).unwrap()
}

fn figures(tokens: u64, reset: Option<i64>) -> Usage {
    let limit = |reset| RateLimit { name: "weekly".into(), percent: 100.0, resets_at: Some(at(reset)) };
    Usage { context: ContextUsage::new(tokens, None), limits: reset.map(limit).into_iter().collect() }
}

#[test]
fn a_bridges_context_wins_even_if_it_is_unknown_and_limits_are_filled_in() {
    let mut row = Conversation::default();
    let mut apply = |reported: Option<Usage>, recorded: Option<Usage>| {
        let facts = recorded.map(|usage| FileFacts { usage, revision: Some("1".into()), ..FileFacts::default() });
        usage::apply(&mut row, reported.as_ref(), facts.as_ref(), at(0));
        row.usage.clone()
    };
    assert_eq!(apply(None, Some(Usage::default())), None);
    assert_eq!(apply(Some(figures(5, None)), Some(figures(9, Some(10)))), Some(figures(5, Some(10))));
    assert_eq!(apply(Some(figures(0, Some(20))), Some(figures(9, Some(10)))), Some(figures(0, Some(20))));
    // A limit outlasts the bridge that reported it.
    assert_eq!(apply(None, Some(figures(9, None))), Some(figures(9, Some(20))));
    assert_eq!(apply(None, None), Some(figures(9, Some(20))));
    assert_eq!(apply(None, Some(Usage::default())), Some(figures(0, Some(20))));
}

#[test]
fn a_limit_is_dropped_at_its_reset_from_rows_that_nothing_updates() {
    let mut state = IndexState::default();
    let row = |status| {
        let usage = Some(figures(5, Some(10)));
        let id = uuid::Uuid::new_v4();
        Arc::new(Conversation { id, status, usage, availability: Availability::Offline, ..Conversation::default() })
    };
    for conversation in [row(Status::Ended), row(Status::Unknown)] {
        state.rows.insert(conversation.id, LocalRow { conversation, ..LocalRow::default() });
    }
    state.peers.push(PeerRows { rows: vec![row(Status::Unknown)], ..PeerRows::new("peer".into()) });
    for (seconds, reset) in [(9, Some(10)), (10, None)] {
        let changes = reconcile(&mut state, [], ClockReading { wall: at(seconds), ..ClockReading::default() });
        let shown: Vec<_> = state.conversations().map(|row| row.usage.clone()).collect();
        assert_eq!(shown, vec![Some(figures(5, reset)); 3]);
        assert!(reset.is_some() || changes.list.len() == 3);
    }
}

#[test]
fn a_step_leaves_out_its_wait_and_a_bridge_ends_tasks_that_the_record_still_has() {
    let step = Step { tool: "bash".into(), text: "make".into(), started_at: Some(at(1)) };
    let task = Task { kind: TaskKind::Command, name: "serve".into(), started_at: Some(at(0)) };
    let work = RunningWork { step: Some(step), background_tasks: vec![task; 40], ..RunningWork::default() };
    let facts = FileFacts { work, ..FileFacts::default() };
    let record = Activity { status: Status::Working, ..Activity::default() };
    let mut row = LocalRow::default();
    let mut observe = |status, has_record: bool, seconds| {
        let bridge = BridgeReport { activity: Activity { status, ..Activity::default() }, ..BridgeReport::default() };
        let sources = status::StatusSources {
            record: has_record.then_some(&record),
            bridge: Some(&bridge),
            ..status::StatusSources::default()
        };
        let decision = status::decide(&row.conversation, &sources, at(seconds));
        let mut next = decision.applied_to(&row.conversation);
        steps::apply(&mut row, &mut next, Some(&facts), &decision, at(seconds));
        row.conversation = Arc::new(next);
        (row.conversation.step.as_ref().and_then(|step| step.started_at), row.conversation.tasks.len())
    };
    assert_eq!(observe(Status::Working, true, 2), (Some(at(1)), 16));
    assert_eq!(observe(Status::Blocked, true, 3), (None, 16));
    assert_eq!(observe(Status::Working, true, 60), (Some(at(60)), 16));
    assert_eq!(observe(Status::Working, true, 70), (Some(at(60)), 16));
    assert_eq!(observe(Status::Working, false, 80), (None, 0));
    assert_eq!(observe(Status::Idle, true, 90), (None, 0));
}
