//! Keeps the board up to date. Events say which records have changed, and one thread fetches them, so they come in order.

use std::collections::{BTreeSet, HashSet};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use errand_api::{
    Approval, Error, ErrorKind, Get, Happened, List, ListAgents, ListApprovals, ReadEvents, Result, Terminal, Until,
    Wait,
};

use super::Message;
use super::board::is_busy;
use crate::session::Session;

/// How many of the newest terminals are listed even though they have ended.
const RECENT: usize = 200;
/// Past this many changed records, one list is quicker.
const MOST_FETCHED: usize = 200;
const MOST_FOLLOWED: usize = 32;
const PACE: Duration = Duration::from_millis(30);
/// No event tells that a stopped server is back.
const RETRY: Duration = Duration::from_millis(500);

pub enum News {
    /// With `whole`, these are all that there are.
    Changes {
        whole: bool,
        terminals: Vec<Terminal>,
        gone: Vec<String>,
        approvals: Option<Vec<Approval>>,
    },
    /// Those that are installed.
    Agents(Vec<String>),
    Offline(Error),
}

enum Stale {
    All,
    Terminal(String),
    Approvals,
    /// Its follower has stopped.
    Unfollowed(String),
    Offline(Error),
}

pub fn start(session: &Session, post: Sender<Message>) {
    let (stale, inbox) = mpsc::channel();
    let (mut listener, tell) = (session.twin(false), stale.clone());
    thread::spawn(move || {
        while let Err(error) = listen(&mut listener, &tell) {
            // That is the log having moved on without us, which a new list mends.
            if error.kind != ErrorKind::NotFound {
                let _ = tell.send(Stale::Offline(error));
            }
            thread::sleep(RETRY);
        }
    });
    let mut fetcher = Fetcher { session: session.twin(false), stale, followed: HashSet::new() };
    thread::spawn(move || {
        while let Ok(first) = inbox.recv() {
            let news = fetcher.fetch(std::iter::once(first).chain(inbox.try_iter())).unwrap_or_else(|error| {
                let again = fetcher.stale.clone();
                thread::spawn(move || {
                    thread::sleep(RETRY * 2);
                    again.send(Stale::All)
                });
                News::Offline(error)
            });
            let is_whole = matches!(news, News::Changes { whole: true, .. });
            let _ = post.send(Message::Feed(news));
            if is_whole && let Ok(offer) = fetcher.session.call(&ListAgents { env: fetcher.session.env.clone() }) {
                let installed = offer.agents.into_iter().filter(|agent| agent.installed);
                let _ = post.send(Message::Feed(News::Agents(installed.map(|agent| agent.name).collect())));
            }
        }
    });
}

/// The log is durable and the call is repeatable, so a restart of the server loses no event.
fn listen(session: &mut Session, stale: &Sender<Stale>) -> Result<()> {
    let mut since = session.call(&ReadEvents { since: None, wait: true })?.next;
    let mut found = vec![Stale::All];
    while found.drain(..).all(|one| stale.send(one).is_ok()) {
        let page = session.call(&ReadEvents { since: Some(since), wait: true })?;
        since = page.next;
        found.extend(page.events.into_iter().map(|event| match event.what {
            Happened::Approval { .. } => Stale::Approvals,
            _ => Stale::Terminal(event.id.to_string()),
        }));
    }
    Ok(())
}

struct Fetcher {
    session: Session,
    stale: Sender<Stale>,
    followed: HashSet<String>,
}

impl Fetcher {
    fn fetch(&mut self, batch: impl Iterator<Item = Stale>) -> Result<News> {
        let (mut whole, mut ids, mut asked, mut offline) = (false, BTreeSet::new(), false, None);
        for stale in batch {
            match stale {
                Stale::All => (whole, offline) = (true, None),
                Stale::Terminal(id) => _ = ids.insert(id),
                Stale::Approvals => asked = true,
                Stale::Unfollowed(id) => {
                    self.followed.remove(&id);
                    ids.insert(id);
                }
                Stale::Offline(error) => offline = Some(error),
            }
        }
        if let Some(error) = offline {
            return Ok(News::Offline(error));
        }
        whole |= ids.len() > MOST_FETCHED;
        let (mut terminals, mut gone) = (Vec::new(), Vec::new());
        if whole {
            terminals = self.session.call(&List { brief: true, ..List::default() })?;
            let recent = List { brief: true, all: true, limit: Some(RECENT), ..List::default() };
            terminals.extend(self.session.call(&recent)?);
            ids.clear();
        }
        for id in ids {
            match self.session.call(&Get { id: id.clone() }) {
                Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Denied) => gone.push(id),
                // What `exec` ran leaves nothing to look at.
                Ok(terminal) if terminal.size.is_none() && terminal.has_ended() => gone.push(id),
                found => terminals.push(found?),
            }
        }
        let approvals = (whole || asked).then(|| self.session.call(&ListApprovals::default())).transpose()?;
        terminals.iter().filter(|terminal| is_busy(terminal)).for_each(|terminal| self.follow(terminal));
        Ok(News::Changes { whole, terminals, gone, approvals })
    }

    /// The steps of a turn are too many for the log, so each busy task has a wait of its own.
    fn follow(&mut self, terminal: &Terminal) {
        let (id, mut revision) = (terminal.id.to_string(), terminal.revision);
        if self.followed.len() >= MOST_FOLLOWED || !self.followed.insert(id.clone()) {
            return;
        }
        let (mut session, stale) = (self.session.twin(false), self.stale.clone());
        thread::spawn(move || {
            loop {
                let until = Until::Changed(revision);
                let wait = Wait { ids: vec![id.clone()], until, any: false, timeout: None, resumed: None };
                match session.call(&wait).map(|mut waited| waited.terminals.pop()) {
                    Ok(Some(terminal)) if is_busy(&terminal) => revision = terminal.revision,
                    Ok(_) => break,
                    Err(_) => break thread::sleep(RETRY * 2),
                }
                let _ = stale.send(Stale::Terminal(id.clone()));
                thread::sleep(PACE);
            }
            stale.send(Stale::Unfollowed(id))
        });
    }
}
