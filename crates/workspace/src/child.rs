//! A task that another task starts: it begins from its parent's harvest, and can be applied to its parent's clone.

use std::fs;
use std::path::Path;

use errand_api::{Context, Error, FileChange, Result};

use crate::git::Run;
use crate::object::{Objects, resolve};
use crate::path::bounded;
use crate::receive::Harvest;
use crate::remove::remove_tree;
use crate::snapshot::{Part, Snapshot};
use crate::workspace::Workspace;

/// The most that a task's results may hold for it to start another. Each start adds a harvest to them.
const MAX_RESULTS: u64 = 16 << 30;

impl Snapshot {
    /// Whether it holds a task's work, and so is not the user's own.
    pub fn is_handed_down(&self) -> bool {
        self.lender.is_some()
    }
}

impl Workspace {
    /// A snapshot of harvested work. This workspace must stay until the new one has been checked out.
    pub fn hand_down(&self, harvest: &Harvest) -> Result<Snapshot> {
        let files = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        let sizes =
            files(&self.results.dir()).flat_map(|folder| files(&folder.path())).flat_map(|file| file.metadata());
        if sizes.map(|file| file.len()).sum::<u64>() > MAX_RESULTS {
            return Err(Error::limit("over 16 GiB have been collected from this task, so it starts no more"));
        }
        let old = &*self.snapshot;
        let kept: Vec<_> =
            old.parts.iter().zip(&harvest.commits).filter_map(|(part, at)| Some((part, (*at)?))).collect();
        let names: Vec<_> = kept.iter().map(|(_, commit)| format!("{commit}^{{tree}}")).collect();
        let trees = resolve(self.results.command(), &names)?;
        let parts =
            kept.into_iter().zip(trees).map(|((part, base), tree)| Some(Part { base, tree: tree?, ..part.clone() }));
        Ok(Snapshot {
            base: harvest.commit.clone(),
            uncommitted: old.uncommitted || harvest.commit != old.base,
            left_out: bounded([&old.left_out[..], &harvest.left_behind].concat()),
            notices: Vec::new(),
            trees: harvest.trees,
            parts: parts.collect::<Option<_>>().ok_or_else(|| Error::failed("a harvested commit is missing"))?,
            unclean: [&old.unclean[..], &harvest.unclean].concat(),
            lender: Some(self.dir.clone()),
            ..old.clone()
        })
    }

    /// Copies from the parent's results what the snapshot reaches, and nothing else that they hold.
    pub(crate) fn inherit(&self, lender: &Path, git_dir: &Path) -> Result<()> {
        let (parts, trees) = (&self.snapshot.parts, self.snapshot.trees);
        let tips = parts.iter().map(|part| part.base).chain([trees.exact, trees.clean]).map(|oid| format!("{oid}\n"));
        let stored = parts.iter().filter_map(|part| Some(format!("^{}\n", part.origin?)));
        let mut pack = Objects { git_dir: lender.join("results"), ..self.results.clone() }.command();
        pack.args(["pack-objects", "--revs", "--local", "--quiet", "--non-empty", "--missing=allow-any"]);
        let packed =
            pack.arg(git_dir.join("objects/pack/pack")).run_with(tips.chain(stored).collect::<String>().as_bytes());
        packed.map(drop).context("cannot copy the files of the task that started this one")
    }

    /// [`Self::apply`], to the folder of a sandbox. No git runs there, and no link in it is followed.
    /// `name` tells that sandbox from others.
    pub fn apply_to(&self, tree: &Path, name: &str, since: Option<&Harvest>, to: &Harvest) -> Result<Vec<FileChange>> {
        // It has a lock and a journal of its own, so that no trouble that a sandbox makes holds up the user's project.
        let mut target = self.clone();
        target.store.dir.set_file_name(format!("into-{name}"));
        (target.store.project.root, target.store.project.repository) = (tree.into(), None);
        let applied = target.apply(since, to);
        _ = remove_tree(&target.store.dir);
        applied
    }
}
