//! The one queue of requests to go past a grant.
//!
//! All of it is in the store. A request that is made again, as after a restart, joins the one that is there.

use std::time::Duration;

use errand_api::{Approval, Error, ErrorKind, Happened, Inert, Result, TerminalId, Time, Verdict};

use crate::{Server, sleep_until};

/// The most requests that one sandbox of the owner's, with all that it starts, can have waiting, and can ever make.
const MOST_OPEN: usize = 32;
const MOST_IN_ALL: u32 = 1000;
/// How long the asker has, at least, to use an approval.
const TIME_TO_USE: Duration = Duration::from_mins(1);

impl Server {
    /// Uses up the approval of `request`. If there is none, the error names the one to wait for before trying again.
    pub fn use_approval(&'static self, asker: TerminalId, request: &str) -> Result<()> {
        let approval = self.join_or_file(asker, request)?;
        if approval.verdict == Verdict::Approved {
            return self.store.save_approval(&Approval { used: Some(Time::now()), ..approval });
        }
        let waiting = Error::new(ErrorKind::Blocked, format!("{} waits for a person to approve it", approval.id));
        Err(Error { approval: Some(approval.id), ..waiting.hint("call approval.wait, then make the same call again") })
    }

    /// Waits for a person to approve `request`, and uses the approval up.
    pub async fn ask(&'static self, asker: TerminalId, request: String) -> Result<()> {
        // If another connection uses the approval first, this one needs its own.
        loop {
            match self.use_approval(asker, &request) {
                Err(Error { approval: Some(id), .. }) => self.verdict(&id).await?,
                outcome => return outcome,
            };
        }
    }

    /// Waits for the answer to a request. Any but an approval is an error.
    pub async fn verdict(&'static self, id: &str) -> Result<Approval> {
        loop {
            let look = || self.open_approvals().and_then(|_| self.approval(id, None));
            let approval = look()?;
            let Approval { request, decider, .. } = &approval;
            match approval.verdict {
                Verdict::Approved => return Ok(approval),
                Verdict::Denied => {
                    let decider = decider.as_deref().unwrap_or_default();
                    return Err(Error::denied(format!("{id} was denied by {decider}: {request}")));
                }
                Verdict::Expired => return Err(Error::denied(format!("nobody answered {id} in time: {request}"))),
                Verdict::Pending => {}
            }
            tokio::select! {
                () = self.until(|| (!look().is_ok_and(|now| now.verdict == Verdict::Pending)).then_some(())) => {}
                () = sleep_until(Some(approval.expires)) => {}
            }
        }
    }

    fn join_or_file(&'static self, asker: TerminalId, request: &str) -> Result<Approval> {
        let (outermost, client, mut within) = match self.store.client(asker)? {
            Some(client) => (asker, Some(client), Vec::new()),
            None => {
                let entry = self.entry(asker)?;
                let private = &entry.record().private;
                let client = private.client.map(|id| self.store.client(id)).transpose()?.flatten();
                (entry.lineage()[0], client, private.masters())
            }
        };
        within.push(asker);
        let mut open = self.open_approvals()?;
        open.retain(|approval| approval.within.contains(&outermost));
        if let Some(same) = open.iter().find(|approval| approval.asker == asker && approval.request == request) {
            return Ok(same.clone());
        } else if open.len() >= MOST_OPEN {
            return Err(Error::limit(format!("{outermost} has {MOST_OPEN} requests waiting already")));
        } else if self.loaded(asker).is_some() && self.store.count_approvals(outermost)? >= MOST_IN_ALL {
            return Err(Error::limit(format!("{outermost} has asked {MOST_IN_ALL} times already")));
        }
        let (id, asked, request) = (self.store.next_approval()?, Time::now(), request.into());
        let (expires, verdict) = (asked.after(self.settings.get().approvals.timeout), Verdict::Pending);
        let (decided, decider, used) = Default::default();
        let client = client.map(|client| client.name);
        self.record_approval(Approval {
            id,
            asker,
            within,
            client,
            request,
            verdict,
            asked,
            expires,
            decided,
            decider,
            used,
        })
    }

    /// Those that are pending, or approved and not yet used. Any whose time or asker is gone is closed first.
    pub fn open_approvals(&'static self) -> Result<Vec<Approval>> {
        let (mut open, now) = (self.store.open_approvals()?, Time::now());
        let is_there = |asker| match self.loaded(asker) {
            Some(asker) => asker.record().is_unfinished(),
            None => {
                self.store.client(asker).is_ok_and(|client| client.as_ref().is_some_and(crate::clients::is_current))
            }
        };
        for stale in open.extract_if(.., |approval| approval.expires <= now || !is_there(approval.asker)) {
            if stale.verdict == Verdict::Pending {
                let decided = Some(stale.expires.min(now));
                self.record_approval(Approval { verdict: Verdict::Expired, decided, ..stale })?;
            } else {
                self.store.close_approval(&stale.id)?;
            }
        }
        Ok(open)
    }

    /// With an `asker`, only its own requests are there.
    pub fn approval(&self, id: &str, asker: Option<TerminalId>) -> Result<Approval> {
        let found = self.store.approval(id)?.filter(|approval| asker.is_none_or(|asker| approval.asker == asker));
        found.ok_or_else(|| {
            let id = Inert::line(&id[..id.floor_char_boundary(200)]);
            Error::not_found(format!("there is no approval `{id}`")).hint("`errand inbox` lists them")
        })
    }

    pub fn decide(&'static self, id: &str, approve: bool, decider: String) -> Result<Approval> {
        self.open_approvals()?;
        let (approval, now) = (self.approval(id, None)?, Time::now());
        if approval.verdict != Verdict::Pending {
            return Err(Error::conflict(format!("{} is already {}", approval.id, approval.verdict)));
        }
        let verdict = if approve { Verdict::Approved } else { Verdict::Denied };
        let expires = if approve { approval.expires.max(now.after(TIME_TO_USE)) } else { approval.expires };
        self.record_approval(Approval { verdict, expires, decided: Some(now), decider: Some(decider), ..approval })
    }

    fn record_approval(&self, approval: Approval) -> Result<Approval> {
        let happened = Happened::Approval { approval: approval.id.clone(), verdict: approval.verdict };
        self.store.atomically(|| {
            self.store.save_approval(&approval).and_then(|()| self.store.log(approval.asker, happened))
        })?;
        self.changed.notify_waiters();
        Ok(approval)
    }
}
