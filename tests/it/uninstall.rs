//! `uninstall`: what it removes, what it keeps, and when it refuses.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use crate::support::{real::RealHerdr, setup::SetupInTerminal, *};

const HERDR: &str = r#"registry="$HOME/.config/herdr/plugins.json"
case "$1 $2" in
    "--version ") echo "herdr 0.8.2" ;;
    "plugin link") echo '[{"plugin_id":"spyglass","enabled":true,"plugin_root":"'"$3"'"}]' > "$registry" ;;
    "plugin list") echo '{"result":{"plugins":'"$(cat "$registry" || echo '[]')"'}}' ;;
    "plugin uninstall") [ ! -e "$HOME/broken" ] && echo '[]' > "$registry" ;;
    "session stop") echo "$3" > "$HOME/asked-to-stop"; exit 1 ;;
esac"#;
const HERDR_CONFIG: &str = ".config/herdr/config.toml";
const COPILOT_SETTINGS: &str = ".copilot/settings.json";
const T3CODE_SETTINGS: &str = ".t3/userdata/settings.json";
const PURGE: [&str; 3] = ["uninstall", "--yes", "--purge"];

fn lab() -> Lab {
    let lab = Lab::new([]);
    write(lab.home.join(".t3/userdata/environment-id"), "6f1f4c1e-3f0b-4a57-9d53-0c6d1f1f7a10\n");
    let herdr = lab.script("herdr", HERDR);
    lab.with("HERDR_BIN_PATH", herdr)
}

fn install(lab: &Lab) {
    lab.ok(&["setup", "--yes"]);
    lab.ok(&["control", "enable", "--yes", "copilot", "claude", "codex", "opencode", "pi"]);
    lab.ok(&["t3code", "link", "--publish", "notes/herdr"]);
    eventually(|| lab.home.join("notes/herdr/index.md").exists());
}

fn add_entries(folder: &Path, skipped: &Path, found: &mut BTreeMap<PathBuf, String>) {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path != skipped) {
        let metadata = path.symlink_metadata().unwrap();
        let content = if metadata.is_file() { fs::read(&path).unwrap() } else { Vec::new() };
        let mode = metadata.permissions().mode();
        found.insert(path.clone(), format!("{mode:o} {:?} {}", path.read_link().ok(), content.escape_ascii()));
        if metadata.is_dir() {
            add_entries(&path, skipped, found);
        }
    }
}

/// Every file, folder and link in the home but for our state, with its mode and content.
/// No sidecar may be publishing meanwhile, because its temporary files come and go.
fn tree(lab: &Lab) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    add_entries(&lab.home, &lab.state, &mut found);
    found
}

#[track_caller]
fn assert_same(lab: &Lab, before: &BTreeMap<PathBuf, String>) {
    let after = tree(lab);
    let paths = before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path));
    let differences: BTreeMap<_, _> = paths.map(|path| (path, (before.get(path), after.get(path)))).collect();
    assert!(differences.is_empty(), "{differences:#?}");
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn read(lab: &Lab, path: &str) -> String {
    fs::read_to_string(lab.home.join(path)).unwrap()
}

fn edit(lab: &Lab, path: &str, old: &str, new: &str) {
    assert!(read(lab, path).contains(old), "{}", read(lab, path));
    write(lab.home.join(path), read(lab, path).replacen(old, new, 1));
}

#[test]
fn a_purge_leaves_nothing_in_a_home_that_had_no_settings() {
    let lab = lab();
    let before = tree(&lab);
    install(&lab);
    fs::create_dir_all(lab.home.join(".claude/plugins/data/herdr-spyglass-skills-dir")).unwrap();
    lab.ok(&PURGE);
    assert_same(&lab, &before);
    assert_eq!(names_in(&lab.state), [""; 0]);
    assert_eq!(lab.ok(&PURGE)["steps"], json!([]));
}

#[test]
fn files_that_nobody_else_has_changed_are_put_back_byte_for_byte() {
    let lab = lab();
    write(lab.home.join("dotfiles/herdr.toml"), "\u{feff}# mine\r\nonboarding = false # stay\n[ui]\r\n");
    symlink(lab.home.join("dotfiles/herdr.toml"), lab.home.join(HERDR_CONFIG)).unwrap();
    write(lab.home.join(COPILOT_SETTINGS), "\u{feff}{\r\n  // mine\r\n  \"extensions\": {}\r\n}");
    write(lab.home.join(T3CODE_SETTINGS), r#"{"providerInstances":{},"theme":"dark"}"#);
    write(lab.home.join("notes/herdr/mine.md"), "mine");
    fs::create_dir_all(lab.home.join(".claude/skills")).unwrap();
    let before = tree(&lab);
    install(&lab);
    lab.ok(&PURGE);
    assert_same(&lab, &before);
}

#[test]
fn what_the_user_has_changed_since_is_kept() {
    let lab = lab();
    let rows = "[ui.sidebar.agents]\r\nrows = [\r\n  [\"agent\"], # mine\r\n]\r\n";
    write(lab.home.join(HERDR_CONFIG), format!("onboarding = false\r\n{rows}"));
    install(&lab);
    edit(&lab, HERDR_CONFIG, "false", "true");
    edit(&lab, COPILOT_SETTINGS, "{", "{ \"theme\": \"dark\",");
    write(lab.home.join(".pi/agent/extensions/mine.ts"), "mine");
    lab.ok(&PURGE);
    assert_eq!(read(&lab, HERDR_CONFIG), format!("onboarding = true\r\n{rows}"));
    assert_eq!(read_json(lab.home.join(COPILOT_SETTINGS)), json!({ "theme": "dark" }));
    assert_eq!(names_in(&lab.home.join(".pi/agent/extensions")), ["mine.ts"]);
    assert_eq!(names_in(&lab.home.join(".config/herdr")), ["config.toml", "herdr.sock"]);
}

#[test]
fn an_installation_without_a_record_is_removed_too() {
    for later in ["", "# later\n"] {
        let lab = lab();
        write(lab.home.join(HERDR_CONFIG), "onboarding = false\n");
        write(lab.home.join(COPILOT_SETTINGS), "{\n  \"theme\": \"dark\"\n}\n");
        install(&lab);
        fs::remove_file(lab.state.join("additions.json")).unwrap();
        edit(&lab, HERDR_CONFIG, "", later);
        lab.ok(&PURGE);
        assert_eq!(read(&lab, HERDR_CONFIG), format!("{later}onboarding = false\n"));
        assert_eq!(read(&lab, COPILOT_SETTINGS), "{\n  \"theme\": \"dark\"\n}\n");
        let is_ours = |(path, content): (&PathBuf, &String)| {
            format!("{} {content}", path.display()).contains("spyglass") && !path.starts_with(lab.home.join("bin"))
        };
        assert_eq!(tree(&lab).iter().find(|entry| is_ours(*entry)), None);
        // A backup that cannot be shown to be ours stays.
        assert!(tree(&lab).keys().any(|path| path.extension().is_some_and(|it| it == "bak")));
    }
}

#[test]
fn nothing_changes_without_consent_or_for_an_agent() {
    let lab = lab();
    install(&lab);
    lab.ok(&["stop"]);
    let installed = tree(&lab);
    lab.ok(&["start"]);
    assert_eq!(lab.ok(&["uninstall", "--dry-run", "--purge"])["steps"][0]["outcome"], "planned");
    assert!(lab.text(&["uninstall", "--dry-run"]).contains("remove the bridge of copilot"));
    lab.fails(&["uninstall"], 1, "invalid_request", "not_confirmed");
    assert_eq!(lab.ok(&["status"])["running"], true);
    lab.ok(&["stop"]);
    let stopped = tree(&lab);
    assert!(stopped.keys().eq(installed.keys()));
    let lab = lab.with("CLAUDE_CODE_SESSION_ID", "talk");
    assert_eq!(lab.envelope(&PURGE).1["error"]["code"], "forbidden");
    let lab = lab.with("HERDR_PLUGIN_ID", "spyglass");
    assert_eq!(lab.envelope(&PURGE).1["error"]["code"], "forbidden");
    assert_same(&lab, &stopped);
}

#[test]
fn without_a_purge_the_state_is_kept_and_nothing_runs() {
    let lab = lab();
    let before = tree(&lab);
    install(&lab);
    let token = lab.ok(&["token"]);
    let pin = read(&lab, "spyglass/environment.json");
    let mut acp = acp::AcpClient::plain(lab.spawn(&["acp"]));
    lab.ok(&["uninstall", "--yes"]);
    assert_eq!(acp.process.exit_code(), Some(0));
    assert_same(&lab, &before);
    lab.text(&["hook"]);
    assert_eq!(lab.envelope(&["status"]).1["result"]["running"], false);
    assert!(!lab.state.join("bin").exists());

    install(&lab);
    assert_eq!((lab.ok(&["token"]), read(&lab, "spyglass/environment.json")), (token, pin));
    lab.ok(&PURGE);
    assert_same(&lab, &before);
}

#[test]
fn a_step_that_fails_stops_no_other_and_a_repeat_finishes() {
    let lab = lab();
    write(lab.home.join("broken"), "");
    install(&lab);
    lab.fails(&PURGE, 2, "environment_error", "not_all_removed");
    assert!(!lab.home.join(".copilot/extensions/spyglass").exists());
    assert!(lab.state.join("additions.json").exists());
    fs::remove_file(lab.home.join("broken")).unwrap();
    let repeat = lab.program(lab.home.join(".local/bin/herdr-spyglass")).args(PURGE).output().unwrap();
    assert!(repeat.status.success(), "{repeat:?}");
    assert_eq!(names_in(&lab.home), [".config", ".t3", "bin", "spyglass"]);
    assert_eq!(names_in(&lab.state), [""; 0]);
}

#[test]
fn a_purge_deletes_only_our_files_in_a_folder_that_holds_others() {
    let lab = lab();
    write(lab.state.join("token"), "someone else's");
    lab.ok(&PURGE);
    assert_eq!(names_in(&lab.state), ["config.toml", "token"], "we have never run there");

    let theirs = ["bin/tool", "devices/list.json", "managed/notes.txt", "notes.txt", "plugin/main.lua"];
    for name in theirs {
        write(lab.state.join(name), "{}");
    }
    install(&lab);
    assert!(lab.text(&PURGE).contains("still holds bin, devices, managed, notes.txt, plugin."));
    assert!(files_in(&lab.state).into_keys().eq(theirs.map(|name| lab.state.join(name))));
}

#[test]
fn the_plugin_and_the_row_of_another_home_stay() {
    let lab = lab();
    lab.ok(&["--no-start", "setup", "--yes"]);
    let other = lab.home.join("other");
    fs::create_dir(&other).unwrap();
    fs::set_permissions(&other, fs::Permissions::from_mode(0o700)).unwrap();
    let before = tree(&lab);
    fs::copy(lab.state.join("config.toml"), other.join("config.toml")).unwrap();
    let in_other = |args: &[&str]| lab.ok(&[&["--home", other.to_str().unwrap()], args].concat());
    in_other(&["--no-start", "setup", "--yes"]);
    in_other(&PURGE);
    assert_same(&lab, &before);
}

/// A session that is marked as ours, with one agent in it, and that session's folder.
fn our_session(lab: &Lab, status: &str) -> (FakeHerdr, PathBuf) {
    let session = lab.session("spyglass", [FakePane::agent("w1:p1", "copilot", status, Some("native"))]);
    let folder = session.socket().parent().unwrap().to_owned();
    write(folder.join("spyglass-owner"), lab.state.to_str().unwrap());
    (session, folder)
}

#[test]
fn a_working_agent_in_our_session_is_closed_only_by_force() {
    let lab = lab();
    let (mut session, folder) = our_session(&lab, "working");
    let theirs = lab.session("work", [FakePane::agent("w1:p1", "copilot", "working", Some("other"))]);
    let refusal = || lab.fails(&PURGE, 7, "state_conflict", "agents_working")["details"]["agents"].take();
    let busy = json!(["copilot in pane w1:p1 of session `spyglass` is working"]);
    assert_eq!(refusal(), busy);
    lab.row("other", json!({ "status": "working" }));
    assert_eq!(refusal(), busy);
    assert!(!lab.home.join("asked-to-stop").exists());
    // The fake session runs in this process, so the script that stands for herdr cannot stop it.
    lab.fails(&["uninstall", "--yes", "--force"], 2, "environment_error", "not_all_removed");
    assert_eq!(read(&lab, "asked-to-stop"), "spyglass\n");
    session.stop();
    lab.ok(&["uninstall", "--yes"]);
    assert!(!folder.exists() && theirs.socket().exists());
}

#[test]
fn it_refuses_when_it_cannot_tell_whether_an_agent_works() {
    let lab = lab();
    let (session, _) = our_session(&lab, "unknown");
    let refusal = || lab.fails(&PURGE, 7, "state_conflict", "agents_working")["details"]["agents"].take();
    assert_eq!(refusal(), json!(["copilot in pane w1:p1 of session `spyglass` has no status and may be working"]));

    session.state().set_status("w1:p1", "idle");
    assert!(!lab.text(&["uninstall", "--dry-run"]).contains("refused"));
    let silent_sidecar = fs::File::create(lab.state.join("sidecar.lock")).unwrap();
    silent_sidecar.lock().unwrap();
    assert_eq!(refusal(), json!(["a managed agent may be working (the sidecar does not answer)"]));
}

#[test]
fn a_session_that_cannot_be_reached_is_not_taken_for_a_stopped_one() {
    let lab = lab();
    let (_session, folder) = our_session(&lab, "idle");
    fs::remove_file(folder.join("herdr.sock")).unwrap();
    symlink("herdr.sock", folder.join("herdr.sock")).unwrap();
    lab.fails(&PURGE, 7, "state_conflict", "agents_working");
    lab.fails(&["uninstall", "--yes", "--force"], 2, "environment_error", "not_all_removed");
    assert!(folder.exists());
}

#[test]
fn a_purge_keeps_a_config_below_a_linked_folder() {
    for is_linked in [false, true] {
        let lab = Lab::without_herdr().with("SPYGLASS_HOME", "");
        let config = lab.home.join(".config/herdr/plugins/config/spyglass/config.toml");
        write(&config, "# mine\n");
        if is_linked {
            fs::rename(lab.home.join(".config/herdr"), lab.home.join("dotfiles")).unwrap();
            symlink(lab.home.join("dotfiles"), lab.home.join(".config/herdr")).unwrap();
        }
        lab.ok(&PURGE);
        assert_eq!(config.exists(), is_linked);
    }
}

#[test]
fn a_list_that_changes_during_the_question_is_shown_again() {
    let lab = lab();
    lab.ok(&["--no-start", "setup", "--yes"]);
    let mut terminal = SetupInTerminal::start_command(&lab, &["uninstall"]);
    terminal.text_with("Go ahead?");
    lab.ok(&["control", "enable", "--yes", "copilot"]);
    terminal.answer("Go ahead?", "y");
    terminal.text_with("The list has changed");
    terminal.text_with("remove the bridge of copilot");
    assert!(lab.home.join(".copilot/extensions/spyglass").exists());
    terminal.answer("Go ahead?", "y");
    terminal.finish("is uninstalled");
}

#[test]
fn it_finishes_after_herdr_has_been_removed() {
    let lab = lab();
    lab.ok(&["--no-start", "setup", "--yes"]);
    edit(&lab, ".config/herdr/plugins.json", "[", r#"[{"plugin_id":"other"},"#);
    fs::remove_file(lab.home.join("bin/herdr")).unwrap();
    lab.ok(&PURGE);
    assert_eq!(read_json(lab.home.join(".config/herdr/plugins.json")), json!([{ "plugin_id": "other" }]));
    assert_eq!(names_in(&lab.state), [""; 0]);
}

#[test]
#[ignore = "needs real herdr"]
fn an_integration_is_no_obstacle_after_real_herdr_has_been_removed() {
    let lab = RealHerdr::lab();
    write(lab.home.join(".codex/config.toml"), "model = 'mine'\n");
    lab.ok(&["--no-start", "setup", "--yes", "--integrations"]);
    let missing = lab.home.join("no-herdr");
    let lab = lab.with("HERDR_BIN_PATH", missing);
    assert!(lab.text(&PURGE).contains("parts of its integration for codex may stay"));
    assert_eq!(names_in(&lab.home.join(".codex")), ["config.toml", "herdr-agent-state.sh"]);
    assert_eq!(read(&lab, ".codex/config.toml"), "model = 'mine'\n");
    assert!(!lab.home.join(".config/herdr/plugins.json").exists());
}

#[test]
fn a_purge_deletes_every_file_of_the_usual_state_directory() {
    let lab = lab().with("SPYGLASS_HOME", "");
    let state = lab.home.join(".local/state/herdr/plugins/spyglass");
    write(state.join("of-a-later-version.json"), "{}");
    write(state.join("published/mine.md"), "mine");
    lab.ok(&PURGE);
    assert!(files_in(&state).into_keys().eq([state.join("published/mine.md")]));
}

#[test]
#[ignore = "needs real herdr"]
fn real_herdr_loses_the_plugin_and_our_session() {
    let herdr = RealHerdr::start(RealHerdr::lab());
    let agent = herdr.lab.script("sleeper", "sleep 600");
    let lab = &herdr.lab;
    let config = read(lab, HERDR_CONFIG);
    lab.ok(&["setup", "--yes"]);
    let path = format!("{}:/usr/bin:/bin", agent.parent().unwrap().display());
    assert!(lab.command(&["run", "-a", "sleeper"]).env("PATH", path).output().unwrap().status.success());
    let socket = lab.home.join(".config/herdr/sessions/spyglass/herdr.sock");
    eventually(|| socket.exists());
    // Neither the sidecar nor herdr has a status for this agent.
    lab.fails(&PURGE, 7, "state_conflict", "agents_working");
    lab.ok(&["uninstall", "--yes", "--purge", "--force"]);
    assert_eq!(herdr.call("plugin.list", json!({}))["plugins"], json!([]));
    assert_eq!(read(lab, HERDR_CONFIG), config);
    assert!(!lab.home.join(".config/herdr/sessions").exists());
    assert_eq!(tree(lab).keys().find(|path| path.to_string_lossy().contains("spyglass")), None);
    assert_eq!(names_in(&lab.state), [""; 0]);
}

#[test]
#[ignore = "needs real herdr"]
fn what_real_herdrs_integration_leaves_in_codexs_config_is_removed_unless_the_user_has_hooks() {
    for (has_own_hook, line_end) in [(false, "\n"), (false, "\r\n"), (true, "\n")] {
        let lab = RealHerdr::lab();
        let hooks = lab.home.join(".codex/hooks.json");
        write(lab.home.join(".codex/config.toml"), format!("model = 'mine'{line_end}"));
        lab.ok(&["--no-start", "setup", "--yes", "--integrations"]);
        let trust =
            format!("[hooks.state]\n[hooks.state.'{}:session_start:0:0']\ntrusted_hash = 'a'\n", hooks.display());
        write(lab.home.join(".codex/config.toml"), read(&lab, ".codex/config.toml") + &trust + "[tui]\nseen = true\n");
        let changed = read(&lab, ".codex/config.toml");
        if has_own_hook {
            edit(
                &lab,
                ".codex/hooks.json",
                r#""SessionStart""#,
                r#""Stop": [{"hooks": [{"command": "a"}]}], "SessionStart""#,
            );
        }
        lab.ok(&PURGE);
        let expected = if has_own_hook { &changed } else { "model = 'mine'\n[tui]\nseen = true\n" };
        assert_eq!(read(&lab, ".codex/config.toml"), expected.replace('\n', line_end));
        assert_eq!(hooks.exists(), has_own_hook);
    }
}
