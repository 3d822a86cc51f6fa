//! What the stage does when the owner is root. Even with no capabilities, root owns the system's files: it can read
//! `/etc/shadow`, write the kernel's settings in `/proc/sys`, and change the mode of the host's `/dev/null`.

use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use rustix::mount::{self, MountFlags};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::root_only::is_root_only;

pub fn disarm(root_only: &[OsString]) -> io::Result<()> {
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
        if entry.file_name() != "1" && !cover(&entry.path(), blank)? && entry.file_type()?.is_dir() {
            mount::mount_bind_recursive(entry.path(), entry.path())?;
            freeze(&entry.path(), MountFlags::NODEV)?;
        }
    }
    for path in root_only {
        cover(Path::new(path), blank)?;
    }
    mount::unmount(blank, mount::UnmountFlags::empty())?;

    for capability in [CapabilitySet::SYS_ADMIN, CapabilitySet::SETPCAP] {
        thread::remove_capability_from_bounding_set(capability)?;
    }
    let none = CapabilitySet::empty();
    Ok(thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

/// Covers up what other users cannot read, and says whether it did.
fn cover(path: &Path, blank: &Path) -> io::Result<bool> {
    let Some(found) = path.symlink_metadata().ok().filter(is_root_only) else { return Ok(false) };
    if found.is_dir() {
        mount::mount("tmpfs", path, "tmpfs", MountFlags::RDONLY, c"mode=0")?;
    } else {
        mount::mount_bind(blank, path)?;
    }
    Ok(true)
}

/// Makes a mount read-only. A device on it can still be written to.
fn freeze(path: &Path, flags: MountFlags) -> io::Result<()> {
    // The kernel refuses to drop a flag that the host's mount has.
    let flags = flags | MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NOEXEC;
    Ok(mount::mount_remount(path, flags, "")?)
}
