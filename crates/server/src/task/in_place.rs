//! A task that works on the user's own folder. It still has a clone, whose repositories stand in for the user's.

use errand_api::{Error, Omitted, Receipt, Result, StartTask, Tier};
use errand_sandbox::Mount;
use errand_workspace::Cover;

use crate::entry::Entry;
use crate::grant::Grant;
use crate::rpc::Peer;
use crate::scope::Owner;

impl Peer {
    pub(super) fn check_in_place(&self, params: &StartTask) -> Result<()> {
        let clashes = [
            ("a race", !params.rivals.is_empty()),
            ("--base", params.base.is_some()),
            ("--from", params.from.is_some()),
            ("--sandbox none", params.sandbox.tier == Some(Tier::None)),
        ];
        match clashes.iter().find(|(_, given)| *given) {
            _ if !params.in_place => Ok(()),
            _ if !matches!(self.grant, Grant::Owner) => {
                Err(Error::denied("only the owner can start a task --in-place")
                    .hint("take its work with `errand apply`"))
            }
            Some((other, _)) => {
                Err(Error::invalid(format!("--in-place cannot go with {other}")).hint("leave one of the two out"))
            }
            None => Ok(()),
        }
    }
}

impl Entry {
    pub(super) fn is_in_place(&self) -> bool {
        self.task().is_ok_and(|task| task.in_place)
    }

    /// Moves the task into the user's folder, with covers for what is there now.
    pub(super) async fn cover(&self, owner: &Owner) -> Result<()> {
        if !self.is_in_place() {
            return Ok(());
        }
        let last = self.server.store.harvest(self.id, u32::MAX)?;
        let covers = self.in_workspace(&owner.env, move |workspace| workspace.covers(last.as_ref())).await?;
        let covers = covers.into_iter().map(|Cover { source, target, writable }| Mount { source, target, writable });
        self.check_alone()?;
        self.jot(|record| {
            let scope = record.private.scope.as_mut();
            scope.map(|scope| (scope.source, scope.covers) = (scope.project.clone(), covers.collect()))
        });
        Ok(())
    }

    /// The changes of two that write in one folder could not be told apart.
    pub(super) fn check_alone(&self) -> Result<()> {
        let own = self.scope()?;
        if !self.is_in_place() || own.tier != Tier::Workspace {
            return Ok(());
        }
        let writes_here = |other: &Self| {
            other.scope().is_ok_and(|scope| {
                let overlaps = scope.source.starts_with(&own.project) || own.project.starts_with(&scope.source);
                scope.tier == Tier::Workspace && scope.source == scope.project && overlaps
            })
        };
        let is_rival = |other: &Self| other.id != self.id && other.is_in_place() && !other.is_resting();
        match self.server.unfinished().iter().find(|other| is_rival(other) && writes_here(other)).map(|other| other.id)
        {
            Some(id) => {
                Err(Error::conflict(format!("{id} works in this folder, and its changes would mix with these"))
                    .hint(format!("run `errand wait {id}` first, or start a task without --in-place")))
            }
            None => Ok(()),
        }
    }

    /// No file is left out or behind where none is copied. What the agent could not see is what was masked.
    pub(super) fn restate_in_place(&self, receipt: &mut Receipt) -> Result<()> {
        if self.is_in_place() {
            let scope = self.scope()?;
            let covered = scope.covers.iter().filter_map(|cover| cover.target.strip_prefix(&scope.project).ok());
            let masked = covered.filter(|path| !path.ends_with(".git"));
            receipt.left_out =
                masked.map(|path| Omitted { path: path.display().to_string(), reason: "masked".into() }).collect();
            receipt.left_out.sort_by(|one, other| one.path.cmp(&other.path));
            receipt.left_behind.retain(|left| left.path.starts_with("refs/") || left.reason.starts_with("commits"));
        }
        Ok(())
    }
}
