//! Reading a task's results, and taking them.

use errand_api::{Applied, Apply, Diff, Error, ErrorKind, GetReceipt, Happened, Patch, Phase, Receipt, Result, Serve};
use errand_workspace::{Harvest, Workspace};

use super::Task;
use crate::entry::Entry;
use crate::rpc::Peer;

impl Task {
    /// Whether `harvest` holds work that nobody has taken. Once the rest is taken, ignored files are none.
    pub(super) fn lacks(&self, harvest: &Harvest) -> bool {
        let mut taken = self.applied.iter().chain(&self.branched).chain(self.handed.values());
        let has_files = taken.any(|taken| taken.has_same_files(harvest));
        let has_refs =
            harvest.refs.is_empty() || self.branched.as_ref().is_some_and(|taken| taken.refs == harvest.refs);
        let only_ignored = harvest.left_behind.iter().all(|left| left.reason == "ignored" || left.path == "…");
        // If ignored files are all that it made, they are its work.
        let only_ignored = harvest.left_behind.is_empty() || only_ignored && !harvest.files.is_empty();
        !(harvest.is_empty() || has_refs && (self.in_place || has_files && only_ignored))
    }
}

impl Entry {
    fn receipt(&self, turn: Option<u32>) -> Result<Receipt> {
        let (id, latest) = (self.id, self.task()?.turn.number);
        let stored = self.server.store.receipt(id, turn.unwrap_or(u32::MAX))?;
        stored.filter(|receipt| turn.is_none_or(|turn| turn == receipt.turn)).ok_or_else(|| match turn {
            Some(turn) if turn != latest => {
                Error::not_found(format!("{id} has no turn {turn}; its latest is {latest}"))
            }
            _ => self.trouble().unwrap_or_else(|| {
                Error::conflict(format!("{id} has no receipt yet")).hint(format!("wait with `errand wait {id}`"))
            }),
        })
    }

    /// The harvest of a turn. If the latest one failed, as on a full disk, it is tried again.
    pub(super) async fn harvested(&self, turn: Option<u32>) -> Result<Harvest> {
        let mut receipt = self.receipt(turn)?;
        if receipt.tree.is_none() && self.is_resting() && receipt.turn == self.task()?.turn.number {
            let _bench = self.bench.lock().await;
            let harvest = self.harvest().await?;
            (receipt.tree, receipt.files) = (Some(harvest.tree.clone()), Some(harvest.files.clone()));
            self.server.store.save_receipt(&receipt, Some(&harvest))?;
        }
        let stored = self.server.store.harvest(self.id, receipt.turn)?.filter(|_| receipt.tree.is_some());
        stored.ok_or_else(|| Error::failed(receipt.cause.unwrap_or_default()))
    }
}

impl Entry {
    /// Merges this task's work into the tree of a sandbox that started it.
    async fn hand_to(&self, taker: &Self, harvest: Harvest) -> Result<Applied> {
        let (id, name, tree) = (self.id, taker.id.to_string(), taker.scope()?.source);
        // No harvest sees half of it.
        let clone_owner = taker.clone_owner()?;
        let _bench = clone_owner.as_deref().unwrap_or(taker).bench.lock().await;
        let (since, to) = (self.task()?.handed.get(&taker.id).cloned(), harvest.clone());
        let merge = move |workspace: Workspace| workspace.apply_to(&tree, &name, since.as_ref(), &to);
        let files = self.in_workspace(&self.owner().env, merge).await.map_err(|error| {
            Error { message: format!("cannot apply {id}: {error}"), ..error }
                .hint(format!("nothing was applied; `errand diff {id}` shows its changes"))
        })?;
        let _ = self.update(Some(Happened::Applied { branch: None }), |record| {
            let Some((task, summary)) = record.task_mut() else { return };
            task.handed.insert(taker.id, harvest.clone());
            summary.unapplied = task.lacks(&harvest);
        });
        Ok(Applied { id, files, refs: Vec::new() })
    }
}

impl Serve<GetReceipt> for Peer {
    async fn serve(&self, GetReceipt { id, turn }: GetReceipt) -> Result<Receipt> {
        self.server.find(&id)?.receipt(turn)
    }
}

impl Serve<Diff> for Peer {
    async fn serve(&self, Diff { id, turn, offset, bytes }: Diff) -> Result<Patch> {
        let entry = self.server.find(&id)?;
        let to = entry.harvested(turn).await?;
        let since = self.server.store.harvest(entry.id, turn.map_or(0, |turn| turn - 1))?;
        let piece = offset..offset.saturating_add(bytes.unwrap_or(u64::MAX));
        entry
            .in_workspace(&entry.owner().env, move |workspace| workspace.piece_of_diff(since.as_ref(), &to, piece))
            .await
    }
}

impl Serve<Apply> for Peer {
    async fn serve(&self, Apply { id, branch, env }: Apply) -> Result<Applied> {
        let entry = self.server.find(&id)?;
        let taker = self.grant.holder().map(|id| self.server.entry(id)).transpose()?;
        // A sandbox's variables could name a git of its own.
        let (id, env) = (entry.id, if env.is_empty() || taker.is_some() { entry.owner().env } else { env });
        if matches!(entry.record().phase(), Some(Phase::Queued | Phase::Preparing | Phase::Working | Phase::Settling))
            && entry.trouble().is_none()
        {
            return Err(Error::conflict(format!("{id} is still working")).hint(format!("wait with `errand wait {id}`")));
        }
        let harvest = entry.harvested(None).await?;
        let _bench = entry.bench.lock().await;
        if let Some(taker) = taker {
            return entry.hand_to(&taker, harvest).await;
        }
        // With nothing new, all of it is merged again: the user may have discarded what they took.
        let since = entry.task()?.applied.clone().filter(|applied| !applied.has_same_files(&harvest));
        let (to, name) = (harvest.clone(), branch.clone());
        let taken = entry.in_workspace(&env, move |workspace| match name {
            Some(name) => Ok((to.files.clone(), workspace.branch(&to, &name)?)),
            None => Ok((workspace.apply(since.as_ref(), &to)?, Vec::new())),
        });
        let (files, refs) = taken.await.map_err(|error| match (error.kind, &branch) {
            (ErrorKind::Conflict, None) => Error { message: format!("cannot apply {id}: {error}"), ..error }
                .hint(format!("nothing was applied; run `errand apply {id} --branch NAME` and merge it")),
            _ if error.hint.is_none() => {
                error.hint(format!("nothing was applied; `errand diff {id}` prints the changes"))
            }
            _ => error,
        })?;
        // The files are in place by now, so a store that cannot note it is no failure of the call.
        let _ = entry.update(Some(Happened::Applied { branch: branch.clone() }), |record| {
            let Some((task, summary)) = record.task_mut() else { return };
            *if branch.is_some() { &mut task.branched } else { &mut task.applied } = Some(harvest.clone());
            summary.unapplied = task.lacks(&harvest);
        });
        Ok(Applied { id, files, refs })
    }
}
