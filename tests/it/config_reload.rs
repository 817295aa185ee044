//! Editing the config while the sidecar runs. `peers.rs` has the tests for peers.

use crate::support::*;

fn profile(name: &str) -> String {
    format!("[[managed.profiles]]\nname = '{name}'\ncwd = '~'\n")
}

#[track_caller]
fn wait_for_profiles(lab: &Lab, names: &[&str]) {
    let listed = || -> Value {
        let output = lab.run_with_input(&["control", "rpc"], b"{\"id\":1,\"method\":\"profile.list\"}\n");
        serde_json::from_slice(&output.stdout).unwrap()
    };
    let expected: Vec<Value> = names.iter().map(|name| json!({ "name": name })).collect();
    until(listed, |reply| includes(&reply["result"]["profiles"], &json!(expected)));
}

#[track_caller]
fn wait_for_problems(lab: &Lab, expected: Value) -> String {
    until(|| lab.ok(&["status"])["problems"].take(), |problems| includes(problems, &expected));
    lab.text(&["status"])
}

#[test]
fn a_wrong_edit_keeps_the_old_settings_and_is_named_until_it_is_fixed() {
    let lab = Lab::new([]);
    let _sidecar = lab.serve();
    lab.configure(&profile("api"));
    wait_for_profiles(&lab, &["api"]);
    lab.configure(&format!("{}agnet = 'pi'", profile("web")));
    let status = wait_for_problems(&lab, json!([{ "kind": "invalid_config" }]));
    assert!(status.contains("config.toml, line 6, key `agnet`"), "{status}");
    wait_for_profiles(&lab, &["api"]);
    lab.ok(&["ls"]);
    lab.configure(&profile("web"));
    wait_for_problems(&lab, json!([]));
    wait_for_profiles(&lab, &["web"]);
}

#[test]
fn a_wrong_edit_does_not_stop_the_first_pairing() {
    let lab = Lab::new([]);
    lab.configure(device::DEVICES_CONFIG);
    let _sidecar = lab.serve();
    lab.configure("no_such_key = 1");
    assert_includes(&lab.ok(&["pair"]), json!({ "role": "view" }));
}

#[test]
fn a_key_that_needs_a_restart_is_named_until_it_is_put_back() {
    let lab = Lab::new([]);
    let _sidecar = lab.serve();
    lab.configure(&format!("[herdr]\ntags = false\n[managed]\nsession = 'other'\nmax = 1\n{}", profile("api")));
    let status = wait_for_problems(&lab, json!([{ "kind": "restart_needed" }]));
    assert!(status.contains("the change to `herdr.tags`, `managed.session` in"), "{status}");
    wait_for_profiles(&lab, &["api"]);
    lab.configure("");
    wait_for_problems(&lab, json!([]));
}

#[cfg(unix)]
#[test]
fn a_config_is_followed_through_a_deletion_a_link_and_a_rename() {
    let lab = Lab::new([]);
    lab.configure(&profile("first"));
    let _sidecar = lab.serve();
    let config = lab.state.join("config.toml");
    std::fs::remove_file(&config).unwrap();
    wait_for_profiles(&lab, &[]);
    let target = lab.home.join("dotfiles/spyglass.toml");
    std::os::unix::fs::symlink(&target, &config).unwrap();
    for name in ["one", "two"] {
        write(target.with_extension("new"), profile(name));
        std::fs::rename(target.with_extension("new"), &target).unwrap();
        wait_for_profiles(&lab, &[name]);
    }
}

#[test]
fn raising_a_cap_takes_an_agent_out_of_the_queue() {
    let lab = Lab::new([]).with("PATH", std::path::absolute(binary()).unwrap().parent().unwrap());
    lab.configure("[managed]\nmax = 0");
    lab.ok(&["run", "-a", "herdr-spyglass", "--path", "waits"]);
    lab.row("waits", json!({ "phase": "queued" }));
    lab.configure("[managed]\nmax = 1");
    until(|| lab.row("waits", json!({})), |row| row["phase"] != "queued");
}
