//! Linux hands every orphan to the guard, so ending its own children, again and again, reaches all
//! descendants. A child's id cannot be reused before the guard reaps it, so no stranger is hit.

use std::ffi::CStr;
use std::os::fd::RawFd;
use std::time::Duration;

use libc::{c_int, pid_t};

pub(super) fn adopt_orphans() {
    // SAFETY: the first call takes a number, the second a NUL-terminated name.
    unsafe {
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong);
        // Under the owner's name, `killall` would take the guard along with it.
        libc::prctl(libc::PR_SET_NAME, c"agent-guard".as_ptr());
    }
}

/// Asks for SIGTERM should the guard itself be killed.
pub(super) fn follow_guard() {
    // SAFETY: it takes only numbers.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong) };
}

/// # Safety
/// Nothing may use the descriptors afterwards.
pub(super) unsafe fn close_descriptors_from(first: RawFd) {
    // SAFETY: the caller gives the descriptors up.
    if unsafe { libc::syscall(libc::SYS_close_range, first, libc::c_uint::MAX, 0) } != 0 {
        // Kernels before 5.9 lack that call.
        for_each_number(c"/proc/self/fd", |folder, fd, _| {
            if fd >= first && fd != folder {
                // SAFETY: as above.
                unsafe { libc::close(fd) };
            }
        });
    }
}

pub(super) struct Family {
    /// Those that have had their SIGTERM: many programs take a second as "skip the clean-up".
    warned: [pid_t; 512],
}

impl Family {
    pub(super) const REFRESH_INTERVAL: Option<Duration> = None;

    pub(super) fn new(_program: pid_t) -> Self {
        Self { warned: [0; _] }
    }

    /// Whether there are descendants that `waitpid` does not know of, which is never.
    pub(super) fn refresh(&mut self) -> bool {
        false
    }

    pub(super) fn terminate(&mut self) {
        for_each_child(|child| {
            let slot = self.warned.iter_mut().find(|slot| **slot == child || **slot == 0);
            if let Some(slot @ 0) = slot {
                *slot = child;
                signal(child, libc::SIGTERM);
            }
        });
    }

    pub(super) fn kill(&mut self) {
        for_each_child(|child| signal(child, libc::SIGKILL));
    }
}

/// Signals the group that `child` leads, or else `child` alone.
fn signal(child: pid_t, signal: c_int) {
    // SAFETY: both calls take only numbers.
    unsafe { libc::kill(if libc::getpgid(child) == child { -child } else { child }, signal) };
}

fn for_each_child(mut visit: impl FnMut(pid_t)) {
    let guard = std::process::id() as pid_t;
    for_each_number(c"/proc", |folder, process, name| {
        if parent(folder, name) == Some(guard) {
            visit(process);
        }
    });
}

fn parent(proc_folder: RawFd, process: &CStr) -> Option<pid_t> {
    let mut stat = [0u8; 256];
    // SAFETY: the names are NUL-terminated, and the length is that of `stat`. A failed open makes
    // the calls after it fail too.
    let length = unsafe {
        let folder = libc::openat(proc_folder, process.as_ptr(), libc::O_RDONLY);
        let file = libc::openat(folder, c"stat".as_ptr(), libc::O_RDONLY);
        let length = libc::read(file, stat.as_mut_ptr().cast(), stat.len());
        libc::close(file);
        libc::close(folder);
        length
    };
    // The format is `pid (name) state parent …`, and a name can hold anything.
    let after_name = stat.get(..usize::try_from(length).ok()?)?.rsplit(|&it| it == b')').next()?;
    str::from_utf8(after_name).ok()?.split(' ').nth(2)?.parse().ok()
}

/// Visits the entries of a folder whose names are numbers. `readdir` would allocate.
fn for_each_number(path: &CStr, mut visit: impl FnMut(RawFd, c_int, &CStr)) {
    const LENGTH: usize = std::mem::offset_of!(libc::dirent64, d_reclen);
    const NAME: usize = std::mem::offset_of!(libc::dirent64, d_name);
    // SAFETY: the path is NUL-terminated.
    let folder = unsafe { libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_DIRECTORY) };
    let mut buffer = [0u8; 4096];
    loop {
        // SAFETY: the pointer and length are those of `buffer`.
        let filled = unsafe {
            libc::syscall(libc::SYS_getdents64, folder, buffer.as_mut_ptr(), buffer.len())
        };
        if filled <= 0 {
            break;
        }
        let mut entries = buffer.get(..filled as usize).unwrap_or_default();
        while let (Some(&[low, high]), Some(name)) =
            (entries.get(LENGTH..LENGTH + 2), entries.get(NAME..))
        {
            if let Ok(name) = CStr::from_bytes_until_nul(name)
                && let Ok(Ok(number)) = name.to_str().map(str::parse)
            {
                visit(folder, number, name);
            }
            entries = entries.get(u16::from_ne_bytes([low, high]).into()..).unwrap_or_default();
        }
    }
    // SAFETY: the descriptor was opened above.
    unsafe { libc::close(folder) };
}
