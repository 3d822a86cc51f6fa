//! Listing, answering and waiting for approvals.

use errand_api::{Approval, AwaitApproval, Decide, Error, ListApprovals, Result, Serve, Verdict};

use crate::rpc::Peer;

impl Serve<ListApprovals> for Peer {
    async fn serve(&self, ListApprovals { all, of, known }: ListApprovals) -> Result<Vec<Approval>> {
        let server = self.server;
        let of = of.iter().map(|target| Ok(server.find(target)?.id)).collect::<Result<Vec<_>>>()?;
        let is_approver = self.client.as_ref().is_some_and(|client| client.grant.terms.approver);
        let asker = self.grant.id().filter(|_| !is_approver);
        let list = || {
            let mut pending = server.open_approvals()?;
            pending.retain(|approval| approval.verdict == Verdict::Pending);
            let mut found = if all { server.store.all_approvals()? } else { pending };
            found.retain(|approval| of.is_empty() || of.iter().any(|id| approval.within.contains(id)));
            found.retain(|approval| asker.is_none_or(|id| approval.within.contains(&id)));
            Ok(found)
        };
        let is_ready = |found: &Result<Vec<Approval>>| match (found, &known) {
            (Ok(found), Some(known)) => found.iter().any(|approval| !known.contains(&approval.id)),
            _ => true,
        };
        server.until(|| Some(list()).filter(is_ready)).await
    }
}

impl Serve<AwaitApproval> for Peer {
    async fn serve(&self, AwaitApproval { approval }: AwaitApproval) -> Result<Approval> {
        self.server.verdict(&approval).await
    }
}

impl Serve<Decide> for Peer {
    async fn serve(&self, Decide { approval, approve }: Decide) -> Result<Approval> {
        self.check_person()?;
        let decider = match (&self.client, self.inside()) {
            (Some(client), _) => format!("the client {}", client.grant.name),
            (None, Some(id)) => format!("the owner, in {id}"),
            (None, None) => "the owner".into(),
        };
        self.server.decide(&approval, approve, decider)
    }
}

impl Peer {
    /// What a task runs without a sandbox can find the owner's socket, but it is no person.
    pub(super) fn check_person(&self) -> Result<()> {
        let load = |id: Option<_>| self.server.entry(id?).ok();
        for entry in std::iter::successors(load(self.inside()), |entry| load(entry.record().terminal.parent)) {
            let private = &entry.record().private;
            if private.scope.is_some() || !private.masters().is_empty() {
                return Err(Error::denied(format!("this runs under {}, and only a person decides", entry.id))
                    .hint("answer from a terminal of your own"));
            }
        }
        Ok(())
    }
}
