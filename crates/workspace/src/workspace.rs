//! A task's folder.
//!
//! ```text
//! results/                   a repository of what was harvested, and the manifest of the checkout
//! carried/                   the carried files, as they were at the start
//! clone/PROJECT/ROOT/        the task's clone
//! clone/run/errand/git/…     symlinks to what a sandbox has mounted at /run/errand/git/…
//! ```
//!
//! `clone/` mirrors a sandbox's root. So one relative path leads from the clone to the shared objects, both on the host
//! and in a sandbox, and it says nothing of where Errand keeps its state.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use errand_api::{Context, Result};

use crate::object::Objects;
use crate::remove::remove_tree;
use crate::snapshot::Snapshot;
use crate::store::Store;

pub(crate) const SHARED_STORE: &str = "run/errand/git/store";
pub(crate) const SHARED_RESULTS: &str = "run/errand/git/results";

#[derive(Debug, Clone)]
pub struct Workspace {
    pub(crate) store: Store,
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) dir: PathBuf,
    pub(crate) results: Objects,
}

impl Store {
    /// A handle on the task that lives in `dir`, an absolute path. It does no I/O.
    pub fn task(&self, snapshot: &Snapshot, dir: &Path) -> Workspace {
        let results =
            Objects { git_dir: dir.join("results"), borrowed: vec![self.objects.dir()], ..self.objects.clone() };
        Workspace { store: self.clone(), snapshot: snapshot.clone().into(), dir: dir.into(), results }
    }
}

impl Workspace {
    /// Where [`Self::check_out`] puts the clone.
    pub fn tree_dir(&self) -> PathBuf {
        self.mirrored(&self.clone_dir())
    }

    /// Folders of the host to mount read-only in a sandbox that holds a checkout, each with its path inside.
    pub fn shared(&self) -> Vec<(PathBuf, PathBuf)> {
        let root = Path::new("/");
        vec![
            (self.store.objects.dir(), root.join(SHARED_STORE)),
            (self.results.git_dir.clone(), root.join(SHARED_RESULTS)),
        ]
    }

    /// The argument for [`collect`](crate::collect).
    pub fn harvest_request(&self) -> String {
        self.way_to_root()
    }

    /// Frees the clone. What was harvested stays.
    pub fn drop_checkout(&self) -> Result<()> {
        remove_tree(&self.clone_dir())
    }

    pub(crate) fn clone_dir(&self) -> PathBuf {
        self.dir.join("clone")
    }

    pub(crate) fn mirrored(&self, mirror: &Path) -> PathBuf {
        mirror.iter().chain(self.store.project.root.iter().skip(1)).collect()
    }

    /// From the project's root to `/`.
    pub(crate) fn way_to_root(&self) -> String {
        "../".repeat(self.store.project.root.iter().count() - 1)
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.dir.join("scratch")
    }

    /// Makes the repository of results, unless it is there.
    pub(crate) fn prepare(&self) -> Result<()> {
        if self.results.git_dir.exists() {
            return Ok(());
        }
        let draft = self.dir.join("results.new");
        let shallow: String = self.snapshot.parts.iter().map(|part| &*part.shallow).collect();
        let make = || {
            self.results.format.init(&draft, "ref: refs/heads/main", "")?;
            if !shallow.is_empty() {
                fs::write(draft.join("shallow"), shallow)?;
            }
            std::io::Result::Ok(())
        };
        let failed = || format!("cannot write to {}", self.dir.display());
        make().with_context(failed)?;
        if let Some(lender) = &self.snapshot.lender {
            self.inherit(lender, &draft)?;
        }
        fs::rename(&draft, &self.results.git_dir).with_context(failed)
    }
}
