//! System calls that only Linux has.

use std::os::fd::{AsFd, AsRawFd};

use rustix::fs::{Mode, OFlags};

/// Sets the permissions of a folder that may be unreadable, even if a symlink takes its place meanwhile.
pub(crate) fn unlock_folder(parent: impl AsFd, name: &[u8], mode: Mode) -> rustix::io::Result<()> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = rustix::fs::openat(parent, name, flags, Mode::empty())?;
    rustix::fs::chmod(format!("/proc/self/fd/{}", folder.as_raw_fd()), mode)
}

pub(crate) fn flush_file_system(of: impl AsFd) -> std::io::Result<()> {
    Ok(rustix::fs::syncfs(of)?)
}
