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

/// `RssAnon` is private memory, `VmRSS` adds mapped files, and `VmHWM` is the peak of that.
pub fn megabytes(pid: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// Each process's use of one core over the window, in percent.
pub fn cpu<const N: usize>(pids: [u32; N]) -> [f64; N] {
    let before = pids.map(cpu_seconds);
    std::thread::sleep(CPU_WINDOW);
    std::array::from_fn(|at| (cpu_seconds(pids[at]) - before[at]) * 100.0 / CPU_WINDOW.as_secs_f64())
}

/// The CPU time of a process and of the children that it has reaped.
/// `/proc` counts only whole ticks, so the process's own time comes from its CPU clock.
pub fn cpu_seconds(pid: u32) -> f64 {
    let mut clock = 0;
    let mut own = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: each call only writes to the value that it is given.
    let is_read = unsafe {
        libc::clock_getcpuclockid(pid.cast_signed(), &mut clock) == 0 && libc::clock_gettime(clock, &mut own) == 0
    };
    assert!(is_read, "process {pid} has gone");
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let of_children = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(13).take(2);
    let ticks: f64 = of_children.map(|field| field.parse::<f64>().unwrap()).sum();
    own.tv_sec as f64 + own.tv_nsec as f64 / 1e9 + ticks / rustix::param::clock_ticks_per_second() as f64
}

/// Sleeps for a time that varies by round, so that the samples do not line up with any poll interval.
pub fn pause(round: usize) {
    std::thread::sleep(Duration::from_millis(300 + (round as u64 * 137) % 400));
}
