//! The one queue of requests to go past a grant.

use errand_api::{Approval, Error, Happened, Inert, Result, TerminalId, Time, Verdict};

use crate::{Server, sleep_until};

/// The most requests that one sandbox can have waiting.
const MOST_OPEN: usize = 32;

impl Server {
    /// Waits for a person to approve `request`, and uses the approval up.
    ///
    /// A request that is made again, as after a restart, joins the one that is already in the queue.
    pub async fn ask(&'static self, asker: TerminalId, request: String) -> Result<()> {
        loop {
            let Approval { id, expires, .. } = self.join_or_file(asker, &request)?;
            let decided = self.until(|| match self.open_approvals() {
                Ok(open) if open.iter().any(|open| open.id == id && open.verdict == Verdict::Pending) => None,
                _ => Some(()),
            });
            tokio::select! {
                () = decided => {}
                () = sleep_until(Some(expires)) => {}
            }
            let is_open = self.open_approvals()?.iter().any(|open| open.id == id);
            let approval = self.approval(&id)?;
            match approval.verdict {
                Verdict::Approved if is_open => return self.store.save_approval(&approval, false),
                // Another connection used it, so this one needs its own.
                Verdict::Approved | Verdict::Pending => {}
                Verdict::Denied => return Err(Error::denied(format!("{id} was denied: {request}"))),
                Verdict::Expired => return Err(Error::denied(format!("nobody answered {id} in time: {request}"))),
            }
        }
    }

    fn join_or_file(&'static self, asker: TerminalId, request: &str) -> Result<Approval> {
        let mut own = self.open_approvals()?;
        own.retain(|approval| approval.asker == asker);
        if let Some(same) = own.iter().find(|approval| approval.request == request) {
            return Ok(same.clone());
        }
        if own.len() >= MOST_OPEN {
            return Err(Error::limit(format!("{asker} has {MOST_OPEN} requests waiting already")));
        }
        let (id, asked, request) = (self.store.next_approval()?, Time::now(), request.into());
        let expires = asked.after(self.settings.get().approvals.timeout);
        let approval =
            Approval { id, asker, request, verdict: Verdict::Pending, asked, expires, decided: None, decider: None };
        self.record_approval(&approval, true).map(|()| approval)
    }

    /// Those that are pending, or approved and not yet used. Any whose time or asker is gone is closed first.
    pub fn open_approvals(&'static self) -> Result<Vec<Approval>> {
        let mut open = self.store.open_approvals()?;
        let is_there = |asker| self.loaded(asker).is_some_and(|asker| asker.record().is_unfinished());
        for stale in open.extract_if(.., |approval| approval.expires <= Time::now() || !is_there(approval.asker)) {
            match stale.verdict {
                Verdict::Pending => {
                    let decided = Some(stale.expires.min(Time::now()));
                    self.record_approval(&Approval { verdict: Verdict::Expired, decided, ..stale }, false)
                }
                _ => self.store.save_approval(&stale, false),
            }?;
        }
        Ok(open)
    }

    pub fn approval(&self, id: &str) -> Result<Approval> {
        let unknown = || {
            Error::not_found(format!("there is no approval `{}`", Inert::line(id))).hint("`errand inbox` lists them")
        };
        self.store.approval(id)?.ok_or_else(unknown)
    }

    pub fn decide(&'static self, id: &str, approve: bool, decider: String) -> Result<Approval> {
        self.open_approvals()?;
        let approval = self.approval(id)?;
        if approval.verdict != Verdict::Pending {
            return Err(Error::conflict(format!("{} is already {}", approval.id, approval.verdict)));
        }
        let verdict = if approve { Verdict::Approved } else { Verdict::Denied };
        let approval = Approval { verdict, decided: Some(Time::now()), decider: Some(decider), ..approval };
        self.record_approval(&approval, approve).map(|()| approval)
    }

    fn record_approval(&self, approval: &Approval, open: bool) -> Result<()> {
        self.changed.notify_waiters();
        self.store.atomically(|| {
            self.store.save_approval(approval, open)?;
            self.store
                .log(approval.asker, Happened::Approval { approval: approval.id.clone(), verdict: approval.verdict })
        })
    }
}
