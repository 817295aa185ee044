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
        let session = TestSession::without_files(agent);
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
        ("kilo/tools", "XDG_DATA_HOME", "kilo"),
        ("omp/tools", "PI_CODING_AGENT_DIR", ""),
    ] {
        let session = TestSession::recorded(name);
        let home = session.home();
        let value = if below.is_empty() { &home } else { home.parent().unwrap() };
        let configured = ProviderPaths { home: Some(home.clone()), store: None, ..ProviderPaths::default() };
        assert!(!is_found(&session, &Vars::default(), ProviderPaths::default()), "{name}");
        assert!(is_found(&session, &Vars::default().with(variable, value), ProviderPaths::default()), "{name}");
        assert!(is_found(&session, &Vars::default().with(variable, home.join("wrong")), configured), "{name}");
    }
}

#[test]
fn a_store_outside_the_home_is_named_by_a_variable_or_the_config() {
    let opencode = TestSession::recorded("opencode/chat");
    let pi = TestSession::recorded("pi/branch");
    // SQLite is given the path as a URI.
    let database = opencode.user_home.path().join("50%41 #é.db");
    fs::rename(opencode.path(), &database).unwrap();
    let folder = pi.path().parent().unwrap().to_owned();
    for (session, variable, store) in
        [(&opencode, "OPENCODE_DB", database), (&pi, "PI_CODING_AGENT_SESSION_DIR", folder.clone())]
    {
        assert!(is_found(session, &Vars::default().with(variable, &store), ProviderPaths::default()), "{variable}");
        let configured = ProviderPaths { store: Some(store), ..ProviderPaths::default() };
        assert!(is_found(session, &Vars::default(), configured), "{variable}");
    }
    let home = pi.user_home.path().join("other");
    write(&home.join("settings.json"), json!({"sessionDir": folder}).to_string().as_bytes());
    assert!(is_found(
        &pi,
        &Vars::default(),
        ProviderPaths { home: Some(home), store: None, ..ProviderPaths::default() }
    ));
}

/// Whether a user with an empty home finds the session's files.
fn is_found(session: &TestSession, vars: &Vars, places: ProviderPaths) -> bool {
    let empty = tempfile::tempdir().unwrap();
    let places = BTreeMap::from([(session.key.provider.clone(), places)]);
    let providers = Providers::new(readers(), vars, empty.path(), EnvironmentKind::Linux, &places, empty.path());
    providers.page(&session.key, &PageRequest::default()).is_ok()
}

#[test]
fn an_id_that_could_be_a_path_or_a_command_is_refused() {
    for (agent, _) in readers() {
        let mut session = TestSession::without_files(agent);
        for id in ["../../x", "..", "/x", r"a\b", "a/b", "", "-rf", "a b", "a;b", "a\0", "C:x", &"a".repeat(300)] {
            session.key.native_id = id.into();
            assert_eq!(session.refusal(), "invalid_native_id", "{agent} {id}");
            assert_eq!(
                session.facts(),
                FileFacts { no_transcript: Some(Reason::InvalidNativeId), ..FileFacts::default() }
            );
        }
    }
    assert_eq!(TestSession::without_files("novel").refusal(), "unsupported_provider");
}

#[test]
fn a_reported_path_gives_only_its_id() {
    let providers = TestSession::without_files("pi").providers;
    for (agent, path) in fuzz::LOGS.into_iter().filter(|(agent, _)| *agent != "copilot") {
        assert_eq!(providers.id_in_path(agent, path).as_deref(), Some(ID));
        assert_eq!(providers.id_in_path(agent, &path.replace('/', "\\")).as_deref(), Some(ID));
    }
    assert_eq!(providers.id_in_path("pi", "/a/notes.txt"), None);
}

/// Moves each agent's transcript out of its home, and lets `replace` put something in its place.
fn assert_unreadable_as(replace: fn(&Path, &Path)) {
    for name in ["copilot/chat-idle", "claude/chat", "codex/chat", "opencode/chat", "pi/branch"] {
        let session = TestSession::recorded(name);
        let path = session.path();
        let outside = session.user_home.path().join("outside");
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
    let session = TestSession::recorded("claude/chat");
    let moved = session.user_home.path().join("moved");
    fs::rename(session.home(), &moved).unwrap();
    std::os::unix::fs::symlink(moved, session.home()).unwrap();
    assert!(session.whole_page().complete);
}

#[test]
fn a_variable_may_start_with_a_tilde() {
    let session = TestSession::recorded("claude/chat");
    let vars = Vars::for_home(session.user_home.path()).with("CLAUDE_CONFIG_DIR", "~/.claude");
    assert!(is_found(&session, &vars, ProviderPaths::default()));
}

#[test]
fn every_configured_home_is_read_with_its_own_holders() {
    let usual = TestSession::recorded("claude/chat");
    let mut other = TestSession::recorded("claude/approval-pending").held();
    let places = ProviderPaths { home: Some(usual.home()), homes: vec![other.home()], store: None };
    let places = BTreeMap::from([("claude".to_owned(), places)]);
    let nowhere = tempfile::tempdir().unwrap();
    other.providers =
        Providers::new(readers(), &Vars::default(), nowhere.path(), EnvironmentKind::Linux, &places, nowhere.path())
            .into();
    assert!(other.providers.page(&usual.key, &PageRequest::default()).is_ok());
    assert_eq!(other.facts().activity.unwrap().requests[0].text, "touch notes.txt && echo created");
}

/// Whether a user with an empty home finds the session's files once this agent is seen in a pane.
fn is_found_through(session: &TestSession, agent: PaneHomeHint) -> bool {
    let mut stranger = TestSession::without_files(&session.key.provider);
    stranger.key = session.key.clone();
    let evidence = stranger.scanner().scan(&WatchList { agents: vec![agent], ..stranger.questions() });
    assert_eq!(evidence.facts[&session.key].no_transcript.is_none(), stranger.newest(1).is_ok());
    stranger.newest(1).is_ok()
}

#[cfg(target_os = "linux")]
#[test]
fn a_home_that_is_set_only_in_a_pane_is_read_from_its_process() {
    use std::{
        io::Read,
        process::{Command, Stdio},
    };
    let session = TestSession::recorded("claude/chat");
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "echo; read line"]).env_clear().env("CLAUDE_CONFIG_DIR", session.home());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let agent = PaneHomeHint { provider: "claude".into(), foreground: vec![child.id()], ..PaneHomeHint::default() };
    assert!(!is_found_through(&session, agent.clone()));
    assert!(is_found_through(&session, PaneHomeHint { shell_pid: Some(std::process::id()), ..agent }));
    child.wait().unwrap();
}

#[test]
fn a_path_that_pi_reports_is_read_only_if_the_file_is_that_session() {
    let session = TestSession::recorded("pi/branch");
    let reported_path = Some(session.path().to_string_lossy().into_owned());
    let agent = PaneHomeHint { provider: "pi".into(), reported_path, ..PaneHomeHint::default() };
    assert!(is_found_through(&session, agent.clone()));
    write(&session.path(), prompt("pi", 0, None, "someone else's").as_bytes());
    assert!(!is_found_through(&session, agent));
}

#[cfg(unix)]
#[test]
fn a_found_path_is_kept_until_its_folder_changes() {
    let session = TestSession::with_log("codex", prompt("codex", 0, None, "old"));
    let old = session.path();
    let age = |folder: &Path| fs::File::open(folder).unwrap().set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    age(old.parent().unwrap());
    assert_eq!(session.providers.locate(&session.key), Ok(old.clone()));
    let new = old.with_file_name("rollout-2026-01-02T03-04-06-s1_s2.jsonl");
    write(&new, b"");
    age(old.parent().unwrap());
    assert_eq!(session.providers.locate(&session.key), Ok(old.clone()));
    write(&old.with_file_name("other"), b"");
    assert_eq!(session.providers.locate(&session.key), Ok(new));
}
