//! Starting an agent with no config, in the folder of a listed conversation; and the keys of a profile.
#![cfg(unix)]

use crate::{
    resuming::add_ended_conversation,
    support::{device::*, *},
};

/// A lab in which only the login shell finds `claude`, which prints its folder and its arguments.
pub fn lab_with_installed_agent(settings: &str) -> (Lab, Process) {
    let lab = Lab::new([]);
    let program = lab.script("claude", r#"echo "${PWD##*/}: $*""#);
    write(lab.home.join(".profile"), format!("export PATH={:?}", program.parent().unwrap()));
    lab.configure(&format!("[managed]\nmax = 0\n{settings}\n{DEVICES_CONFIG}"));
    let sidecar = lab.serve();
    (lab, sidecar)
}

pub fn launch(lab: &Lab, id: &Value) -> String {
    lab.text(&["launch", lab.state.to_str().unwrap(), id.as_str().unwrap()])
}

#[test]
fn a_device_starts_an_installed_agent_in_a_listed_folder_and_can_ask_for_no_more() {
    let (lab, _sidecar) = lab_with_installed_agent("");
    let (native, row) = add_ended_conversation(&lab);
    let phone = lab.pair("Phone", &["--control"]);
    let folders = json!([{ "cwd": lab.home.join("project"), "like": row["id"] }]);
    let expected = json!({ "profiles": [], "agents": ["claude"], "folders": folders });
    until(|| phone.act("profile.list", json!({})), |listed| *listed == expected);

    let with = |key: &str, value: Value| {
        let mut params = json!({ "command_id": "a", "like": native, "agent": "claude" });
        params[key] = value;
        params
    };
    for (key, value, status, reason) in [
        ("agent", json!("sh"), 403, "unknown_agent"),
        ("permissions", json!("bypass"), 403, "profile_only"),
        ("args", json!(["--yolo"]), 403, "profile_only"),
        ("env", json!({ "NODE_OPTIONS": "x" }), 403, "profile_only"),
        ("cwd", json!(lab.home), 403, "profile_only"),
        ("like", Value::Null, 403, "profile_only"),
        ("like", json!("nothing"), 404, "no_such_conversation"),
        ("text", json!("/permissions"), 403, "command_prompt"),
        ("model", json!("--dangerously-skip-permissions"), 400, "invalid_model"),
        ("model", json!("opus --yolo"), 400, "invalid_model"),
    ] {
        assert_refused(&phone.try_act("agent.run", with(key, value)), status, reason);
    }
    let printed = launch(&lab, &phone.act("agent.run", with("model", json!("opus[1m]")))["conversation_id"]);
    assert!(printed.starts_with("project: "), "{printed}");
    assert!(printed.ends_with(" --permission-mode=manual --model=opus[1m]\n"), "{printed}");
}

#[test]
fn a_profile_gives_its_model_permissions_and_arguments_and_does_not_list_the_arguments() {
    let keys = "model = 'opus'\npermissions = 'bypass'\nargs = ['--add-dir', 'secret']";
    let (lab, _sidecar) =
        lab_with_installed_agent(&format!("[[managed.profiles]]\nname = 'api'\nagent = 'claude'\ncwd = '~'\n{keys}"));
    let phone = lab.pair("Phone", &["--control"]);
    let listed = json!({ "name": "api", "agent": "claude", "cwd": lab.home, "model": "opus", "permissions": "bypass" });
    assert_eq!(phone.act("profile.list", json!({}))["profiles"], json!([listed]));
    let run = phone.act("agent.run", json!({ "command_id": "a", "profile": "api" }));
    let printed = launch(&lab, &run["conversation_id"]);
    assert!(printed.ends_with(" --dangerously-skip-permissions --model=opus --add-dir secret\n"), "{printed}");
}
