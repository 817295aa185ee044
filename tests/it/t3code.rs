//! Linking to t3code, its credentials on our HTTP, `rpc` in its terminal, and the example client.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    thread::JoinHandle,
};

use crate::support::{http::Http, *};

const COOKIE: &str = "t3_session_3773_a29d81d75689";
const SESSION: &str = "/api/auth/session";
const DESCRIPTOR: &str = "/.well-known/t3/environment";
const LIST: &str = "/v1/conversations";

fn recorded(name: &str) -> Value {
    read_json(fixture("t3code").join(format!("{name}.json")))
}

fn body_of(name: &str) -> Value {
    recorded(name)["response"]["body"].take()
}

fn environment_id() -> String {
    body_of("descriptor")["environmentId"].as_str().unwrap().to_owned()
}

struct ServerState {
    descriptor: String,
    /// The answer to any request that has a credential.
    session: String,
    /// The `authorization` and `cookie` lines of every request.
    credentials: Vec<String>,
    is_stopped: bool,
}

/// A fake t3code server. It answers 200 to everything, as the real one does.
struct FakeT3code {
    address: String,
    state: Arc<Mutex<ServerState>>,
    thread: Option<JoinHandle<()>>,
}

impl FakeT3code {
    fn install(lab: &Lab) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let script = Arc::new(Mutex::new(ServerState {
            descriptor: body_of("descriptor").to_string(),
            session: body_of("session-bearer-read-only").to_string(),
            credentials: Vec::new(),
            is_stopped: false,
        }));
        let address = listener.local_addr().unwrap().to_string();
        let shared = script.clone();
        let serve = move || {
            let open = listener.incoming().flatten().take_while(|_| !shared.lock().unwrap().is_stopped);
            for stream in open {
                answer(stream, &shared);
            }
        };
        let t3code = Self { address, state: script, thread: Some(std::thread::spawn(serve)) };
        write(lab.home.join(".t3/userdata/environment-id"), environment_id() + "\n");
        t3code.announce(lab, std::process::id());
        t3code
    }

    fn announce(&self, lab: &Lab, pid: u32) {
        let mut runtime = recorded("server-runtime");
        runtime["pid"] = json!(pid);
        runtime["origin"] = json!(format!("http://{}", self.address));
        write(lab.home.join(".t3/userdata/server-runtime.json"), runtime.to_string());
    }

    fn state(&self) -> MutexGuard<'_, ServerState> {
        self.state.lock().unwrap()
    }

    fn take_credentials(&self) -> Vec<String> {
        std::mem::take(&mut self.state().credentials)
    }
}

impl Drop for FakeT3code {
    fn drop(&mut self) {
        self.state().is_stopped = true;
        let _ = TcpStream::connect(&self.address);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn answer(mut stream: TcpStream, script: &Mutex<ServerState>) {
    let head: Vec<_> = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|l| !l.is_empty()).collect();
    let is_credential = |line: &&String| line.starts_with("authorization:") || line.starts_with("cookie:");
    let credentials: Vec<_> = head.iter().filter(is_credential).cloned().collect();
    let mut script = script.lock().unwrap();
    let body = match head.first().and_then(|line| line.split(' ').nth(1)) {
        Some(DESCRIPTOR) => script.descriptor.clone(),
        Some(SESSION) if credentials.is_empty() => body_of("session-none").to_string(),
        Some(SESSION) => script.session.clone(),
        _ => "<!doctype html>".to_owned(),
    };
    script.credentials.extend(credentials);
    let _ = write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}", body.len());
}

/// Links the lab to a fake t3code. The client that is returned has no credential yet.
fn linked(lab: &Lab) -> (FakeT3code, Http) {
    let t3code = FakeT3code::install(lab);
    lab.ok(&["t3code", "link"]);
    (t3code, lab.http().anonymous())
}

fn config(lab: &Lab) -> String {
    fs::read_to_string(lab.state.join("config.toml")).unwrap()
}

#[test]
fn every_recorded_session_reply_gets_its_verdict() {
    let lab = Lab::new([]);
    let (t3code, http) = linked(&lab);
    let mut accepted = Vec::new();
    for path in files_in(&fixture("t3code")).into_keys() {
        let Some(name) = path.file_stem().unwrap().to_str().unwrap().strip_prefix("session-") else { continue };
        let recording = read_json(&path);
        t3code.state().session = recording["response"]["body"].to_string();
        let headers = recording["request"]["headers"].as_object().unwrap();
        // The recordings share placeholders, and a confirmed credential is remembered for a moment.
        let client = headers
            .iter()
            .fold(http.clone(), |client, (key, value)| client.with(key, &format!("{}{name}", value.as_str().unwrap())));
        match client.get(LIST) {
            response if response.status == 200 => accepted.push(name.to_owned()),
            response => assert_eq!((response.status, &response.json()["error"]["code"]), (401, &json!("unauthorized"))),
        }
    }
    // `dpop-valid` is refused: its proof is for t3code's own URL, so no third party can check it.
    assert_eq!(accepted, ["bearer-read-only", "bearer-valid", "cookie-valid", "cookie-value-as-bearer"]);
}

#[test]
fn reading_must_be_granted_and_permissions_outrank_scopes() {
    let lab = Lab::new([]);
    let (t3code, http) = linked(&lab);
    let read = json!(["orchestration:read"]);
    let other = json!(["terminal:operate"]);
    let cases = [
        (json!({ "authenticated": true, "scopes": other, "permissions": read }), 200),
        (json!({ "authenticated": true, "scopes": read, "permissions": other }), 401),
        (json!({ "authenticated": true, "scopes": read, "permissions": [] }), 401),
        (json!({ "authenticated": true, "scopes": other }), 401),
        (json!({ "authenticated": true }), 401),
        (json!({ "authenticated": false, "scopes": read }), 401),
        (json!([]), 401),
    ];
    for (number, (session, status)) in cases.into_iter().enumerate() {
        t3code.state().session = session.to_string();
        assert_eq!(http.bearer(&format!("token-{number}")).get(LIST).status, status, "{session}");
    }
}

#[test]
fn a_t3code_that_has_a_scope_for_files_must_grant_it() {
    let lab = Lab::new([]);
    let (t3code, http) = linked(&lab);
    t3code.state().descriptor =
        json!({ "environmentId": environment_id(), "orchestrationProtocolVersion": 2 }).to_string();
    assert_eq!(http.bearer("threads-only").get(LIST).status, 401);
    t3code.state().session =
        json!({ "authenticated": true, "permissions": ["orchestration:read", "filesystem:read"] }).to_string();
    http.bearer("files-too").ok(LIST);
}

#[cfg(unix)]
#[test]
fn link_finds_the_desktop_apps_own_command() {
    let lab = Lab::new([]).with("PATH", "/nonexistent");
    let _t3code = FakeT3code::install(&lab);
    assert_eq!(lab.ok(&["t3code", "link"])["registered"], false);
    lab.script("t3", "exit 0");
    fs::rename(lab.home.join("bin"), lab.home.join(".t3/bin")).unwrap();
    assert_eq!(lab.ok(&["t3code", "link"])["registered"], true);
}

#[test]
fn an_html_answer_means_refusal() {
    let lab = Lab::new([]);
    let (t3code, http) = linked(&lab);
    t3code.state().session = "<!doctype html>".to_owned();
    assert_eq!(http.bearer("first").get(LIST).status, 401);
    t3code.state().descriptor = "<!doctype html>".to_owned();
    assert_eq!(http.bearer("second").get(LIST).status, 401);
    assert_eq!(t3code.take_credentials(), ["authorization: Bearer first"]);
}

#[test]
fn a_t3code_that_is_down_means_refusal_but_our_token_still_works() {
    let lab = Lab::new([]);
    let (t3code, http) = linked(&lab);
    http.bearer("good").ok(LIST);
    drop(t3code);
    let refusal = until(|| http.bearer("good").get(LIST), |response| response.status != 200);
    assert_eq!(refusal.status, 503, "a 401 would sign the page out");
    assert_eq!(refusal.json()["error"]["details"]["reason"], "t3code_unreachable");
    lab.http().ok(LIST);
    assert_eq!(http.bearer("other").get(LIST).status, 503);
    eventually(|| all_text(&lab.state).matches("refusing t3code's credentials: t3code is not answering").count() == 1);
    assert!(lab.text(&["t3code", "link"]).contains("credentials are refused for now"));
}

#[test]
fn the_port_of_a_dead_t3code_is_sent_no_credential() {
    let lab = Lab::new([]);
    let (t3code, http) = linked(&lab);
    let gone = lab.agent_process().pid();
    t3code.announce(&lab, gone);
    assert_eq!(http.bearer("good").get(LIST).status, 503);
    assert_eq!(t3code.take_credentials(), [""; 0]);
}

#[test]
fn another_environments_t3code_is_sent_no_credential() {
    let lab = Lab::new([]);
    let (t3code, http) = linked(&lab);
    t3code.state().descriptor = json!({ "environmentId": "another" }).to_string();
    assert_eq!(http.bearer("good").get(LIST).status, 401);
    assert_eq!(http.with("Cookie", &format!("{COOKIE}=good")).get(LIST).status, 401);
    // The other t3code gets no credential even after it has taken over the home.
    write(lab.home.join(".t3/userdata/environment-id"), "another");
    assert_eq!(http.bearer("good").get(LIST).status, 401);
    assert_eq!(t3code.take_credentials(), [""; 0]);
}

#[test]
fn only_the_bearer_counts_when_a_cookie_comes_too() {
    let lab = Lab::new([]);
    let (t3code, http) = linked(&lab);
    let with_cookie = http.with("Cookie", &format!("{COOKIE}=good"));
    with_cookie.ok(LIST);
    t3code.take_credentials();
    with_cookie.bearer("good").ok(LIST);
    t3code.state().session = body_of("session-bearer-invalid").to_string();
    assert_eq!(with_cookie.bearer("bad").get(LIST).status, 401);
    assert_eq!(t3code.take_credentials(), ["authorization: Bearer good", "authorization: Bearer bad"]);
}

#[test]
fn only_t3codes_own_cookie_is_passed_on() {
    let lab = Lab::new([]);
    let (t3code, http) = linked(&lab);
    assert_eq!(http.with("Cookie", "shop=1; t3_session_9999=2").get(LIST).status, 401);
    http.with("Cookie", &format!("shop=1; {COOKIE}=good; t3_session_9999=2")).ok(LIST);
    assert_eq!(t3code.take_credentials(), [format!("cookie: {COOKIE}=good")]);
}

#[test]
fn our_token_old_or_current_is_never_sent_to_t3code() {
    let lab = Lab::new([]);
    let (t3code, http) = linked(&lab);
    let old = lab.token();
    lab.ok(&["token", "rotate"]);
    http.bearer(&lab.token()).ok(LIST);
    assert_eq!(http.bearer(&old).get(LIST).status, 401);
    for token in [old, lab.token()] {
        assert_eq!(http.bearer(&format!("\"{token}\"")).get(LIST).status, 401);
        assert_eq!(http.with("Cookie", &format!("{COOKIE}={token}")).get(LIST).status, 401);
    }
    assert_eq!(t3code.take_credentials(), [""; 0]);
}

#[test]
fn t3codes_credentials_count_only_while_linked() {
    let lab = Lab::new([]);
    let t3code = FakeT3code::install(&lab);
    let client = lab.http().bearer("good");
    assert_eq!(client.get(LIST).status, 401);
    assert_eq!(t3code.take_credentials(), [""; 0]);
    lab.ok(&["t3code", "link"]);
    let mut events = client.events();
    assert_includes(&events.next().unwrap(), json!({ "type": "snapshot" }));
    lab.ok(&["t3code", "unlink"]);
    assert_eq!(client.get(LIST).status, 401);
    events.for_each(drop);
}

#[test]
fn a_revoked_credentials_stream_closes() {
    let lab = Lab::new([]);
    let (t3code, http) = linked(&lab);
    let mut events = http.bearer("good").events();
    assert_includes(&events.next().unwrap(), json!({ "type": "snapshot" }));
    t3code.state().session = body_of("session-bearer-revoked").to_string();
    events.for_each(drop);
    assert_eq!(http.bearer("good").get(LIST).status, 401);
}

#[test]
fn t3code_and_the_folder_see_only_shared_peers() {
    let lab = Lab::new([]);
    let shared = Lab::new([]);
    let private = Lab::new([]);
    let mut peers = String::new();
    let [shared_id, private_id] =
        [(&shared, "walrus", true), (&private, "narwhal", false)].map(|(peer, name, share)| {
            let id = uuid::Uuid::new_v4().to_string();
            peer.prompt(&id, &format!("hello {name}"));
            peer.herdr.state().open(FakePane::agent("w1:p1", "copilot", "working", Some(&id)));
            peer.ok(&["start"]);
            let command = json!([binary(), "--home", peer.state, "--no-start", "rpc"]);
            peers += &format!("[[peers]]\nname = \"{name}\"\ncommand = {command}\nshare = {share}\n");
            id
        });
    lab.configure(&peers);
    let (_t3code, http) = linked(&lab);
    for id in [&shared_id, &private_id] {
        lab.row(id, json!({ "availability": "live" }));
    }

    let client = http.bearer("good");
    for seen in [client.ok(LIST), client.ok("/v1/search?q=hello"), client.events().next().unwrap()] {
        assert!(seen.to_string().contains("walrus") && !seen.to_string().contains("narwhal"), "{seen:#}");
    }
    for view in ["", "/transcript", "/terminal"] {
        client.ok(&format!("{LIST}/{shared_id}{view}"));
        assert_eq!(client.get(&format!("{LIST}/{private_id}{view}")).status, 404);
        lab.http().ok(&format!("{LIST}/{private_id}{view}"));
    }
    for view in ["/changes", "/changes/diff?path=a", "/changes/image?path=a&side=new"] {
        assert_eq!(client.get(&format!("{LIST}/{private_id}{view}")).status, 404);
        // The shared peer itself answers that its conversation is in no repository.
        assert_eq!(client.get(&format!("{LIST}/{shared_id}{view}")).status, 409);
    }
    // Linking again writes everything afresh, now that both peers are known.
    lab.ok(&["t3code", "link"]);
    let is_published = |text: &String| text.contains("```text\nhello walrus") && !text.contains("Offline");
    let folder = until(|| all_text(&lab.state.join("published")), is_published);
    assert!(!folder.contains("narwhal") && !folder.contains(&private_id), "{folder}");
}

fn all_text(directory: &Path) -> String {
    files_in(directory).into_values().map(|(bytes, _)| String::from_utf8_lossy(&bytes).into_owned()).collect()
}

#[test]
fn no_credential_reaches_the_log_the_state_or_the_folder() {
    let lab = Lab::new([]);
    lab.open_scenario("w1:p1", "copilot/chat-idle", "idle");
    let (t3code, http) = linked(&lab);
    http.bearer("secret-bearer").ok(LIST);
    http.with("Cookie", &format!("{COOKIE}=secret-cookie")).ok(LIST);
    drop(t3code);
    assert_eq!(http.bearer("secret-refused").get(LIST).status, 503);
    eventually(|| lab.state.join("published/index.md").exists());
    let token = lab.token();
    lab.ok(&["stop"]);
    for (path, (bytes, _)) in files_in(&lab.state) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains("secret-") && (text.trim() == token || !text.contains(&token)), "{path:?}");
    }
}

#[test]
fn linking_twice_keeps_comments_and_the_pinned_id() {
    let lab = Lab::new([]);
    lab.configure("# Mine.\n[t3code]\n# Above.\npublish = \"~/old\" # Beside.\n");
    let id = || lab.http().ok("/v1/environment")["environment"].take();
    let pinned = id()["id"].take();
    let _t3code = FakeT3code::install(&lab);
    let said = lab.text(&["t3code", "link", "--publish", "new"]);
    for promise in ["Transcripts and screens are copied", "t3 project add", "the provider \"herdr\"", "read-only"] {
        assert!(said.contains(promise), "{said}");
    }
    let first = config(&lab);
    assert!(["# Mine.", "# Above.", "# Beside."].iter().all(|comment| first.contains(comment)), "{first}");
    eventually(|| lab.home.join("new/index.md").exists());
    assert!(!lab.home.join("old").exists());

    lab.ok(&["t3code", "link"]);
    lab.ok(&["stop"]);
    lab.ok(&["t3code", "link"]);
    assert_eq!(config(&lab), first);
    assert_includes(&id(), json!({ "id": pinned, "t3code_environment_id": environment_id() }));
    assert_ne!(pinned, environment_id());
}

#[test]
fn a_link_that_cannot_work_changes_nothing() {
    let lab = Lab::new([]);
    let before = config(&lab);
    lab.fails(&["t3code", "link"], 2, "environment_error", "t3code_not_found");
    let _t3code = FakeT3code::install(&lab);
    write(lab.home.join("notes/index.md"), "mine");
    lab.fails(&["t3code", "link", "--publish", "notes"], 2, "environment_error", "folder_in_use");
    assert_eq!((config(&lab), all_text(&lab.home.join("notes"))), (before, "mine".to_owned()));
}

#[cfg(unix)]
#[test]
fn link_registers_the_folder_or_says_how_to() {
    use std::os::unix::fs::PermissionsExt;

    let lab = Lab::new([]);
    let _t3code = FakeT3code::install(&lab);
    let bin = lab.home.join("bin");
    let lab = lab.with("PATH", &bin);
    let link_with = |script: &str| {
        write(bin.join("t3"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(bin.join("t3"), fs::Permissions::from_mode(0o700)).unwrap();
        lab.ok(&["t3code", "link"])
    };
    assert_eq!(link_with(r#"printf '%s|' "$T3CODE_HOME" "$@" > "$HOME/called""#)["registered"], true);
    let home = lab.home.join(".t3");
    let folder = lab.state.join("published");
    let expected = format!("{}|project|add|{}|--title|herdr conversations|", home.display(), folder.display());
    assert_eq!(fs::read_to_string(lab.home.join("called")).unwrap(), expected);
    assert_eq!(link_with("echo 'An active project already exists for it.'; exit 1")["registered"], true);
    assert_eq!(link_with("echo 'address already in use'; exit 1")["registered"], false);
}

#[test]
fn unlink_removes_only_what_we_wrote() {
    for is_running in [true, false] {
        let lab = Lab::new([]);
        lab.open_scenario("w1:p1", "copilot/chat-idle", "idle");
        let _t3code = FakeT3code::install(&lab);
        let folder = lab.home.join("notes");
        for name in ["notes.md", "t3.json", "conversations/default-w9_p9.md"] {
            write(folder.join(name), "mine");
        }
        let theirs = files_in(&folder);
        lab.ok(&["t3code", "link", "--publish", "notes"]);
        eventually(|| folder.join("index.md").exists() && folder.join("conversations/default-w1_p1.md").exists());
        if !is_running {
            lab.ok(&["stop"]);
        }
        assert_eq!(lab.ok(&["t3code", "unlink"])["unlinked"], true);
        assert_eq!(lab.ok(&["t3code", "unlink"])["unlinked"], false);
        assert_eq!(files_in(&folder), theirs);
        assert!(config(&lab).starts_with(FREE_PORT_CONFIG) && !config(&lab).contains("publish"));
    }
}

#[cfg(unix)]
#[test]
fn rpc_in_a_terminal_does_not_echo_and_passes_long_lines() {
    let lab = Lab::new([]);
    lab.open_scenario("w1:p1", "copilot/approval-pending", "blocked");
    let (mut keyboard, terminal) = pty::open();
    let echoes = || pty::echoes_lines(&terminal);
    let copy = || terminal.try_clone().unwrap();
    let mut rpc = lab.command(&["rpc"]).stdin(copy()).stdout(copy()).spawn().unwrap();
    let screen = keyboard.try_clone().unwrap();
    let (sender, lines) = std::sync::mpsc::channel();
    std::thread::spawn(move || BufReader::new(screen).lines().map_while(Result::ok).try_for_each(|l| sender.send(l)));
    eventually(|| !echoes());

    for padding in [0, 20_000] {
        let request =
            format!(r#"{{"id":"{padding}",{}"method":"conversation.list","params":{{}}}}"#, " ".repeat(padding));
        write!(keyboard, "{request}\r").unwrap();
        let reply = serde_json::from_str(&lines.recv_timeout(TEST_TIMEOUT).unwrap()).unwrap();
        assert_includes(&reply, json!({ "id": padding.to_string(), "result": { "conversations": [{}] } }));
    }
    keyboard.write_all(b"\x04").unwrap();
    assert!(until(|| rpc.try_wait().unwrap(), Option::is_some).unwrap().success());
    assert!(echoes());
}

/// Runs the example client, and checks that it lists and reads the lab's conversation.
fn run_example(lab: &Lab, token: &str, args: &[&str]) {
    let mut node = lab.program("node");
    node.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("TOKEN", token).arg("--experimental-websocket");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/examples/client.mjs")).args(args);
    let output = assert_cmd::Command::from_std(node).timeout(TEST_TIMEOUT).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && said.contains("blocked copilot") && said.contains("touch notes.txt"),
        "{output:?}"
    );
}

fn lab_for_the_example() -> Lab {
    let lab = Lab::new([]);
    let id = lab.open_scenario("w1:p1", "copilot/approval-pending", "blocked");
    lab.configure("[t3code]\npublish = \"~/published\"\n");
    lab.row(&id, json!({ "status": "blocked" }));
    let index = || fs::read_to_string(lab.home.join("published/index.md")).unwrap_or_default();
    until(index, |index| index.contains("Needs you"));
    lab
}

#[test]
#[ignore = "needs Node 20.10 or newer on PATH"]
fn with_node_the_example_reads_over_http() {
    let lab = lab_for_the_example();
    let (_t3code, http) = linked(&lab);
    run_example(&lab, "good", &["http", &format!("http://{}", http.address)]);
}

#[cfg(unix)]
#[test]
#[ignore = "needs Node, and a real t3code of this user on this machine: set T3CODE_ORIGIN and T3CODE_TOKEN"]
fn with_real_t3code_the_example_reads_files_and_through_a_terminal() {
    let [origin, token] = ["T3CODE_ORIGIN", "T3CODE_TOKEN"].map(|name| std::env::var(name).expect(name));
    let lab = lab_for_the_example();
    let folder = lab.home.join("published").display().to_string();
    run_example(&lab, &token, &["files", &origin, &folder]);
    let rpc = format!("'{}' --home '{}' --no-start rpc", binary().display(), lab.state.display());
    run_example(&lab, &token, &["terminal", &origin, &folder, &rpc]);
}
