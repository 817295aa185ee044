//! The server that is measured over HTTP: our sidecar, or collie, the other product that is called the "peer" here.

use std::{
    net::{SocketAddr, TcpStream},
    time::{Duration, Instant},
};

use crate::{
    measure::cpu,
    support::{http::Http, *},
};

/// The peer has no event stream, so the benchmark polls it, far more often than its own page does.
pub const STATUS_POLL_INTERVAL: Duration = Duration::from_millis(5);
const PEER_PAGE_POLL_INTERVAL: Duration = Duration::from_secs(4);
const PEER_START_TIMEOUT: Duration = Duration::from_secs(300);

pub struct MeasuredServer {
    pub http: Http,
    pub is_ours: bool,
    /// The command that starts the peer. With it, the peer's start, CPU and memory can be measured too.
    command: Option<String>,
}

fn at(address: String) -> Http {
    Http { headers: vec![("Host".into(), address.clone())], address }
}

impl MeasuredServer {
    pub fn ours(address: String, token: &str) -> Self {
        Self { http: at(address).bearer(token), is_ours: true, command: None }
    }

    /// `None` unless `PEER_ADDRESS` is set.
    pub fn peer(lab: &Lab) -> Option<Self> {
        let address = std::env::var("PEER_ADDRESS").ok()?;
        let is_loopback = address.parse::<SocketAddr>().is_ok_and(|address| address.ip().is_loopback());
        assert!(is_loopback, "PEER_ADDRESS must be like 127.0.0.1:8787");
        let command = std::env::var("PEER_COMMAND").ok();
        if command.is_none() {
            let home = lab.home.display();
            eprintln!("Waiting for the peer at {address}. It must watch the herdr and the files of HOME={home}");
        }
        Some(Self { http: at(address), is_ours: false, command })
    }

    pub fn can_restart(&self) -> bool {
        self.is_ours || self.command.is_some()
    }

    /// Starts the server if possible, and returns once the server lists this many agents.
    pub fn start(&self, lab: &Lab, agents: usize) -> Option<Process> {
        let process = match &self.command {
            Some(command) => {
                Some(Process::spawn(lab.program("/bin/sh").args(["-c", &format!("exec {command} 2>/dev/null")])))
            }
            None => self.is_ours.then(|| lab.spawn(&["serve"])),
        };
        let deadline = Instant::now() + if process.is_some() { TEST_TIMEOUT } else { PEER_START_TIMEOUT };
        while TcpStream::connect(&self.http.address).is_err() || self.statuses().len() < agents {
            assert!(Instant::now() < deadline, "{} does not list the agents", self.http.address);
            std::thread::sleep(Duration::from_millis(1));
        }
        process
    }

    /// The pane and status of each agent whose status is known.
    fn statuses(&self) -> Vec<(Value, Value)> {
        let (route, list, pane) = if self.is_ours {
            ("/v1/conversations", "conversations", "/locations/0/pane_id")
        } else {
            ("/api/snapshot", "agents", "/paneId")
        };
        let reply: Value = serde_json::from_str(&self.http.get(route).body).unwrap_or_default();
        let rows = reply[list].as_array().into_iter().flatten().filter(|row| row["status"] != "unknown");
        rows.filter_map(|row| Some((row.pointer(pane)?.clone(), row["status"].clone()))).collect()
    }

    pub fn poll_until(&self, pane: &str, status: &str) {
        self.poll(pane, status, true);
    }

    pub fn poll_while(&self, pane: &str, status: &str) {
        self.poll(pane, status, false);
    }

    fn poll(&self, pane: &str, status: &str, is_wanted: bool) {
        let deadline = Instant::now() + TEST_TIMEOUT;
        while self.statuses().contains(&(pane.into(), status.into())) != is_wanted {
            assert!(
                Instant::now() < deadline,
                "{} has not changed its report of whether {pane} is {status}",
                self.http.address
            );
            std::thread::sleep(STATUS_POLL_INTERVAL);
        }
    }

    /// The processes' CPU while one page is open. Our page holds a stream, and the peer's polls every few seconds.
    pub fn cpu_with_a_page_open<const N: usize>(&self, pids: [u32; N]) -> [f64; N] {
        let _stream = self.is_ours.then(|| self.http.events());
        std::thread::scope(|scope| {
            let measuring = scope.spawn(|| cpu(pids));
            while !self.is_ours && !measuring.is_finished() {
                self.statuses();
                std::thread::sleep(PEER_PAGE_POLL_INTERVAL);
            }
            measuring.join().unwrap()
        })
    }
}
