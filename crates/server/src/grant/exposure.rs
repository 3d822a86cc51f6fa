//! What a sandbox or client gets of the user's own folders: notes of where it can write (P9), and masks (P11).

use std::path::Path;

use errand_api::{Result, Tier};
use errand_sandbox::Mount;
use errand_workspace::{Cover, Exposed};

use crate::entry::Entry;
use crate::scope::Scope;
use crate::{Server, blocking};

impl Scope {
    pub fn note_exposure(&self, server: &Server, git_is_sealed: bool) -> Result<()> {
        let exposed = Exposed::open(&server.stores());
        if self.tier == Tier::Workspace && self.source == self.project {
            exposed.add(&self.project, git_is_sealed)?;
        }
        let mut written = self.mounts.iter().filter(|mount| mount.writable && self.tier != Tier::Strict);
        written.try_for_each(|mount| exposed.add(&mount.path, false))
    }
}

impl Server {
    /// A client's write at a real path of the user's could change what errand or git runs, as a sandbox's could.
    pub fn note_write(&self, file: &Path) -> Result<()> {
        let repository = file.ancestors().skip(1).find(|folder| folder.join(".git").exists());
        // A plain folder may hold many repositories, so it is marked only where a `HEAD` could make it one.
        let changed = repository.or(file.parent().filter(|_| file.ends_with("HEAD"))).unwrap_or(file);
        Exposed::open(&self.stores()).add(changed, true)
    }
}

impl Entry {
    /// A client's terminal sees no more of the user's folder than the client's own reads would (P11).
    pub async fn mask_secrets(&self) -> Result<()> {
        let Ok(scope) = self.scope() else { return Ok(()) };
        let stock = self.server.folder(self.id).join("masks");
        let masks = blocking(move || errand_workspace::masks(&scope.project, &stock)).await?.into_iter();
        let covers = masks.map(|Cover { source, target, writable }| Mount { source, target, writable }).collect();
        self.jot(|record| record.private.scope.as_mut().map(|scope| scope.covers = covers));
        Ok(())
    }
}
