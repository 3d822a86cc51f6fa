//! The half of a harvest that runs on the host. What `collect` sends is untrusted.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read, Write};

use errand_api::{Context, Error, FileChange, Omitted, Result, SideRef};
use serde::{Deserialize, Serialize};

use crate::convert::{Converter, Rule};
use crate::history::Commits;
use crate::listing::{Entry, Forms, Listing, Mode, clashes, write_tree};
use crate::object::Oid;
use crate::path::{RelPath, bounded};
use crate::repo::Repo;
use crate::wire::{History, Item, MAX_BYTES, MAX_CHANGES, MAX_FILE, MAX_REFS, can_hold};
use crate::workspace::Workspace;

/// All that a task has done since its snapshot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Harvest {
    /// The tree of `commit`.
    pub tree: String,
    /// The task's last commit, or one on top of it that holds what the task left uncommitted.
    pub commit: String,
    pub files: Vec<FileChange>,
    pub left_behind: Vec<Omitted>,
    /// Branches, tags and stashes that hold commits which `commit` does not.
    pub refs: Vec<SideRef>,
    /// How many commits of the task's own lead to `commit`.
    pub own_commits: usize,
    pub(crate) version: u32,
    pub(crate) trees: Forms<Oid>,
    /// A commit for each part of the snapshot. `None` for one that the task removed.
    pub(crate) commits: Vec<Option<Oid>>,
    /// For each of `refs`, the part that it belongs to.
    pub(crate) ref_parts: Vec<usize>,
    /// Files that stand as they are on disk, because their filter could not run.
    pub(crate) unclean: Vec<RelPath>,
}

impl Harvest {
    /// Whether removing the task would lose nothing at all.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.left_behind.is_empty() && self.refs.is_empty() && self.own_commits == 0
    }

    /// Whether the two hold the same files, byte for byte.
    pub fn has_same_files(&self, other: &Self) -> bool {
        self.trees.exact == other.trees.exact
    }
}

#[derive(Default)]
struct Delivery {
    /// `None` for a deleted file.
    changes: BTreeMap<RelPath, Option<Entry>>,
    left_behind: Vec<Omitted>,
    histories: BTreeMap<usize, History>,
}

impl Workspace {
    /// Stores what [`collect`](crate::collect) wrote. Earlier harvests stay valid, whatever happens to this one.
    pub fn receive(&self, from: impl Read) -> Result<Harvest> {
        self.prepare()?;
        let delivery = self.take(&mut BufReader::with_capacity(1 << 16, from));
        let Delivery { changes, left_behind, histories } =
            delivery.map_err(|error| Error { message: format!("cannot take the task's work: {error}"), ..error })?;
        let snapshot = &self.snapshot;
        let mut harvest = Harvest {
            tree: snapshot.parts[0].tree.to_string(),
            commit: snapshot.base.clone(),
            files: Vec::new(),
            left_behind,
            refs: Vec::new(),
            own_commits: 0,
            version: 1,
            trees: snapshot.trees,
            commits: snapshot.parts.iter().map(|part| Some(part.base)).collect(),
            ref_parts: Vec::new(),
            unclean: Vec::new(),
        };
        if !changes.is_empty() || !histories.is_empty() {
            let before = snapshot.trees.read(&self.results)?;
            let after = self.changed(&before, changes, &mut harvest.unclean)?;
            harvest.trees = after.write(&self.results)?;
            self.commit(&before, &after, histories, &mut harvest)?;
            harvest.files = self.files(None, &harvest)?;
            harvest.left_behind.sort_by_key(|omitted| omitted.path == "…");
        }
        Ok(harvest)
    }

    fn take(&self, from: &mut impl Read) -> Result<Delivery> {
        let (mut delivery, mut pack) = (Delivery::default(), None::<File>);
        let (mut files, mut file_bytes, mut pack_bytes) = (0, 0, 0);
        let is_carried = |path: &RelPath| {
            let carried = |bytes: &[u8]| self.snapshot.carried.binary_search_by(|path| path.bytes().cmp(bytes)).is_ok();
            path.folders().chain([path.bytes()]).any(carried)
        };
        for _ in 0..2 * crate::scan::MAX_FILES {
            match Item::read(from)? {
                Item::File { path, mode, size } => {
                    let is_link = mode == Mode::Symlink;
                    if !can_hold(&path, mode) || is_carried(&path) || (is_link && !(1..4096).contains(&size)) {
                        return Err(Error::denied(format_args!("it holds {path}, which is not allowed")));
                    }
                    (files, file_bytes) = (files + 1, size.saturating_add(file_bytes));
                    if size > MAX_FILE || file_bytes > MAX_BYTES || files > MAX_CHANGES {
                        return Err(Error::limit(format_args!("it passes the limits of a harvest at {path}")));
                    }
                    let oid = self
                        .results
                        .write_from("blob", size, &mut *from)
                        .context(format_args!("cannot store {path}"))?;
                    delivery.changes.insert(path, Some(Entry { mode, oid }));
                }
                Item::Deleted(path) if path.is_safe() => _ = delivery.changes.insert(path, None),
                Item::LeftBehind(omitted) => {
                    let short = |text: &str, most| text[..text.floor_char_boundary(most)].to_owned();
                    let omitted = omitted.iter().take(crate::path::MAX_OMITTED + 1);
                    delivery.left_behind =
                        omitted.map(|o| Omitted { path: short(&o.path, 1024), reason: short(&o.reason, 80) }).collect();
                }
                Item::Pack(piece) => {
                    pack_bytes += piece.len() as u64;
                    if pack_bytes <= MAX_BYTES {
                        let file = match &mut pack {
                            Some(file) => file,
                            None => pack.insert(tempfile::tempfile_in(&self.dir).context("cannot store its commits")?),
                        };
                        file.write_all(&piece).context("cannot store its commits")?;
                    }
                }
                Item::History(history)
                    if history.part < self.snapshot.parts.len()
                        && history.refs.len() <= MAX_REFS
                        && !delivery.histories.contains_key(&history.part) =>
                {
                    // The commits of a pack that git refuses are then missing, and are named as left behind.
                    if let Some(pack) = pack.take() {
                        _ = self.take_pack(pack);
                    }
                    delivery.histories.insert(history.part, history);
                }
                Item::End => return Ok(delivery),
                Item::Deleted(_) | Item::History(_) => return Err(Error::invalid("it is damaged")),
            }
        }
        Err(Error::limit("it has too many parts"))
    }

    /// The snapshot's files with the changes made, in both forms.
    fn changed(
        &self,
        before: &Forms<Listing>,
        changes: BTreeMap<RelPath, Option<Entry>>,
        unclean: &mut Vec<RelPath>,
    ) -> Result<Forms<Listing>> {
        let (mut after, mut written) = (before.clone(), Listing::new());
        for (path, change) in changes.into_iter().filter(|(path, change)| before.exact.get(path) != change.as_ref()) {
            let Some(entry) = change else {
                after.exact.remove(&path);
                after.clean.remove(&path);
                continue;
            };
            // Where the user has core.fileMode off, the mode on disk is not the one that git records.
            let same_mode = before.exact.get(&path).is_some_and(|old| old.mode == entry.mode);
            let mode = before.clean.get(&path).filter(|_| same_mode).map_or(entry.mode, |old| old.mode);
            after.exact.insert(path.clone(), entry);
            after.clean.insert(path.clone(), Entry { mode, ..entry });
            written.insert(path, entry);
        }
        if let Some(path) = written.keys().find(|path| clashes(&after.exact, path)) {
            return Err(Error::invalid(format_args!("the task's work holds {path} as both a file and a folder")));
        }
        after.clean.retain(|path, _| after.exact.contains_key(path) || !clashes(&written, path));
        written.retain(|_, entry| entry.mode.is_file());

        for (at, part) in self.snapshot.parts.iter().enumerate().filter(|(_, part)| part.converts) {
            let [written, files, staged] =
                [&written, &before.exact, &before.clean].map(|all| self.snapshot.share(at, all, &[]));
            if written.is_empty() {
                continue;
            }
            let full = |path: &RelPath| part.path.join(path.bytes());
            // The work is kept even if the user's repository has moved away.
            let cleaned = Repo::open(&self.store, &part.path).and_then(|repo| {
                let converter =
                    Converter { repo: &repo, objects: &self.results, files: &files, scratch: self.scratch() };
                let rules = converter.rules(&written.keys().collect::<Vec<_>>())?;
                let todo = rules.iter().map(|(path, rule)| (path.clone(), (written[path], rule))).collect();
                let (clean, _) = converter.clean_what_can_be(&todo, &staged);
                Ok((rules, clean))
            });
            let Ok((rules, clean)) = cleaned else {
                unclean.extend(written.keys().map(full));
                continue;
            };
            for (path, rule) in rules {
                let (entry, full) = (after.clean.get_mut(&full(&path)).expect("was written"), full(&path));
                if let (Rule::Filter(_), Some(old)) = (rule, files.get(&path))
                    && staged[&path] == *entry
                {
                    // Git put back the committed form, such as an LFS pointer, and that must not replace the content.
                    after.exact.insert(full, *old);
                } else if let Some(clean) = clean.get(&path) {
                    entry.oid = clean.oid;
                } else {
                    unclean.push(full);
                }
            }
        }
        Ok(after)
    }

    /// Commits each repository's files on top of the task's own commits, submodules first.
    fn commit(
        &self,
        before: &Forms<Listing>,
        after: &Forms<Listing>,
        mut histories: BTreeMap<usize, History>,
        harvest: &mut Harvest,
    ) -> Result<()> {
        let snapshot = &self.snapshot;
        for (at, part) in snapshot.parts.iter().enumerate().rev() {
            let has_files = |files: &Listing| files.range(part.path.contents()).next().is_some();
            if at > 0
                && !has_files(&after.exact)
                && (has_files(&before.exact)
                    || after.exact.contains_key(&part.path)
                    || clashes(&after.exact, &part.path))
            {
                harvest.commits[at] = None;
                continue;
            }
            let tree = match snapshot.parts.len() {
                1 => harvest.trees.clean,
                _ => write_tree(&self.results, &snapshot.share(at, &after.clean, &harvest.commits))?,
            };
            let Commits { head, count, refs, left_behind } = self.vet(at, histories.remove(&at), &before.exact)?;
            let commit = match head.tree == tree {
                true => head.id,
                false => self.results.commit(tree, Some(head.id), &snapshot.author, "Changes made by the task")?,
            };
            harvest.commits[at] = Some(commit);
            (harvest.tree, harvest.commit) = (tree.to_string(), commit.to_string());
            harvest.own_commits += count;
            harvest.ref_parts.extend(refs.iter().map(|_| at));
            harvest.refs.extend(refs);
            harvest.left_behind.extend(bounded(left_behind));
        }
        Ok(())
    }
}
