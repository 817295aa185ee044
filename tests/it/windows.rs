//! The main features on Windows, through real named pipes. `.ci/windows/run` runs these under Wine.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    os::windows::io::AsRawHandle,
    path::Path,
    ptr::null_mut,
};

use herdr_spyglass::internals::{api_socket, own_socket};
use widestring::U16CStr;
use windows_sys::Win32::{
    Foundation::{HANDLE, LocalFree},
    Security::{
        Authorization::{ConvertSecurityDescriptorToStringSecurityDescriptorW, SDDL_REVISION_1},
        DACL_SECURITY_INFORMATION, GetKernelObjectSecurity,
    },
};

use crate::support::{device::DEVICES_CONFIG, push::PushService, *};

const ID: &str = "11111111-2222-4333-8444-555555555555";

#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtSuspendProcess(process: HANDLE) -> i32;
    fn NtResumeProcess(process: HANDLE) -> i32;
}

fn while_frozen(process: &Process, act: impl FnOnce()) {
    // SAFETY: the handle is that of our own child.
    assert_eq!(unsafe { NtSuspendProcess(process.child.as_raw_handle()) }, 0);
    act();
    // SAFETY: as above.
    assert_eq!(unsafe { NtResumeProcess(process.child.as_raw_handle()) }, 0);
}

fn open_pipe(name: &Path) -> fs::File {
    let open = || fs::File::options().read(true).write(true).open(format!(r"\\.\pipe\{}", name.display()));
    until(open, Result::is_ok).unwrap()
}

/// One Copilot conversation in `w1:p1`.
fn lab_with_chat() -> Lab {
    let pane = FakePane { screen: "on the screen".into(), ..FakePane::agent("w1:p1", "copilot", "idle", Some(ID)) };
    let lab = Lab::new([pane]);
    lab.prompt(ID, "こんにちは");
    lab.answer(ID, "hello");
    lab
}

#[test]
fn a_detached_sidecar_shows_a_conversation_on_every_channel_and_stops() {
    let lab = lab_with_chat();
    assert!(lab.herdr.socket().is_file(), "herdr leaves a marker file, which is no fault here");
    // This returns only once every copy of the command's output handles is closed, as herdr's startup hook does.
    assert_includes(&lab.ok(&["start"]), json!({ "started": true }));
    assert_includes(&lab.ok(&["start"]), json!({ "started": false }));
    assert_eq!(lab.ok(&["status"])["environment"]["kind"], "windows");

    lab.row(ID, json!({ "status": "idle", "availability": "live", "path": "unmanaged/default/w1_p1" }));
    assert_eq!(lab.rows().len(), 1);
    assert!(lab.text(&["ls"]).contains("copilot"));
    assert_eq!(lab.ok(&["screen", ID])["text"], "on the screen");
    assert_eq!(lab.messages(ID), ["こんにちは", "hello"]);

    let http = lab.http();
    assert_eq!(messages_in(&http.ok(&format!("/v1/conversations/{ID}/transcript"))), ["こんにちは", "hello"]);
    assert_eq!(http.anonymous().get("/v1/conversations").status, 401);

    let replies = lab.run_with_input(&["rpc"], b"{\"id\":7,\"method\":\"conversation.list\"}\r\n").stdout;
    let expected = json!({ "id": 7, "result": { "conversations": [{ "native_session_id": ID }] } });
    assert_includes(&serde_json::from_slice(&replies).unwrap(), expected);

    lab.fails(&["attach", ID, "--control"], 1, "unsupported", "no_interactive_attach");
    assert_eq!(lab.ok(&["stop"])["stopped"], true);
    assert_eq!(lab.ok(&["status"])["running"], false);
}

#[test]
fn the_directories_are_herdrs_under_appdata() {
    let mut lab = lab_with_chat();
    let local = lab.home.join("Lokale Daten ü");
    lab.vars.retain(|(name, _)| *name != "SPYGLASS_HOME");
    lab.vars.push(("LOCALAPPDATA", (&local).into()));
    let config = format!("\u{feff}{FREE_PORT_CONFIG}[environment]\nlabel = \"from APPDATA\"\n").replace('\n', "\r\n");
    write(lab.home.join(r".config\herdr\plugins\config\spyglass\config.toml"), config);
    lab.row(ID, json!({ "availability": "live" }));
    assert_eq!(lab.ok(&["status"])["environment"]["label"], "from APPDATA");
    assert!(local.join(r"herdr\plugins\spyglass\runtime.json").is_file());
}

#[test]
fn a_marker_that_herdr_left_behind_is_offline_until_herdr_returns() {
    let mut lab = lab_with_chat();
    lab.row(ID, json!({ "availability": "live" }));
    lab.herdr.stop();
    write(lab.herdr.socket(), "4242:1");
    lab.row(ID, json!({ "availability": "offline", "status": "unknown" }));
    assert_eq!(lab.ok(&["status"])["herdr_sessions"][0]["problem"]["kind"], "not_running");
    lab.herdr.start().unwrap();
    lab.row(ID, json!({ "availability": "live" }));
}

#[test]
fn a_hook_is_counted_even_if_it_exits_before_the_sidecar_reads_it() {
    let lab = lab_with_chat();
    let sidecar = lab.serve();
    while_frozen(&sidecar, || drop(lab.text(&["hook"])));
    until(|| lab.ok(&["status"]), |status| status["hooks_heard"] == 1);
}

#[test]
fn a_frozen_sidecar_holds_up_no_hook_and_no_command() {
    let lab = lab_with_chat();
    let sidecar = lab.serve();
    while_frozen(&sidecar, || {
        // The first hook takes the only instance of the pipe that is listening.
        for _ in 0..2 {
            drop(lab.text(&["hook"]));
        }
        lab.fails(&["status"], 2, "environment_error", "not_answering");
    });
}

#[test]
fn a_sidecar_starts_while_a_client_still_holds_the_last_ones_pipe() {
    let lab = lab_with_chat();
    lab.ok(&["start"]);
    let mut idle_client = BufReader::new(open_pipe(&api_socket(&lab.state)));
    writeln!(idle_client.get_mut(), r#"{{"id":1,"method":"environment.get"}}"#).unwrap();
    idle_client.read_line(&mut String::new()).unwrap();
    lab.ok(&["stop"]);
    assert_eq!(lab.messages(ID).len(), 2);
}

#[test]
fn a_killed_sidecar_leaves_nothing_in_the_way() {
    let lab = lab_with_chat();
    drop(lab.serve());
    lab.row(ID, json!({ "availability": "live" }));
}

#[test]
fn the_stable_copy_is_replaced_while_it_runs() {
    let lab = lab_with_chat().with("HERDR_PLUGIN_ID", "spyglass");
    lab.ok(&["start"]);
    lab.ok(&["stop"]);
    let mut running = Process::spawn(lab.program(lab.state.join(r"bin\herdr-spyglass.exe")).arg("demo-agent"));
    write(lab.state.join(r"bin\version"), "0.0.1");
    lab.ok(&["start"]);
    assert!(fs::read_to_string(lab.state.join(r"bin\version")).unwrap().starts_with(env!("CARGO_PKG_VERSION")));
    assert!(running.is_running());
}

#[test]
fn a_lock_counts_only_while_its_process_lives() {
    let lab = lab_with_chat();
    let mut agent = lab.spawn_owner("w1:p1", ID);
    lab.row(ID, json!({ "owner": { "kind": "herdr_pane", "pid": agent.pid(), "confirmed": true } }));
    // We keep its handle, so Windows still knows the pid.
    agent.child.kill().unwrap();
    lab.herdr.state().close("w1:p1");
    lab.row(ID, json!({ "status": "ended", "owner": { "kind": "none" } }));
}

#[test]
fn a_holder_below_the_panes_topmost_process_is_in_the_pane() {
    let lab = Lab::new([FakePane {
        foreground: vec![std::process::id()],
        ..FakePane::agent("w1:p1", "copilot", "idle", None)
    }]);
    let agent = lab.agent_process();
    lab.prompt(ID, "who holds this?");
    lab.lock(ID, agent.pid());
    lab.row(ID, json!({ "identity_source": "provider", "owner": { "kind": "herdr_pane", "pid": agent.pid() } }));
}

#[test]
fn an_agent_can_rename_replace_and_delete_a_file_that_we_follow() {
    let lab = lab_with_chat();
    let _agent = lab.spawn_owner("w1:p1", ID);
    lab.row(ID, json!({ "owner": { "confirmed": true } }));
    let follower = lab.spawn(&["logs", ID, "--follow"]);
    let sees = |text| while !follower.line().contains(text) {};
    sees("hello");
    lab.prompt(ID, "appended");
    sees("appended");

    let file = lab.copilot_dir(ID).join("events.jsonl");
    fs::rename(&file, file.with_extension("old")).unwrap();
    lab.prompt(ID, "in a new file");
    assert_eq!(lab.messages(ID), ["in a new file"]);
    // Renaming over an open file can fail whatever its sharing mode, so this shows that we keep it open only to read.
    until(|| fs::rename(file.with_extension("old"), &file), Result::is_ok).unwrap();
    assert_eq!(lab.messages(ID), ["こんにちは", "hello", "appended"]);
    fs::remove_file(&file).unwrap();
    // Wine refuses to remove a folder at the moment in which we list its lock files.
    until(|| fs::remove_dir_all(lab.copilot_dir(ID)), Result::is_ok).unwrap();
    lab.fails(&["logs", ID], 1, "transcript_unavailable", "not_found");
}

#[test]
fn an_opencode_database_is_read_and_left_as_it_was() {
    for (scenario, has_index) in [("chat", false), ("approval-pending", true), ("approval-pending", false)] {
        let lab = Lab::new([]);
        let id = lab.open_scenario("w1:p1", &format!("opencode/{scenario}"), "idle");
        let home = lab.home.join(".local/share/opencode");
        if !has_index {
            let _ = fs::remove_file(home.join("opencode.db-shm"));
        }
        let before = files_in(&home);
        lab.row(&id, json!({ "availability": "live" }));
        let expected = read_json(fixture(&format!("transcripts/opencode/{scenario}/expected.json")));
        let texts: Vec<_> = expected["messages"].as_array().unwrap().iter().map(|said| said["text"].clone()).collect();
        assert_eq!(texts, lab.messages(&id), "{scenario}");
        assert!(files_in(&home) == before, "{scenario} was changed");
    }
}

#[test]
fn an_opencode_database_is_read_while_its_owner_writes() {
    let lab = Lab::new([]);
    let id = lab.open_scenario("w1:p1", "opencode/chat", "idle");
    let owner = rusqlite::Connection::open(lab.home.join(".local/share/opencode/opencode.db")).unwrap();
    owner.execute_batch("PRAGMA journal_mode = WAL").unwrap();
    lab.row(&id, json!({ "availability": "live" }));
    for (old, new) in [("small demo", "large demo"), ("large demo", "huge demo")] {
        owner.execute("UPDATE part SET data = replace(data, ?1, ?2)", [old, new]).unwrap();
        assert_eq!(lab.messages(&id)[1], format!("It is a {new} project."));
    }
}

/// A handle's access list, in SDDL.
fn access_list(object: &impl AsRawHandle) -> String {
    let mut descriptor = [0u64; 512];
    let mut len = 0;
    let mut text = null_mut();
    let size = size_of_val(&descriptor) as u32;
    let descriptor = descriptor.as_mut_ptr().cast();
    // SAFETY: the buffer has the size that we pass, and `text` is freed after its last use.
    unsafe {
        assert_ne!(
            GetKernelObjectSecurity(object.as_raw_handle(), DACL_SECURITY_INFORMATION, descriptor, size, &mut len),
            0
        );
        let converted = ConvertSecurityDescriptorToStringSecurityDescriptorW(
            descriptor,
            SDDL_REVISION_1,
            DACL_SECURITY_INFORMATION,
            &mut text,
            null_mut(),
        );
        assert_ne!(converted, 0);
        let list = U16CStr::from_ptr_str(text).to_string_lossy();
        LocalFree(text.cast());
        list
    }
}

#[test]
fn each_pipe_admits_one_user_and_no_group() {
    let lab = lab_with_chat();
    let _sidecar = lab.serve();
    // A local or domain account, an Entra ID account, or the built-in administrator.
    let is_account = |rule: &str| [";S-1-5-21-", ";S-1-12-1-", ";LA)"].iter().any(|form| rule.contains(form));
    for name in ["api", "admin", "control", "bridge"] {
        let list = access_list(&open_pipe(&own_socket(&lab.state, name)));
        let rules: Vec<_> = list.split('(').skip(1).collect();
        assert!(matches!(rules[..], [rule] if rule.starts_with("A;") && is_account(rule)), "{name}: {list}");
    }
}

#[test]
fn an_answer_goes_from_the_control_pipe_to_the_bridges_once_even_across_a_crash() {
    let lab = lab_with_chat();
    let sidecar = lab.serve();
    let mut bridge = lab.bridge("w1:p1", ID);
    bridge.report_approvals(&[("a", r"del C:\notes.txt")]);
    let row = lab.row(ID, json!({ "requests": [{ "text": r"del C:\notes.txt", "answerable": true }] }));
    let approve = ["approve", ID, "--request", row["requests"][0]["id"].as_str().unwrap(), "--command-id", "once"];
    let mut approver = lab.spawn(&approve);
    assert_includes(&bridge.apply(json!({})), json!({ "call": "respond", "args": { "request": "a" } }));
    assert_eq!(approver.exit_code(), Some(0));
    until(|| lab.ok(&approve), |receipt| receipt["state"] == "applied");
    assert!(lab.text(&["audit"]).contains(&format!("local pid {}", approver.pid())), "the pipe names its client");

    drop(sidecar);
    assert_includes(&lab.ok(&approve), json!({ "state": "applied", "via": "bridge" }));
}

#[test]
fn a_device_pairs_is_notified_of_a_request_approves_it_and_is_revoked() {
    let lab = lab_with_chat();
    lab.configure(&format!("{DEVICES_CONFIG}push_after = '0s'\n"));
    let _sidecar = lab.serve();
    let phone = lab.pair("Phone", &["--control"]);
    let service = PushService::for_phone(&phone);
    let mut bridge = lab.bridge("w1:p1", ID);
    bridge.report_approvals(&[("a", "dir")]);
    let request = service.push(1)["request_id"].take();
    let approval = json!({ "command_id": "a", "target": ID, "request_id": request, "decision": "approve" });
    let _waiting = phone.http.send_post("/v1/control/request.respond", &approval);
    assert_eq!(bridge.apply(json!({}))["args"]["request"], "a");
    until(|| phone.act("request.respond", approval.clone()), |receipt| receipt["state"] == "applied");

    let stream = phone.http.events();
    // The listener would close with its last device.
    lab.pair("Tablet", &[]);
    lab.ok(&["devices", "revoke", &phone.id]);
    stream.count();
    assert_eq!(phone.try_act("request.respond", approval).status, 401);
}

#[test]
fn enable_tells_a_bridge_the_name_of_its_pipe() {
    let lab = lab_with_chat();
    lab.ok(&["control", "enable", "copilot", "--yes"]);
    let extension = lab.home.join(r".copilot\extensions\spyglass\extension.mjs");
    let pipe = format!(r"\\.\pipe\{}", own_socket(&lab.state, "bridge").display());
    assert!(fs::read_to_string(&extension).unwrap().contains(&json!(pipe).to_string()));
    lab.ok(&["control", "disable"]);
    assert!(!extension.exists());
}

#[test]
fn the_demo_shows_both_of_its_environments_and_cleans_up() {
    let lab = Lab::without_herdr();
    let mut demo = Process::spawn(lab.command(&["demo", "--json"]).env("TMP", &lab.home));
    let started = demo.json();
    assert_includes(&started, json!({ "ok": true }));
    let home = started["result"]["home"].as_str().unwrap();
    let has_both = |listing: &Value| {
        let rows = listing["conversations"].as_array().unwrap();
        let mut held = rows.iter().filter(|row| row["owner"]["confirmed"] == true).map(|row| &row["environment_id"]);
        let first = held.next();
        held.any(|environment| Some(environment) != first)
    };
    until(|| lab.ok(&["--home", home, "--no-start", "ls"]), has_both);
    lab.ok(&["--home", home, "stop"]);
    assert_eq!(demo.exit_code(), Some(0));
    assert!(!Path::new(home).exists());
}

#[test]
#[ignore = "no test: windows_and_wsl runs it under Wine as the Windows side's herdr"]
fn serve_as_herdr() {
    let (Some(socket), Ok(id)) = (std::env::var_os("HERDR_SOCKET_PATH"), std::env::var("STAND_IN_SESSION")) else {
        return;
    };
    let mut herdr = FakeHerdr::new(socket.as_ref());
    herdr
        .state()
        .open(FakePane { screen: "Windows screen".into(), ..FakePane::agent("w1:p1", "copilot", "idle", Some(&id)) });
    herdr.start().unwrap();
    io::copy(&mut io::stdin(), &mut io::sink()).unwrap();
}
