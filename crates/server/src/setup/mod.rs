//! Checkouts that are ready to run: the owner's settings for a project, what its set-up command made, and the package
//! caches that a sandbox starts with. `task/setup.rs` runs the command.

mod locks;
mod project;
mod shelf;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use errand_api::{Result, TerminalId, Tier};
use errand_sandbox::{Caches, Host, Policy};
use errand_workspace::Exposed;
pub use locks::is_lock_file;
pub use project::{ProjectSettings, Recipe};
use serde::{Deserialize, Serialize};
pub use shelf::Shelf;

use crate::entry::Entry;
use crate::scope::Owner;
use crate::{Server, blocking};

/// What a server knows of set-ups beyond what is on disk.
#[derive(Default)]
pub struct Setups {
    /// The results that are being made, and by which task.
    pub making: RefCell<BTreeMap<PathBuf, TerminalId>>,
    /// Whether overlays work, with the bubblewrap that was tried.
    overlays: RefCell<Option<(Option<PathBuf>, bool)>>,
    is_tidying: Cell<bool>,
}

/// What a sandbox's package caches start with.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Warmth {
    pub caches: Caches,
    /// Whether the owner's own caches stand in for those that `caches` lacks.
    pub owners: bool,
    /// Caches to copy into each new home, where there are no overlays.
    pub copied: Option<PathBuf>,
}

impl Server {
    async fn has_overlays(&self, host: Host, project: &Path) -> Result<bool> {
        let bwrap = host.find("bwrap");
        if let Some((_, known)) = self.setups.overlays.borrow().as_ref().filter(|(tried, _)| *tried == bwrap) {
            return Ok(*known);
        }
        let (state, exposed) = (self.daemon.home.state(), Exposed::open(&self.stores()));
        let host = host.suspecting(|path| path.starts_with(project) || exposed.leads_through(path));
        let works = blocking(move || Ok(host.has_overlays(&state))).await?;
        self.setups.overlays.replace(Some((bwrap, works)));
        Ok(works)
    }
}

impl Entry {
    /// Chooses a new sandbox's caches: those of `result`, or else its creator's or its project's latest set-up's, and
    /// the owner's.
    pub async fn warm_up(&self, owner: &Owner, result: Option<PathBuf>) -> Result<()> {
        // A sandbox that another one starts has a copy of that one's scope.
        let inherited = self.jot(|record| Some(std::mem::take(&mut record.private.scope.as_mut()?.warmth)));
        let Some(scope) = self.scope().ok().filter(|scope| matches!(scope.tier, Tier::ReadOnly | Tier::Workspace))
        else {
            return Ok(());
        };
        let (server, host, is_own) = (self.server, self.server.host(&owner.env)?, result.is_some());
        let result =
            result.or(inherited.and_then(|warmth| warmth.result())).or_else(|| server.shelf(&scope.project).latest());
        result.as_ref().map(|result| self.borrow_result(result)).transpose()?;
        let warm = result.map(|result| result.join(shelf::CACHES));
        let owners = server.settings.get().sandbox.own_caches.unwrap_or(true) && host.has_caches();

        let warmth = if (warm.is_some() || owners) && server.has_overlays(host, &scope.project).await? {
            Warmth { caches: warm.map_or(Caches::None, |warm| Caches::Private { warm }), owners, copied: None }
        } else {
            // A copy takes time, so only a task that counts on its set-up gets one.
            Warmth { copied: warm.filter(|_| is_own), ..Warmth::default() }
        };
        warmth.furnish(server.folder(self.id).join("sandbox")).await?;
        self.jot(|record| record.private.scope.as_mut().map(|scope| scope.warmth = warmth));
        Ok(())
    }
}

impl Warmth {
    fn result(&self) -> Option<PathBuf> {
        let ((Caches::Private { warm }, _) | (_, Some(warm))) = (&self.caches, &self.copied) else { return None };
        warm.parent().map(PathBuf::from)
    }

    pub fn apply(&self, policy: Policy) -> Policy {
        Policy { caches: self.caches.clone(), owners_caches: self.owners, ..policy }
    }

    /// Readies the folder of a sandbox that has not run yet.
    pub async fn furnish(&self, dir: PathBuf) -> Result<()> {
        let Some(warm) = self.copied.clone() else { return Ok(()) };
        blocking(move || errand_sandbox::copy_caches(&warm, &dir)).await
    }
}
