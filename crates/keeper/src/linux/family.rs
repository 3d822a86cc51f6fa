//! Finding all that a program started.
//!
//! A process can leave its parent, its session and its environment behind, but it keeps its limits. Linux ignores the
//! limit on file locks, so that one carries a mark.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, io};

use errand_api::TerminalId;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use super::process::{Process, Stat};

/// A terminal's id under 30 random bits, so that no other session's mark is the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark(u64);

impl Mark {
    pub(super) const NONE: Self = Self(u64::MAX);

    pub fn new(id: TerminalId) -> Self {
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), id);
        Self((random >> 34 | 1 << 30) << 32 | u64::from(id.0))
    }

    /// The mark of the programs that errand runs for the terminal, such as a task's check.
    #[must_use]
    pub fn for_chores(self) -> Self {
        Self(self.0 ^ 1 << 32)
    }

    pub fn terminal(self) -> TerminalId {
        TerminalId(self.0 as u32)
    }

    /// `None` for a process of another account, or one that is gone.
    pub fn of(pid: Pid) -> Option<Self> {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: with no new limit, the call only fills `limit`.
        let failed = unsafe { libc::prlimit(pid.as_raw_pid(), libc::RLIMIT_LOCKS, std::ptr::null(), &mut limit) };
        (failed == 0).then_some(Self(limit.rlim_cur))
    }

    /// Marks this process. Under a hard limit there is no room for a mark, and its descendants are all that is found.
    pub(super) fn take(self) -> io::Result<()> {
        if getrlimit(Resource::Locks).maximum.is_none() {
            setrlimit(Resource::Locks, Rlimit { current: Some(self.0), maximum: None })?;
        }
        Ok(())
    }

    /// Every live process that has this mark or is `leader`, and their descendants that have no mark of their own.
    pub fn family(self, leader: Option<i32>) -> Vec<Process> {
        let pids = fs::read_dir("/proc").into_iter().flatten();
        let pids = pids.filter_map(|entry| Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?));
        let marks: BTreeMap<i32, Self> = pids.filter_map(|pid| Some((pid.as_raw_pid(), Self::of(pid)?))).collect();
        let mut pending: Vec<i32> = marks.iter().filter(|(_, mark)| **mark == self).map(|(pid, _)| *pid).collect();
        pending.extend(leader);

        let (mut seen, mut family) = (BTreeSet::new(), Vec::new());
        while let Some(pid) = pending.pop() {
            let Some(process) = seen.insert(pid).then(|| Process::open(pid).ok()).flatten() else { continue };
            // The id may have been reused before the handle was opened, so the proof is read again after it.
            let Some(stat) = Stat::of(pid).filter(|stat| !stat.zombie) else { continue };
            let marked = Pid::from_raw(pid).and_then(Self::of) == Some(self);
            if marked || leader == Some(pid) || seen.contains(&stat.parent) {
                pending.extend(children(pid).filter(|child| !is_keeper(*child)));
                family.push(process);
            }
        }
        family
    }
}

fn children(pid: i32) -> impl Iterator<Item = i32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .flat_map(|list| list.split_ascii_whitespace().filter_map(|child| child.parse().ok()).collect::<Vec<_>>())
}

/// A session that was started from inside a terminal has its own life.
fn is_keeper(pid: i32) -> bool {
    fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.split(|byte| *byte == 0).nth(1) == Some(b"__keeper"))
}
