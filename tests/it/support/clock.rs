//! A sidecar whose wall clock the test sets, through libfaketime. Its monotonic clock, and the agents' clocks, stay true.

use std::{
    fs,
    path::{Path, PathBuf},
};

use jiff::{SignedDuration, Timestamp};

use super::*;

pub const JUMP_BACK: SignedDuration = SignedDuration::from_mins(-10);
/// This is longer than a receipt is kept.
pub const JUMP_FORWARD: SignedDuration = SignedDuration::from_hours(25);

pub struct FakeClockSidecar {
    process: Process,
    offset_file: PathBuf,
}

impl FakeClockSidecar {
    /// Stops the running sidecar, and starts one under libfaketime.
    pub fn start(lab: &Lab) -> Self {
        let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
        assert!(Path::new(&library).exists(), "install Debian's faketime");
        let offset_file = lab.home.join("clock");
        write(&offset_file, "+0");
        lab.ok(&["stop"]);
        let mut command = lab.command(&["serve", "--json"]);
        command.env("LD_PRELOAD", library).env("FAKETIME_TIMESTAMP_FILE", &offset_file);
        // A real jump does not move the times of files that are already written.
        command.envs(["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"].map(|name| (name, "1")));
        let process = Process::spawn(&mut command);
        assert_includes(&process.json(), json!({ "ok": true }));
        Self { process, offset_file }
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// Sets the clock to the true time plus `offset`, and waits until a row shows that the sidecar has read it.
    pub fn set_clock(&self, lab: &Lab, offset: SignedDuration) {
        // The library reads the file at any moment, so it must never be half written.
        let draft = self.offset_file.with_extension("new");
        write(&draft, format!("{:+}", offset.as_secs()));
        let earliest = Timestamp::now() + offset;
        fs::rename(draft, &self.offset_file).unwrap();
        let is_current = |row: &Value| {
            let observed_at = row["observed_at"].as_str().and_then(|text| text.parse::<Timestamp>().ok());
            observed_at.is_some_and(|at| earliest <= at && at <= Timestamp::now() + offset)
        };
        until(|| lab.rows(), |rows| rows.iter().any(is_current));
    }
}

impl Drop for FakeClockSidecar {
    /// The library cannot remove its shared memory when its process is killed.
    fn drop(&mut self) {
        for name in ["faketime_shm", "sem.faketime_sem"] {
            let _ = fs::remove_file(format!("/dev/shm/{name}_{}", self.pid()));
        }
    }
}

/// The true time of something that the sidecar dated `stated`, and that happened within minutes after `earliest`.
pub fn true_time(stated: Timestamp, earliest: Timestamp) -> Timestamp {
    let delay = stated.duration_since(earliest);
    if delay > JUMP_FORWARD / 2 {
        stated - JUMP_FORWARD
    } else if delay < SignedDuration::from_secs(-1) {
        stated - JUMP_BACK
    } else {
        stated
    }
}
