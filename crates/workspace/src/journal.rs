//! Changes the user's files all at once or not at all.
//!
//! The steps are written down first. New files are staged in a folder inside the project, and old ones are moved into
//! it, so that every step is a rename that can be taken back. Renaming the journal to `.done` is the point of no return.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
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

pub(crate) fn recover_with(store: &Path, pause: Pause) -> Result<()> {
    for state in ["new", "begun", "done"] {
        let file = file_for(store, state);
        let Ok(bytes) = fs::read(&file) else { continue };
        if state != "new" {
            let journal: Journal = wire::decode(&bytes).with_context(|| format!("cannot read {}", file.display()))?;
            journal.wind_up(state == "done", pause).map_err(|error| {
                Error::failed(format_args!(
                    "cannot clear up after an interrupted apply in {}: {error}",
                    journal.root().display()
                ))
                .hint(format_args!("your earlier files are safe in {}; remove the cause and try again", journal.stage))
            })?;
        }
        fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
    }
    Ok(())
}

impl Journal {
    pub fn new(root: &Path, format: Format, steps: Vec<Step>) -> Self {
        let stage = RelPath::new(format!(".errand-apply-{:x}", jiff::Timestamp::now().as_nanosecond()));
        Self { root: root.as_os_str().as_encoded_bytes().into(), format, stage, steps }
    }

    fn root(&self) -> &Path {
        Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(&self.root))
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
        let [draft, begun, done] = ["new", "begun", "done"].map(|state| file_for(store, state));
        let folder = store.with_file_name(FOLDER);
        let mut begin = || {
            fs::create_dir_all(&folder)?;
            let mut file = File::create(&draft)?;
            file.write_all(&wire::encode(self))?;
            file.sync_all()?;
            pause()?;
            fs::rename(&draft, &begun)?;
            File::open(&folder)?.sync_all()
        };
        begin().context("cannot write the journal")?;
        let mut disk = Disk::open(self.root())?;
        self.stage_files(&mut disk, objects, pause)?;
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
        pause().and_then(|()| fs::rename(&begun, &done)).context("cannot write the journal")
    }

    fn stage_files(&self, disk: &mut Disk, objects: &Objects, pause: Pause) -> Result<()> {
        let hide = pause().and_then(|()| disk.create(&self.stage.join(b".gitignore"), Mode::File, &mut &b"*\n"[..]));
        hide.with_context(|| format!("cannot write in {}", self.root().display()))?;
        let writes = self.steps.iter().enumerate().filter_map(|(at, step)| match step {
            Step::Write(path, entry, permissions) => Some((at, path, entry, permissions)),
            _ => None,
        });
        let writes: Vec<_> = writes.collect();
        objects.read_each(&writes.iter().map(|(_, _, entry, _)| entry.oid).collect::<Vec<_>>(), |number, content| {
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
                // A power cut must not leave an empty file where the user had one.
                if old.is_some() { file.sync_data() } else { Ok(()) }
            };
            stage().with_context(|| format!("cannot write {path}"))
        })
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

    fn wind_up(&self, done: bool, pause: Pause) -> Result<()> {
        let stage = self.stage.under(self.root());
        if !stage.exists() {
            return Ok(());
        }
        let mut disk = Disk::open(self.root())?;
        for (at, step) in self.steps.iter().enumerate().rev() {
            pause().map_err(Error::failed)?;
            match step {
                Step::Remove(path, _) if done => {
                    _ = path.folders().rev().all(|folder| remove_if_empty(&mut disk, &RelPath::new(folder)))
                }
                _ if done => {}
                _ => self.take_back(&mut disk, at).map_err(Error::failed)?,
            }
        }
        remove_tree(&stage)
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
