//! Measures idle CPU and memory with every feature turned on, beside a peer on the same herdr.

use std::time::Duration;

use crate::{
    control::start_bridged,
    harness::{device::DEVICES_CONFIG, push::PushService, *},
    measure::{cpu, megabytes},
    measured_server::MeasuredServer,
    testbed::Testbed,
};

/// Three real agents bring the total to 20.
const REPORTED_AGENTS: usize = 17;
const SETTLE_TIME: Duration = Duration::from_secs(12);

pub fn run() {
    let testbed = Testbed::with_managed_fixture(REPORTED_AGENTS);
    let fixture = testbed.managed_fixture();
    fixture.configure(&format!("{DEVICES_CONFIG}[t3code]\npublish = {}", json!(fixture.home.join("published"))));
    fixture.ok(&["setup"]);
    let phone = fixture.pair("Phone", &["--control"]);
    let pushes = PushService::for_phone(&phone);
    for kind in [AgentKind::Copilot, AgentKind::Claude] {
        let (_, id) = start_bridged(fixture, kind);
        phone.act("prompt.send", json!({ "command_id": kind.name(), "target": id, "text": "say: Sent" }));
        fixture.row(&id, json!({ "status": "idle", "last_message": "Sent" }));
    }
    let managed = fixture.launch(&["-a", "claude", "-p", "say: Run"]);
    fixture.row(&managed, json!({ "status": "idle", "last_message": "Run" }));
    phone.call("push.test", json!({}));
    pushes.push(1);
    let _stream = phone.http.events();
    let peer = MeasuredServer::peer(fixture);
    let peers_process = peer.as_ref().and_then(|peer| peer.start(fixture, REPORTED_AGENTS));
    std::thread::sleep(SETTLE_TIME);

    println!("\n| With everything on | Own CPU while idle (%) | Private memory (MB) | Resident memory (MB) |");
    println!("|---|---|---|---|");
    let print = |name: &str, pid: u32, load: f64| {
        println!("| {name} | {load:.2} | {:.2} | {:.1} |", megabytes(pid, "RssAnon"), megabytes(pid, "VmRSS"));
    };
    let own_pid = || fixture.ok(&["status"])["pid"].as_u64().unwrap() as u32;
    let ours = own_pid();
    if let Some((peer, process)) = peer.zip(peers_process) {
        let [own_load, peers_load] = peer.cpu_with_a_page_open([ours, process.pid()]);
        print("spyglass", ours, own_load);
        print("peer", process.pid(), peers_load);
    } else {
        print("spyglass", ours, cpu([ours])[0]);
    }

    fixture.ok(&["stop"]);
    fixture.configure(DEVICES_CONFIG);
    let _stream = fixture.http().events();
    let ours = own_pid();
    std::thread::sleep(SETTLE_TIME);
    print("spyglass, restarted without the folder", ours, cpu([ours])[0]);
}
