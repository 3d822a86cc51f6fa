//! Hard limits on memory and processes, where the owner may make a cgroup (version 2) beside errand's own.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use errand_api::Limit;
use rustix::fs::Access;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

const ROOT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "errand-sandbox-";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cgroup(PathBuf);

/// The folder in which sandboxes get their cgroups. One that has processes cannot have limited children, so it is the
/// parent of errand's own.
pub fn delegated() -> Option<PathBuf> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = Path::new(memberships.lines().find_map(|line| line.strip_prefix("0::/"))?);
    let parent = Path::new(ROOT).join(own.parent().unwrap_or(own));
    let controllers = fs::read_to_string(parent.join("cgroup.subtree_control")).ok()?;
    let has = |name| controllers.split_whitespace().any(|controller| controller == name);
    let writable = rustix::fs::access(parent.join("cgroup.procs"), Access::WRITE_OK).is_ok();
    (has("memory") && has("pids") && writable).then_some(parent)
}

/// Removes the empty cgroups of sandboxes that nobody finished. A new one may be about to get its program, and one that
/// hit a limit may be about to be asked.
fn sweep(parent: &Path, now: u64) {
    let made = |name: &str| name.strip_prefix(PREFIX)?.split_once('-')?.0.parse::<u64>().ok();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let cgroup = Cgroup(entry.path());
        if entry.file_name().to_str().and_then(made).is_some_and(|made| made < now - 600) && cgroup.hit().is_none() {
            cgroup.remove();
        }
    }
}

impl Cgroup {
    /// Without one, the watchdog holds the same limits.
    pub fn create(memory: u64, processes: u64) -> Option<(Self, OwnedFd)> {
        let (parent, now) = (delegated()?, SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs());
        sweep(&parent, now);
        let cgroup = Self(parent.join(format!("{PREFIX}{now}-{}", super::unique())));
        let create = || {
            fs::create_dir(&cgroup.0)?;
            for (file, value) in [("memory.max", memory), ("memory.oom.group", 1), ("pids.max", processes)] {
                fs::write(cgroup.0.join(file), value.to_string())?;
            }
            // A kernel with no swap has no such file.
            let _ = fs::write(cgroup.0.join("memory.swap.max"), "0");
            File::open(&cgroup.0)
        };
        let folder = create().inspect_err(|_| cgroup.remove()).ok()?;
        Some((cgroup, folder.into()))
    }

    pub fn hit(&self) -> Option<Limit> {
        let happened = |file, event: &str| {
            let events = fs::read_to_string(self.0.join(file)).unwrap_or_default();
            events.lines().filter_map(|line| line.split_once(' ')).any(|(name, count)| name == event && count != "0")
        };
        // `oom_kill` alone also counts kills for the whole machine's sake.
        if happened("memory.events", "oom") && happened("memory.events", "oom_kill") {
            return Some(Limit::Memory);
        }
        happened("pids.events", "max").then_some(Limit::Processes)
    }

    /// Does nothing while it has processes.
    pub fn remove(&self) {
        let _ = fs::remove_dir(&self.0);
    }
}

/// Forks, into the cgroup if the kernel lets it, and says whether it did. The child gets no id. Being born in a cgroup
/// is immediate, where moving into one waits for every processor.
pub fn fork(cgroup: Option<OwnedFd>) -> io::Result<(Option<Pid>, bool)> {
    const CLONE_INTO_CGROUP: u64 = 1 << 33;
    if let Some(cgroup) = cgroup {
        // `struct clone_args`: the flags, the exit signal and the cgroup are its first, fifth and last fields.
        let arguments = [CLONE_INTO_CGROUP, 0, 0, 0, libc::SIGCHLD as u64, 0, 0, 0, 0, 0, cgroup.as_raw_fd() as u64];
        // SAFETY: with no stack and no shared memory this is a fork, and the stage has one thread.
        let child = unsafe { libc::syscall(libc::SYS_clone3, arguments.as_ptr(), size_of_val(&arguments)) };
        if child >= 0 {
            return Ok((Pid::from_raw(child as i32), true));
        }
    }
    // SAFETY: the stage has one thread, so the child may do anything.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        child => Ok((Pid::from_raw(child), false)),
    }
}
