//! The Linux back end: bubblewrap builds the namespaces, and the inner stage confines the program and stays as their
//! first process. The kernel ends every process of the sandbox when that one exits.

mod bwrap;
mod cgroup;
mod confine;
mod examine;
mod launch;
mod overlays;
mod root;
mod root_only;
mod sandbox;
mod splice;
mod stage;
mod watchdog;
mod wire;

use std::ffi::OsStr;
use std::os::fd::{AsRawFd, OwnedFd};

pub use launch::{Launch, Starting, prepare};
pub use overlays::unmounted;
use rustix::fs::{Mode, OFlags};
pub use sandbox::Sandbox;
pub(crate) use splice::join;
pub use stage::inner_stage;
pub use watchdog::usual_limits;

/// Gives the owner full access to a folder in `parent`, and fails if it is a link.
pub(crate) fn unlock(parent: &OwnedFd, name: &OsStr) -> std::io::Result<()> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = rustix::fs::openat(parent, name, flags, Mode::empty())?;
    Ok(rustix::fs::chmod(format!("/proc/self/fd/{}", folder.as_raw_fd()), Mode::RWXU)?)
}

/// A name that nothing else has.
pub(crate) fn unique() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(()))
}
