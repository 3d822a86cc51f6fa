//! The limits of one sandbox, and the measuring of those that the kernel does not hold.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use errand_api::{Context, Limit, LimitHit, Limits, Result, Tier};
use rustix::fs::{Dir, Mode, OFlags};
use serde::{Deserialize, Serialize};

use crate::{Caches, Policy};

/// Free space says when the files are worth adding up. This much is allowed for what others delete meanwhile.
const MARGIN: u64 = 256 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Bounds {
    pub memory: u64,
    pub processes: u64,
    pub file_size: u64,
    pub scratch: u64,
    /// The folders on the host that the sandbox writes to. The strict tier has none.
    folders: Vec<PathBuf>,
    /// Their free bytes at the start.
    free: u64,
    /// The start, in seconds since 1970. Files that have not changed since are not the sandbox's doing.
    since: i64,
}

/// The limits that are not set, for a sandbox that writes to `folders`. Time and output are its caller's to count.
pub fn usual_limits(tier: Tier, folders: &[PathBuf]) -> Limits {
    let machine = rustix::system::sysinfo();
    Limits {
        memory: Some(machine.totalram as u64 * u64::from(machine.mem_unit) / 10 * 8),
        processes: Some(8192),
        file_size: Some(64 << 30),
        scratch: Some(if tier == Tier::Strict { 512 << 20 } else { (free(folders) / 10 * 9).min(256 << 30) }),
        ..Limits::default()
    }
}

impl Bounds {
    pub fn new(policy: &Policy) -> Result<Self> {
        let mut folders = Vec::new();
        if !policy.is_strict() {
            fs::create_dir_all(&policy.dir).with_context(|| format!("cannot make {}", policy.dir.display()))?;
            folders.push(policy.dir.clone());
            folders.extend(policy.named().filter(|mount| mount.writable).map(|mount| mount.source));
            if let Caches::Fill { warm } = &policy.caches {
                folders.push(warm.clone());
            }
        }
        let limits = policy.limits.or(usual_limits(policy.tier, &folders));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Ok(Self {
            memory: limits.memory.unwrap_or_default(),
            processes: limits.processes.unwrap_or_default(),
            file_size: limits.file_size.unwrap_or_default(),
            scratch: limits.scratch.unwrap_or_default(),
            free: free(&folders),
            folders,
            // File times come from a clock that lags by a tick.
            since: (now.as_millis().saturating_sub(20) / 1000) as i64,
        })
    }

    pub fn hit(&self, limit: Limit) -> LimitHit {
        let value = match limit {
            Limit::Memory => self.memory,
            Limit::Processes => self.processes,
            Limit::FileSize => self.file_size,
            _ => self.scratch,
        };
        LimitHit { limit, value }
    }

    /// Memory and processes, where there is no cgroup.
    pub fn check_processes(&self, proc: BorrowedFd, shm: BorrowedFd) -> Option<Limit> {
        let processes = census(proc);
        if processes.iter().map(|process| process.threads).sum::<u64>() > self.processes {
            return Some(Limit::Processes);
        }
        let shm = rustix::fs::fstatvfs(shm).map_or(0, |shm| (shm.f_blocks - shm.f_bfree) * shm.f_frsize);
        if shm + processes.iter().map(|process| process.resident).sum::<u64>() <= self.memory {
            return None;
        }
        // Resident sizes count shared pages many times over. The exact figure is slower to get.
        let (mut own, mut shared) = (0, 0);
        for process in &processes {
            let rollup = read(proc, &format!("{}/smaps_rollup", process.id));
            let bytes = |name| {
                let line = rollup.as_ref()?.lines().find_map(|line| line.strip_prefix(name))?;
                Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
            };
            own += bytes("Pss_Anon:").unwrap_or(process.resident);
            shared += bytes("Pss_Shmem:").unwrap_or(0);
        }
        (own + shared.max(shm) > self.memory).then_some(Limit::Memory)
    }

    pub fn meter(&self) -> Meter {
        Meter { free: self.free, written: 0 }
    }

    /// Scratch space and, once the program has `failed`, file size: many programs ignore the signal for that one.
    pub fn check_files(&self, meter: &mut Meter, temp: BorrowedFd, failed: bool) -> Option<Limit> {
        if self.folders.is_empty() {
            return rustix::fs::fstatvfs(temp).is_ok_and(|temp| temp.f_bavail == 0).then_some(Limit::Scratch);
        }
        let free = free(&self.folders);
        *meter = Meter { free, written: meter.written + meter.free.saturating_sub(free) };
        if meter.written + MARGIN < if failed { self.scratch.min(self.file_size) } else { self.scratch } {
            return None;
        }
        let (total, has_full_file) = self.measure();
        meter.written = total;
        if failed && has_full_file { Some(Limit::FileSize) } else { (total > self.scratch).then_some(Limit::Scratch) }
    }

    /// The bytes in changed files, and whether one of them is as large as a file may be.
    fn measure(&self) -> (u64, bool) {
        let (mut total, mut has_full_file, mut seen) = (0, false, HashSet::new());
        let mut folders = self.folders.clone();
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let Ok(found) = entry.metadata() else { continue };
                let changed = found.ctime() >= self.since;
                if (changed || found.is_dir()) && seen.insert((found.dev(), found.ino())) {
                    folders.extend(found.is_dir().then(|| entry.path()));
                    total += if changed { found.blocks() * 512 } else { 0 };
                    has_full_file |= found.is_file() && found.len() == self.file_size;
                }
            }
        }
        (total, has_full_file)
    }
}

/// The most that can have been written, going by free space since the files were last added up.
#[derive(Clone, Copy)]
pub struct Meter {
    free: u64,
    written: u64,
}

fn free(folders: &[PathBuf]) -> u64 {
    let mut seen = HashSet::new();
    let disks = folders.iter().filter_map(|folder| rustix::fs::statvfs(folder).ok());
    disks.filter(|disk| seen.insert(disk.f_fsid)).map(|disk| disk.f_bavail * disk.f_frsize).sum()
}

pub struct Process {
    id: u32,
    pub threads: u64,
    resident: u64,
}

/// The processes in a sandbox's own `/proc`, but for the stage.
pub fn census(proc: BorrowedFd) -> Vec<Process> {
    let process = |id: u32| {
        let stat = read(proc, &format!("{id}/stat"))?;
        // The name comes before these, and can hold anything.
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        let (threads, pages): (_, u64) = (fields.nth(17)?.parse().ok()?, fields.nth(3)?.parse().ok()?);
        Some(Process { id, threads, resident: pages * rustix::param::page_size() as u64 })
    };
    let entries = Dir::read_from(proc).into_iter().flatten().map_while(Result::ok);
    let ids = entries.filter_map(|entry| entry.file_name().to_str().ok()?.parse().ok());
    ids.filter(|&id| id != 1).filter_map(process).collect()
}

fn read(proc: BorrowedFd, path: &str) -> Option<String> {
    let (mut file, mut bytes) =
        (File::from(rustix::fs::openat(proc, path, OFlags::CLOEXEC, Mode::empty()).ok()?), vec![]);
    std::io::Read::read_to_end(&mut file, &mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
