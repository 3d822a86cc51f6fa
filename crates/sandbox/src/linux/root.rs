//! What the stage does when the owner is root. Even with no capabilities, root owns the system's files: it can read
//! `/etc/shadow`, write the kernel's settings in `/proc/sys`, and change the mode of the host's `/dev/null`.

use std::fs::{self, DirEntry};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::mount::{self, MountFlags};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

/// Where a system keeps its secrets. The rest of `/usr` is too large to search at each start.
const SETTINGS: &[&str] = &["/etc", "/usr/etc", "/usr/local/etc"];

pub fn disarm() -> io::Result<()> {
    for entry in fs::read_dir("/dev")? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() && !entry.file_type()?.is_symlink() {
            freeze(&entry.path(), MountFlags::empty())?;
        }
    }
    // Blanks are copies of this mount, on which no device can be opened.
    let blank = Path::new("/proc/version");
    mount::mount_bind("/dev/null", blank)?;
    freeze(blank, MountFlags::NODEV)?;
    for entry in fs::read_dir("/proc")? {
        let entry = entry?;
        // The stage is the only process so far. The other folders hold settings of the whole machine.
        if entry.file_name() != "1" && !cover(&entry, blank)? && entry.file_type()?.is_dir() {
            mount::mount_bind_recursive(entry.path(), entry.path())?;
            freeze(&entry.path(), MountFlags::NODEV)?;
        }
    }
    let mut folders: Vec<_> = SETTINGS.iter().map(PathBuf::from).collect();
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten() {
            let entry = entry?;
            if !cover(&entry, blank)? && entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    mount::unmount(blank, mount::UnmountFlags::empty())?;

    for capability in [CapabilitySet::SYS_ADMIN, CapabilitySet::SETPCAP] {
        thread::remove_capability_from_bounding_set(capability)?;
    }
    let none = CapabilitySet::empty();
    Ok(thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

/// Covers up what other users cannot read, and says whether it did.
fn cover(entry: &DirEntry, blank: &Path) -> io::Result<bool> {
    if entry.file_type()?.is_symlink() {
        return Ok(false);
    }
    let Ok(found) = entry.metadata() else { return Ok(false) };
    let needed = if found.is_dir() { 0o005 } else { 0o004 };
    if found.mode() & needed == needed {
        return Ok(false);
    }
    if found.is_dir() {
        mount::mount("tmpfs", entry.path(), "tmpfs", MountFlags::RDONLY, c"mode=0")?;
    } else {
        mount::mount_bind(blank, entry.path())?;
    }
    Ok(true)
}

/// Makes a mount read-only. A device on it can still be written to.
fn freeze(path: &Path, flags: MountFlags) -> io::Result<()> {
    // The kernel refuses to drop a flag that the host's mount has.
    let flags = flags | MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NOEXEC;
    Ok(mount::mount_remount(path, flags, "")?)
}
