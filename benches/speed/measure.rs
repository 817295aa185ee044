//! Reading clocks and `/proc`.

use std::time::{Duration, Instant};

const CPU_WINDOW: Duration = Duration::from_secs(20);

pub fn millis<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1000.0
}

pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent / 100).min(sorted.len() - 1)]
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    percentile(&samples.into_iter().collect::<Vec<_>>(), 50)
}

/// `VmRSS` for now, `VmHWM` for the peak.
pub fn megabytes(pid: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// Each process's use of one core over the window, in percent, with the children that it has reaped.
pub fn cpu<const N: usize>(pids: [u32; N]) -> [f64; N] {
    let ticks = |pid: u32| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        stat.rsplit_once(')')
            .unwrap()
            .1
            .split_whitespace()
            .skip(11)
            .take(4)
            .map(|field| field.parse::<f64>().unwrap())
            .sum::<f64>()
    };
    let before = pids.map(ticks);
    std::thread::sleep(CPU_WINDOW);
    let per_percent = rustix::param::clock_ticks_per_second() as f64 * CPU_WINDOW.as_secs_f64() / 100.0;
    std::array::from_fn(|at| (ticks(pids[at]) - before[at]) / per_percent)
}

/// A pause that falls into step with nobody's polling.
pub fn pause(round: usize) {
    std::thread::sleep(Duration::from_millis(300 + (round as u64 * 137) % 400));
}
