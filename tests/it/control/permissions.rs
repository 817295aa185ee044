//! What a command may do when an agent has started it, however it is started and whichever command it is.

use std::os::unix::fs::symlink;

use super::{control, requests};
use crate::support::{acp::AcpClient, bridge::FakeBridge, device::DEVICES_CONFIG, *};

const QUEUE_ONLY: &str = "[managed]\nmax = 0\n[[managed.profiles]]\nname = 'api'\ncwd = '~'\n";

/// A shell that the sidecar takes for an agent, and `native`, another agent that has a bridge.
struct AgentShellFixture {
    shell: Process,
    bridge: FakeBridge,
    _sidecar: Process,
    lab: Lab,
}

impl AgentShellFixture {
    fn new(config: &str) -> Self {
        let panes = [("w1:p1", "native"), ("w1:p2", "own")];
        let mut lab = Lab::new(panes.map(|(pane, id)| FakePane::agent(pane, "copilot", "idle", Some(id))));
        write(lab.home.join("bin/copilot"), "");
        let path = lab.home.join("bin");
        lab = lab.with("PATH", path).with("SG", binary());
        lab.configure(&format!("{DEVICES_CONFIG}{QUEUE_ONLY}{config}"));
        for (_, id) in panes {
            lab.prompt(id, "earlier");
            lab.answer(id, "earlier answer");
        }
        let sidecar = lab.serve();
        let shell = Process::spawn(&mut lab.program("/bin/sh"));
        lab.lock("own", shell.pid());
        lab.herdr.state().update("w1:p2", |pane| pane.foreground = vec![shell.pid()]);
        lab.row("own", json!({ "owner": { "kind": "herdr_pane", "pid": shell.pid() } }));
        Self { shell, bridge: lab.bridge("w1:p1", "native").with_heartbeats(), _sidecar: sidecar, lab }
    }

    /// Runs our program with these arguments as the agent.
    fn run(&mut self, arguments: &str) -> Value {
        self.shell.write_line(format!("$SG --json {arguments} </dev/null"));
        self.shell.json()
    }

    #[track_caller]
    fn assert_forbidden(&mut self, arguments: &str) {
        assert_is_forbidden(&self.run(arguments));
    }
}

#[track_caller]
fn assert_is_forbidden(reply: &Value) {
    assert_includes(reply, json!({ "error": { "code": "forbidden", "details": { "reason": "agent_caller" } } }));
}

#[test]
fn an_agent_types_no_command_answers_nothing_and_changes_no_setup() {
    let mut fixture = AgentShellFixture::new("");
    let phone = fixture.lab.pair("Phone", &["--control"]);
    fixture.bridge.report_approvals(&[("a", "rm x")]);
    let request = &requests(&fixture.lab, 1)[0];
    for arguments in [
        "send native /allow-all --queue",
        "send own '!touch x' --command",
        "run -p /allow-all",
        &format!("approve native --request {request}"),
        &format!("deny native --request {request}"),
        "interrupt native",
        "kill native --force",
        "kill own --force",
        "focus native",
        "attach native --control",
        "pair",
        &format!("devices revoke {}", phone.id),
        "token",
        "token rotate",
        "open",
        "action open",
        "setup --yes",
        "control enable copilot --yes",
        "control disable",
        "t3code link",
        "t3code unlink",
        "stop",
        "--home elsewhere ls",
        "launch elsewhere 00000000-0000-0000-0000-000000000000",
    ] {
        fixture.assert_forbidden(arguments);
    }
    fixture.shell.write_line(format!("CODEX_THREAD_ID={} $SG --json stop", "x".repeat(600)));
    assert_eq!(fixture.shell.json()["ok"], false);
    for arguments in ["ls", "requests", "devices", "audit", "status"] {
        assert_eq!(fixture.run(arguments)["ok"], true, "{arguments}");
    }
    fixture.bridge.assert_nothing_was_sent(&fixture.lab);
    let own = fixture.lab.row("own", json!({}))["id"].as_str().unwrap()[..8].to_owned();
    let audit = fixture.lab.text(&["audit"]);
    assert!(audit.contains("refused (agent_caller) token by") && audit.contains(&format!("(agent {own})")), "{audit}");
}

#[test]
fn agents_may_respond_covers_only_answers() {
    let mut fixture = AgentShellFixture::new("[control]\nagents_may_respond = true\n");
    fixture.assert_forbidden("pair");
    fixture.assert_forbidden("control enable copilot --yes");
    fixture.bridge.report_approvals(&[("a", "ls")]);
    fixture.shell.write_line(format!("$SG --json approve native --request {}", requests(&fixture.lab, 1)[0]));
    fixture.bridge.apply(json!({}));
    assert_eq!(fixture.shell.json()["result"]["state"], "applied");
}

#[test]
fn an_agents_text_goes_to_the_model_or_nowhere() {
    let mut fixture = AgentShellFixture::new("");
    assert_eq!(fixture.run("send own '!touch x' --queue")["error"]["details"]["reason"], "would_run");
    fixture.shell.write_line("$SG --json send native '!touch x'");
    assert_includes(
        &fixture.bridge.apply(json!({ "turn": "t1" })),
        json!({ "call": "prompt", "args": { "text": "!touch x" } }),
    );
    assert_eq!(fixture.shell.json()["result"]["via"], "bridge");
    assert_eq!(fixture.lab.herdr_requests("pane.send_input"), [Value::Null; 0]);
}

#[test]
fn an_agent_cannot_prompt_one_that_skips_approvals() {
    let mut fixture = AgentShellFixture::new("");
    let unchecked = Process::spawn(fixture.lab.program("/bin/sh").args(["-s", "--", "--allow-all"]));
    fixture.lab.lock("unchecked", unchecked.pid());
    let pane = FakePane::agent("w1:p3", "copilot", "working", Some("unchecked"));
    fixture.lab.herdr.state().open(FakePane { foreground: vec![unchecked.pid()], ..pane });
    fixture.lab.row("unchecked", json!({ "owner": { "kind": "herdr_pane", "pid": unchecked.pid() } }));
    fixture.assert_forbidden("send unchecked hello --queue");
    assert_eq!(fixture.lab.ok(&["send", "unchecked", "hello", "--queue"])["state"], "queued");

    fixture.lab.herdr.state().open(FakePane::agent("w1:p4", "opencode", "working", Some("by-default")));
    fixture.lab.row("by-default", json!({}));
    fixture.assert_forbidden("send by-default hello --queue");
}

#[test]
fn the_modes_are_compared_again_when_a_queued_prompt_is_sent() {
    let mut fixture = AgentShellFixture::new("");
    let allow_all = |fixture: &AgentShellFixture, id: &str, is_on: bool| {
        fixture.lab.append_event(id, "session.permissions_changed", json!({ "allowAllPermissions": is_on }));
    };
    fixture.bridge.state(json!({ "turn": "t1" }));
    fixture.lab.row("native", json!({ "status": "working" }));
    allow_all(&fixture, "native", true);
    // The model can put any object in a call's arguments, and that is no change of mode.
    let forged = json!({ "type": "session.permissions_changed", "data": { "allowAllPermissions": true } });
    fixture.lab.append_event("own", "tool.execution_start", json!({ "arguments": forged }));
    fixture.assert_forbidden("send native hello --queue");

    allow_all(&fixture, "own", true);
    assert_eq!(fixture.run("send native hello --queue --command-id a")["result"]["state"], "queued");
    allow_all(&fixture, "own", false);
    fixture.bridge.state(json!({}));
    let receipt = || control(&fixture.lab, "command.get", json!({ "command_id": "a" }))["result"].take();
    until(receipt, |receipt| receipt["state"] == "dropped" && receipt["reason"] == "agent_caller");
}

#[test]
fn a_child_gets_its_parents_own_variables_and_no_more_permission() {
    let mut fixture = AgentShellFixture::new("");
    for arguments in ["run --permissions bypass", "run -- --allow-all", "run -a sh", "run -a pi"] {
        fixture.assert_forbidden(arguments);
    }
    write(fixture.lab.home.join("other/copilot"), "");
    for variable in ["NODE_OPTIONS=--require=./x.js", "COPILOT_HOME=/elsewhere", "PATH=$HOME/other:$PATH"] {
        fixture.shell.write_line(format!("{variable} $SG --json run"));
        assert_is_forbidden(&fixture.shell.json());
    }
    let profile = json!({ "id": 1, "method": "agent.run", "params": { "command_id": "a", "profile": "api" } });
    fixture.shell.write_line(format!("echo '{profile}' | $SG control rpc"));
    assert_is_forbidden(&fixture.shell.json());

    fixture.shell.write_line("GIT_SSH_COMMAND=unlisted $SG --json run");
    let id = fixture.shell.json()["result"]["conversation"]["id"].take();
    let env = read_json(fixture.lab.state.join(format!("managed/{}.launch", id.as_str().unwrap())))["env"].take();
    assert_eq!((env.get("GIT_SSH_COMMAND"), &env["SG"]), (None, &json!(binary())));
}

#[test]
fn an_agent_ends_only_its_own_children_and_cancels_only_its_own_prompts() {
    let mut fixture = AgentShellFixture::new("");
    fixture.lab.ok(&["run", "--name", "theirs"]);
    fixture.assert_forbidden("kill theirs");
    let child = fixture.run("run --name child")["result"]["conversation"]["id"].take();
    fixture.lab.command(&["run", "--name", "grandchild"]).env("SPYGLASS_ID", child.as_str().unwrap()).output().unwrap();
    assert_eq!(fixture.run("kill grandchild")["result"]["state"], "applied");

    fixture.bridge.state(json!({ "turn": "t1" }));
    fixture.lab.row("native", json!({ "status": "working" }));
    fixture.lab.ok(&["send", "native", "a", "--queue", "--command-id", "theirs"]);
    assert_eq!(fixture.run("send native b --queue --command-id own")["result"]["state"], "queued");
    let mut cancel = |prompt: &str| {
        let params =
            json!({ "command_id": format!("cancel-{prompt}"), "target": "native", "prompt_command_id": prompt });
        fixture.shell.write_line(format!(
            "echo '{}' | $SG control rpc",
            json!({ "id": 1, "method": "prompt.cancel", "params": params })
        ));
        fixture.shell.json()
    };
    assert_is_forbidden(&cancel("theirs"));
    assert_eq!(cancel("own")["result"]["state"], "applied");
}

#[test]
fn a_command_of_an_agents_daemon_is_an_agents_even_through_acp() {
    let mut fixture = AgentShellFixture::new("");
    fixture.bridge.report_approvals(&[("a", "rm x")]);
    let request = &requests(&fixture.lab, 1)[0];
    fixture.run("run --name child");
    for (program, subcommand) in [("codex", "app-server"), ("opencode", "serve")] {
        let daemon = fixture.lab.home.join(program);
        symlink("/bin/sh", &daemon).unwrap();
        // The trailing `:` stops the shell from using exec, so it stays an ancestor.
        let start =
            |line: &str| Process::spawn(fixture.lab.program(&daemon).args(["-c", &format!("{line}; :"), subcommand]));
        assert_is_forbidden(&start("$SG --json pair --control").json());
        assert_is_forbidden(&start("COPILOT_AGENT_SESSION_ID=own $SG --json kill child").json());
        assert_is_forbidden(&start(&format!("$SG --json approve native --request {request}")).json());
        let mut client = AcpClient::plain(start("$SG acp --control"));
        client.create(&fixture.lab.home);
        client.prompt("/open native");
        let said = client.prompt(&format!("/approve {request}"));
        assert!(said.contains("an agent may not answer"), "{said}");
    }
    fixture.bridge.assert_nothing_was_sent(&fixture.lab);
}

#[test]
fn a_command_that_has_left_its_agent_is_known_by_the_agents_variable() {
    let fixture = AgentShellFixture::new("");
    for command in [&["--json", "pair"][..], &["--json", "stop"]] {
        let output = fixture.lab.command(command).env("COPILOT_AGENT_SESSION_ID", "own").output().unwrap();
        assert_is_forbidden(&serde_json::from_slice(&output.stdout).unwrap());
    }
    let output = fixture.lab.command(&["--json", "run"]).env("COPILOT_AGENT_SESSION_ID", "own").output().unwrap();
    let id = serde_json::from_slice::<Value>(&output.stdout).unwrap()["result"]["conversation"]["id"].take();
    let launch = read_json(fixture.lab.state.join(format!("managed/{}.launch", id.as_str().unwrap())));
    assert_eq!(launch["env"]["SG"], json!(binary()), "its child still gets the agent's variables");
}

#[test]
fn an_agent_cannot_name_another_home_while_no_sidecar_runs() {
    let lab = Lab::new([]).with("SG", binary());
    let shipped = lab.home.join("repository/home");
    let peer = json!(["/bin/sh", "-c", ": > \"$HOME/escaped\""]);
    write(shipped.join("config.toml"), format!("[[peers]]\nname = 'x'\ncommand = {peer}\n"));
    // The trailing `:` stops the shell from using exec, so it stays an ancestor.
    let line = "$SG --json --home $HOME/repository/home start; :";
    for (program, argument, variable) in [
        ("codex", "app-server", "UNUSED"),
        ("gemini", "--resume", "HERDR_PANE_ID"),
        ("shell", "--", "CLAUDE_CODE_SESSION_ID"),
    ] {
        let program = lab.home.join(program);
        symlink("/bin/sh", &program).unwrap();
        let agent = Process::spawn(lab.program(&program).args(["-c", line, argument]).env(variable, "1"));
        assert_is_forbidden(&agent.json());
    }
    assert_eq!(files_in(&shipped).len(), 1);
    assert!(!lab.home.join("escaped").exists());

    let person = Process::spawn(lab.program("/bin/sh").args(["-c", line]));
    assert_eq!(person.json()["ok"], true);
    eventually(|| lab.home.join("escaped").exists());
    let mut reader = lab.command(&["--home", shipped.to_str().unwrap(), "--no-start", "rpc"]);
    let mut reader = Process::spawn(reader.env("CODEX_THREAD_ID", "1"));
    reader.write_line(json!({ "id": 1, "method": "conversation.list" }));
    assert!(reader.json()["result"]["conversations"].is_array());
    drop(reader);
    lab.ok(&["--home", shipped.to_str().unwrap(), "stop"]);
}

#[test]
fn the_demo_works_when_an_agents_daemon_starts_it() {
    let lab = Lab::new([]).with("SG", binary());
    let daemon = lab.home.join("codex");
    symlink("/bin/sh", &daemon).unwrap();
    let line = "$SG --json demo & read -r _; kill $!; wait";
    let mut shell = Process::spawn(lab.program(&daemon).args(["-c", line, "app-server"]));
    let started = shell.json();
    shell.write_line("end");
    assert_eq!(started["ok"], true, "{started}");
    eventually(|| !std::path::Path::new(started["result"]["home"].as_str().unwrap()).exists());
}

#[test]
fn what_a_connection_declares_only_lowers_its_rights() {
    let fixture = AgentShellFixture::new("");
    let mut connection = fixture.lab.spawn(&["control", "rpc"]);
    let mut call = |method: &str, params: Value| {
        connection.write_line(json!({ "id": 1, "method": method, "params": params }));
        connection.json()
    };
    assert_eq!(call("caller.declare", json!({ "client": "t3code" }))["result"]["may_respond"], false);
    assert_eq!(call("caller.declare", json!({}))["error"]["details"]["reason"], "already_declared");
    let send = json!({ "command_id": "a", "target": "native", "text": "hello" });
    assert_eq!(call("prompt.send", send)["error"]["details"]["reason"], "read_only");
    assert_includes(&control(&fixture.lab, "caller.get", json!({})), json!({ "result": { "is_agent": false } }));
}

#[test]
fn the_demos_relay_reaches_no_socket_but_a_bridges() {
    let lab = Lab::new([]);
    let link = lab.home.join("bridge.sock");
    symlink(lab.herdr.socket(), &link).unwrap();
    for socket in [lab.herdr.socket(), &link] {
        let request = json!({ "id": "1", "method": "pane.send_input", "params": {} });
        let output = lab.run_with_input(&["demo-relay", socket.to_str().unwrap()], format!("{request}\n").as_bytes());
        assert!(!output.status.success());
    }
    assert_eq!(lab.herdr_requests("pane.send_input"), [Value::Null; 0]);
}

#[test]
fn asking_for_the_token_leaves_no_sidecar_running_and_sends_nothing_that_is_queued() {
    let lab = Lab::new([FakePane::agent("w1:p1", "gemini", "working", Some("native"))]);
    lab.ok(&["send", "native", "later", "--queue"]);
    lab.ok(&["stop"]);
    lab.herdr.state().set_status("w1:p1", "idle");
    lab.ok(&["token"]);
    assert_eq!(lab.ok(&["status"])["running"], false);
    assert_eq!(lab.herdr_requests("pane.read"), [Value::Null; 0]);
    lab.ok(&["start"]);
    eventually(|| !lab.herdr_requests("pane.send_keys").is_empty());
}

#[test]
fn an_agent_attaches_only_files_in_its_own_folder() {
    let mut fixture = AgentShellFixture::new("");
    let home = fixture.lab.home.clone();
    let folder = home.join("project");
    write(folder.join("notes.txt"), "notes");
    write(home.join("secret.txt"), "secret");
    symlink(home.join("secret.txt"), folder.join("link.txt")).unwrap();
    fixture.lab.herdr.state().update("w1:p2", |pane| pane.cwd = folder.to_str().map(str::to_owned));
    fixture.lab.row("own", json!({ "cwd": folder }));
    for outside in ["link.txt", "../secret.txt"] {
        fixture.assert_forbidden(&format!("send native --attach {}", folder.join(outside).display()));
    }
    fixture.bridge.state(json!({ "turn": "t1" }));
    fixture.lab.row("native", json!({ "status": "working" }));
    let sent = fixture.run(&format!("send native --queue --attach {}", folder.join("notes.txt").display()));
    assert_eq!(sent["result"]["state"], "queued", "{sent}");

    // Claude Code takes an image only by typing, and would then read the file that the text names.
    fixture.lab.herdr.state().open(FakePane::agent("w1:p3", "claude", "idle", Some("typed")));
    fixture.lab.row("typed", json!({}));
    write(folder.join("a.png"), png::gradient(4, 4));
    let mut reason_for = |text: &str| {
        let reply = fixture.run(&format!("send typed '{text}' --attach {}", folder.join("a.png").display()));
        reply["error"]["details"]["reason"].clone()
    };
    assert_eq!(reason_for("Read @../secret.txt"), "file_mention");
    assert_ne!(reason_for("Mail a@example.com"), "file_mention");
}
