//! Measures everyday operations, beside those of another product (the "peer") if one is configured.

use std::{net::TcpListener, time::Duration};

use crate::{
    measure::{cpu, median, megabytes, millis, percentile},
    measured_server::MeasuredServer,
    support::*,
    testbed::{Testbed, until_event},
};

const AGENTS: usize = 20;
const STARTS: usize = 7;
const CHANGES: usize = 40;
const BIG_BYTES: u64 = 114_000_000;
const HUGE_BYTES: u64 = 1_000_000_000;
/// This gives start-up work, and herdr's replay of old events, time to finish.
const SETTLE_TIME: Duration = Duration::from_secs(10);

impl MeasuredServer {
    fn changes(&self, testbed: &Testbed) -> Vec<f64> {
        let mut stream = self.is_ours.then(|| self.http.open("GET", "/v1/events").2);
        testbed.time_changes(CHANGES, |pane, status| match &mut stream {
            Some(stream) => until_event(stream, pane, status),
            None => self.poll_until(pane, status),
        })
    }

    fn read(&self, testbed: &Testbed, agent: usize) -> f64 {
        let (pane, id) = &testbed.agents[agent];
        let route = if self.is_ours {
            format!("/v1/conversations/{id}/transcript?limit=50")
        } else {
            format!("/api/pane/{pane}/history?limit=50")
        };
        let mut body = String::new();
        let took = millis(|| body = self.http.get(&route).body);
        assert_eq!(
            serde_json::from_str::<Value>(&body).unwrap()["entries"].as_array().map(Vec::len),
            Some(50),
            "{route}"
        );
        took
    }

    fn measure(&self, testbed: &mut Testbed, herdr_alone: Option<f64>) -> Vec<(&'static str, Option<f64>)> {
        let can_restart = self.can_restart();
        let mut starts = Vec::new();
        let mut first_reads = Vec::new();
        let mut huge_reads = Vec::new();
        let mut peak = None;
        for _ in 0..if can_restart { STARTS } else { 1 } {
            for (agent, reads) in [(1, &mut huge_reads), (0, &mut first_reads)] {
                let mut process = None;
                starts.push(millis(|| process = self.start(testbed.lab(), AGENTS)));
                std::thread::sleep(Duration::from_millis(500));
                reads.push(self.read(testbed, agent));
                peak = process.map(|process| megabytes(process.pid(), "VmHWM"));
            }
        }
        let process = self.start(testbed.lab(), AGENTS);
        let unhooked = self.changes(testbed);
        if self.is_ours {
            testbed.set_plugin(true);
        }
        std::thread::sleep(SETTLE_TIME);
        let pid = process.as_ref().map(Process::pid);
        let herdr = testbed.herdr_pid();
        let load = pid.map(|pid| self.cpu_with_a_page_open([pid, herdr.unwrap_or(pid)]));
        let at_rest = pid.map(|pid| megabytes(pid, "VmRSS"));
        let private = pid.map(|pid| megabytes(pid, "RssAnon"));
        let hooked = if self.is_ours { self.changes(testbed) } else { unhooked.clone() };
        self.read(testbed, 0);
        let after_append = median((0..STARTS).map(|_| {
            testbed.grow_transcript(0, 0);
            self.read(testbed, 0)
        }));
        if self.is_ours {
            testbed.set_plugin(false);
        }
        vec![
            ("Status change to a client, as a plugin, median (ms)", Some(percentile(&hooked, 50))),
            ("The same, 95th percentile (ms)", Some(percentile(&hooked, 95))),
            ("The same without the plugin's hook, median (ms)", Some(percentile(&unhooked, 50))),
            (
                "CPU added to an idle herdr, as a plugin (points)",
                load.zip(herdr_alone).map(|([_, herdr], alone)| herdr - alone),
            ),
            ("Own CPU while idle (%)", load.map(|[own, _]| own)),
            ("Private memory at rest (MB)", private),
            ("Memory at rest (MB)", at_rest),
            ("Newest 50 entries of 114 MB, first read (ms)", Some(median(first_reads))),
            ("Peak memory by then (MB)", peak),
            ("The same read after one appended line (ms)", Some(after_append)),
            ("Newest 50 entries of 1 GB, first read (ms)", Some(median(huge_reads))),
            ("Start to first full list (ms)", can_restart.then(|| median(starts))),
        ]
    }
}

pub fn run() {
    let mut testbed = Testbed::new(AGENTS);
    testbed.grow_transcript(0, BIG_BYTES);
    testbed.grow_transcript(1, HUGE_BYTES);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    write(testbed.lab().state.join("config.toml"), format!("[http]\nlisten = \"{address}\""));
    let herdr_alone = testbed.herdr_pid().map(|pid| cpu([pid])[0]);

    let ours = MeasuredServer::ours(address, &testbed.lab().token()).measure(&mut testbed, herdr_alone);
    let peer = MeasuredServer::peer(testbed.lab()).map(|peer| peer.measure(&mut testbed, herdr_alone));

    println!(
        "\n{AGENTS} agents on {}\n\n| Work | spyglass | peer | peer / spyglass |\n|---|---|---|---|",
        testbed.name()
    );
    let cell = |value: Option<f64>| {
        value.map_or("-".to_owned(), |value| format!("{value:.*}", if value < 3.0 { 2 } else { 1 }))
    };
    for (at, (work, own)) in ours.into_iter().enumerate() {
        let other = peer.as_ref().and_then(|peer| peer[at].1);
        println!(
            "| {work} | {} | {} | {} |",
            cell(own),
            cell(other),
            cell(other.zip(own.filter(|own| *own > 0.0)).map(|(other, own)| other / own))
        );
    }
}
