//! Finds the system's settings that only root can read, for the stage to cover up.
//!
//! The search takes as long as bubblewrap does, so its result is kept until the kernel reports a change.

use std::fs::{self, File, Metadata};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

/// Where a system keeps its secrets. The rest of `/usr` is too large to search.
const SETTINGS: [&str; 3] = ["/etc", "/usr/etc", "/usr/local/etc"];

static LAST: Mutex<Option<Search>> = Mutex::new(None);

struct Search {
    found: Vec<PathBuf>,
    tops: [Option<(u64, u64)>; 3],
    /// The changes in each folder searched, and in the table of mounts. Without them, the search is used once.
    changes: Option<(OwnedFd, File)>,
}

pub fn is_root_only(about: &Metadata) -> bool {
    let needed = if about.is_dir() { 0o005 } else { 0o004 };
    !about.is_symlink() && about.mode() & needed != needed
}

pub fn find() -> Vec<PathBuf> {
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    last.take_if(|search| !search.is_current());
    last.get_or_insert_with(Search::new).found.clone()
}

fn tops() -> [Option<(u64, u64)>; 3] {
    SETTINGS.map(|folder| fs::metadata(folder).ok().map(|about| (about.dev(), about.ino())))
}

impl Search {
    /// Each watch is set before its folder is read, so no change falls between the two.
    fn new() -> Self {
        let changes = inotify::init(CreateFlags::CLOEXEC).ok().zip(File::open("/proc/self/mountinfo").ok());
        let mut search = Self { found: Vec::new(), tops: tops(), changes };
        let tops = SETTINGS.iter().zip(search.tops).filter(|(_, top)| top.is_some());
        let mut folders: Vec<_> = tops.map(|(folder, _)| PathBuf::from(folder)).collect();
        while let Some(folder) = folders.pop() {
            let events = WatchFlags::ATTRIB | WatchFlags::CREATE | WatchFlags::MOVE;
            search.changes.take_if(|(watches, _)| inotify::add_watch(watches, &folder, events).is_err());
            let listed = fs::read_dir(folder).inspect_err(|_| search.changes = None);
            for entry in listed.into_iter().flatten().flatten() {
                match entry.metadata() {
                    Ok(about) if is_root_only(&about) => search.found.push(entry.path()),
                    Ok(about) if about.is_dir() => folders.push(entry.path()),
                    _ => {}
                }
            }
        }
        search
    }

    fn is_current(&self) -> bool {
        self.changes.as_ref().is_some_and(|(files, mounts)| {
            let mut news = [PollFd::new(files, PollFlags::IN), PollFd::new(mounts, PollFlags::PRI)];
            rustix::event::poll(&mut news, Some(&Timespec::default())) == Ok(0) && self.tops == tops()
        })
    }
}
