//! Keeps a note of the user's folders that a sandbox is about to be able to write to (P9).

use errand_api::{Result, Tier};
use errand_workspace::Exposed;

use crate::Server;
use crate::scope::Scope;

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
