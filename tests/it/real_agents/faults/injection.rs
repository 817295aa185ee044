//! Injects the faults. Only processes of this test's own fixture and home are signalled.

use std::{fs, ops::Range, thread::sleep, time::Duration};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use rustix::process::{Pid, Signal, kill_process};

use super::{act::Act, fault_run::FaultRun, store, transports::listener_of};
use crate::real_agents::harness::*;
use crate::support::clock::{self, FakeClockSidecar};

/// Most outages are shorter than the 5 s after which an act is unconfirmed, and a few are longer.
const SHORT_MILLIS: Range<u64> = 200..1500;
const LONG_MILLIS: Range<u64> = 5500..7000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    KillSidecar,
    StopSidecar,
    FillDisk,
    FillDiskAndKillSidecar,
    KillBridge,
    StopBridge,
    KillAgent,
    StopAgent,
    /// The fake herdr only drops its subscribers.
    KillHerdr,
    StopHerdr,
    KillManagedHerdr,
    AnswerInTerminal,
    RevokeDevice,
    ClockBack,
    ClockForward,
}

impl FaultKind {
    /// Lists every fault, and repeats some of those that need no new agent afterwards.
    pub fn weighted_list(has_managed: bool) -> Vec<Self> {
        use FaultKind::*;
        let mut faults = vec![KillSidecar, KillSidecar, StopSidecar, FillDisk, FillDiskAndKillSidecar, KillBridge];
        faults.extend([StopBridge, KillAgent, StopAgent, KillHerdr, StopHerdr, AnswerInTerminal]);
        faults.extend([RevokeDevice, ClockBack, ClockForward]);
        if has_managed {
            faults.extend([KillManagedHerdr, FillDisk, StopBridge]);
            faults.extend([KillSidecar, AnswerInTerminal].repeat(4));
        }
        faults
    }
}

pub fn signal(pids: &[u32], signal: Signal) {
    for pid in pids {
        // The process may have ended by itself.
        let _ = kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal);
    }
}

fn outage(rng: &mut Rng) -> Duration {
    let range = if rng.u8(..5) == 0 { LONG_MILLIS } else { SHORT_MILLIS };
    Duration::from_millis(rng.u64(range))
}

/// Suspends the processes for a while. Parents stop first, or a shell would see its child stop and take the terminal.
fn stop_for(mut pids: Vec<u32>, outage: Duration) {
    for pid in &pids {
        signal(&[*pid], Signal::STOP);
        while is_running(*pid) {
            std::thread::yield_now();
        }
    }
    sleep(outage);
    pids.reverse();
    signal(&pids, Signal::CONT);
}

fn is_running(pid: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    ["State:\tR", "State:\tS", "State:\tD"].iter().any(|state| status.contains(state))
}

impl FaultRun<'_> {
    /// Does what a fault needs before the round's clients start.
    pub fn prepare(&mut self, fault: FaultKind, rng: &mut Rng) {
        match fault {
            // The second prompt waits for the first, so the device has something queued.
            FaultKind::RevokeDevice => {
                let slot = rng.usize(..self.slots.len());
                for _ in 0..2 {
                    let prompt = |row: &Value, tag: &str| Act::prompt(row, tag, &format!("slow: 2 {tag}"), "queue");
                    self.perform_through(self.transports.device(), slot, prompt);
                }
            }
            FaultKind::ClockBack | FaultKind::ClockForward
                if self.fake_clock_sidecar.as_ref().map(FakeClockSidecar::pid) != self.transports.sidecar() =>
            {
                // A queued prompt may be on its way when the old sidecar stops.
                self.history.kills.push(Timestamp::now());
                self.fake_clock_sidecar = Some(FakeClockSidecar::start(self.fixture));
            }
            _ => {}
        }
    }

    /// Injects the fault. `is_acting` says whether the round's clients are still at work.
    pub fn inject(&mut self, fault: FaultKind, rng: &mut Rng, is_acting: impl Fn() -> bool) {
        let slot = rng.usize(..self.slots.len());
        let sidecar = self.transports.sidecar().unwrap();
        // The processes are looked up first, because an act is in flight only for a moment.
        let agent = self.agent_processes(slot);
        let herdr = listener_of(self.fixture.herdr.socket()).filter(|pid| self.fixture.processes().contains(pid));
        if fault != FaultKind::AnswerInTerminal {
            self.wait_for_act_in_flight(rng, &is_acting);
        }
        match (fault, herdr) {
            (FaultKind::KillSidecar, _) => self.kill(&[sidecar]),
            (FaultKind::StopSidecar, _) => stop_for(vec![sidecar], outage(rng)),
            (FaultKind::FillDisk, _) => self.fill_disk(sidecar, rng, false),
            (FaultKind::FillDiskAndKillSidecar, _) => self.fill_disk(sidecar, rng, true),
            (FaultKind::KillBridge, _) => self.kill_bridge(slot),
            (FaultKind::StopBridge, _) => stop_for(self.bridge_processes(slot), outage(rng)),
            (FaultKind::KillAgent, _) => self.kill_agents(&agent[1..], slot..slot + 1),
            (FaultKind::StopAgent, _) => stop_for(agent, outage(rng)),
            (FaultKind::KillHerdr, Some(herdr)) => self.restart_herdr(herdr),
            (FaultKind::KillHerdr, None) => self.fixture.herdr.state().generation += 1,
            (FaultKind::StopHerdr, Some(herdr)) => stop_for(vec![herdr], outage(rng)),
            (FaultKind::StopHerdr, None) => {
                self.fixture.herdr.state().fault = InjectedFault::Frozen;
                sleep(outage(rng));
                self.fixture.herdr.state().fault = InjectedFault::None;
            }
            (FaultKind::KillManagedHerdr, _) => {
                self.kill(self.managed_herdr().as_slice());
                self.history.deaths.push((None, Timestamp::now()));
            }
            (FaultKind::RevokeDevice, _) => self.revoke_device(),
            (FaultKind::ClockBack, _) => self.move_clock_for(clock::JUMP_BACK, outage(rng)),
            (FaultKind::ClockForward, _) => self.move_clock_for(clock::JUMP_FORWARD, outage(rng)),
            (FaultKind::AnswerInTerminal, _) => {
                while is_acting() {
                    self.answer_in_terminal(rng.usize(..self.slots.len()));
                    sleep(Duration::from_millis(rng.u64(50..200)));
                }
            }
        }
        // A killed sidecar may answer for a moment longer.
        let is_killed = matches!(fault, FaultKind::KillSidecar | FaultKind::FillDiskAndKillSidecar);
        eventually(|| !is_killed || self.transports.sidecar() != Some(sidecar));
        self.fixture.ok(&["start"]);
    }

    fn move_clock_for(&self, offset: SignedDuration, duration: Duration) {
        let sidecar = self.fake_clock_sidecar.as_ref().unwrap();
        sidecar.set_clock(self.fixture, offset);
        sleep(duration);
        sidecar.set_clock(self.fixture, SignedDuration::ZERO);
    }

    /// Returns within milliseconds of a write to the store, which is when an act is on its way.
    fn wait_for_act_in_flight(&self, rng: &mut Rng, is_acting: impl Fn() -> bool) {
        for _ in 0..rng.u8(1..5) {
            let before = store::last_write(&self.fixture.state);
            while store::last_write(&self.fixture.state) == before && is_acting() {
                sleep(Duration::from_micros(500));
            }
        }
        let scale = rng.u32(..6);
        sleep(Duration::from_micros(rng.u64(..1000 << scale)));
    }

    fn kill(&mut self, pids: &[u32]) {
        signal(pids, Signal::KILL);
        self.history.kills.push(Timestamp::now());
    }

    fn kill_agents(&mut self, pids: &[u32], slots: Range<usize>) {
        self.kill(pids);
        for slot in slots {
            self.record_death(slot);
            self.slots[slot].rounds_left = Some(0);
        }
    }

    /// Claude Code's hook serves only one dialog, so the agent goes on. Copilot falls back to typed prompts, and is
    /// replaced a round later. Codex's daemon runs the turn, so killing it counts as killing the agent.
    fn kill_bridge(&mut self, slot: usize) {
        let bridge = self.bridge_processes(slot);
        match self.slots[slot].agent.kind {
            AgentKind::Codex => self.kill_agents(&bridge, slot..slot + 1),
            AgentKind::Copilot => {
                self.kill(&bridge);
                self.slots[slot].rounds_left.get_or_insert(1);
            }
            _ => self.kill(&bridge),
        }
    }

    /// herdr restores the panes, and resumes their conversations, until the round ends.
    fn restart_herdr(&mut self, herdr: u32) {
        self.kill_agents(&[herdr], 0..self.slots.len());
        eventually(|| listener_of(self.fixture.herdr.socket()).is_none());
        self.fixture.start_herdr();
    }

    /// Makes the sidecar's writes fail: all of them, or those past some offset in the store, midway through a
    /// transaction.
    fn fill_disk(&mut self, sidecar: u32, rng: &mut Rng, is_killed: bool) {
        let size = store::last_write(&self.fixture.state).map_or(0, |(bytes, _)| bytes);
        let room = if rng.bool() { rng.u64(..=size) } else { 0 };
        limit_file_size(sidecar, Some(room));
        sleep(Duration::from_millis(rng.u64(SHORT_MILLIS)));
        if is_killed {
            self.kill(&[sidecar]);
        } else {
            limit_file_size(sidecar, None);
        }
        // The managed herdr inherits the limit if the sidecar has just started it.
        if let Some(herdr) = self.managed_herdr() {
            limit_file_size(herdr, None);
        }
    }

    fn managed_herdr(&self) -> Option<u32> {
        listener_of(&self.fixture.herdr.socket().with_file_name("sessions/spyglass/herdr.sock"))
    }

    /// The pane's shell, and then what runs in its foreground.
    fn agent_processes(&self, slot: usize) -> Vec<u32> {
        let reply = self.fixture.call("pane.process_info", json!({ "pane_id": self.slots[slot].agent.pane }));
        let info = &reply["process_info"];
        let foreground = info["foreground_processes"].as_array().unwrap();
        let is_there = |pid: &u32| info["shell_pid"] == *pid || foreground.iter().any(|process| process["pid"] == *pid);
        self.fixture.processes().into_iter().filter(is_there).collect()
    }

    pub fn bridge_processes(&self, slot: usize) -> Vec<u32> {
        let mark = match self.slots[slot].agent.kind {
            AgentKind::Copilot => "extension_bootstrap",
            AgentKind::Claude => "\0claude-hook\0",
            _ => "\0app-server\0",
        };
        let is_bridge =
            |pid: &u32| fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it.contains(mark));
        self.fixture.processes().into_iter().filter(is_bridge).collect()
    }
}
