//! Removes a folder that an agent wrote.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use errand_api::{Context, Result};
use rustix::fs::{AtFlags, Mode};
use rustix::io::Errno;

use crate::disk::{Stamp, names, open_folder};

/// Removes `path` and all in it, however deep or write-protected. Follows no symlink. A missing path is no error.
pub fn remove_tree(path: &Path) -> Result<()> {
    let remove = || {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::Error::other("it names no file or folder"));
        };
        match File::open(if parent.is_empty() { Path::new(".") } else { parent }) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            parent => remove_in(parent?.into(), name.as_encoded_bytes().into()),
        }
    };
    remove().with_context(|| format!("cannot remove {}", path.display()))
}

/// Holds one folder open at a time, and climbs back by `..`, so that depth costs no descriptors or stack.
fn remove_in(mut folder: OwnedFd, name: Vec<u8>) -> io::Result<()> {
    let identity = |folder: &OwnedFd| rustix::fs::fstat(folder).map(|stat| (stat.st_dev, stat.st_ino));
    let (mut todo, mut above) = (vec![name], Vec::new());
    loop {
        if let Some(name) = todo.pop() {
            if let Some(inner) = unlink_or_enter(&folder, &name)? {
                above.push((identity(&folder)?, name, std::mem::replace(&mut todo, names(&inner)?)));
                folder = inner;
            }
        } else if let Some((expected, name, rest)) = above.pop() {
            (folder, todo) = (open_folder(&folder, b"..")?, rest);
            if identity(&folder)? != expected {
                return Err(io::Error::other("a folder in it was moved meanwhile"));
            }
            rustix::fs::unlinkat(&folder, name, AtFlags::REMOVEDIR)
                .or_else(|e| if e == Errno::NOENT { Ok(()) } else { Err(e) })?;
        } else {
            return Ok(());
        }
    }
}

fn unlink_or_enter(folder: impl AsFd + Copy, name: &[u8]) -> io::Result<Option<OwnedFd>> {
    let refusal = match rustix::fs::unlinkat(folder, name, AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => return Ok(None),
        Err(refusal) => refusal,
    };
    let stamp = Stamp::from(rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?);
    if !stamp.is_folder() {
        return Err(refusal.into());
    }
    if stamp.mode & 0o700 != 0o700 {
        crate::linux::unlock_folder(folder, name, Mode::RWXU)?;
    }
    Ok(Some(open_folder(folder, name)?))
}
