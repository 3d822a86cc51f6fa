//! A terminal's screen while a server holds it.
//!
//! The journal is the truth. A screen is built from it when needed and dropped when idle, so waking a quiet terminal
//! and recovering from a crash are the same code.

mod draft;
mod input;
mod masking;
mod output;
mod statuses;
mod viewer;
mod watch;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::{Rc, Weak};
use std::time::Duration;
use std::{fs, io};

use errand_api::{Context, Error, Foreground, Markup, Result, Size, Status};
use errand_keeper::{Journal, Pty};
use errand_terminal::Screen;
use tokio::sync::Notify;
pub use watch::Watch;

use crate::Server;
use crate::entry::Entry;
use crate::link::key;

/// A screen that nothing has used for this long leaves memory.
const IDLE: Duration = Duration::from_millis(500);
/// Waking replays at most this much output. Below it, a checkpoint would cost more than it saves.
const PARKED_BACKLOG: u64 = 32 << 10;
const PARKED_REPLAY: Duration = Duration::from_millis(5);

#[derive(Default)]
pub struct Console {
    pty: Option<Pty>,
    awake: Option<Box<Awake>>,
    /// Input that the PTY had no room for.
    queue: VecDeque<u8>,
    viewers: Vec<Rc<viewer::Viewer>>,
    watches: Vec<Weak<Watch>>,
    draft: draft::Draft,
    masking: masking::Masking,
    pace: statuses::Pace,
    /// Bytes printed since the program or this server started.
    printed: u64,
}

struct Awake {
    screen: Screen,
    /// `None` while it cannot be written. The screen then stays in memory until a checkpoint succeeds.
    journal: Option<Journal>,
    /// About how long the output since the checkpoint would take to replay.
    replay: Duration,
    published: Option<u64>,
    used: bool,
    listed: bool,
}

impl Console {
    pub fn foreground(&self) -> Option<Foreground> {
        errand_keeper::foreground(self.pty.as_ref()?.foreground_group()?)
    }

    pub fn viewers(&self) -> usize {
        self.viewers.len()
    }
}

/// The screens that are in memory and have no viewer.
#[derive(Default)]
pub struct Parking {
    awake: RefCell<Vec<Rc<Entry>>>,
    woken: Notify,
}

impl Server {
    pub async fn park_idle_screens(&self) {
        loop {
            self.parking.woken.notified().await;
            while !self.parking.awake.borrow().is_empty() {
                tokio::time::sleep(IDLE).await;
                let mut awake = self.parking.awake.take();
                let before = awake.len();
                awake.retain(|entry| !entry.park());
                if awake.len() < before {
                    errand_keeper::release_memory();
                }
                self.parking.awake.borrow_mut().append(&mut awake);
            }
        }
    }
}

impl Entry {
    /// Makes the PTY for a new program. An earlier program's screen stays.
    pub fn open_console(self: &Rc<Self>) -> Result<Pty> {
        let size = self.size()?;
        let journal = self.server.journal(self.id);
        if !journal.exists() {
            let blank = Screen::new(size, self.server.settings.get().terminals.history);
            Journal::create(&journal, &blank.save()).context("cannot write the terminal's journal")?;
        }
        let pty = Pty::open(size).context("cannot open a terminal")?;
        self.server.link.hold(&key(self.id, "pty"), String::new(), vec![Rc::clone(&pty.master), Rc::clone(&pty.slave)]);
        let console = &mut *self.console.borrow_mut();
        (console.pty, console.printed, console.draft) = (Some(pty.clone()), 0, Default::default());
        console.masking = Default::default();
        Ok(pty)
    }

    /// Takes the PTY that the keeper held through a server's death.
    pub fn reclaim_console(&self) {
        if let Ok([master, slave]) = <[_; 2]>::try_from(self.server.link.fds(&key(self.id, "pty"))) {
            self.console.borrow_mut().pty = Some(Pty { master, slave });
            self.reclaim_draft();
        }
    }

    /// After a server's death, the journal may hold a status that the record does not.
    pub fn catch_up(self: &Rc<Self>) {
        self.publish();
        // A thousand screens need not be in memory at once.
        self.console.borrow_mut().awake.take_if(|awake| awake.journal.is_some());
    }

    /// Hangs up, once the program has ended.
    pub fn close_console(self: &Rc<Self>) {
        self.release_held();
        if self.record().terminal.status != Status::Unknown || !self.record().terminal.reports.is_empty() {
            self.alter(Screen::exited);
        }
        let console = &mut *self.console.borrow_mut();
        (console.pty, console.queue) = (None, VecDeque::new());
        ["pty", "draft"].iter().for_each(|part| self.server.link.release(&key(self.id, part)));
    }

    pub fn size(&self) -> Result<Size> {
        let screenless = || Error::conflict(format!("{} was started by `exec`, and has no screen", self.id));
        self.record().terminal.size.ok_or_else(screenless)
    }

    pub fn with_screen<T>(self: &Rc<Self>, look: impl FnOnce(&Screen) -> T) -> T {
        look(&self.wake(&mut self.console.borrow_mut().awake).screen)
    }

    pub fn screen_text(self: &Rc<Self>) -> String {
        self.with_screen(|screen| screen.read(0, Markup::Text).lines.join("\n"))
    }

    /// Changes the screen other than by output. The journal cannot replay that, so a checkpoint follows.
    pub fn alter<T>(self: &Rc<Self>, change: impl FnOnce(&mut Screen) -> T) -> T {
        let result = {
            let console = &mut *self.console.borrow_mut();
            let awake = self.wake(&mut console.awake);
            let result = change(&mut awake.screen);
            self.checkpoint(awake);
            result
        };
        self.publish();
        result
    }

    pub fn resize(self: &Rc<Self>, size: Size) -> Result<()> {
        if self.size()? == size {
            return Ok(());
        }
        // What was printed for the old size is laid out at the old size.
        self.drain();
        self.alter(|screen| screen.resize(size));
        if let Some(pty) = &self.console.borrow().pty {
            pty.resize(size).context("cannot resize the terminal")?;
        }
        self.update(None, |record| record.terminal.size = Some(size))
    }

    fn wake<'a>(self: &Rc<Self>, slot: &'a mut Option<Box<Awake>>) -> &'a mut Awake {
        let awake = slot.get_or_insert_with(|| Box::new(self.replay()));
        awake.used = true;
        if !std::mem::replace(&mut awake.listed, true) {
            self.server.parking.awake.borrow_mut().push(Rc::clone(self));
            self.server.parking.woken.notify_one();
        }
        awake
    }

    fn replay(&self) -> Awake {
        let path = self.server.journal(self.id);
        let opened = Journal::open(&path, |checkpoint, output| {
            let mut screen = Screen::restore(checkpoint).map_err(io::Error::other)?;
            // Its queries were answered, and its changes of status told, when it was first read.
            screen.feed(output, &mut Vec::new());
            screen.take_transitions();
            io::Result::Ok(screen)
        });
        let (screen, journal) = match opened.and_then(|(journal, screen)| Ok((screen?, journal))) {
            Ok((screen, journal)) => (screen, Some(journal)),
            Err(cause) => {
                let mut screen =
                    Screen::new(self.size().unwrap_or_default(), self.server.settings.get().terminals.history);
                if cause.kind() != io::ErrorKind::NotFound || self.record().terminal.pid.is_some() {
                    let _ = fs::rename(&path, path.with_extension("damaged"));
                    screen.feed(format!("[errand: earlier output is lost: {cause}]\r\n").as_bytes(), &mut Vec::new());
                }
                (screen, None)
            }
        };
        Awake { screen, journal, replay: Duration::ZERO, published: None, used: true, listed: false }
    }

    fn checkpoint(&self, awake: &mut Awake) {
        if self.is_removed() {
            return;
        }
        awake.replay = Duration::ZERO;
        let new = Journal::create(&self.server.journal(self.id), &awake.screen.save()).ok();
        if let Some(old) = std::mem::replace(&mut awake.journal, new).filter(|old| old.backlog() > PARKED_BACKLOG) {
            // Closing it frees its pages, which takes long enough to delay another terminal's echo.
            tokio::task::spawn_blocking(|| drop(old));
        }
    }

    /// Returns whether the terminal needs no further look until it is used again.
    fn park(&self) -> bool {
        let console = &mut *self.console.borrow_mut();
        let Some(awake) = &mut console.awake else { return true };
        let used = std::mem::take(&mut awake.used);
        if awake
            .journal
            .as_ref()
            .is_none_or(|journal| !used && (journal.backlog() > PARKED_BACKLOG || awake.replay > PARKED_REPLAY))
        {
            self.checkpoint(awake);
        }
        if (used || awake.journal.is_none()) && !self.is_removed() {
            return false;
        }
        awake.listed = false;
        if console.viewers.is_empty() {
            console.awake = None;
        }
        true
    }
}
