//! A sidecar that has crashed comes back, and one that was stopped does not.

use std::{fs, net::TcpListener, process::Command};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

fn lab() -> Lab {
    Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))])
}

fn signal(pid: &Value, signal: Signal) {
    kill_process(Pid::from_raw(pid.as_i64().unwrap().try_into().unwrap()).unwrap(), signal).unwrap();
}

/// The event hook as herdr runs it, with none of the variables of the shell that started the sidecar.
fn hook(lab: &Lab) -> Command {
    let mut hook = lab.command(&["hook", "--home", lab.state.to_str().unwrap()]);
    hook.env_clear().env("HOME", &lab.home).env("HERDR_PLUGIN_ID", "spyglass").env("CLAUDE_CONFIG_DIR", "/herdrs");
    hook
}

/// herdr waits until the hook's output is closed, and so does this.
fn run_hook(lab: &Lab) {
    let output = hook(lab).output().unwrap();
    assert!(output.status.success() && output.stdout.is_empty() && output.stderr.is_empty(), "{output:?}");
}

/// `status` never starts a sidecar. It fails while one is starting.
#[track_caller]
fn status_until(lab: &Lab, accept: impl Fn(&Value) -> bool) -> Value {
    until(|| lab.envelope(&["status"]).1["result"].take(), accept)
}

#[track_caller]
fn wait_for_successor(lab: &Lab, pid: &Value) -> Value {
    status_until(lab, |status| {
        status["pid"].is_u64() && status["pid"] != *pid && status["restarted_after_crash_at"].is_string()
    })
}

/// A watchdog has no cause to start a sidecar unless `status` reports a crash.
#[track_caller]
fn assert_stays_stopped(lab: &Lab) {
    run_hook(lab);
    assert_includes(&lab.ok(&["status"]), json!({ "running": false, "crash": null }));
}

#[test]
fn a_background_sidecar_comes_back_with_no_event_and_stays_away_after_a_stop() {
    let lab = lab();
    let mut pid = lab.ok(&["start"])["pid"].take();
    assert!(!lab.text(&["status"]).contains("crash"));
    for _ in 0..2 {
        signal(&pid, Signal::KILL);
        pid = wait_for_successor(&lab, &pid)["pid"].take();
    }
    assert!(lab.text(&["status"]).contains("restarted after a crash"));
    lab.ok(&["stop"]);
    assert_stays_stopped(&lab);
}

#[test]
fn hooks_restart_a_crashed_sidecar_with_its_own_variables_and_no_secret_is_saved() {
    let lab = lab().with("CODEX_HOME", "/shells").with("DATABASE_URL", "a secret");
    let sidecar = lab.serve();
    let before = lab.ok(&["status"]);
    drop(sidecar);
    assert!(lab.text(&["status"]).contains("crashed"));
    assert!(!files_in(&lab.state).values().any(|(bytes, _)| String::from_utf8_lossy(bytes).contains("a secret")));
    let _hooks: Vec<_> = (0..6).map(|_| Process::spawn(&mut hook(&lab))).collect();
    let after = wait_for_successor(&lab, &before["pid"]);
    assert_includes(&after, json!({ "integrations": before["integrations"], "started_by_herdr": false }));
    assert_eq!(read_json(lab.state.join("restart.json"))["attempts"], 1);
}

#[test]
fn a_hook_that_herdr_did_not_run_restarts_nothing() {
    let lab = lab();
    drop(lab.serve());
    lab.text(&["hook"]);
    assert_eq!(lab.ok(&["start"])["started"], true);
    assert!(!lab.state.join("restart.lock").exists());
}

#[test]
fn a_stop_after_a_crash_and_a_termination_signal_count_as_stops() {
    let lab = lab();
    drop(lab.serve());
    assert_eq!(lab.ok(&["stop"]), json!({ "stopped": false }));
    assert_stays_stopped(&lab);
    signal(&lab.ok(&["start"])["pid"], Signal::TERM);
    status_until(&lab, |status| status["running"] == false);
    assert_stays_stopped(&lab);
}

#[test]
fn a_temporary_sidecar_is_not_restarted_and_does_not_hide_a_crash() {
    let mut lab = lab().with("SPYGLASS_BRIEF_START", "1");
    drop(lab.serve());
    lab.vars.pop();
    assert_stays_stopped(&lab);
    drop(lab.serve());
    lab.token();
    assert_eq!(lab.ok(&["status"])["running"], true);
}

#[test]
fn a_restart_that_fails_is_named_and_tried_again_until_it_works_or_is_stopped() {
    for is_stopped in [false, true] {
        let lab = lab();
        let sidecar = lab.serve();
        let pid = json!(sidecar.pid());
        drop(sidecar);
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        write(lab.state.join("config.toml"), format!("[http]\nlisten = \"{}\"", taken.local_addr().unwrap()));
        run_hook(&lab);
        let status = status_until(&lab, |status| status["crash"]["attempts"].as_u64() >= Some(2));
        assert!(status["crash"]["error"].as_str().unwrap().contains("listen"), "{status}");
        if is_stopped {
            lab.ok(&["stop"]);
            assert!(fs::File::open(lab.state.join("restart.lock")).unwrap().try_lock().is_ok());
            assert_stays_stopped(&lab);
        } else {
            lab.configure("");
            wait_for_successor(&lab, &pid);
        }
    }
}

#[test]
fn a_crash_while_the_config_is_wrong_keeps_the_last_valid_settings() {
    let lab = lab();
    lab.configure("[environment]\nlabel = 'kept'");
    let pid = lab.ok(&["start"])["pid"].take();
    lab.configure("[environment]\nlable = 'wrong'");
    signal(&pid, Signal::KILL);
    assert_eq!(wait_for_successor(&lab, &pid)["environment"]["label"], "kept");
    status_until(&lab, |status| status["problems"][0]["kind"] == "invalid_config");
    lab.ok(&["stop"]);
    lab.fails(&["start"], 2, "environment_error", "invalid_config");
    assert_eq!(lab.with("HERDR_PLUGIN_ID", "spyglass").ok(&["start"])["started"], true);
}
