//! What a sandbox or client gets of the user's own folders: notes of where it can write (P9), and masks (P11).

use errand_api::{Place, Result, Tier};
use errand_sandbox::Mount;
use errand_workspace::{Cover, Exposed};

use crate::entry::Entry;
use crate::rpc::Peer;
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

impl Peer {
    /// A client's write in the user's folder could change what git runs there, as a sandbox's could.
    pub fn note_write(&self, place: &Place) -> Result<()> {
        let Some(client) = self.client.as_ref().filter(|_| place.id.is_none()) else { return Ok(()) };
        let file = client.grant.terms.folders.first().map_or(place.path.clone(), |first| first.join(&place.path));
        let Some(folder) = file.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok()) else {
            return Ok(());
        };
        // Outside a repository, only a folder with a `HEAD` is anything to git.
        let repository = folder.ancestors().find(|folder| folder.join(".git").exists());
        let changed = repository.or(file.ends_with("HEAD").then_some(&folder));
        changed.map_or(Ok(()), |folder| Exposed::open(&self.server.stores()).add(folder, true))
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
