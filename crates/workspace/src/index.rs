//! Writes git's index file, so that a new clone's first `git status` reads no file.

use crate::disk::Stamp;
use crate::listing::{Listing, Mode};
use crate::object::Format;
use crate::path::RelPath;

/// A file without a stamp is outside the user's sparse checkout, and gets the skip-worktree bit.
pub(crate) fn encode(format: Format, files: &Listing, stamp: impl Fn(&RelPath) -> Option<Stamp>) -> Vec<u8> {
    let (uid, gid) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let mut index = [*b"DIRC", 2u32.to_be_bytes(), (files.len() as u32).to_be_bytes()].concat();
    for (path, entry) in files {
        let (start, stamp) = (index.len(), stamp(path));
        let skipped = stamp.is_none() && entry.mode != Mode::Submodule;
        let Stamp { ctime, mtime, inode, size, .. } = stamp.unwrap_or_default();
        let times = [ctime.0 as u32, ctime.1, mtime.0 as u32, mtime.1];
        // Git does not compare the device, and keeps the low 32 bits of the rest.
        for word in times.into_iter().chain([0, inode as u32, entry.mode as u32, uid, gid, size as u32]) {
            index.extend(word.to_be_bytes());
        }
        index.extend(entry.oid.bytes());
        let length = path.bytes().len().min(0xfff) as u16;
        if skipped {
            // The bit is in a second field of flags, which version 3 adds.
            index[7] = 3;
            index.extend([length | 0x4000, 0x4000].map(u16::to_be_bytes).as_flattened());
        } else {
            index.extend(length.to_be_bytes());
        }
        index.extend(path.bytes());
        index.resize(start + (index.len() - start + 1).next_multiple_of(8), 0);
    }
    let checksum = format.digest(&index);
    index.extend(checksum.bytes());
    index
}
