//! What a managed agent is started with. The tests run the launcher themselves, and the agent is a script.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use crate::support::*;

/// No agent leaves the queue. The profile's agent is called `probe`.
fn paused_lab(settings: &str) -> Lab {
    let lab = Lab::new([]).with("SHELL", "/bin/bash");
    let path = format!("/usr/bin:/bin:{}", lab.home.join("sidecar-bin").display());
    lab.configure(&format!(
        "[managed]\nmax = 0\n{settings}\n[[managed.profiles]]\nname = 'api'\nagent = 'probe'\ncwd = '~'"
    ));
    write(lab.home.join(".profile"), "PATH=/usr/bin:/bin\nexport FROM_PROFILE=yes\n. ~/.bashrc\n");
    write_bashrc(&lab, "");
    lab.with("PATH", path)
}

/// Like Debian's, the file does nothing for a shell that is not interactive.
fn write_bashrc(lab: &Lab, lines: &str) {
    write(lab.home.join(".bashrc"), format!("case $- in *i*) ;; *) return ;; esac\n{lines}\n"));
}

fn install(program: PathBuf, script: &str) {
    write(&program, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
}

fn queue_profile(lab: &Lab, name: &str) -> String {
    let params = json!({ "command_id": name, "profile": "api", "name": name });
    let request = json!({ "id": 1, "method": "agent.run", "params": params });
    let output = lab.run_with_input(&["control", "rpc"], format!("{request}\n").as_bytes());
    let reply: Value = serde_json::from_slice(&output.stdout).unwrap();
    reply["result"]["conversation"]["id"].as_str().unwrap().to_owned()
}

/// Returns what the agent has printed.
fn launch(lab: &Lab, id: &str) -> String {
    let output = lab.run(&["launch", lab.state.to_str().unwrap(), id]);
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}

#[test]
fn a_profile_gets_an_interactive_login_shells_variables_afresh_for_each_start() {
    let lab = paused_lab("").with("SSH_AUTH_SOCK", "/agent.sock").with("https_proxy", "proxy").with("STRAY", "x");
    let _sidecar = lab.serve();
    let id = queue_profile(&lab, "missing");
    let _failed_launcher = lab.spawn(&["launch", lab.state.to_str().unwrap(), &id]);
    let failure = || fs::read_to_string(lab.state.join(format!("managed/{id}.exit"))).unwrap_or_default();
    until(failure, |failure| failure.contains("add its folder to PATH in the startup files of /bin/bash"));

    let script = r#"echo "$FROM_PROFILE|$NOTE|$SSH_AUTH_SOCK|$https_proxy|$STRAY|$(helper)""#;
    install(lab.home.join("nvm/probe"), script);
    install(lab.home.join("sidecar-bin/helper"), "echo helped");
    let noise = "echo Welcome; echo A=b >&2; read answer; set -o noclobber; exec > /dev/null";
    write_bashrc(&lab, &format!("{noise}\nexport PATH=~/nvm:$PATH NOTE='two\nlines=2'"));
    assert_eq!(launch(&lab, &queue_profile(&lab, "found")), "yes|two\nlines=2|/agent.sock|proxy||helped\n");
    let has_note = |(bytes, _): &(Vec<u8>, _)| String::from_utf8_lossy(bytes).contains("lines=2");
    assert!(!files_in(&lab.state.join("managed")).values().any(has_note));
}

#[test]
fn a_shell_that_hangs_or_becomes_another_program_does_not_stop_a_start() {
    let lab = paused_lab("");
    install(lab.home.join("sidecar-bin/probe"), r#"echo "started $FROM_PROFILE""#);
    for (name, line, cause) in [("replaced", "exec true", "ended before"), ("hung", "sleep 600", "took more than")] {
        write_bashrc(&lab, line);
        let printed = launch(&lab, &queue_profile(&lab, name));
        assert!(printed.starts_with("started yes\n") && printed.contains(cause), "{printed}");
    }
    lab.ok(&["stop"]);
}

#[test]
fn the_configured_permissions_are_for_people_and_an_agents_child_still_asks() {
    let lab = paused_lab("permissions = 'inherit'");
    install(lab.home.join("sidecar-bin/claude"), r#"echo "$@""#);
    let _sidecar = lab.serve();
    let queue = |lab: &Lab, flags: &[&str]| {
        lab.ok(&[&["run", "-a", "claude"], flags].concat())["conversation"]["id"].as_str().unwrap().to_owned()
    };
    let asks = |lab: &Lab, id: &str| launch(lab, id).contains("--permission-mode=manual");
    let parent = queue(&lab, &[]);
    assert!(launch(&lab, &queue(&lab, &[])).trim_end().ends_with("managed/claude"));
    assert!(asks(&lab, &queue(&lab, &["--permissions", "ask"])));

    let mut lab = lab.with("SPYGLASS_ID", parent);
    lab.fails(&["run", "-a", "claude", "--permissions", "inherit"], 1, "forbidden", "agent_caller");
    let child = queue(&lab, &[]);
    lab.vars.pop();
    assert!(asks(&lab, &child));
}

#[test]
fn run_prints_the_path_which_may_have_capitals_and_dashes() {
    let lab = paused_lab("agent = 'true'");
    let _sidecar = lab.serve();
    for name in ["fix-login", "JIRA_123"] {
        assert_eq!(lab.text(&["run", "--name", name]), format!("{name}\n"));
        lab.ok(&["kill", name]);
        lab.row(name, json!({ "path": name, "exit_reason": "canceled" }));
    }
}
