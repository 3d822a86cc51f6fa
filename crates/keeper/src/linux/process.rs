//! One process: its handle, its place in the tree and its exit status.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use errand_api::Foreground;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, pidfd_open, pidfd_send_signal, waitid};

/// A handle that can never come to mean another process. It is readable once the process has ended.
pub struct Process(OwnedFd, i32);

impl Process {
    pub fn open(pid: i32) -> io::Result<Self> {
        Ok(Self(pidfd_open(Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidInput)?, PidfdFlags::empty())?, pid))
    }

    pub fn id(&self) -> i32 {
        self.1
    }

    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        Ok(pidfd_send_signal(&self.0, signal)?)
    }

    /// Blocks until it has ended, and says whether that was in time.
    pub fn wait(&self, seconds: i64) -> bool {
        let mut polled = [PollFd::new(&self.0, PollFlags::IN)];
        poll(&mut polled, Some(&Timespec { tv_sec: seconds, tv_nsec: 0 })) == Ok(1)
    }
}

impl AsFd for Process {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsRawFd for Process {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

/// A few fields of `/proc/PID/stat`.
pub(super) struct Stat {
    pub name: String,
    pub zombie: bool,
    pub parent: i32,
    /// The foreground group of its controlling terminal.
    pub foreground: i32,
    status: i32,
}

impl Stat {
    pub fn of(pid: i32) -> Option<Self> {
        let mut bytes = [0; 1024];
        let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes[..length]);
        let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split_ascii_whitespace().collect();
        let number = |field: usize| fields.get(field - 3)?.parse::<i32>().ok();
        // A process whose first thread has exited shows as a zombie while its other threads run.
        let zombie = matches!(fields.first(), Some(&("Z" | "X"))) && number(20)? <= 1;
        Some(Self { name: name.into(), zombie, parent: number(4)?, foreground: number(8)?, status: number(52)? })
    }
}

/// The process at the far end of a socket, where it has an id here. Another account is refused.
pub fn caller(socket: impl AsFd) -> io::Result<Option<Pid>> {
    let mut caller = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
    let (fd, mut length) = (socket.as_fd().as_raw_fd(), size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the kernel writes at most `length` bytes. If it fails, the user's id matches nobody's.
    unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut caller).cast(), &mut length) };
    if caller.uid != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("it comes from another account"));
    }
    Ok(Pid::from_raw(caller.pid))
}

/// The leader of a PTY's foreground group.
pub fn foreground(group: i32) -> Option<Foreground> {
    let stat = Stat::of(group).filter(|stat| stat.foreground == group)?;
    Some(Foreground { pid: group, program: stat.name, cwd: fs::read_link(format!("/proc/{group}/cwd")).ok() })
}

/// The status of a process that has ended, as a shell gives it. It is not reaped.
pub fn exit_status(process: BorrowedFd<'_>, pid: i32) -> Option<i32> {
    if let Ok(Some(status)) = waitid(WaitId::PidFd(process), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT) {
        return status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
    }
    // It is an earlier keeper's child. Until init reaps it, which the probe rules out, the id is still its own.
    // The field reads 0 where we may not see it, so a 0 counts only from a process of our own account.
    let visible = |stat: &Stat| stat.status != 0 || is_ours(pid);
    let unreaped = Stat::of(pid).filter(|stat| stat.zombie && visible(stat) && is_unreaped(process));
    let status = ExitStatus::from_raw(unreaped.map(|stat| stat.status).or_else(|| recorded_status(process))?);
    status.code().or(status.signal().map(|signal| 128 + signal))
}

fn is_ours(pid: i32) -> bool {
    Pid::from_raw(pid).and_then(super::Mark::of).is_some()
}

fn is_unreaped(process: BorrowedFd<'_>) -> bool {
    fs::read_to_string(format!("/proc/self/fdinfo/{}", process.as_raw_fd()))
        .is_ok_and(|info| !info.contains("Pid:\t-1"))
}

/// Since Linux 6.15, a process's handle keeps its status after it is reaped.
fn recorded_status(process: BorrowedFd<'_>) -> Option<i32> {
    // SAFETY: the struct is all integers, and the request's number holds its size, past which the kernel never writes.
    let info = unsafe {
        let mut info: libc::pidfd_info = std::mem::zeroed();
        info.mask = libc::PIDFD_INFO_EXIT.into();
        (libc::ioctl(process.as_raw_fd(), libc::PIDFD_GET_INFO, &mut info) == 0).then_some(info)
    }?;
    (info.mask & u64::from(libc::PIDFD_INFO_EXIT) != 0).then_some(info.exit_code)
}

/// Returns false while the process is a child that still runs.
pub fn reap(process: BorrowedFd<'_>) -> bool {
    !matches!(waitid(WaitId::PidFd(process), WaitIdOptions::EXITED | WaitIdOptions::NOHANG), Ok(None))
}
