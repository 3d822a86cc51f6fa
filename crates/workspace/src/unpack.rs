//! Writes blobs out as files, exactly as they are, on all cores.

use std::io::BufRead;
use std::path::Path;
use std::time::{Duration, SystemTime};

use errand_api::{Context, Result};

use crate::disk::{Disk, Stamp, in_parallel};
use crate::listing::Entry;
use crate::object::Objects;
use crate::path::RelPath;

/// Returns the stamps of the new files. `twin` is a folder that probably has most of them at the same paths: reading
/// and hashing a small file there takes far less time than git takes to inflate it.
pub(crate) fn write_files(
    objects: &Objects,
    root: &Path,
    files: &[(&RelPath, &Entry)],
    twin: Option<&Path>,
) -> Result<Vec<Stamp>> {
    // Git distrusts the stamp of a file from the same second as the index, and would read them all.
    let modified = SystemTime::now() - Duration::from_secs(1);
    in_parallel(files, |files| {
        let (mut disk, mut stamps) = (Disk::open(root)?, vec![Stamp::default(); files.len()]);
        let mut write = |at: usize, content: &mut dyn BufRead| {
            let (path, entry) = files[at];
            let stamp = disk.create(path, entry.mode, content).and_then(|file| match file {
                Some(file) => file.set_modified(modified).and_then(|()| Ok(rustix::fs::fstat(file)?.into())),
                None => Ok(disk.stamp(path)?.unwrap_or_default()),
            });
            stamp.map(|stamp| stamps[at] = stamp).with_context(|| format!("cannot check out {path}"))
        };
        let (mut twin, mut rest) = (twin.and_then(|twin| Disk::open(twin).ok()), Vec::new());
        for (at, (path, entry)) in files.iter().enumerate() {
            let copy = twin.as_mut().and_then(|twin| twin.read(path).ok()?.into_small());
            match copy.filter(|copy| objects.format.id("blob", copy) == entry.oid) {
                Some(copy) => write(at, &mut &copy[..])?,
                None => rest.push(at),
            }
        }
        let oids: Vec<_> = rest.iter().map(|&at| files[at].1.oid).collect();
        objects.read_each(&oids, |number, content| write(rest[number], content))?;
        Ok(stamps)
    })
}
