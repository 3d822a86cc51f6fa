//! Waiting for one, any or all of several terminals.

use std::rc::Rc;
use std::time::Duration;

use errand_api::{
    Error, ErrorKind, Event, Happened, Phase, Result, Serve, Status, TerminalId, Time, Until, Wait, Waited,
    from_seconds,
};
use regex::RegexBuilder;

use crate::console::Watch;
use crate::entry::{Entry, no_such_terminal};
use crate::grant::Grant;
use crate::rpc::Peer;
use crate::{Server, sleep_until};

const MOST_TERMINALS: usize = 4096;
const STOPPED: [Status; 4] = [Status::Idle, Status::Blocked, Status::Done, Status::Error];

/// One terminal's part in a wait.
struct Awaited<'a> {
    entry: &'a Rc<Entry>,
    grant: Grant,
    has_begun: Box<dyn Fn(Status) -> bool + 'a>,
    watch: Option<Rc<Watch>>,
    /// Once it is decided, it stays so.
    verdict: Option<Result<()>>,
}

impl Awaited<'_> {
    fn judge(&self, until: &Until) -> Option<Result<()>> {
        let (entry, record) = (self.entry, self.entry.record());
        let has = |status: &Status| record.terminal.status == *status || (self.has_begun)(*status);
        let holds = match until {
            Until::Settled => is_settled(entry) || record.phase().is_none() && STOPPED.iter().any(has),
            Until::Exit => record.terminal.has_ended(),
            Until::Status(statuses) => statuses.iter().any(has),
            Until::Output(_) => self.watch.as_ref().is_some_and(|watch| watch.found().is_some()),
            Until::Changed(revision) => record.terminal.revision != *revision,
            Until::Children => match entry.server.store.children(entry.id) {
                Ok(children) => children
                    .into_iter()
                    .filter_map(|id| entry.server.loaded(id))
                    .all(|child| !self.grant.controls(&child.record()) || is_settled(&child)),
                Err(error) => return Some(Err(error)),
            },
        };
        let stuck =
            entry.trouble().filter(|_| record.phase().is_some() && matches!(until, Until::Settled | Until::Changed(_)));
        match until {
            _ if entry.is_removed() && !holds => Some(Err(no_such_terminal(&entry.id.to_string()))),
            _ if stuck.is_some() && !is_settled(entry) => stuck.map(Err),
            _ if holds => Some(Ok(())),
            Until::Status(_) | Until::Output(_) if record.terminal.has_ended() => {
                let what = if self.watch.is_some() { "printed that" } else { "had that status" };
                Some(Err(Error::failed(format!("{0} has ended, and never {what}", entry.id))
                    .hint(format!("see `errand read {}`", entry.id))))
            }
            _ => None,
        }
    }
}

fn is_settled(entry: &Entry) -> bool {
    let record = entry.record();
    match record.phase() {
        Some(phase) => matches!(phase, Phase::Resting | Phase::Blocked),
        None => record.terminal.has_ended() || STOPPED.contains(&record.terminal.status),
    }
}

impl Server {
    /// The statuses that began lately, as far back as a page of events goes, which is longer than a restart takes.
    fn statuses_within(&self, time: Duration) -> Result<Vec<(TerminalId, Status)>> {
        let (now, events) = (Time::now(), self.store.events(self.store.last_event()?.saturating_sub(1000))?);
        let status = |event: Event| match event.what {
            Happened::Status { status, .. } if now.since(event.time) <= time => Some((event.id, status)),
            _ => None,
        };
        Ok(events.into_iter().filter_map(status).collect())
    }
}

impl Serve<Wait> for Peer {
    async fn serve(&self, Wait { ids, until, any, timeout, resumed }: Wait) -> Result<Waited> {
        if !(1..=MOST_TERMINALS).contains(&ids.len()) {
            return Err(Error::invalid(format!("a wait takes from 1 to {MOST_TERMINALS} terminals")));
        }
        let deadline = timeout.map(from_seconds).transpose()?.map(|timeout| Time::now().after(timeout));
        let pattern = match &until {
            Until::Output(pattern) => {
                Some(RegexBuilder::new(pattern).multi_line(true).build().map_err(Error::invalid)?)
            }
            _ => None,
        };
        let entries = ids.iter().map(|id| self.server.find(id)).collect::<Result<Vec<_>>>()?;
        entries.iter().for_each(Entry::drain);
        let missed = resumed.map(|seconds| self.server.statuses_within(from_seconds(seconds)?)).transpose()?;
        let mut awaited = Vec::new();
        for entry in &entries {
            let (begun, missed) = (entry.statuses_from_now(), missed.as_deref().unwrap_or_default());
            let watch = pattern.clone().map(|pattern| entry.watch(pattern)).transpose()?;
            awaited.push(Awaited {
                entry,
                grant: self.grant,
                has_begun: Box::new(move |status| begun(status) || missed.contains(&(entry.id, status))),
                watch,
                verdict: None,
            });
        }
        let decided = self.server.until(|| {
            for one in awaited.iter_mut().filter(|one| one.verdict.is_none()) {
                one.verdict = one.judge(&until);
            }
            // One that can never be ready ends a wait for all, and one that is ready ends a wait for any.
            let decisive = awaited.iter().filter_map(|one| one.verdict.as_ref()).find(|verdict| verdict.is_ok() == any);
            decisive.or(awaited.iter().map(|one| one.verdict.as_ref()).reduce(Option::and)?).cloned()
        });
        tokio::select! {
            biased;
            decided = decided => decided?,
            () = sleep_until(deadline) => {
                return Err(Error::new(ErrorKind::TimedOut, "the wait timed out, and the work goes on").hint("wait again, or look with `errand read`"));
            }
        }
        awaited.retain(|one| one.verdict == Some(Ok(())));
        let matched = awaited.iter().find_map(|one| Some(one.watch.as_ref()?.found()?.into()));
        Ok(Waited { terminals: awaited.iter().map(|one| one.entry.describe()).collect(), matched })
    }
}
