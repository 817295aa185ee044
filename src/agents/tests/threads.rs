use super::panes::caption;
use crate::{
    model::{ConversationKey, Location, Time},
    observation::AgentPane,
    providers::threads::*,
};

fn at(seconds: i64) -> Option<Time> {
    Time::from_millis(seconds * 1000)
}

/// Loaded by the daemon for the terminal `pid`, and prompted a second later.
fn thread(id: &str, name: Option<&str>, pid: u32, loaded: i64) -> Thread {
    Thread {
        id: id.to_owned(),
        name: name.map(str::to_owned),
        terminal: ThreadTerminal::Process(pid),
        is_shared: true,
        loaded_at: at(loaded),
        written_at: name.and(at(loaded + 1)),
        ..Thread::default()
    }
}

fn pane(pid: u32, title: &str) -> AgentPane {
    AgentPane {
        location: Location { terminal_id: pid.to_string().into(), ..Location::default() },
        foreground: Some(vec![pid]),
        parsed_title: caption("codex", title, None),
        ..AgentPane::default()
    }
}

/// Each pane's threads: `a` is on screen, `(a)` is not, and `a?` is in doubt.
fn bound(panes: &[AgentPane], list: &[Thread]) -> Vec<String> {
    let panes: Vec<&AgentPane> = panes.iter().collect();
    let bound = bind("codex", &panes, OpenThreads { list: list.to_vec(), has_daemon: true });
    let word = |(key, on_screen): &(ConversationKey, Option<bool>)| match on_screen {
        Some(true) => key.native_id.to_string(),
        Some(false) => format!("({})", key.native_id),
        None => format!("{}?", key.native_id),
    };
    let words = |pane: &&AgentPane| Vec::from_iter(bound.bindings[&pane.terminal_key()].conversations.iter().map(word));
    panes.iter().map(|pane| words(pane).join(" ")).collect()
}

#[test]
fn threads_of_one_name_or_none_go_to_the_terminals_that_loaded_them() {
    for (name, title) in [(None, "demo"), (Some("x"), "x | demo")] {
        let threads = [thread("a", name, 1, 10), thread("b", name, 2, 20)];
        assert_eq!(bound(&[pane(1, title), pane(2, title)], &threads), ["a", "b"]);
    }
}

#[test]
fn among_a_terminals_threads_the_title_decides_and_then_the_time() {
    let threads = [thread("a", Some("x"), 1, 10), thread("b", Some("x"), 1, 20), thread("c", None, 1, 30)];
    assert_eq!(bound(&[pane(1, "demo")], &threads), ["c (a) (b)"]);
    assert_eq!(bound(&[pane(1, "x | demo")], &threads), ["b (a)"], "one that was left without a prompt is not listed");
    let at_work = [Thread { written_at: at(25), ..threads[0].clone() }, threads[1].clone()];
    assert_eq!(bound(&[pane(1, "x | demo")], &at_work), ["a? b?"]);
}

#[test]
fn a_title_that_is_behind_a_naming_does_not_take_another_terminals_thread() {
    let threads = [thread("a", Some("x"), 1, 10), thread("b", None, 2, 20)];
    assert_eq!(bound(&[pane(1, "demo"), pane(2, "demo")], &threads), ["a", "b"]);
}

#[test]
fn a_title_that_is_ahead_of_a_naming_does_not_bring_back_an_older_thread_of_that_name() {
    let prompted = Thread { written_at: at(21), ..thread("b", None, 1, 20) };
    assert_eq!(bound(&[pane(1, "x | demo")], &[thread("a", Some("x"), 1, 10), prompted.clone()]), ["b (a)"]);
    assert_eq!(bound(&[pane(1, "x | demo")], &[thread("a", Some("x"), 2, 10), prompted]), ["b"]);
}

#[test]
fn a_side_chat_is_a_doubt_until_it_has_a_name_of_its_own() {
    let with_side =
        |name| [thread("a", Some("x"), 1, 10), Thread { is_side_chat: true, ..thread("b", Some(name), 1, 20) }];
    assert_eq!(bound(&[pane(1, "x | demo")], &with_side("x")), ["a? b?"]);
    assert_eq!(bound(&[pane(1, "x | demo")], &with_side("y")), ["a (b)"]);
}

#[test]
fn a_joined_thread_is_followed_by_its_name_and_is_a_doubt_if_that_is_the_same() {
    let joined = |name| [thread("a", Some("x"), 1, 10), Thread { joined_at: at(30), ..thread("b", Some(name), 2, 5) }];
    assert_eq!(bound(&[pane(1, "y | demo"), pane(2, "y | demo")], &joined("y")), ["b (a)", "b"]);
    assert_eq!(bound(&[pane(1, "x | demo"), pane(2, "x | demo")], &joined("x")), ["a?", "b"]);
}

#[test]
fn a_title_that_a_dead_terminal_left_binds_nothing_unless_the_command_line_agrees() {
    let orphan = [Thread { terminal: ThreadTerminal::Elsewhere, ..thread("a", Some("x"), 0, 10) }];
    assert_eq!(bound(&[pane(1, "x | demo")], &orphan), [""]);
    assert_eq!(bound(&[AgentPane { resumed_id: Some("a".to_owned()), ..pane(1, "x | demo") }], &orphan), ["a"]);
}

#[test]
fn where_the_daemon_does_not_name_terminals_only_a_unique_name_binds() {
    let unknown = |id, name| Thread { terminal: ThreadTerminal::Unknown, ..thread(id, name, 0, 10) };
    let threads = [unknown("a", Some("x")), unknown("b", Some("y")), unknown("c", Some("y")), unknown("d", None)];
    assert_eq!(bound(&[pane(1, "x | demo"), pane(2, "y | demo"), pane(3, "demo")], &threads), ["a", "", ""]);
    let after_new = [thread("old", Some("x"), 1, 5), unknown("new", None)];
    assert_eq!(bound(&[pane(1, "demo")], &after_new), ["old?"]);
}
