//! Injects the faults. Only processes of this test's own fixture and home are signalled.

use std::{fs, ops::Range, thread::sleep, time::Duration};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use rustix::process::{Pid, Signal, kill_process};

use super::{act::Act, doors::listener_of, stage::Stage, store};
use crate::real_agents::harness::*;
use crate::support::clock::{self, FakedSidecar};

/// Most outages are shorter than the 5 s after which an act is unconfirmed, and a few are longer.
const SHORT_MILLIS: Range<u64> = 200..1500;
const LONG_MILLIS: Range<u64> = 5500..7000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mischief {
    KillSidecar,
    StopSidecar,
    FillDisk,
    FillDiskAndKillSidecar,
    KillBridge,
    StopBridge,
    KillAgent,
    StopAgent,
    /// The stand-in only drops its subscribers.
    KillHerdr,
    StopHerdr,
    KillManagedHerdr,
    AnswerAtTheDesk,
    RevokeDevice,
    ClockBack,
    ClockForward,
}

impl Mischief {
    /// Lists every fault, and repeats some of those that need no new agent afterwards.
    pub fn deck(has_managed: bool) -> Vec<Self> {
        use Mischief::*;
        let mut deck = vec![KillSidecar, KillSidecar, StopSidecar, FillDisk, FillDiskAndKillSidecar, KillBridge];
        deck.extend([StopBridge, KillAgent, StopAgent, KillHerdr, StopHerdr, AnswerAtTheDesk]);
        deck.extend([RevokeDevice, ClockBack, ClockForward]);
        if has_managed {
            deck.extend([KillManagedHerdr, FillDisk, StopBridge]);
            deck.extend([KillSidecar, AnswerAtTheDesk].repeat(4));
        }
        deck
    }
}

pub fn signal(pids: &[u32], signal: Signal) {
    for pid in pids {
        // The process may have ended by itself.
        let _ = kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal);
    }
}

fn outage(dice: &mut Rng) -> Duration {
    let range = if dice.u8(..5) == 0 { LONG_MILLIS } else { SHORT_MILLIS };
    Duration::from_millis(dice.u64(range))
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

impl Stage<'_> {
    /// Does what a fault needs before the round's clients start.
    pub fn prepare(&mut self, mischief: Mischief, dice: &mut Rng) {
        match mischief {
            // The second prompt waits for the first, so the device has something queued.
            Mischief::RevokeDevice => {
                let seat = dice.usize(..self.seats.len());
                for _ in 0..2 {
                    let prompt = |row: &Value, tag: &str| Act::prompt(row, tag, &format!("slow: 2 {tag}"), "queue");
                    self.perform_through(self.doors.device(), seat, prompt);
                }
            }
            Mischief::ClockBack | Mischief::ClockForward
                if self.faked_sidecar.as_ref().map(FakedSidecar::pid) != self.doors.sidecar() =>
            {
                // A queued prompt may be on its way when the old sidecar stops.
                self.history.kills.push(Timestamp::now());
                self.faked_sidecar = Some(FakedSidecar::start(self.desk));
            }
            _ => {}
        }
    }

    /// Injects the fault. `is_acting` says whether the round's clients are still at work.
    pub fn make(&mut self, mischief: Mischief, dice: &mut Rng, is_acting: impl Fn() -> bool) {
        let seat = dice.usize(..self.seats.len());
        let sidecar = self.doors.sidecar().unwrap();
        // The processes are looked up first, because an act is in flight only for a moment.
        let agent = self.agent_processes(seat);
        let herdr = listener_of(self.desk.herdr.socket()).filter(|pid| self.desk.processes().contains(pid));
        if mischief != Mischief::AnswerAtTheDesk {
            self.await_an_act(dice, &is_acting);
        }
        match (mischief, herdr) {
            (Mischief::KillSidecar, _) => self.kill(&[sidecar]),
            (Mischief::StopSidecar, _) => stop_for(vec![sidecar], outage(dice)),
            (Mischief::FillDisk, _) => self.fill_disk(sidecar, dice, false),
            (Mischief::FillDiskAndKillSidecar, _) => self.fill_disk(sidecar, dice, true),
            (Mischief::KillBridge, _) => self.kill_bridge(seat),
            (Mischief::StopBridge, _) => stop_for(self.bridge_processes(seat), outage(dice)),
            (Mischief::KillAgent, _) => self.kill_agents(&agent[1..], seat..seat + 1),
            (Mischief::StopAgent, _) => stop_for(agent, outage(dice)),
            (Mischief::KillHerdr, Some(herdr)) => self.restart_herdr(herdr),
            (Mischief::KillHerdr, None) => self.desk.herdr.world().generation += 1,
            (Mischief::StopHerdr, Some(herdr)) => stop_for(vec![herdr], outage(dice)),
            (Mischief::StopHerdr, None) => {
                self.desk.herdr.world().fault = Fault::Frozen;
                sleep(outage(dice));
                self.desk.herdr.world().fault = Fault::None;
            }
            (Mischief::KillManagedHerdr, _) => {
                self.kill(self.managed_herdr().as_slice());
                self.history.deaths.push((None, Timestamp::now()));
            }
            (Mischief::RevokeDevice, _) => self.revoke_device(),
            (Mischief::ClockBack, _) => self.move_clock_for(clock::BACK, outage(dice)),
            (Mischief::ClockForward, _) => self.move_clock_for(clock::FORWARD, outage(dice)),
            (Mischief::AnswerAtTheDesk, _) => {
                while is_acting() {
                    self.answer_at_the_desk(dice.usize(..self.seats.len()));
                    sleep(Duration::from_millis(dice.u64(50..200)));
                }
            }
        }
        // A killed sidecar may answer for a moment longer.
        let is_killed = matches!(mischief, Mischief::KillSidecar | Mischief::FillDiskAndKillSidecar);
        eventually(|| !is_killed || self.doors.sidecar() != Some(sidecar));
        self.desk.ok(&["start"]);
    }

    fn move_clock_for(&self, offset: SignedDuration, duration: Duration) {
        let sidecar = self.faked_sidecar.as_ref().unwrap();
        sidecar.set_clock(self.desk, offset);
        sleep(duration);
        sidecar.set_clock(self.desk, SignedDuration::ZERO);
    }

    /// Returns within milliseconds of a write to the store, which is when an act is on its way.
    fn await_an_act(&self, dice: &mut Rng, is_acting: impl Fn() -> bool) {
        for _ in 0..dice.u8(1..5) {
            let before = store::last_write(&self.desk.state);
            while store::last_write(&self.desk.state) == before && is_acting() {
                sleep(Duration::from_micros(500));
            }
        }
        let scale = dice.u32(..6);
        sleep(Duration::from_micros(dice.u64(..1000 << scale)));
    }

    fn kill(&mut self, pids: &[u32]) {
        signal(pids, Signal::KILL);
        self.history.kills.push(Timestamp::now());
    }

    fn kill_agents(&mut self, pids: &[u32], seats: Range<usize>) {
        self.kill(pids);
        for seat in seats {
            self.note_death(seat);
            self.seats[seat].rounds_left = Some(0);
        }
    }

    /// Claude Code's hook serves only one dialog, so the agent goes on. Copilot falls back to typed prompts, and is
    /// replaced a round later. Codex's daemon runs the turn, so killing it counts as killing the agent.
    fn kill_bridge(&mut self, seat: usize) {
        let bridge = self.bridge_processes(seat);
        match self.seats[seat].agent.kind {
            Kind::Codex => self.kill_agents(&bridge, seat..seat + 1),
            Kind::Copilot => {
                self.kill(&bridge);
                self.seats[seat].rounds_left.get_or_insert(1);
            }
            _ => self.kill(&bridge),
        }
    }

    /// herdr restores the panes, and resumes their conversations, until the round ends.
    fn restart_herdr(&mut self, herdr: u32) {
        self.kill_agents(&[herdr], 0..self.seats.len());
        eventually(|| listener_of(self.desk.herdr.socket()).is_none());
        self.desk.start_herdr();
    }

    /// Makes the sidecar's writes fail: all of them, or those past some offset in the store, midway through a
    /// transaction.
    fn fill_disk(&mut self, sidecar: u32, dice: &mut Rng, is_killed: bool) {
        let size = store::last_write(&self.desk.state).map_or(0, |(bytes, _)| bytes);
        let room = if dice.bool() { dice.u64(..=size) } else { 0 };
        limit_files(sidecar, Some(room));
        sleep(Duration::from_millis(dice.u64(SHORT_MILLIS)));
        if is_killed {
            self.kill(&[sidecar]);
        } else {
            limit_files(sidecar, None);
        }
        // The managed herdr inherits the limit if the sidecar has just started it.
        if let Some(herdr) = self.managed_herdr() {
            limit_files(herdr, None);
        }
    }

    fn managed_herdr(&self) -> Option<u32> {
        listener_of(&self.desk.herdr.socket().with_file_name("sessions/spyglass/herdr.sock"))
    }

    /// The pane's shell, and then what runs in its foreground.
    fn agent_processes(&self, seat: usize) -> Vec<u32> {
        let reply = self.desk.call("pane.process_info", json!({ "pane_id": self.seats[seat].agent.pane }));
        let info = &reply["process_info"];
        let foreground = info["foreground_processes"].as_array().unwrap();
        let is_there = |pid: &u32| info["shell_pid"] == *pid || foreground.iter().any(|process| process["pid"] == *pid);
        self.desk.processes().into_iter().filter(is_there).collect()
    }

    pub fn bridge_processes(&self, seat: usize) -> Vec<u32> {
        let mark = match self.seats[seat].agent.kind {
            Kind::Copilot => "extension_bootstrap",
            Kind::Claude => "\0claude-hook\0",
            _ => "\0app-server\0",
        };
        let is_bridge =
            |pid: &u32| fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it.contains(mark));
        self.desk.processes().into_iter().filter(is_bridge).collect()
    }
}
