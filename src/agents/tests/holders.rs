//! Which processes hold a conversation.

use std::{
    fs::File,
    process::{Child, Command, Stdio},
    time::SystemTime,
};

use super::support::*;

const BLOCKED: [&str; 2] = ["copilot/approval-pending", "claude/approval-pending"];

fn holders(session: &TestSession) -> Vec<u32> {
    session.scanner().scan(&session.questions()).holders.iter().map(|holder| holder.pid).collect()
}

/// A process that exits at once.
fn short_lived() -> Child {
    Command::new(std::env::current_exe().unwrap()).arg("--list").stdout(Stdio::null()).spawn().unwrap()
}

#[test]
fn a_holder_under_a_pane_opens_its_conversation_before_the_first_prompt() {
    for agent in ["copilot", "claude"] {
        let session = TestSession::without_files(agent).held();
        let pid = std::process::id();
        let foreground = process::ancestors(pid).first().map_or(vec![pid], |parent| vec![*parent]);
        let evidence = session.scanner().scan(&WatchList { foreground, ..WatchList::default() });
        let held: Vec<_> = evidence.holders.iter().map(|holder| (&holder.key, holder.pid)).collect();
        assert_eq!(held, [(&session.key, pid)]);
        assert_eq!(evidence.facts[&session.key].no_transcript, Some(Reason::NotFound));
        assert!(session.scanner().scan(&WatchList::default()).facts.is_empty());
    }
}

#[test]
fn dead_processes_hold_nothing_and_their_files_stay() {
    for name in BLOCKED {
        let session = TestSession::recorded(name);
        let fields = session.remove_holder_files().unwrap();
        for mut child in [short_lived(), short_lived()] {
            session.write_holder_file(child.id(), fields.clone());
            child.wait().unwrap();
        }
        assert_eq!((holders(&session), session.facts().activity), (vec![], None), "{name}");
        session.assert_reading_changes_nothing();
    }
}

#[cfg(unix)]
#[test]
fn a_zombie_holds_nothing() {
    use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
    for name in BLOCKED {
        let session = TestSession::recorded(name);
        let mut child = short_lived();
        session.write_holder_file(child.id(), session.remove_holder_files().unwrap());
        waitid(WaitId::Pid(Pid::from_child(&child)), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
        assert_eq!((holders(&session), session.facts().activity), (vec![], None), "{name}");
        child.wait().unwrap();
    }
}

#[test]
fn a_process_that_only_inherited_the_pid_holds_nothing() {
    for name in BLOCKED {
        let session = TestSession::recorded(name);
        let earlier = session.remove_holder_files().unwrap();
        let path = session.write_holder_file(std::process::id(), earlier.clone());
        assert_eq!(holders(&session), [std::process::id()], "{name}");
        write(&path, earlier.to_string().as_bytes());
        File::options().write(true).open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert_eq!((holders(&session), session.facts().activity), (vec![], None), "{name}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_lock_that_the_kernel_lists_counts_after_a_jump_of_the_clock() {
    let session = TestSession::without_files("copilot");
    let lock = session.write_holder_file(std::process::id(), Value::Null);
    File::open(&lock).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let hold = File::create(lock.with_extension("hold")).unwrap();
    hold.lock().unwrap();
    assert_eq!(holders(&session), [std::process::id()]);
}

#[test]
fn among_many_sessions_a_new_lock_on_an_open_one_is_seen_at_once() {
    let session = TestSession::with_log("copilot", "");
    for old in 0..150 {
        std::fs::create_dir(session.home().join(format!("session-state/old{old}"))).unwrap();
    }
    let mut scanner = session.scanner();
    assert_eq!(scanner.scan(&session.questions()).holders, []);
    session.write_holder_file(std::process::id(), Value::Null);
    assert_eq!(scanner.scan(&session.questions()).holders.len(), 1);
}
