//! The keeper's loop: hold what the server hands over, start its programs, and bring it back when it dies.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::Duration;

use errand_api::{Context, Result};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Rlimit, Signal};

use crate::{Channel, Daemon, LISTENER, News, Order, PROTOCOL, Role, linux};

struct Held {
    note: String,
    fds: Vec<OwnedFd>,
    pid: Option<i32>,
    /// Whether this server has been told of its exit. It stays a zombie until it is released, which keeps its status.
    told: bool,
}

impl Held {
    fn fds(&self) -> Vec<BorrowedFd<'_>> {
        self.fds.iter().map(AsFd::as_fd).collect()
    }
}

struct Keeper {
    daemon: Daemon,
    link: Channel,
    server: Option<Child>,
    held: BTreeMap<String, Held>,
    /// Released programs that are still to be reaped.
    dying: Vec<OwnedFd>,
    /// The server may block while it writes to us, so we never block while we write to it.
    outbox: VecDeque<News>,
    /// The limit that programs get, where the keeper's own is raised.
    files: Rlimit,
    stopping: bool,
}

/// Runs the keeper until the server says to stop.
pub fn keep() -> Result<()> {
    let (daemon, link) = Daemon::inherited()?;
    let (held, dying, outbox) = Default::default();
    let files = linux::raise_file_limit();
    let mut keeper = Keeper { daemon, link, server: None, held, dying, outbox, files, stopping: false };
    let mut failures = 0;
    loop {
        let _link_ended = keeper.serve();
        let ending = keeper.server.take().and_then(|mut server| {
            let _ = server.kill();
            server.wait().ok()
        });
        if keeper.stopping || !keeper.held.contains_key(LISTENER) || !keeper.daemon.home.state().exists() {
            return Ok(());
        }
        let crashed = ending.is_some_and(|end| !end.success() && end.signal() != Some(Signal::KILL.as_raw()));
        failures = if crashed { (failures + 1).min(8) } else { 0 };
        std::thread::sleep(Duration::from_millis(20) * ((1 << failures) - 1));
        if let Err(error) = keeper.revive().context("cannot start the server") {
            eprintln!("keeper: {error}");
            std::thread::sleep(Duration::from_secs(1));
        }
    }
}

impl Keeper {
    fn revive(&mut self) -> io::Result<()> {
        let (server, link) = self.daemon.spawn(Role::Server)?;
        (self.server, self.link) = (Some(server), link);
        self.outbox.clear();
        for (key, held) in &mut self.held {
            held.told = false;
            self.link.send(&News::Holding { key: key.clone(), note: held.note.clone(), pid: held.pid }, &held.fds())?;
        }
        self.link.send(&News::Ready { protocol: PROTOCOL, pid: std::process::id().cast_signed() }, &[])
    }

    /// Returns when the link ends, after every order that was sent on it.
    fn serve(&mut self) -> io::Result<()> {
        loop {
            let writable = self.wait()?;
            loop {
                match self.link.receive() {
                    Ok((order, fds)) => self.obey(order, fds),
                    Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => break,
                    Err(cause) => return Err(cause),
                }
            }
            if let Some(news) = self.outbox.pop_front_if(|_| writable) {
                let process = match &news {
                    News::Spawned { key, .. } => self.held.get(key).map(Held::fds),
                    _ => None,
                };
                // If the server is dead, the next read says so.
                let _ = self.link.send(&news, &process.unwrap_or_default());
            }
        }
    }

    /// Sleeps until there is something to do, notes exits, and says whether the link has room.
    fn wait(&mut self) -> io::Result<bool> {
        let room = if self.outbox.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
        let mut watched: Vec<_> = self.held.iter_mut().filter(|(_, held)| held.pid.is_some() && !held.told).collect();
        let processes = watched.iter().map(|(_, held)| &held.fds[0]).chain(&self.dying);
        let mut polled: Vec<_> = processes.map(|process| PollFd::new(process, PollFlags::IN)).collect();
        polled.push(PollFd::new(&self.link, PollFlags::IN | room));
        retry_on_intr(|| poll(&mut polled, None))?;
        let events: Vec<PollFlags> = polled.iter().map(PollFd::revents).collect();

        for ((key, held), _) in watched.iter_mut().zip(&events).filter(|(_, events)| !events.is_empty()) {
            held.told = true;
            let exit = held.pid.and_then(|pid| linux::exit_status(held.fds[0].as_fd(), pid));
            self.outbox.push_back(News::Exited { key: key.to_string(), exit });
        }
        self.dying.retain(|process| !linux::reap(process.as_fd()));
        Ok(events.last().is_some_and(|events| events.contains(PollFlags::OUT)))
    }

    fn obey(&mut self, order: Order, fds: Vec<OwnedFd>) {
        match order {
            Order::Hold { key, note, pid } => {
                let pid = pid.filter(|_| !fds.is_empty());
                self.held.insert(key, Held { note, fds, pid, told: false });
            }
            Order::Spawn { key, program } => {
                self.outbox.push_back(match linux::spawn(&key, &program, fds, self.files) {
                    Ok((pid, process)) => {
                        let held = Held { note: String::new(), fds: vec![process], pid: Some(pid), told: false };
                        self.held.insert(key.clone(), held);
                        News::Spawned { key, pid }
                    }
                    Err(cause) => News::Refused { key, errno: cause.raw_os_error(), cause: cause.to_string() },
                })
            }
            Order::Release { key } => {
                self.dying.extend(
                    self.held.remove(&key).filter(|held| held.pid.is_some()).into_iter().flat_map(|held| held.fds),
                );
            }
            Order::Binary { path } => self.daemon.binary = path,
            Order::Stop => self.stopping = true,
        }
    }
}
