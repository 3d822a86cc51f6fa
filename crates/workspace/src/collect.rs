//! The half of a harvest that reads the task's clone. It runs in a sandbox, and writes only to `$TMPDIR`.
//!
//! Files are compared with the manifest and sent as they are on disk, so nothing in the task's `.git` can hide or
//! alter one. That `.git` only adds to the harvest: commits, and files that were staged by force.

use std::collections::btree_map::Entry as Slot;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use errand_api::{Context, Error, Omitted, Result};
use tempfile::TempDir;

use crate::disk::{Disk, Stamp};
use crate::git::{Git, Run};
use crate::ignore::Ignore;
use crate::listing::Mode;
use crate::object::{Objects, resolve};
use crate::path::{RelPath, bounded};
use crate::snapshot::owner;
use crate::wire::{self, Item, MAX_BYTES, MAX_CHANGES, MAX_FILE, MAX_REFS, Manifest, can_hold};
use crate::workspace::{SHARED_RESULTS, SHARED_STORE};

const SEND: &str = "cannot send the harvest";

/// Writes to `out` what the task changed in the clone at the current folder, for
/// [`Workspace::receive`](crate::Workspace::receive).
pub fn collect(request: &str, out: impl Write) -> Result<()> {
    collect_in(&env::current_dir().context("cannot find the clone")?, request, out)
}

/// [`collect`] for a clone that is not the current folder.
pub fn collect_in(root: &Path, request: &str, out: impl Write) -> Result<()> {
    let top = root.ancestors().nth(request.matches("../").count()).unwrap_or(Path::new("/"));
    let file = top.join(SHARED_RESULTS).join(wire::MANIFEST);
    let manifest = fs::read(&file).map_err(Error::failed).and_then(|bytes| wire::decode::<Manifest>(&bytes));
    let manifest = manifest.with_context(|| format!("cannot read {}", file.display()))?;
    let mut collector = Collector {
        manifest: &manifest,
        root,
        shared: vec![top.join(SHARED_STORE), top.join(SHARED_RESULTS).join("objects")],
        disk: Disk::open(root)?,
        out: BufWriter::with_capacity(1 << 16, out),
        present: vec![false; manifest.files.len()],
        carried: manifest.carried.iter().collect(),
        left_behind: Vec::new(),
        sent: (0, 0),
        ignores: BTreeMap::new(),
        without_rules: Vec::new(),
        scratch: Vec::new(),
    };
    collector.walk(&RelPath::default())?;
    (0..manifest.parts.len()).try_for_each(|part| collector.history(part))?;
    let Collector { mut out, present, left_behind, .. } = collector;
    let gone = manifest.files.iter().zip(present).filter(|(_, present)| !present);
    let rest = gone.map(|((path, ..), _)| Item::Deleted(path.clone()));
    let mut rest = rest.chain([Item::LeftBehind(bounded(left_behind)), Item::End]);
    rest.try_for_each(|item| item.write(&mut out)).and_then(|()| out.flush()).context(SEND)
}

struct Collector<'a, W: Write> {
    manifest: &'a Manifest,
    root: &'a Path,
    shared: Vec<PathBuf>,
    disk: Disk,
    out: BufWriter<W>,
    /// For each file of the manifest, whether it is still there.
    present: Vec<bool>,
    carried: BTreeSet<&'a RelPath>,
    left_behind: Vec<Omitted>,
    /// Files and bytes.
    sent: (usize, u64),
    ignores: BTreeMap<usize, Ignore>,
    /// Folders whose ignore rules cannot be read.
    without_rules: Vec<RelPath>,
    scratch: Vec<TempDir>,
}

impl<W: Write> Collector<'_, W> {
    fn walk(&mut self, folder: &RelPath) -> Result<()> {
        let paths = match self.disk.list(folder) {
            Ok(paths) => paths,
            Err(error) if folder.is_root() => return Err(error).context("cannot read the clone"),
            Err(_) => return self.leave(folder, "unreadable"),
        };
        if paths.is_empty() && !self.was_folder(folder) && !self.is_output(folder) {
            return self.leave(folder, "empty folder");
        }
        // Git would wait for ever on a FIFO of this name.
        let rules = folder.join(b".gitignore");
        let is_special = |stamp: Stamp| stamp.git_mode().is_none() && !stamp.is_folder();
        if paths.binary_search(&rules).is_ok()
            && self.disk.stamp(&rules).is_ok_and(|found| found.is_some_and(is_special))
        {
            self.without_rules.push(folder.clone());
        }
        for path in paths {
            match self.disk.stamp(&path) {
                Ok(Some(stamp)) => self.visit(path, stamp)?,
                Ok(None) => {}
                Err(_) => self.leave(&path, "unreadable")?,
            }
        }
        Ok(())
    }

    fn visit(&mut self, path: RelPath, stamp: Stamp) -> Result<()> {
        let manifest = self.manifest;
        let known = manifest.files.binary_search_by(|(known, ..)| known.cmp(&path)).ok().filter(|_| !stamp.is_folder());
        if let Some(at) = known {
            self.present[at] = true;
            if manifest.files[at].2 == stamp && stamp.ctime < manifest.clock {
                return Ok(());
            }
        } else if self.is_output(&path) && (!path.is_safe() || self.is_ignored(&path)? || !self.is_touched(&path)) {
            return Ok(());
        } else if path.name() == b".git" {
            let is_ours = manifest.parts.iter().any(|part| part.path.bytes() == path.split().0);
            return if is_ours { Ok(()) } else { self.leave(&path, "history of a nested repository") };
        } else if self.carried.contains(&path) {
            return if self.is_touched(&path) { self.leave(&path, "carried in") } else { Ok(()) };
        } else if manifest.hollow.contains(&path) {
            let is_empty = self.disk.list(&path).is_ok_and(|paths| paths.is_empty());
            return if is_empty { Ok(()) } else { self.leave(&path, "submodule that was not checked out") };
        } else if !path.is_safe() {
            return self.leave(&path, "git cannot hold this name");
        } else if !(stamp.is_folder() && self.was_folder(&path)) && self.is_ignored(&path)? {
            self.left_behind.push(path.omitted("ignored"));
            return Ok(());
        }
        match stamp.git_mode() {
            None if stamp.is_folder() => self.walk(&path),
            None => self.leave(&path, "not a regular file"),
            Some(mode) => self.send(path, mode, stamp.size, known),
        }
    }

    fn send(&mut self, path: RelPath, mode: Mode, size: u64, known: Option<usize>) -> Result<()> {
        if let Some((_, entry, before)) = known.map(|at| &self.manifest.files[at])
            && before.size == size
            && self.disk.read(&path).and_then(|now| now.hash(self.manifest.format)).is_ok_and(|now| now == *entry)
        {
            return Ok(());
        }
        if !can_hold(&path, mode) {
            return self.leave(&path, "git cannot hold this name");
        }
        let Ok(content) = self.disk.read(&path) else { return self.leave(&path, "unreadable") };
        let size = content.size;
        if size > MAX_FILE {
            return self.leave(&path, "too large");
        }
        if self.sent.0 >= MAX_CHANGES || self.sent.1 + size > MAX_BYTES {
            return self.leave(&path, "past the limit of one harvest");
        }
        self.sent = (self.sent.0 + 1, self.sent.1 + size);
        Item::File { path: path.clone(), mode: content.mode, size }.write(&mut self.out).context(SEND)?;
        if io::copy(&mut content.bytes.take(size), &mut self.out).context(SEND)? < size {
            return Err(Error::conflict(format_args!("{path} changed while it was being harvested")));
        }
        Ok(())
    }

    /// Names a path that cannot come back. What the snapshot had there counts as unchanged, never as deleted.
    fn leave(&mut self, path: &RelPath, reason: &str) -> Result<()> {
        let inside = self.files_inside(path);
        if reason == "unreadable" {
            self.present[inside].fill(true);
            if let Ok(at) = self.manifest.files.binary_search_by(|(known, ..)| known.cmp(path)) {
                self.present[at] = true;
            }
        }
        self.left_behind.push(path.omitted(reason));
        Ok(())
    }

    fn files_inside(&self, folder: &RelPath) -> std::ops::Range<usize> {
        let (files, range) = (&self.manifest.files, folder.contents());
        files.partition_point(|(path, ..)| *path < range.start)..files.partition_point(|(path, ..)| *path < range.end)
    }

    /// Whether the checkout made this folder.
    fn was_folder(&self, folder: &RelPath) -> bool {
        let manifest = self.manifest;
        let mut made =
            manifest.hollow.iter().chain(manifest.parts.iter().map(|part| &part.path)).chain([&manifest.subfolder]);
        let first_inside = manifest.output.partition_point(|path| *path < folder.contents().start);
        !self.files_inside(folder).is_empty()
            || made.any(|path| path.is_at_or_inside(folder))
            || manifest.output.get(first_inside).is_some_and(|path| path.inside(folder).is_some())
            || self.carried.range::<RelPath, _>(folder.contents()).next().is_some()
    }

    /// Whether a path is, or lies in, what a set-up made.
    fn is_output(&self, path: &RelPath) -> bool {
        let is_listed = |bytes: &[u8]| self.manifest.output.binary_search_by(|made| made.bytes().cmp(bytes)).is_ok();
        path.folders().chain([path.bytes()]).any(is_listed)
    }

    fn is_touched(&mut self, path: &RelPath) -> bool {
        let Ok(Some(stamp)) = self.disk.stamp(path) else { return true };
        stamp.ctime > self.manifest.clock
            || (stamp.is_folder() && self.disk.list(path).unwrap_or_default().iter().any(|path| self.is_touched(path)))
    }

    fn is_ignored(&mut self, path: &RelPath) -> Result<bool> {
        if self.without_rules.iter().any(|folder| path.inside(folder).is_some()) {
            return Ok(false);
        }
        let parts = &self.manifest.parts;
        let at = owner(parts.iter().map(|part| &part.path), path);
        let ignore = match self.ignores.entry(at) {
            Slot::Occupied(slot) => slot.into_mut(),
            Slot::Vacant(slot) => {
                let scratch = scratch_repository(self.manifest, &mut self.scratch, Vec::new())?;
                slot.insert(Ignore::start(&scratch, &parts[at].path.under(self.root), &parts[at].excludes.0)?)
            }
        };
        ignore.ignores(&RelPath::new(path.inside(&parts[at].path).unwrap_or_default()))
    }

    /// Sends the commits that the task made in one repository.
    fn history(&mut self, at: usize) -> Result<()> {
        let part = &self.manifest.parts[at];
        let git_dir = part.path.join(b".git");
        let mut history = crate::refs::read(&mut self.disk, &git_dir, at);
        history.refs.retain(|(_, oid)| *oid != part.base && !part.tags.contains(&oid.to_string()));
        history.head = history.head.filter(|head| *head != part.base);
        if self.disk.stamp(&git_dir.join(b"reftable")).is_ok_and(|found| found.is_some()) {
            self.leave(&git_dir, "commits in a reftable repository")?;
        }
        if history.head.is_none() && history.refs.is_empty() {
            return Ok(());
        }
        let borrowed = self.shared.iter().cloned().chain([git_dir.under(self.root).join("objects")]).collect();
        let scratch = scratch_repository(self.manifest, &mut self.scratch, borrowed)?;
        fs::write(scratch.git_dir.join("shallow"), &part.shallow).context("cannot write a scratch file")?;
        for (name, _) in history.refs.split_off(history.refs.len().min(MAX_REFS)) {
            self.left_behind.push(Omitted { path: name, reason: "too many branches".into() });
        }
        let tips = history.head.iter().chain(history.refs.iter().map(|(_, oid)| oid));
        let tips: Vec<_> = tips.map(|oid| format!("{oid}^{{object}}")).collect();
        let tips = resolve(scratch.command(), &tips).unwrap_or_default();
        let wanted: String = tips.iter().flatten().map(|oid| format!("{oid}\n")).collect();
        // If git fails half-way, the host finds the pack cut short, and says that the commits were left behind.
        _ = scratch.command().args(["pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset"]).stream(
            |mut stdin| writeln!(stdin, "{wanted}^{}", part.base),
            |mut pack| {
                let (mut piece, mut total) = (vec![0; 1 << 16], 0);
                while total < MAX_BYTES
                    && let length @ 1.. = pack.read(&mut piece).context(SEND)?
                {
                    total += length as u64;
                    Item::Pack(piece[..length].into()).write(&mut self.out).context(SEND)?;
                }
                Ok(())
            },
        );
        Item::History(history).write(&mut self.out).context(SEND)
    }
}

fn scratch_repository(manifest: &Manifest, keep: &mut Vec<TempDir>, borrowed: Vec<PathBuf>) -> Result<Objects> {
    let git = Git::new(&env::var("PATH").map(|path| ("PATH".into(), path)).into_iter().collect());
    let dir = TempDir::new().context("cannot make a scratch folder")?;
    manifest.format.init(dir.path(), "ref: refs/heads/main", "").context("cannot make a scratch repository")?;
    let git_dir = keep.push_mut(dir).path().into();
    Ok(Objects { git, format: manifest.format, git_dir, borrowed })
}
