//! What a set-up command adds to a checkout, such as `node_modules`. It is kept in a folder, from which later checkouts
//! get a copy. A harvest brings back only what the task changed of it and git does not ignore.
//!
//! ```text
//! list     the paths, sorted, none inside another
//! files/   what stands at them
//! ```

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use errand_api::{Context, Error, Result};

use crate::disk::{Disk, replace};
use crate::listing::{Listing, clashes};
use crate::object::Format;
use crate::path::RelPath;
use crate::workspace::Workspace;
use crate::{carry, wire};

/// Each becomes a line of `info/exclude`. A new folder counts once, whatever it holds.
const MOST_PATHS: usize = 20_000;

impl Workspace {
    /// Sums up `about` and the snapshot's files that `matters` picks, by their paths from the project's root.
    pub fn fingerprint(&self, about: &[u8], matters: impl Fn(&Path) -> bool) -> Result<String> {
        let files = self.snapshot.trees.read(&self.results)?.exact;
        let picked: Vec<_> = files.iter().filter(|(path, _)| matters(path.as_path())).collect();
        Ok(Format::Sha256.digest(&wire::encode(&(about, picked, &self.snapshot.carried))).to_string()[..32].into())
    }

    /// Makes a fresh clone of the snapshot, somewhere inside the folder `into`, and returns its path.
    pub fn check_out_base(&self, into: &Path) -> Result<PathBuf> {
        let commits: Vec<_> = self.snapshot.parts.iter().map(|part| Some(part.base)).collect();
        Ok(self.write_clone(into, &self.snapshot.trees.read(&self.results)?, &commits)?.0)
    }

    /// Moves what is new in a clone of the snapshot to the folder `into`. Nothing may be running in that clone.
    pub fn keep_output(&self, tree: &Path, into: &Path) -> Result<()> {
        let (snapshot, failed) = (&self.snapshot, "cannot keep what the set-up made");
        let files = snapshot.trees.read(&self.results)?;
        let subfolder = self.subfolder();
        let known = files.exact.keys().chain(files.clean.keys()).chain(&snapshot.carried);
        let known: BTreeSet<&RelPath> = known.collect();
        let roots = || snapshot.parts.iter().map(|part| &part.path).chain([&subfolder]);

        let (mut disk, mut folders, mut made) = (Disk::open(tree)?, vec![RelPath::default()], Vec::new());
        while let Some(folder) = folders.pop() {
            for path in disk.list(&folder).context(failed)?.into_iter().filter(RelPath::is_safe) {
                let was_folder = known.range::<RelPath, _>(path.contents()).next().is_some()
                    || roots().any(|root| root.is_at_or_inside(&path));
                if was_folder && disk.stamp(&path).context(failed)?.is_some_and(|stamp| stamp.is_folder()) {
                    folders.push(path);
                } else if !was_folder && !known.contains(&path) {
                    made.push(path);
                }
            }
        }
        if made.len() > MOST_PATHS {
            return Err(Error::limit(format!("the set-up made over {MOST_PATHS} files among the project's own"))
                .hint("have it write to a folder of its own"));
        }
        made.sort_unstable();
        fs::create_dir_all(into.join("files")).context(failed)?;
        for path in &made {
            let to = path.under(&into.join("files"));
            let moved = fs::create_dir_all(to.parent().unwrap_or(into)).and_then(|()| fs::rename(path.under(tree), to));
            moved.with_context(|| format!("{failed}, {path}"))?;
        }
        replace(&into.join("list"), &wire::encode(&made))
    }

    /// Copies the output into a new checkout of `files`, wherever that has room. Returns the paths, sorted.
    pub(crate) fn add_output(&self, files: &Listing, tree: &Path) -> Result<Vec<RelPath>> {
        let Some(folder) = &self.snapshot.output else { return Ok(Vec::new()) };
        let list = fs::read(folder.join("list")).map_err(Error::failed).and_then(|bytes| wire::decode(&bytes));
        let mut wanted: Vec<RelPath> = list.context("cannot read what the set-up made")?;
        let (mut kept, mut checkout, mut paths) = (Disk::open(&folder.join("files"))?, Disk::open(tree)?, Vec::new());
        while let Some(path) = wanted.pop() {
            match checkout.stamp(&path).context("cannot read the new clone")? {
                None if !clashes(files, &path) => paths.push(path),
                Some(stamp) if stamp.is_folder() => wanted.extend(kept.list(&path).into_iter().flatten()),
                _ => {}
            }
        }
        paths.retain(RelPath::is_safe);
        paths.sort_unstable();
        carry::copy(&paths, &folder.join("files"), tree)?;
        Ok(paths)
    }
}
