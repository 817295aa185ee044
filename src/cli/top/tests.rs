use std::sync::Arc;

use ratatui::{Terminal, backend::TestBackend, crossterm::event::KeyCode};
use uuid::Uuid;

use super::{
    app::{KeyOutcome, Preview, TopApp},
    draw::draw,
    layout::lay_out,
};
use crate::model::*;

fn now() -> Time {
    Time::from_millis(1_800_000_000_000).unwrap()
}

fn listing() -> Listing {
    let row = |number: u128, environment: &str, path: &str, status, title: &str| Conversation {
        id: Uuid::from_u128(number << 96),
        environment_id: environment.into(),
        path: format!("unmanaged/{path}").into(),
        provider: "copilot".into(),
        title: Some(title.into()),
        status,
        last_known_status: status,
        status_source: Source::Provider,
        cwd: Some("/src/api".into()),
        locations: vec![Location {
            herdr_session: "default".into(),
            workspace_label: Some("api".into()),
            pane_id: format!("w3:p{number}").into(),
            on_screen: Some(number != 1),
            ..Location::default()
        }],
        availability: Availability::Live,
        observed_at: now().shifted(-2000),
        status_changed_at: now().shifted(-300_000),
        ..Conversation::default()
    };
    let waiting_for = Some(WaitingFor {
        kind: WaitKind::Approval,
        tool: Some("bash".into()),
        command: Some("rm -r build".into()),
        question: None,
    });
    let mut lost = row(4, "b", "default/w1_p1", Status::Working, "Nightly build");
    lost.lose_contact(Availability::Offline, now());
    let rows = [
        row(1, "a", "default/w1_p1", Status::Idle, "日本語のとても長いタイトル \x1b[2J and more"),
        Conversation { waiting_for, ..row(2, "a", "work/w1_p1", Status::Blocked, "Fix the login test") },
        row(3, "a", "default/w1_p2", Status::Ended, "Over"),
        lost,
    ];
    let environment = |id: &str, label: &str, kind, availability| EnvironmentState {
        environment: Environment { id: id.into(), label: label.into(), kind: Some(kind), ..Environment::default() },
        availability,
        ..EnvironmentState::default()
    };
    let environments = vec![
        environment("a", "laptop", EnvironmentKind::Linux, Availability::Live),
        environment("b", "desk", EnvironmentKind::Windows, Availability::Offline),
    ];
    Listing { conversations: rows.map(Arc::new).into(), environments, seq: 0 }
}

fn transcript() -> Preview {
    let entry = |kind, role, text: &str| Entry { id: text.into(), kind, role, text: text.into(), ..Entry::default() };
    let entries = vec![
        entry(EntryKind::Message, Role::User, "Fix the login test."),
        entry(
            EntryKind::Message,
            Role::Assistant,
            "The build folder is stale, so I will remove it and run the test again.\x1b]0;x\x07",
        ),
        Entry { tool: Some("bash".into()), ..entry(EntryKind::ToolCall, Role::Assistant, "rm -r build") },
    ];
    let gaps = vec![Gap { kind: GapKind::OlderEntries, count: None }];
    Preview::Transcript(TranscriptPage {
        view: "transcript".into(),
        entries,
        complete: false,
        gaps,
        before: None,
        after: String::new(),
        captured_at: now(),
    })
}

/// The screen after some keys, with `preview` fetched for whatever is then selected.
fn screen(size: (u16, u16), listing: &Listing, keys: &str, preview: Preview) -> String {
    let mut app = TopApp::new(true);
    let mut terminal = Terminal::new(TestBackend::new(size.0, size.1)).unwrap();
    for key in keys.chars().map(|c| Some(if c == '\n' { KeyCode::Enter } else { KeyCode::Char(c) })).chain([None]) {
        app.update(listing, listing.environments[0].availability == Availability::Live);
        app.preview = app.preview_request().map(|wanted| (wanted, preview.clone()));
        let layout = lay_out(&app, terminal.get_frame().area(), now());
        app.set_extent(layout.extent);
        terminal.draw(|frame| draw(frame, layout)).unwrap();
        assert!(key.is_none_or(|key| matches!(app.handle_key(key), KeyOutcome::Continue)));
    }
    terminal.backend().to_string()
}

#[test]
fn wide() {
    insta::assert_snapshot!(screen((120, 14), &listing(), "a", transcript()));
}

#[test]
fn on_a_phone() {
    insta::assert_snapshot!(screen((50, 24), &listing(), "", transcript()));
}

#[test]
fn filtered_and_zoomed_on_the_terminal_view() {
    let text = "\x1b[1mRun this?\x1b[0m\n> Yes\n\n\n".into();
    let pane = Screen {
        digest: String::new(),
        takes_keys: false,
        view: "terminal".into(),
        text,
        format: ScreenFormat::Ansi,
        captured_at: now(),
        complete: false,
        pane_id: "w1:p1".into(),
        on_screen: Some(true),
    };
    insta::assert_snapshot!(screen((50, 9), &listing(), "/日本\nt\n", Preview::Terminal(pane)));
}

#[test]
fn scrolled_to_the_oldest_entry() {
    insta::assert_snapshot!(screen((50, 9), &listing(), "\ng", transcript()));
}

#[test]
fn a_request_is_whole_and_a_wrapped_line_differs_from_a_new_one() {
    let mut listing = listing();
    let text = format!("# list\nls {}  && rm -rf data", "x".repeat(45));
    Arc::make_mut(&mut listing.conversations[1]).requests = vec![Request { text, ..Request::default() }];
    let screen = screen((50, 12), &listing, "\n", transcript());
    for part in ["  │ # list  ", "  │ ls xxx", "  ↪ xx  && rm -rf data", "open requests: 1"] {
        assert!(screen.contains(part), "{part} in {screen}");
    }
}

#[test]
fn key_help() {
    insta::assert_snapshot!(screen((50, 15), &listing(), "?", transcript()));
}

#[test]
fn without_a_sidecar() {
    let mut listing = listing();
    listing.lose_contact(Availability::Offline, now());
    insta::assert_snapshot!(screen((50, 18), &listing, "", Preview::Unavailable("lost the connection".into())));
}

#[test]
fn no_size_is_too_small() {
    for size in [(1, 0), (1, 1), (3, 2), (9, 4)] {
        assert!(screen(size, &listing(), "jt\nug", transcript()).lines().count() <= size.1.into());
    }
}

#[test]
fn a_long_request_offers_approve_only_at_its_end() {
    let mut listing = listing();
    let text = format!("{}rm -rf data", "true\n".repeat(20));
    Arc::make_mut(&mut listing.conversations[1]).requests =
        vec![Request { text, answerable: true, ..Request::default() }];
    let start = screen((50, 14), &listing, "ry", transcript());
    assert!(start.contains("read to the end") && !start.contains("rm -rf"), "{start}");
    let whole = screen((50, 30), &listing, "r?", transcript());
    assert!(whole.contains("y approve once") && whole.contains("rm -rf data"), "{whole}");
}
