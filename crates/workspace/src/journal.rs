//! Changes the user's files all at once or not at all.
//!
//! The steps are written down first. New files are staged in a folder inside the project, and old ones are moved into
//! it, so that every step is a rename that can be taken back. The journal's file name says how far it got:
//!
//! - `.new`: it is being written, and nothing else has happened.
//! - `.staging`: the user's files are as they were, and only the stage is to be removed.
//! - `.moving`: some steps may have been taken, and are to be taken back.
//! - `.done`: all were taken, and only emptied folders and the stage are to be removed.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use errand_api::{Context, Error, Result};
use rustix::fs::{AtFlags, RenameFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::disk::{Disk, Stamp};
use crate::listing::{Entry, Mode};
use crate::object::{Format, Objects};
use crate::path::RelPath;
use crate::remove::remove_tree;
use crate::wire;

/// Beside the stores. It holds a file for each store with an apply under way.
pub(crate) const FOLDER: &str = "applying";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Step {
    /// Takes away a file, which must still be as it was when the plan was made.
    Remove(RelPath, Stamp),
    RemoveFolder(RelPath),
    MakeFolder(RelPath),
    Write(RelPath, Entry, Option<u32>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Journal {
    root: Vec<u8>,
    format: Format,
    stage: RelPath,
    steps: Vec<Step>,
}

/// Called between any two changes to the disk. Tests fail or stop there.
pub(crate) type Pause<'a> = &'a mut dyn FnMut() -> io::Result<()>;

fn file_for(store: &Path, state: &str) -> PathBuf {
    store.with_file_name(FOLDER).join(store.file_name().unwrap_or_default()).with_extension(state)
}

/// Undoes an interrupted apply, or tidies up after one that was complete. The caller holds the store's lock.
pub(crate) fn recover(store: &Path) -> Result<()> {
    recover_with(store, &mut || Ok(()))
}

fn recover_with(store: &Path, pause: Pause) -> Result<()> {
    _ = fs::remove_file(file_for(store, "new"));
    for state in ["moving", "staging", "done"] {
        let file = file_for(store, state);
        let Ok(bytes) = fs::read(&file) else { continue };
        let journal: Journal = wire::decode(&bytes).with_context(|| format!("cannot read {}", file.display()))?;
        let stage = journal.stage.under(journal.root());
        let mut wind_up = || {
            if state == "moving" {
                journal.take_all_back(pause)?;
                return advance(store, "moving", "staging", pause).map_err(Error::failed);
            }
            if state == "done" {
                journal.prune();
            }
            remove_tree(&stage)?;
            pause().and_then(|()| fs::remove_file(&file)).map_err(Error::failed)
        };
        wind_up().map_err(|error| {
            Error::failed(format_args!("cannot clear up after an interrupted apply: {error}")).hint(format_args!(
                "any file of yours that is missing is in {}; remove the cause and try again",
                stage.display()
            ))
        })?;
    }
    Ok(())
}

fn advance(store: &Path, from: &str, to: &str, pause: Pause) -> io::Result<()> {
    pause()?;
    fs::rename(file_for(store, from), file_for(store, to))?;
    // The rename has happened, so the caller must not be told otherwise.
    _ = File::open(store.with_file_name(FOLDER)).and_then(|folder| folder.sync_all());
    Ok(())
}

impl Journal {
    pub fn new(root: &Path, format: Format, steps: Vec<Step>) -> Self {
        let stage = RelPath::new(format!(".errand-apply-{:x}", jiff::Timestamp::now().as_nanosecond()));
        Self { root: root.as_os_str().as_encoded_bytes().into(), format, stage, steps }
    }

    fn root(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.root))
    }

    /// Where a step's file waits, before or after its time in the working tree.
    fn slot(&self, step: usize) -> RelPath {
        self.stage.join(step.to_string().as_bytes())
    }

    pub fn run(&self, store: &Path, objects: &Objects, pause: Pause) -> Result<()> {
        let outcome = self.carry_out(store, objects, pause);
        let cleared = recover_with(store, pause);
        // Once it is done, what is left to tidy can wait for the next time.
        outcome.or_else(|error| cleared.and(Err(error)))
    }

    fn carry_out(&self, store: &Path, objects: &Objects, pause: Pause) -> Result<()> {
        let mut begin = || {
            fs::create_dir_all(store.with_file_name(FOLDER))?;
            let mut file = File::create(file_for(store, "new"))?;
            file.write_all(&wire::encode(self))?;
            file.sync_all()?;
            advance(store, "new", "staging", pause)
        };
        begin().context("cannot write the journal")?;
        let mut disk = Disk::open(self.root())?;
        self.stage_files(&mut disk, objects, pause)?;
        advance(store, "staging", "moving", pause).context("cannot write the journal")?;
        for (at, step) in self.steps.iter().enumerate() {
            let (Step::Remove(path, _) | Step::RemoveFolder(path) | Step::MakeFolder(path) | Step::Write(path, ..)) =
                step;
            match pause().and_then(|()| self.take(&mut disk, at)) {
                Ok(true) => {}
                Err(error) if !matches!(error.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound) => {
                    return Err(error).context(format_args!("cannot write {path}"));
                }
                _ => {
                    return Err(Error::conflict(format_args!(
                        "{path} changed while the task's changes were being applied"
                    )));
                }
            }
        }
        advance(store, "moving", "done", pause).context("cannot write the journal")
    }

    fn stage_files(&self, disk: &mut Disk, objects: &Objects, pause: Pause) -> Result<()> {
        let hide = pause().and_then(|()| disk.create(&self.stage.join(b".gitignore"), Mode::File, &mut &b"*\n"[..]));
        hide.with_context(|| format!("cannot write in {}", self.root().display()))?;
        let writes = self.steps.iter().enumerate().filter_map(|(at, step)| match step {
            Step::Write(path, entry, permissions) => Some((at, path, entry, permissions)),
            _ => None,
        });
        let writes: Vec<_> = writes.collect();
        // A power cut must not leave an empty file where the user had one. Many files are flushed together.
        let is_few = writes.iter().filter(|(.., old)| old.is_some()).count() <= 200;
        objects.read_each(
            &writes.iter().map(|(_, _, entry, _)| entry.oid).collect::<Vec<_>>(),
            |number, content| {
                let (at, path, entry, old) = writes[number];
                let mut stage = || {
                    pause()?;
                    let Some(file) = disk.create(&self.slot(at), entry.mode, content)? else { return Ok(()) };
                    if let Some(old) = *old {
                        file.set_permissions(PermissionsExt::from_mode(match (entry.mode, old & 0o100 != 0) {
                            (Mode::Executable, false) => old | 0o100 | (old & 0o044) >> 2,
                            (Mode::File, true) => old & !0o111,
                            _ => old,
                        }))?;
                    }
                    if is_few && old.is_some() { file.sync_data() } else { Ok(()) }
                };
                stage().with_context(|| format!("cannot write {path}"))
            },
        )?;
        if !is_few {
            disk.folder(b"", false).and_then(crate::linux::flush_file_system).context("cannot write the new files")?;
        }
        Ok(())
    }

    /// Returns whether the working tree was as the plan expects.
    fn take(&self, disk: &mut Disk, at: usize) -> io::Result<bool> {
        let slot = self.slot(at);
        match &self.steps[at] {
            Step::Remove(path, stamp) => {
                if disk.stamp(path)? != Some(*stamp) {
                    return Ok(false);
                }
                rename(disk, path, &slot)?;
                // An editor may have saved it in between. The rename itself changes only `ctime`.
                Ok(disk.stamp(&slot)?.is_some_and(|moved| Stamp { ctime: stamp.ctime, ..moved } == *stamp))
            }
            Step::RemoveFolder(path) => rename(disk, path, &slot).and_then(|()| Ok(disk.list(&slot)?.is_empty())),
            Step::MakeFolder(path) => disk.folder(path.bytes(), true).map(|_| true),
            Step::Write(path, ..) => rename(disk, &slot, path).map(|()| true),
        }
    }

    /// Safe to repeat, and to run for a step that was never taken.
    fn take_back(&self, disk: &mut Disk, at: usize) -> io::Result<()> {
        let slot = self.slot(at);
        match (&self.steps[at], disk.stamp(&slot)?) {
            (Step::Remove(path, _) | Step::RemoveFolder(path), Some(_)) => {
                let placed = disk.folder(path.split().0, true).map(drop).and_then(|()| rename(disk, &slot, path));
                // The user has put something there since. Both are kept.
                if placed.is_err() && (disk.stamp(path)?.is_some() || disk.folder(path.split().0, false).is_err()) {
                    let name =
                        [&path.name()[..path.name().len().min(200)], self.stage.bytes(), format!("-{at}").as_bytes()]
                            .concat();
                    let folder = if disk.stamp(path)?.is_some() { path.split().0 } else { b"" };
                    return rename(disk, &slot, &RelPath::new(folder).join(&name));
                }
                placed
            }
            (Step::MakeFolder(path), _) => {
                remove_if_empty(disk, path);
                Ok(())
            }
            (Step::Write(path, entry, _), None) => {
                let is_ours =
                    disk.read(path).and_then(|file| file.hash(self.format)).is_ok_and(|found| found == *entry);
                if is_ours { rename(disk, path, &slot) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }

    fn take_all_back(&self, pause: Pause) -> Result<()> {
        // Without the stage there is nothing to put back, as when the project itself is gone.
        if !self.stage.under(self.root()).exists() {
            return Ok(());
        }
        let mut disk = Disk::open(self.root())?;
        let mut steps = (0..self.steps.len()).rev();
        steps.try_for_each(|at| pause().and_then(|()| self.take_back(&mut disk, at))).map_err(Error::failed)
    }

    /// Removes the folders that the deletions left empty, as git does.
    fn prune(&self) {
        let Ok(mut disk) = Disk::open(self.root()) else { return };
        for step in &self.steps {
            if let Step::Remove(path, _) = step {
                path.folders().rev().all(|folder| remove_if_empty(&mut disk, &RelPath::new(folder)));
            }
        }
    }
}

fn remove_if_empty(disk: &mut Disk, path: &RelPath) -> bool {
    disk.forget();
    let (folder, name) = path.split();
    disk.folder(folder, false).is_ok_and(|folder| rustix::fs::unlinkat(folder, name, AtFlags::REMOVEDIR).is_ok())
}

/// Never replaces anything, and follows no symlink on either path.
fn rename(disk: &mut Disk, from: &RelPath, to: &RelPath) -> io::Result<()> {
    disk.forget();
    let mut folder =
        |path: &RelPath| -> io::Result<OwnedFd> { disk.folder(path.split().0, false)?.try_clone_to_owned() };
    let (source, target) = (folder(from)?, folder(to)?);
    match rustix::fs::renameat_with(&source, from.name(), &target, to.name(), RenameFlags::NOREPLACE) {
        // Network file systems lack the flag.
        Err(Errno::INVAL | Errno::NOTSUP) if disk.stamp(to)?.is_some() => Err(Errno::EXIST.into()),
        Err(Errno::INVAL | Errno::NOTSUP) => Ok(rustix::fs::renameat(source, from.name(), target, to.name())?),
        renamed => Ok(renamed?),
    }
}

#[cfg(test)]
mod tests;
