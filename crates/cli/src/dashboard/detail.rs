//! Fetches what the pane shows of the chosen terminal: its live screen, its receipt or its diff.

use std::io::Read as _;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use std::{io, thread};

use errand_api::{
    Attach, Diff, Error, GetReceipt, Life, Markup, Phase, Read, Reading, Receipt, Result, Size, Terminal,
};

use super::Message;
use super::diff::Changes;
use crate::session::Session;

const HISTORY: usize = 300;
/// The rest after each frame of a live screen.
const PACE: Duration = Duration::from_millis(25);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Screen,
    Receipt,
    Diff,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Subject {
    pub id: String,
    pub tab: Tab,
    size: Option<Size>,
    /// With the size, all that makes it worth fetching again.
    stage: (Option<Life>, Option<(u32, Phase)>, u32),
}

impl Subject {
    /// `outages` counts the times that the server has come back.
    pub fn new(terminal: &Terminal, tab: Tab, outages: u32) -> Self {
        let (turn, is_live) = (terminal.task.as_ref().map(|task| (task.turn, task.phase)), tab == Tab::Screen);
        let stage = (is_live.then_some(terminal.life), turn, outages);
        Self { id: terminal.id.to_string(), tab, size: terminal.size.filter(|_| is_live), stage }
    }
}

pub enum Content {
    Screen(Reading),
    Receipt(Box<Receipt>),
    Diff(Changes),
}

enum Request {
    Want(Option<Subject>),
    Repainted,
    Refused(Subject, Error),
}

pub struct Details(Sender<Request>);

impl Details {
    pub fn want(&self, subject: Option<Subject>) {
        let _ = self.0.send(Request::Want(subject));
    }
}

/// One thread serves the latest wish, so a held arrow key piles up no work.
pub fn start(session: &Session, post: Sender<Message>) -> Details {
    let ((requests, inbox), mut session) = (mpsc::channel(), session.twin(false));
    let details = Details(requests.clone());
    thread::spawn(move || {
        let (mut wanted, mut observer, mut refusal) = (None::<Subject>, None, None);
        while let Ok(first) = inbox.recv() {
            let (mut is_new, mut is_stale) = (false, false);
            for request in std::iter::once(first).chain(inbox.try_iter()) {
                match request {
                    Request::Want(subject) => (wanted, observer, refusal, is_new) = (subject, None, None, true),
                    Request::Repainted => is_stale |= observer.is_some(),
                    Request::Refused(subject, error) if wanted.as_ref() == Some(&subject) => {
                        (refusal, is_stale) = (Some(error), true);
                    }
                    Request::Refused(..) => {}
                }
            }
            let Some(subject) = wanted.as_ref().filter(|_| is_new || is_stale) else { continue };
            if let (true, Some(size), Some(Life::Running)) = (is_new, subject.size, subject.stage.0) {
                observer = Observer::start(session.twin(false), subject.clone(), size, requests.clone()).ok();
            }
            let content = refusal.clone().map_or_else(|| fetch(&mut session, subject), Err);
            let _ = post.send(Message::Detail(subject.clone(), content));
            if !is_new {
                thread::sleep(PACE);
            }
        }
    });
    details
}

fn fetch(session: &mut Session, subject: &Subject) -> Result<Content> {
    let id = subject.id.clone();
    Ok(match subject.tab {
        Tab::Screen => Content::Screen(session.call(&Read { id, lines: HISTORY, markup: Markup::Ansi })?),
        Tab::Receipt => Content::Receipt(session.call(&GetReceipt { id, turn: None })?.into()),
        Tab::Diff => {
            Content::Diff(Changes::parse(&session.call(&Diff { id, turn: None, offset: 0, bytes: None })?.patch.0))
        }
    })
}

/// A viewer whose paint only says that the screen has changed. The screen is then read as lines, which fit any pane.
struct Observer(UnixStream);

impl Observer {
    fn start(mut session: Session, subject: Subject, size: Size, requests: Sender<Request>) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let (mut paint, repainted) = (ours.try_clone()?, requests.clone());
        thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(1..) = paint.read(&mut buffer) {
                let _ = repainted.send(Request::Repainted);
            }
        });
        thread::spawn(move || {
            let watched = session.connected(true, |client| {
                let stream = client.pass(theirs.as_fd())?;
                client.call(&Attach { id: subject.id.clone(), stream, size, observe: true, notice: None })
            });
            let _ =
                requests.send(watched.map_or_else(|error| Request::Refused(subject, error), |_| Request::Repainted));
        });
        Ok(Self(ours))
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}
