//! The server's end of the link to the keeper, with a copy of all that the keeper holds, for when it dies.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Child;
use std::rc::Rc;
use std::time::Duration;

use errand_api::{Context, Error, Inert, Result, TerminalId};
use errand_keeper::{Channel, Daemon, News, Order, PROTOCOL, Program, Role};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio::io::Interest;
use tokio::sync::{SetOnce, oneshot};

pub type Fds = Vec<Rc<OwnedFd>>;

/// Names one thing that is held for a terminal.
pub fn key(id: TerminalId, part: &str) -> String {
    format!("{id}/{part}")
}

#[derive(Default)]
struct Held {
    note: String,
    fds: Fds,
    pid: Option<i32>,
    exit: Rc<SetOnce<Option<i32>>>,
}

enum Spawning {
    Started(i32),
    Refused(Option<i32>, String),
    KeeperDied,
}

pub struct Link {
    daemon: RefCell<Daemon>,
    channel: RefCell<Channel>,
    held: RefCell<BTreeMap<String, Held>>,
    spawning: RefCell<BTreeMap<String, oneshot::Sender<Spawning>>>,
    pub keeper: Cell<i32>,
    /// A program that started now would be lost with the keeper.
    pub stopping: Cell<bool>,
}

impl Link {
    /// Blocks until the keeper has told all that it holds.
    pub fn open(daemon: Daemon, mut channel: Channel) -> Result<Self> {
        let mut held = BTreeMap::new();
        let keeper = loop {
            match channel.receive() {
                Ok((News::Holding { key, note, pid }, fds)) => {
                    held.insert(key, Held { note, fds: shared(fds), pid, ..Held::default() });
                }
                Ok((News::Ready { protocol: PROTOCOL, pid }, _)) => break pid,
                Ok(_) => return Err(Error::failed("the keeper speaks a newer protocol than this errand")),
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                    let _ = poll(&mut [PollFd::new(&channel, PollFlags::IN)], None);
                }
                Err(cause) => return Err(cause).context("cannot hear from the keeper"),
            }
        };
        let (spawning, stopping) = Default::default();
        let (daemon, channel, held) = (daemon.into(), channel.into(), held.into());
        Ok(Self { daemon, channel, held, spawning, keeper: keeper.into(), stopping })
    }

    pub fn order(&self, order: &Order, fds: &[Rc<OwnedFd>]) {
        let fds: Vec<BorrowedFd<'_>> = fds.iter().map(AsFd::as_fd).collect();
        // If the keeper is dead, the next read says so.
        let _ = self.channel.borrow().send(order, &fds);
    }

    pub fn hold(&self, key: &str, note: String, fds: Fds) {
        self.order(&Order::Hold { key: key.into(), note: note.clone(), pid: None }, &fds);
        self.held.borrow_mut().insert(key.into(), Held { note, fds, ..Held::default() });
    }

    pub fn release(&self, key: &str) {
        if self.held.borrow_mut().remove(key).is_some() {
            self.order(&Order::Release { key: key.into() }, &[]);
        }
    }

    /// Releases what is held for each terminal that is not `wanted`.
    pub fn release_all_but(&self, wanted: impl Fn(TerminalId) -> bool) {
        let unwanted =
            |key: &&String| key.split_once('/').and_then(|(id, _)| id.parse().ok()).is_some_and(|id| !wanted(id));
        let keys: Vec<String> = self.held.borrow().keys().filter(unwanted).cloned().collect();
        keys.iter().for_each(|key| self.release(key));
    }

    pub fn fds(&self, key: &str) -> Fds {
        self.held.borrow().get(key).map(|held| held.fds.clone()).unwrap_or_default()
    }

    pub fn note(&self, key: &str) -> Option<String> {
        self.held.borrow().get(key).map(|held| held.note.clone())
    }

    pub fn pid(&self, key: &str) -> Option<i32> {
        self.held.borrow().get(key)?.pid
    }

    /// The id of a program that has not ended, which is therefore still its own.
    pub fn live_pid(&self, key: &str) -> Option<i32> {
        self.held.borrow().get(key).filter(|held| !held.exit.initialized())?.pid
    }

    pub fn holds_programs(&self) -> bool {
        self.held.borrow().values().any(|held| held.pid.is_some())
    }

    pub fn use_binary(&self, path: PathBuf) {
        self.daemon.borrow_mut().binary.clone_from(&path);
        self.order(&Order::Binary { path }, &[]);
    }

    /// Has the keeper start a program, and hold it under `key`.
    pub async fn spawn(&self, key: &str, program: Program, fds: &[Rc<OwnedFd>]) -> Result<i32> {
        if self.stopping.get() {
            return Err(Error::conflict("the server is stopping").hint("nothing was started; try again"));
        }
        loop {
            let (tell, told) = oneshot::channel();
            let (witness, theirs) = UnixStream::pair().context("cannot start a program")?;
            self.spawning.borrow_mut().insert(key.into(), tell);
            self.order(
                &Order::Spawn { key: key.into(), program: program.clone() },
                &[fds, &[Rc::new(theirs.into())]].concat(),
            );
            match told.await {
                Ok(Spawning::Started(pid)) => return Ok(pid),
                Ok(Spawning::Refused(errno, cause)) => return Err(refusal(&program, errno, &cause)),
                // A new process has the link open until its program runs, so by now it has spoken or never will.
                Ok(Spawning::KeeperDied) => {
                    if let Ok((spawned @ News::Spawned { pid, .. }, process)) = Channel::new(witness).receive() {
                        self.take_in(spawned, process);
                        self.order(
                            &Order::Hold { key: key.into(), note: String::new(), pid: Some(pid) },
                            &self.fds(key),
                        );
                        return Ok(pid);
                    }
                }
                Err(_) => return Err(Error::failed("lost the keeper while it started the program").hint("try again")),
            }
        }
    }

    /// Waits for a program's exit status.
    pub async fn exit(&self, key: &str) -> Option<i32> {
        let exit = Rc::clone(&self.held.borrow().get(key)?.exit);
        *exit.wait().await
    }

    /// Takes in the keeper's news for ever, and starts a new keeper when one dies.
    pub async fn listen(&self) {
        let mut child: Option<Child> = None;
        loop {
            let Err(cause) = self.hear().await;
            tracing::warn!("lost the keeper: {cause}");
            if let Some(mut child) = child.take() {
                let _ = child.kill().and_then(|()| child.wait());
            }
            let died = matches!(cause.kind(), io::ErrorKind::ConnectionReset | io::ErrorKind::UnexpectedEof);
            let spawning = self.spawning.take();
            match self.revive() {
                Ok(keeper) => child = Some(keeper),
                Err(cause) => {
                    tracing::error!("cannot start a keeper: {cause}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
            for tell in spawning.into_values().filter(|_| died) {
                let _ = tell.send(Spawning::KeeperDied);
            }
        }
    }

    async fn hear(&self) -> io::Result<std::convert::Infallible> {
        let socket = self.channel.borrow().as_fd().try_clone_to_owned()?;
        let socket = crate::register(socket, Interest::READABLE)?;
        loop {
            // Starting up may have left news in the channel's buffer, so look before waiting.
            let received = self.channel.borrow_mut().receive();
            match received {
                Ok((news, fds)) => self.take_in(news, fds),
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => socket.readable().await?.clear_ready(),
                Err(cause) => return Err(cause),
            }
        }
    }

    fn take_in(&self, news: News, fds: Vec<OwnedFd>) {
        let tell = |key: &str, outcome| drop(self.spawning.borrow_mut().remove(key).map(|tell| tell.send(outcome)));
        match news {
            News::Spawned { key, pid } => {
                tell(&key, Spawning::Started(pid));
                self.held.borrow_mut().insert(key, Held { fds: shared(fds), pid: Some(pid), ..Held::default() });
            }
            News::Refused { key, errno, cause } => tell(&key, Spawning::Refused(errno, cause)),
            News::Exited { key, exit } => drop(self.held.borrow().get(&key).map(|held| held.exit.set(exit))),
            News::Holding { .. } | News::Ready { .. } => {}
        }
    }

    fn revive(&self) -> io::Result<Child> {
        let (keeper, channel) = self.daemon.borrow().spawn(Role::Keeper)?;
        self.channel.replace(channel);
        self.keeper.set(keeper.id().cast_signed());
        for (key, held) in self.held.borrow().iter() {
            self.order(&Order::Hold { key: key.clone(), note: held.note.clone(), pid: held.pid }, &held.fds);
        }
        Ok(keeper)
    }
}

pub fn shared(fds: Vec<OwnedFd>) -> Fds {
    fds.into_iter().map(Rc::new).collect()
}

fn refusal(program: &Program, errno: Option<i32>, cause: &str) -> Error {
    let name = Inert::line(program.argv.first().map_or("", String::as_str));
    match errno.map(Errno::from_raw_os_error) {
        Some(Errno::NOENT) => Error::not_found(format!("`{name}` was not found")).hint("check its name, and PATH"),
        _ => Error::failed(format!("cannot start `{name}`: {cause}")),
    }
}
