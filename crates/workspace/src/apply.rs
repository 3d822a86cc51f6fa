//! Merges a harvest with the user's files, outside their working tree, into a plan for the journal to carry out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;

use errand_api::{Context, Error, FileChange, Result};

use crate::diff::Delta;
use crate::disk::{Disk, Stamp};
use crate::git::Run;
use crate::journal::{Journal, Step};
use crate::listing::{Entry, Mode};
use crate::path::{RelPath, some_of};
use crate::receive::Harvest;
use crate::workspace::Workspace;

/// What the user has at a path.
#[derive(Clone, Copy)]
struct Found {
    entry: Entry,
    stamp: Stamp,
}

struct Planner<'a> {
    workspace: &'a Workspace,
    disk: Disk,
    remove: BTreeMap<RelPath, Stamp>,
    /// Each file to write, with the permissions of the one that it follows.
    write: BTreeMap<RelPath, (Entry, Option<u32>)>,
    conflicts: BTreeSet<RelPath>,
}

impl Workspace {
    /// Merges the changes since `since`, or else since the snapshot, into the user's files: all of them or none.
    /// Returns those changes, or nothing if the files had them already. The user's index is not touched.
    pub fn apply(&self, since: Option<&Harvest>, to: &Harvest) -> Result<Vec<FileChange>> {
        let _lock = self.store.lock()?;
        let files = self.files(since, to)?;
        let Some(journal) = self.plan(since, to)? else { return Ok(Vec::new()) };
        journal.run(&self.store.dir, &self.results, &mut || Ok(()))?;
        Ok(files)
    }

    pub(crate) fn plan(&self, since: Option<&Harvest>, to: &Harvest) -> Result<Option<Journal>> {
        let project = &self.store.project;
        if let Some(repository) = &project.repository {
            repository.refuse_if_busy(&project.root)?;
        }
        let (remove, write, conflicts) = Default::default();
        let mut planner = Planner { workspace: self, disk: Disk::open(&project.root)?, remove, write, conflicts };
        for delta in self.deltas(self.start(since).exact, to.trees.exact)? {
            planner.consider(&delta)?;
        }
        let steps = planner.steps().context("cannot read the working tree")?;
        let conflicts: Vec<_> = planner.conflicts.iter().collect();
        if !conflicts.is_empty() {
            return Err(Error::conflict(format_args!(
                "the task's changes conflict with your own in {}",
                some_of(&conflicts)
            )));
        }
        Ok((!steps.is_empty()).then(|| Journal::new(&project.root, self.results.format, steps)))
    }
}

impl Planner<'_> {
    fn consider(&mut self, delta: &Delta) -> Result<()> {
        let (path, ours) = (&delta.path, self.look(&delta.path)?);
        let (Some(from), Some(new)) = (&delta.from, delta.new) else {
            return self.settle(path, delta.old, ours, delta.new);
        };
        match (self.look(from)?, ours) {
            // The user's edits follow the file to its new name.
            (Some(source), None) => {
                match self.merge(from, delta.old, source.entry, new)? {
                    Some(merged) => _ = self.write.insert(path.clone(), (merged, permissions(source))),
                    None => _ = self.conflicts.insert(from.clone()),
                }
                self.remove.insert(from.clone(), source.stamp);
            }
            // The rename was applied before, so the merge finds nothing left to do.
            (None, Some(ours)) if self.merge(path, delta.old, ours.entry, new)? == Some(ours.entry) => {}
            (None, None) => _ = self.conflicts.insert(from.clone()),
            (source, _) => {
                self.settle(from, delta.old, source, None)?;
                self.settle(path, None, ours, Some(new))?;
            }
        }
        Ok(())
    }

    /// A file that the snapshot left out has no `base`, so it is never replaced.
    fn settle(
        &mut self,
        path: &RelPath,
        base: Option<Entry>,
        ours: Option<Found>,
        theirs: Option<Entry>,
    ) -> Result<()> {
        let current = ours.map(|found| found.entry);
        let wanted = match (current, theirs) {
            _ if current == theirs || current == base => Some(theirs),
            (Some(ours), Some(theirs)) => self.merge(path, base, ours, theirs)?.map(Some),
            _ => None,
        };
        match wanted {
            None => _ = self.conflicts.insert(path.clone()),
            Some(wanted) if wanted == current => {}
            Some(wanted) => {
                self.remove.extend(ours.map(|found| (path.clone(), found.stamp)));
                self.write.extend(wanted.map(|entry| (path.clone(), (entry, ours.and_then(permissions)))));
            }
        }
        Ok(())
    }

    /// Anything but a file or symlink counts as nothing here. [`Self::steps`] finds it if it is in the way.
    fn look(&mut self, path: &RelPath) -> Result<Option<Found>> {
        let mut look = || match self.disk.stamp(path)?.filter(|stamp| stamp.git_mode().is_some()) {
            Some(stamp) => Ok(Some(Found { entry: self.disk.read(path)?.hash(self.workspace.results.format)?, stamp })),
            None => io::Result::Ok(None),
        };
        look().with_context(|| format!("cannot read {path}"))
    }

    /// Merges the user's file at `path` with the task's. `None` is a conflict.
    fn merge(&mut self, path: &RelPath, base: Option<Entry>, ours: Entry, theirs: Entry) -> Result<Option<Entry>> {
        let Some(base) = base else { return Ok(None) };
        let Some(mode) = pick(base.mode, ours.mode, theirs.mode) else { return Ok(None) };
        let are_files = [base, ours, theirs].iter().all(|entry| entry.mode.is_file());
        match pick(base.oid, ours.oid, theirs.oid) {
            _ if !are_files && pick(base, ours, theirs).is_none() => Ok(None),
            None => self.merge_lines(path, [base, theirs], mode),
            Some(oid) if oid == theirs.oid => Ok(Some(Entry { mode, oid })),
            // The user's content wins, and is in no repository yet.
            Some(oid) => {
                let results = &self.workspace.results;
                let stored = self.disk.read(path).and_then(|file| results.write_from("blob", file.size, file.bytes));
                Ok((stored.with_context(|| format!("cannot merge {path}"))? == oid).then_some(Entry { mode, oid }))
            }
        }
    }

    fn merge_lines(&mut self, path: &RelPath, [base, theirs]: [Entry; 2], mode: Mode) -> Result<Option<Entry>> {
        let (results, scratch) = (&self.workspace.results, self.workspace.store.scratch());
        let failed = || format!("cannot merge {path}");
        let files = ["ours", "base", "theirs"].map(|name| scratch.join(name));
        let save = |at: usize, content: &mut dyn io::Read| io::copy(content, &mut File::create(&files[at])?).map(drop);
        fs::create_dir_all(&scratch).and_then(|()| save(0, &mut self.disk.read(path)?.bytes)).with_context(failed)?;
        results.read_each(&[base.oid, theirs.oid], |at, content| save(at + 1, content).with_context(failed))?;
        // It fails both on a conflict and on a binary file.
        let Ok(merged) = results.command().args(["merge-file", "--stdout", "--quiet"]).args(&files).run() else {
            return Ok(None);
        };
        Ok(Some(Entry { mode, oid: results.write("blob", &merged)? }))
    }

    /// Orders the work, and finds what stands in its way.
    fn steps(&mut self) -> io::Result<Vec<Step>> {
        let (mut cleared, mut made) = (Vec::new(), BTreeSet::new());
        for path in self.write.keys().cloned().collect::<Vec<_>>() {
            for folder in path.folders().map(RelPath::new) {
                match self.disk.stamp(&folder)? {
                    Some(stamp) if stamp.is_folder() => {}
                    Some(_) if !self.remove.contains_key(&folder) => _ = self.conflicts.insert(folder),
                    _ => _ = made.insert(folder),
                }
            }
            self.clear(path, &mut cleared)?;
        }
        let remove = |(path, stamp): (&RelPath, &Stamp)| Step::Remove(path.clone(), *stamp);
        let mut steps: Vec<_> =
            self.remove.iter().filter(|(path, _)| !self.write.contains_key(*path)).map(remove).collect();
        steps.extend(cleared.into_iter().map(Step::RemoveFolder).chain(made.into_iter().map(Step::MakeFolder)));
        // A file that is replaced is missing only between two renames.
        for (path, &(entry, permissions)) in &self.write {
            steps.extend(self.remove.get_key_value(path).map(remove));
            steps.push(Step::Write(path.clone(), entry, permissions));
        }
        Ok(steps)
    }

    /// A file can take a folder's place only if all that the folder holds is being removed.
    fn clear(&mut self, path: RelPath, folders: &mut Vec<RelPath>) -> io::Result<()> {
        match self.disk.stamp(&path)? {
            Some(stamp) if stamp.is_folder() && path.is_safe() => {
                self.disk.list(&path)?.into_iter().try_for_each(|inner| self.clear(inner, folders))?;
                folders.push(path);
            }
            Some(_) if !self.remove.contains_key(&path) => _ = self.conflicts.insert(path),
            _ => {}
        }
        Ok(())
    }
}

fn permissions(found: Found) -> Option<u32> {
    found.entry.mode.is_file().then_some(found.stamp.mode & 0o777)
}

/// The three-way merge of a value that has no parts.
fn pick<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base || ours == theirs { Some(theirs) } else { (theirs == base).then_some(ours) }
}
