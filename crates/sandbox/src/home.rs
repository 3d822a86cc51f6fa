//! The folders that errand keeps for a sandbox. An earlier launch chose what is in them, so no link is ever followed.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use errand_api::{Context, Result};
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::layout::{Layout, Part};

/// The private home of the sandbox that keeps its things in `dir`. Fill it with [`write_home`].
pub fn home_dir(dir: &Path) -> PathBuf {
    dir.join("home")
}

/// Writes a file in the private home, in place of whatever an earlier launch left on the way to it.
pub fn write_home(dir: &Path, relative: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let (folder, name) = parent(&home_dir(dir), relative)?;
        clear(&folder, name)?;
        create(&folder, name)?.write_all(content)
    };
    write().with_context(|| format!("cannot write {} in the sandbox's home", relative.display()))
}

/// Writes a file in the private home unless there is something there already.
pub(crate) fn seed_home(dir: &Path, relative: &Path, content: &[u8]) -> Result<()> {
    if home_dir(dir).join(relative).symlink_metadata().is_ok() { Ok(()) } else { write_home(dir, relative, content) }
}

/// Makes the private folders of a layout, and the mount points and links that lie in them. The links that it made are
/// taken out of the layout.
pub(crate) fn furnish(layout: &mut Layout) -> Result<()> {
    let mut made = Vec::new();
    for (index, (target, part)) in layout.iter().enumerate() {
        let above = layout[..index].iter().rfind(|(folder, _)| target.starts_with(folder));
        let mut make = || {
            match part {
                Part::Private { source, .. } => drop(open_root(source)?),
                Part::Layered { upper, work, .. } => drop((open_root(upper)?, open_root(work)?)),
                _ => {}
            }
            if let Some((folder, Part::Private { source: root, .. } | Part::Layered { upper: root, .. })) = above
                && let Ok(relative) = target.strip_prefix(folder)
                && folder != target
            {
                place(root, relative, part)?;
                made.extend(matches!(part, Part::Link(_)).then(|| target.clone()));
            }
            io::Result::Ok(())
        };
        make().with_context(|| format!("cannot make a place for {} in the sandbox", target.display()))?;
    }
    layout.retain(|(target, _)| !made.contains(target));
    Ok(())
}

/// What is already right stays: removing a mount point would unmount it in a sandbox that is still running.
fn place(root: &Path, relative: &Path, part: &Part) -> io::Result<()> {
    let (folder, name) = parent(root, relative)?;
    match part {
        Part::Link(target) => {
            if fs::read_link(root.join(relative)).ok().as_ref() != Some(target) {
                clear(&folder, name)?;
                rustix::fs::symlinkat(target, &folder, name)?;
            }
        }
        Part::Shown(source) | Part::Named { source, .. } if !source.is_dir() => {
            if kind(&folder, name) != Some(FileType::RegularFile) {
                clear(&folder, name)?;
                create(&folder, name)?;
            }
        }
        _ => drop(enter(&folder, name)?),
    }
    Ok(())
}

/// The folder that holds `relative`, and its name there.
fn parent<'a>(root: &Path, relative: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
    let plain = relative.components().all(|part| matches!(part, Component::Normal(_)));
    let name = relative.file_name().filter(|_| plain).ok_or(io::ErrorKind::InvalidFilename)?;
    let folder = relative.parent().into_iter().flatten().try_fold(open_root(root)?, |at, name| enter(&at, name))?;
    Ok((folder, name))
}

/// No sandbox can replace a root, as it is a mount point inside, but one can change its mode.
fn open_root(root: &Path) -> io::Result<OwnedFd> {
    match fs::metadata(root) {
        Ok(found) if found.permissions().mode() & 0o700 == 0o700 => {}
        Ok(_) => fs::set_permissions(root, fs::Permissions::from_mode(0o700))?,
        Err(_) => DirBuilder::new().recursive(true).mode(0o700).create(root)?,
    }
    Ok(File::open(root)?.into())
}

fn enter(folder: &OwnedFd, name: &OsStr) -> io::Result<OwnedFd> {
    match rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(found) if FileType::from_raw_mode(found.st_mode).is_dir() => {
            if found.st_mode & 0o700 != 0o700 {
                crate::linux::unlock(folder, name)?;
            }
        }
        found => {
            if found.is_ok() {
                rustix::fs::unlinkat(folder, name, AtFlags::empty())?;
            }
            match rustix::fs::mkdirat(folder, name, Mode::RWXU) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(cause) => return Err(cause.into()),
            }
        }
    }
    Ok(rustix::fs::openat(folder, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?)
}

fn kind(folder: &OwnedFd, name: &OsStr) -> Option<FileType> {
    rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).ok().map(|found| FileType::from_raw_mode(found.st_mode))
}

/// Frees a name. A folder is moved aside, which follows no link in it and loses nothing.
fn clear(folder: &OwnedFd, name: &OsStr) -> io::Result<()> {
    match kind(folder, name) {
        None => {}
        Some(FileType::Directory) => {
            let aside = format!("{}.{}", name.display(), crate::linux::unique());
            rustix::fs::renameat(folder, name, folder, aside)?;
        }
        Some(_) => rustix::fs::unlinkat(folder, name, AtFlags::empty())?,
    }
    Ok(())
}

fn create(folder: &OwnedFd, name: &OsStr) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?.into())
}
