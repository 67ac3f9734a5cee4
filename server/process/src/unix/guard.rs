//! The guard process.
//!
//! It is forked from a threaded program and never calls `exec`, so everything here and in `family`
//! must be async-signal-safe: no allocation, no lock and no panic.

use std::mem::zeroed;
use std::os::fd::RawFd;
use std::ptr::null_mut;
use std::time::{Duration, Instant};
use std::{io, ptr};

use libc::{c_int, pid_t};

use super::family::{self, Family};

const LIFELINE: RawFd = 0;
/// How long SIGTERM gets to work before SIGKILL.
const GRACE: Duration = Duration::from_millis(1500);
/// Another user's process, such as one under `sudo`, cannot be killed at all.
const GIVE_UP: Duration = Duration::from_secs(4);
const SWEEP_INTERVAL: Duration = Duration::from_millis(25);

/// Forks. The new process returns, to become the program; this one guards it and never returns.
pub(super) fn split(lifeline: RawFd) -> io::Result<()> {
    // SAFETY: these calls take only numbers and pointers to live locals, for which zero is valid.
    unsafe {
        // A session of its own keeps signals meant for the owner's group or terminal away.
        libc::setsid();
        family::adopt_orphans();
        let (mut all, mut inherited) = (zeroed(), zeroed());
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, &mut inherited);
        libc::signal(libc::SIGCHLD, wake as extern "C" fn(c_int) as libc::sighandler_t);
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::setpgid(0, 0);
                family::follow_guard();
                libc::sigprocmask(libc::SIG_SETMASK, &inherited, null_mut());
                Ok(())
            }
            program => {
                // Anything else left open would keep the owner's pipes, locks and lifelines alive.
                libc::dup2(lifeline, LIFELINE);
                family::close_descriptors_from(LIFELINE + 1);
                libc::chdir(c"/".as_ptr());
                watch(program);
                libc::_exit(0)
            }
        }
    }
}

extern "C" fn wake(_signal: c_int) {}

fn watch(program: pid_t) {
    let mut family = Family::new(program);
    while !reap(program).program_exited && !pause(true, Family::REFRESH_INTERVAL) {
        family.refresh();
    }
    let start = Instant::now();
    while (reap(program).has_children | family.refresh()) && start.elapsed() < GIVE_UP {
        if start.elapsed() < GRACE {
            family.terminate();
        } else {
            family.kill();
        }
        pause(false, Some(SWEEP_INTERVAL));
    }
}

struct Reaped {
    program_exited: bool,
    has_children: bool,
}

/// Collects dead children, and tells the owner if the program is among them.
fn reap(program: pid_t) -> Reaped {
    let mut program_exited = false;
    loop {
        let mut status: c_int = 0;
        // SAFETY: `status` is a live int.
        let child = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) };
        if child <= 0 {
            return Reaped { program_exited, has_children: child == 0 };
        }
        if child == program {
            program_exited = true;
            let bytes = status.to_be_bytes();
            // SAFETY: the pointer and length are those of `bytes`.
            unsafe { libc::write(LIFELINE, bytes.as_ptr().cast(), bytes.len()) };
        }
    }
}

/// Sleeps until a child dies or `limit` passes. Returns true if the lifeline closed instead.
fn pause(watch_lifeline: bool, limit: Option<Duration>) -> bool {
    let limit = limit.map(|limit| libc::timespec {
        tv_sec: limit.as_secs() as _,
        tv_nsec: limit.subsec_nanos() as _,
    });
    // SAFETY: every pointer is null or to a live local, for which zero is valid.
    unsafe {
        let (mut readable, mut blocked) = (zeroed(), zeroed());
        if watch_lifeline {
            libc::FD_SET(LIFELINE, &mut readable);
        }
        libc::sigfillset(&mut blocked);
        libc::sigdelset(&mut blocked, libc::SIGCHLD);
        let limit = limit.as_ref().map_or(ptr::null(), ptr::from_ref);
        libc::pselect(LIFELINE + 1, &mut readable, null_mut(), null_mut(), limit, &blocked) > 0
    }
}
