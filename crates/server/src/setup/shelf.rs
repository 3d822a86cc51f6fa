//! Where the results of set-ups are kept. A result appears whole, by a rename, and never changes.
//!
//! ```text
//! setups/v1-PROJECT/KEY/caches/    the warm package caches
//! setups/v1-PROJECT/KEY/output/    what the command added to the checkout
//! setups/v1-PROJECT/latest         a link to the result that the owner last used
//! terminals/ID/result              a link to the result that a sandbox uses
//! ```

use std::collections::BTreeSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use errand_api::{Context, Result};
use tokio::task::spawn_local;

use crate::Server;
use crate::entry::Entry;
use crate::retention::discard;

pub(super) const CACHES: &str = "caches";
const LATEST: &str = "latest";
const BORROWED: &str = "result";
/// How long a project's latest result stays after its last task started.
const KEPT: Duration = Duration::from_hours(30 * 24);

/// One project's results.
pub struct Shelf(PathBuf);

impl Shelf {
    pub fn caches(result: &Path) -> PathBuf {
        result.join(CACHES)
    }

    pub fn output(result: &Path) -> PathBuf {
        result.join("output")
    }

    pub fn place(&self, key: &str) -> PathBuf {
        self.0.join(key)
    }

    pub fn latest(&self) -> Option<PathBuf> {
        fs::read_link(self.0.join(LATEST)).ok().filter(|result| result.is_dir())
    }

    pub fn set_latest(&self, result: &Path) -> Result<()> {
        point(&self.0.join(LATEST), result)
    }

    pub fn put(&self, draft: &Path, result: &Path) -> Result<()> {
        fs::create_dir_all(&self.0).and_then(|()| fs::rename(draft, result)).context("cannot keep the set-up's result")
    }
}

fn point(link: &Path, to: &Path) -> Result<()> {
    let new = link.with_extension("new");
    let _ = fs::remove_file(&new);
    let made = fs::create_dir_all(link.parent().unwrap_or(link)).and_then(|()| symlink(to, &new));
    made.and_then(|()| fs::rename(new, link)).with_context(|| format!("cannot write {}", link.display()))
}

fn inside(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

impl Entry {
    /// Keeps a result for as long as this terminal's folder is there.
    pub fn borrow_result(&self, result: &Path) -> Result<()> {
        point(&self.server.folder(self.id).join(BORROWED), result)
    }
}

impl Server {
    fn shelves(&self) -> PathBuf {
        self.daemon.home.state().join("setups")
    }

    pub fn shelf(&self, project: &Path) -> Shelf {
        // If a new compiler hashes otherwise, the set-up runs again and the old shelf expires.
        let mut hasher = DefaultHasher::new();
        project.hash(&mut hasher);
        Shelf(self.shelves().join(format!("v1-{:016x}", hasher.finish())))
    }

    /// Drops the results that nothing uses. They leave their place before any task can look again, and are removed after.
    pub fn tidy_setups(&'static self) {
        let mut old = Vec::new();
        for shelf in inside(&self.shelves()).map(Shelf) {
            let used = shelf.0.join(LATEST).symlink_metadata().and_then(|about| about.modified());
            let latest = shelf.latest().filter(|_| used.is_ok_and(|used| used.elapsed().unwrap_or_default() < KEPT));
            old.extend(inside(&shelf.0).filter(|path| !path.is_symlink() && Some(path) != latest.as_ref()));
        }
        if old.is_empty() {
            return;
        }
        let terminals = inside(&self.daemon.home.state().join("terminals"));
        let borrowed: BTreeSet<_> = terminals.filter_map(|folder| fs::read_link(folder.join(BORROWED)).ok()).collect();
        for result in old.iter().filter(|result| !borrowed.contains(*result) && result.extension().is_none()) {
            let _ = fs::rename(result, result.with_extension("old"));
        }
        if !self.setups.is_tidying.replace(true) {
            spawn_local(async move {
                let is_old = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "old");
                let next = || inside(&self.shelves()).flat_map(|shelf| inside(&shelf)).find(is_old);
                while let Some(result) = next()
                    && discard(result).await.inspect_err(|error| tracing::warn!("{error}")).is_ok()
                {}
                self.setups.is_tidying.set(false);
            });
        }
    }
}
