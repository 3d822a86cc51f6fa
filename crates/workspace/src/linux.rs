//! System calls that only Linux has.

use std::os::fd::{AsFd, AsRawFd};

use rustix::fs::{Mode, OFlags};

/// Sets the permissions of a folder that may be unreadable, even if a symlink takes its place meanwhile.
pub(crate) fn unlock_folder(parent: impl AsFd, name: &[u8], mode: Mode) -> rustix::io::Result<()> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = rustix::fs::openat(parent, name, flags, Mode::empty())?;
    rustix::fs::chmod(format!("/proc/self/fd/{}", folder.as_raw_fd()), mode)
}

/// A file that is gone with its last descriptor, unless [`name_file`] gives it a name. Some file systems have none.
pub(crate) fn unnamed_file(folder: impl AsFd) -> rustix::io::Result<std::fs::File> {
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    rustix::fs::openat(folder, ".", flags, Mode::from_raw_mode(0o666)).map(Into::into)
}

pub(crate) fn name_file(file: impl AsFd, folder: impl AsFd, name: &str) -> rustix::io::Result<()> {
    let path = format!("/proc/self/fd/{}", file.as_fd().as_raw_fd());
    rustix::fs::linkat(rustix::fs::CWD, path, folder, name, rustix::fs::AtFlags::SYMLINK_FOLLOW)
}

pub(crate) fn flush_file_system(of: impl AsFd) -> std::io::Result<()> {
    Ok(rustix::fs::syncfs(of)?)
}
