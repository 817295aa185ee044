//! Measures idle CPU and memory with every feature turned on, beside a peer on the same herdr.

use std::time::Duration;

use crate::{
    control::bridged,
    harness::{device::DEVICES, push::PushService, *},
    measure::{cpu, megabytes},
    rig::Rig,
    viewer::Viewer,
};

/// Three real agents bring the total to 20.
const REPORTED_AGENTS: usize = 17;
const SETTLE: Duration = Duration::from_secs(12);

pub fn run() {
    let rig = Rig::in_yard(REPORTED_AGENTS);
    let yard = rig.yard();
    yard.configure(&format!("{DEVICES}[t3code]\npublish = {}", json!(yard.home.join("published"))));
    yard.ok(&["setup"]);
    let phone = yard.pair("Phone", &["--control"]);
    let pushes = PushService::for_phone(&phone);
    for kind in [Kind::Copilot, Kind::Claude] {
        let (_, id) = bridged(yard, kind);
        phone.act("prompt.send", json!({ "command_id": kind.name(), "target": id, "text": "say: Sent" }));
        yard.row(&id, json!({ "status": "idle", "last_message": "Sent" }));
    }
    let managed = yard.launch(&["-a", "claude", "-p", "say: Run"]);
    yard.row(&managed, json!({ "status": "idle", "last_message": "Run" }));
    phone.call("push.test", json!({}));
    pushes.push(1);
    let _stream = phone.http.events();
    let peer = Viewer::peer(yard);
    let peers_process = peer.as_ref().and_then(|peer| peer.start(yard, REPORTED_AGENTS));
    std::thread::sleep(SETTLE);

    println!("\n| With everything on | Own CPU while idle (%) | Private memory (MB) | Resident memory (MB) |");
    println!("|---|---|---|---|");
    let print = |name: &str, pid: u32, load: f64| {
        println!("| {name} | {load:.2} | {:.2} | {:.1} |", megabytes(pid, "RssAnon"), megabytes(pid, "VmRSS"));
    };
    let own_pid = || yard.ok(&["status"])["pid"].as_u64().unwrap() as u32;
    let ours = own_pid();
    if let Some((peer, process)) = peer.zip(peers_process) {
        let [own_load, peers_load] = peer.cpu_with_a_page_open([ours, process.pid()]);
        print("spyglass", ours, own_load);
        print("peer", process.pid(), peers_load);
    } else {
        print("spyglass", ours, cpu([ours])[0]);
    }

    yard.ok(&["stop"]);
    yard.configure(DEVICES);
    let _stream = yard.http().events();
    let ours = own_pid();
    std::thread::sleep(SETTLE);
    print("spyglass, restarted without the folder", ours, cpu([ours])[0]);
}
