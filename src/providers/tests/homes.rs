//! Where files are looked for, and where they are not.

use std::{collections::BTreeMap, fs, path::Path};

use super::support::*;

#[test]
fn a_transcript_is_found_by_its_id_wherever_the_agent_filed_it() {
    for (agent, path) in [
        ("claude", "projects/-w-rel-2-4-x/s1.jsonl"),
        ("copilot", "session-state/s1.jsonl"),
        ("codex", "archived_sessions/rollout-2026-01-02T03-04-05-s1.jsonl"),
        ("codex", "sessions/rollout-2025-05-06T07-08-09-s1.jsonl"),
    ] {
        let session = Session::without_files(agent);
        assert_eq!(session.refusal(), "not_found");
        write(&session.home().join(path), prompt(agent, 0, None, "here").as_bytes());
        assert_eq!(session.messages(), ["here"], "{path}");
    }
}

#[test]
fn a_variable_moves_a_home_and_the_config_outranks_it() {
    for (name, variable, below) in [
        ("copilot/chat-idle", "COPILOT_HOME", ""),
        ("claude/chat", "CLAUDE_CONFIG_DIR", ""),
        ("codex/chat", "CODEX_HOME", ""),
        ("opencode/chat", "XDG_DATA_HOME", "opencode"),
        ("pi/branch", "PI_CODING_AGENT_DIR", ""),
    ] {
        let session = Session::recorded(name);
        let home = session.home();
        let value = if below.is_empty() { &home } else { home.parent().unwrap() };
        let configured = Places { home: Some(home.clone()), store: None };
        assert!(!is_found(&session, &Vars::default(), Places::default()), "{name}");
        assert!(is_found(&session, &Vars::default().with(variable, value), Places::default()), "{name}");
        assert!(is_found(&session, &Vars::default().with(variable, home.join("wrong")), configured), "{name}");
    }
}

#[test]
fn a_store_outside_the_home_is_named_by_a_variable_or_the_config() {
    let (opencode, pi) = (Session::recorded("opencode/chat"), Session::recorded("pi/branch"));
    // SQLite is given the path as a URI.
    let database = opencode.user_home.path().join("50%41 #é.db");
    fs::rename(opencode.path(), &database).unwrap();
    let folder = pi.path().parent().unwrap().to_owned();
    for (session, variable, store) in
        [(&opencode, "OPENCODE_DB", database), (&pi, "PI_CODING_AGENT_SESSION_DIR", folder.clone())]
    {
        assert!(is_found(session, &Vars::default().with(variable, &store), Places::default()), "{variable}");
        assert!(is_found(session, &Vars::default(), Places { home: None, store: Some(store) }), "{variable}");
    }
    let home = pi.user_home.path().join("other");
    write(&home.join("settings.json"), json!({"sessionDir": folder}).to_string().as_bytes());
    assert!(is_found(&pi, &Vars::default(), Places { home: Some(home), store: None }));
}

/// Whether a user with an empty home finds the session's files.
fn is_found(session: &Session, vars: &Vars, places: Places) -> bool {
    let empty = tempfile::tempdir().unwrap();
    let places = BTreeMap::from([(session.key.provider.clone(), places)]);
    let providers = Providers::new(vars, empty.path(), EnvironmentKind::Linux, &places, empty.path());
    providers.page(&session.key, &PageRequest::default()).is_ok()
}

#[test]
fn an_id_that_could_be_a_path_or_a_command_is_refused() {
    for agent in crate::providers::reader_names() {
        let mut session = Session::without_files(agent);
        for id in ["../../x", "..", "/x", r"a\b", "a/b", "", "-rf", "a b", "a;b", "a\0", "C:x", &"a".repeat(300)] {
            session.key.native_id = id.to_owned();
            assert_eq!(session.refusal(), "invalid_native_id", "{agent} {id}");
            assert_eq!(session.facts(), Facts { no_transcript: Some(Reason::InvalidNativeId), ..Facts::default() });
        }
    }
    assert_eq!(Session::without_files("novel").refusal(), "unsupported_provider");
}

#[test]
fn a_reported_path_gives_only_its_id() {
    let providers = Session::without_files("pi").providers;
    for (agent, path) in fuzz::LOGS.into_iter().filter(|(agent, _)| *agent != "copilot") {
        assert_eq!(providers.id_in_path(agent, path).as_deref(), Some(ID));
        assert_eq!(providers.id_in_path(agent, &path.replace('/', "\\")).as_deref(), Some(ID));
    }
    assert_eq!(providers.id_in_path("pi", "/a/notes.txt"), None);
}

/// Moves each agent's transcript out of its home, and lets `replace` put something in its place.
fn assert_unreadable_as(replace: fn(&Path, &Path)) {
    for name in ["copilot/chat-idle", "claude/chat", "codex/chat", "opencode/chat", "pi/branch"] {
        let session = Session::recorded(name);
        let (path, outside) = (session.path(), session.user_home.path().join("outside"));
        fs::rename(&path, &outside).unwrap();
        replace(&outside, &path);
        assert_eq!(session.refusal(), "unreadable", "{name}");
        assert_eq!(session.facts().no_transcript, Some(Reason::Unreadable), "{name}");
    }
}

#[test]
fn a_directory_is_unreadable() {
    assert_unreadable_as(|_, path| fs::create_dir(path).unwrap());
}

#[cfg(unix)]
#[test]
fn a_fifo_is_unreadable_and_does_not_block() {
    assert_unreadable_as(|_, path| assert!(std::process::Command::new("mkfifo").arg(path).status().unwrap().success()));
}

#[cfg(unix)]
#[test]
fn a_link_out_of_the_home_is_unreadable() {
    assert_unreadable_as(|outside, path| std::os::unix::fs::symlink(outside, path).unwrap());
}

#[cfg(unix)]
#[test]
fn the_home_itself_may_be_a_link() {
    let session = Session::recorded("claude/chat");
    let moved = session.user_home.path().join("moved");
    fs::rename(session.home(), &moved).unwrap();
    std::os::unix::fs::symlink(moved, session.home()).unwrap();
    assert!(session.whole().complete);
}
