use errand_api::{Approval, Decide, Error, ListApprovals, Result, Serve, Verdict};

use crate::rpc::Peer;

impl Serve<ListApprovals> for Peer {
    async fn serve(&self, ListApprovals { all }: ListApprovals) -> Result<Vec<Approval>> {
        let mut open = self.server.open_approvals()?;
        open.retain(|approval| approval.verdict == Verdict::Pending);
        if all { self.server.store.all_approvals() } else { Ok(open) }
    }
}

impl Serve<Decide> for Peer {
    async fn serve(&self, Decide { approval, approve }: Decide) -> Result<Approval> {
        // A task that has no sandbox can find the owner's socket, but it is no person.
        let inside = self.inside().map(|id| self.server.entry(id)).transpose()?;
        if let Some(task) = inside.as_ref().filter(|entry| entry.record().private.scope.is_some()) {
            return Err(Error::denied(format!("{} is a task, and only a person decides", task.id)));
        }
        let decider = inside.map_or("the owner".into(), |terminal| format!("the owner, in {}", terminal.id));
        self.server.decide(&approval, approve, decider)
    }
}
