//! `SOAK_MINUTES` of work with everything on, through which memory, descriptors, threads and files should level off.

mod fake_agent;
mod phone_user;

use std::{
    collections::BTreeMap,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use self::{fake_agent::FakeAgent, phone_user::PhoneUser};
use crate::{
    harness::{AgentKind, ManagedFixture},
    measure::megabytes,
    support::{acp::AcpClient, device::DEVICES_CONFIG, push::PushService, *},
};

const DEFAULT_MINUTES: u64 = 10;
const ROUND: Duration = Duration::from_secs(6);
const PANES: usize = 6;
/// Conversations are reused, so that the number of stored rows, which grows by design, levels off too.
const CONVERSATIONS: usize = 30;
const FAKE_AGENTS: usize = 2;
const MANAGED: &str = "[managed]\npark_after = '5s'\nreap_after = '5s'\n\
                       [[managed.profiles]]\nname = 'demo'\nagent = 'claude'\ncwd = '~/demo'\n";

pub fn run() {
    let far = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("far"))]);
    far.herdr.state().forgets_requests = true;
    let _far_sidecar = far.serve();
    if std::env::var_os("HERDR_BIN").is_none() {
        let lab = Lab::new([]);
        lab.herdr.state().forgets_requests = true;
        configure(&lab, &far);
        return soak(&lab, &far, Vec::new());
    }
    let fixture = ManagedFixture::new("");
    configure(&fixture, &far);
    // `ManagedFixture` removes Codex's hooks, but the Codex that is started by hand needs them.
    fixture.herdr_command(&["integration", "install", "codex"]);
    fixture.ok(&["control", "enable", "claude", "codex", "--yes"]);
    // The fake agents use the protocol of Copilot's bridge, without the tenth of a core that Copilot takes.
    soak(&fixture, &far, [AgentKind::Claude, AgentKind::Codex].map(|kind| fixture.start(kind).chat("Ready")).into());
}

fn configure(lab: &Lab, far: &Lab) {
    let folder = json!(lab.home.join("published"));
    let peer = json!([binary(), "--home", far.state, "--no-start", "rpc"]);
    lab.configure(&format!(
        "{DEVICES_CONFIG}[t3code]\npublish = {folder}\n[[peers]]\nname = 'far'\ncommand = {peer}\n{MANAGED}"
    ));
}

/// `real` lists the conversations of real agents. If there are any, managed agents are run too.
fn soak(lab: &Lab, far: &Lab, real: Vec<String>) {
    let minutes = std::env::var("SOAK_MINUTES").map_or(DEFAULT_MINUTES, |minutes| minutes.parse().unwrap());
    let mut herdr = lab.session("churn", []);
    herdr.state().forgets_requests = true;
    let phone = lab.pair("phone", &["--control"]);
    let pushes = PushService::for_phone(&phone);
    let (_, _, mut stream) = phone.http.open("GET", "/v1/events");
    let streaming = thread::spawn(move || std::io::copy(&mut stream, &mut std::io::sink()));
    let mut agents: Vec<FakeAgent> = (0..FAKE_AGENTS).map(|number| FakeAgent::start(lab, &herdr, number)).collect();
    let mut editor = AcpClient::plain(lab.spawn(&["acp", "--no-start"]));
    editor.load(lab.row(&agents[0].id, json!({}))["id"].as_str().unwrap());
    let phone_user = PhoneUser::new(phone, agents.iter().map(|agent| agent.id.clone()).collect(), real);
    let sidecar = lab.ok(&["status"])["pid"].as_u64().unwrap().try_into().unwrap();
    let mut churn = Churn { lab, far, http: lab.http(), holders: BTreeMap::new() };

    println!(
        "\n| Minute | Rounds | Acts | Pushes | Rows | Private memory (MB) | Descriptors | Threads | State files | State (KB) | Of that, the two logs of acts (KB) | Folder (KB) | `acp` (MB) |"
    );
    println!("{}|", "|---".repeat(13));
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| phone_user.tap_until(&is_over));
        let _stop_on_drop = StopOnDrop(&is_over);
        let began = Instant::now();
        let mut round = 0;
        for minute in 1..=minutes {
            while began.elapsed().as_secs() < minute * 60 {
                churn.run_round(round, &mut herdr);
                if round % 30 == 29 {
                    agents[round / 30 % FAKE_AGENTS].restart(lab, &herdr);
                }
                fake_agent::handle_calls_for(&mut agents, lab, ROUND);
                round += 1;
            }
            let rows = churn.http.ok("/v1/conversations?all=true")["conversations"].as_array().unwrap().len();
            let work = format!("{minute} | {round} | {} | {} | {rows}", phone_user.acts(), pushes.pushes().len());
            println!("| {work} | {} | {:.1} |", footprint(lab, sidecar), megabytes(editor.process.pid(), "RssAnon"));
        }
    });
    assert!(!streaming.is_finished(), "the device's stream has ended");
    println!("\n{}", phone_user.summary());
}

/// Stops the phone user's thread, even on a panic.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

struct Churn<'a> {
    lab: &'a Lab,
    far: &'a Lab,
    http: http::Http,
    /// The process that owns each pane's conversation, by pane id.
    holders: BTreeMap<String, Process>,
}

impl Churn<'_> {
    /// Replaces a pane, writes transcripts here and at the peer, and reads each view.
    fn run_round(&mut self, round: usize, herdr: &mut FakeHerdr) {
        let Self { lab, far, http, holders } = self;
        let pane = format!("w1:p{}", round % PANES);
        let id = format!("c{}", round % CONVERSATIONS);
        let status = ["idle", "working", "blocked"][round % 3];
        let holder = lab.agent_process();
        let _ = std::fs::remove_dir_all(lab.copilot_dir(&id));
        lab.lock(&id, holder.pid());
        herdr.state().close(&pane);
        herdr
            .state()
            .open(FakePane { foreground: vec![holder.pid()], ..FakePane::agent(&pane, "copilot", status, Some(&id)) });
        holders.insert(pane, holder);
        for (side, id) in [(*lab, id.as_str()), (*far, "far")] {
            side.prompt(id, "a question");
            side.answer(id, &"an answer ".repeat(200));
        }
        far.herdr.state().set_status("w1:p1", status);
        let earlier = format!("/v1/conversations/c{}", (round + CONVERSATIONS - 5) % CONVERSATIONS);
        http.get(&format!("{earlier}/transcript"));
        http.get(&format!("{earlier}/terminal"));
        // These are a client with no token, and a connection that sends nothing.
        http.anonymous().get("/v1/environment");
        http.connect();
        if round.is_multiple_of(5) {
            http.open("GET", "/v1/events");
            http.get("/v1/conversations/far/transcript?limit=5");
        }
        if round.is_multiple_of(40) {
            http.get("/v1/search?q=question");
        }
        if round % 100 == 50 {
            herdr.start().unwrap();
        }
    }
}

/// Formats the table's columns about the sidecar's memory, descriptors, threads and files.
fn footprint(lab: &Lab, pid: u32) -> String {
    let count = |what| std::fs::read_dir(format!("/proc/{pid}/{what}")).unwrap().count();
    let kilobytes = |sizes: &[u64]| sizes.iter().sum::<u64>() / 1000;
    let state = file_sizes(&lab.state);
    let logs = ["state.db", "state.db-journal"].map(|name| file_sizes(&lab.state.join(name)));
    format!(
        "{:.1} | {} | {} | {} | {} | {} | {}",
        megabytes(pid, "RssAnon"),
        count("fd"),
        count("task"),
        state.len(),
        kilobytes(&state),
        kilobytes(&logs.concat()),
        kilobytes(&file_sizes(&lab.home.join("published"))),
    )
}

/// The size of each file under `path`, except the installed copy of our own binary.
fn file_sizes(path: &Path) -> Vec<u64> {
    match std::fs::read_dir(path) {
        Ok(_) if path.ends_with("bin") => Vec::new(),
        Ok(entries) => entries.flatten().flat_map(|entry| file_sizes(&entry.path())).collect(),
        Err(_) => path.metadata().iter().map(std::fs::Metadata::len).collect(),
    }
}
