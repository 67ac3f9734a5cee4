//! Clocks and medians. Times are in milliseconds.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use agentabi_testkit::eventually;
use agentabi_testkit::process::is_alive;

pub fn time<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let _kept = work();
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn median(samples: usize, mut sample: impl FnMut() -> f64) -> f64 {
    medians(samples, || [sample()])[0]
}

/// Things that are compared are sampled in turn, so that a busy moment hits them alike.
pub fn medians<const N: usize>(samples: usize, mut sample: impl FnMut() -> [f64; N]) -> [f64; N] {
    let mut taken: Vec<[f64; N]> = (0..samples).map(|_| sample()).collect();
    std::array::from_fn(|column| {
        taken.sort_by(|a, b| a[column].total_cmp(&b[column]));
        taken[samples / 2][column]
    })
}

/// The CPU time of all of a process's threads, without its children's.
pub fn cpu(pid: u32) -> Option<f64> {
    let mut clock = 0;
    let mut used = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both pointers are to live locals of the types that the calls write.
    let is_read = unsafe {
        libc::clock_getcpuclockid(pid.cast_signed(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut used) == 0
    };
    is_read.then(|| used.tv_sec as f64 * 1e3 + used.tv_nsec as f64 / 1e6)
}

/// Runs a command to its end, and returns its own CPU time and what it printed.
pub fn cpu_and_output(command: &mut Command) -> (f64, String) {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let output = io::read_to_string(child.stdout.take().unwrap()).unwrap();
    // Until it is reaped, a dead process still has its clock.
    eventually("the peer exits", || !is_alive(child.id()));
    let used = cpu(child.id()).unwrap();
    assert!(child.wait().unwrap().success(), "{:?} failed", command.get_program());
    (used, output)
}

/// Waits until a process and its descendants have finished starting, as they do while a user types.
pub fn settle(pid: u32) {
    eventually("the agent is idle", || {
        let before = family_cpu(pid);
        thread::sleep(Duration::from_millis(400));
        family_cpu(pid) - before < 20.0
    });
}

fn family_cpu(pid: u32) -> f64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    let children = children.split_whitespace().map(|child| family_cpu(child.parse().unwrap()));
    cpu(pid).unwrap_or_default() + children.sum::<f64>()
}

pub fn machine() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = thread::available_parallelism().unwrap();
    format!("Linux, {cores} cores of {}.", model.map_or(std::env::consts::ARCH, |(_, name)| name))
}
