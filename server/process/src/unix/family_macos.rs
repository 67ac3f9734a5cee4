//! macOS hands orphans to `launchd`, so the guard notes descendants while their parents live.
//!
//! One escapes only if it leaves its process group and loses its parent between two looks.

use std::mem::{size_of, size_of_val, zeroed};
use std::os::fd::RawFd;
use std::time::Duration;

use libc::{c_int, pid_t};

pub(super) fn adopt_orphans() {}

pub(super) fn follow_guard() {}

/// # Safety
/// Nothing may use the descriptors afterwards.
pub(super) unsafe fn close_descriptors_from(first: RawFd) {
    // SAFETY: zero is valid for the array, whose size is passed; the caller gives the descriptors up.
    unsafe {
        let mut open: [libc::proc_fdinfo; 256] = zeroed();
        loop {
            let (buffer, size) = (open.as_mut_ptr().cast(), size_of_val(&open) as c_int);
            let filled = libc::proc_pidinfo(libc::getpid(), libc::PROC_PIDLISTFDS, 0, buffer, size);
            let listed = open.iter().take(filled.max(0) as usize / size_of::<libc::proc_fdinfo>());
            for descriptor in listed.filter(|descriptor| descriptor.proc_fd >= first) {
                libc::close(descriptor.proc_fd);
            }
            if filled < size {
                return;
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Member {
    id: pid_t,
    /// Tells it from a later process with the same id.
    started: (u64, u64),
    is_warned: bool,
}

pub(super) struct Family {
    members: [Option<Member>; 1024],
}

impl Family {
    pub(super) const REFRESH_INTERVAL: Option<Duration> = Some(Duration::from_millis(200));

    pub(super) fn new(program: pid_t) -> Self {
        let mut family = Self { members: [None; _] };
        family.add(program);
        family
    }

    /// Forgets the dead and notes the newly born. Returns whether any member lives.
    pub(super) fn refresh(&mut self) -> bool {
        for index in 0..self.members.len() {
            let Some(member) = self.members[index] else { continue };
            if started(member.id) != Some(member.started) {
                self.members[index] = None;
            }
            for list in [libc::proc_listchildpids, libc::proc_listpgrppids] {
                let mut ids = [0 as pid_t; 256];
                // SAFETY: the pointer and size are those of `ids`.
                unsafe { list(member.id, ids.as_mut_ptr().cast(), size_of_val(&ids) as c_int) };
                ids.into_iter().take_while(|&id| id != 0).for_each(|id| self.add(id));
            }
        }
        self.members.iter().any(Option::is_some)
    }

    pub(super) fn terminate(&mut self) {
        for member in self.members.iter_mut().flatten().filter(|member| !member.is_warned) {
            member.is_warned = true;
            // SAFETY: it takes only numbers.
            unsafe { libc::kill(member.id, libc::SIGTERM) };
        }
    }

    pub(super) fn kill(&mut self) {
        for member in self.members.iter().flatten() {
            // SAFETY: it takes only numbers.
            unsafe { libc::kill(member.id, libc::SIGKILL) };
        }
    }

    fn add(&mut self, id: pid_t) {
        if !self.members.iter().flatten().any(|member| member.id == id)
            && let Some(started) = started(id)
            && let Some(slot) = self.members.iter_mut().find(|slot| slot.is_none())
        {
            *slot = Some(Member { id, started, is_warned: false });
        }
    }
}

/// When a living process started.
fn started(id: pid_t) -> Option<(u64, u64)> {
    let size = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: zero is valid for `info`, whose size is passed.
    unsafe {
        let mut info: libc::proc_bsdinfo = zeroed();
        let filled =
            libc::proc_pidinfo(id, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size);
        (filled == size).then_some((info.pbi_start_tvsec, info.pbi_start_tvusec))
    }
}
