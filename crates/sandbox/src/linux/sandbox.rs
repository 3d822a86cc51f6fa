//! A running sandbox: a note and some descriptors, which another process can hold and give back.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use errand_api::{Context, Error, Limit, LimitHit, Published, Result};
use rustix::net::RecvFlags;
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::cgroup::Cgroup;
use super::overlays::Overlays;
use super::watchdog::{Bounds, Meter};
use super::wire::{self, Ended, Order};
use crate::Egress;
use crate::listener::accept;

const VERSION: u32 = 1;
const TICK: Duration = Duration::from_millis(250);

/// When every copy of its descriptors is closed, everything inside dies (P6).
#[derive(Debug)]
pub struct Sandbox(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    note: Note,
    lifeline: OwnedFd,
    stage: OwnedFd,
    proc: OwnedFd,
    temp: OwnedFd,
    shm: OwnedFd,
    /// The proxy's, if any, then one for each published port.
    listeners: Vec<OwnedFd>,
    hit: OnceLock<LimitHit>,
    /// Not saved: whoever closes them last may have to wait for the disk.
    _overlays: Overlays,
}

#[derive(Debug, Serialize, Deserialize)]
struct Note {
    version: u32,
    bounds: Bounds,
    cgroup: Option<Cgroup>,
    published: Vec<Published>,
}

impl Sandbox {
    pub(super) fn new(
        lifeline: OwnedFd,
        from_stage: Vec<OwnedFd>,
        overlays: Overlays,
        bounds: Bounds,
        cgroup: Option<Cgroup>,
        published: Vec<(Published, OwnedFd)>,
    ) -> Result<Self> {
        let (published, listeners): (_, Vec<_>) = published.into_iter().unzip();
        let fds = [lifeline].into_iter().chain(from_stage).chain(listeners).collect();
        Self::assemble(Note { version: VERSION, bounds, cgroup, published }, fds, overlays)
    }

    fn assemble(note: Note, mut fds: Vec<OwnedFd>, _overlays: Overlays) -> Result<Self> {
        let listeners = fds.split_off(fds.len().min(5));
        let complete = matches!(listeners.len().checked_sub(note.published.len()), Some(0 | 1));
        let (Ok([lifeline, stage, proc, temp, shm]), true) = (<[_; 5]>::try_from(fds), complete) else {
            return Err(Error::failed("some of the sandbox's descriptors are missing").hint("raise `ulimit -n`"));
        };
        Ok(Self(Arc::new(Parts { note, lifeline, stage, proc, temp, shm, listeners, hit: OnceLock::new(), _overlays })))
    }

    pub fn save(&self) -> (String, Vec<BorrowedFd<'_>>) {
        let Parts { note, lifeline, stage, proc, temp, shm, listeners, .. } = &*self.0;
        let fds = [lifeline, stage, proc, temp, shm].into_iter().chain(listeners).map(AsFd::as_fd).collect();
        (serde_json::to_string(note).unwrap_or_default(), fds)
    }

    pub fn restore(note: &str, fds: Vec<OwnedFd>) -> Result<Self> {
        match serde_json::from_str(note).context("cannot read the note of a running sandbox")? {
            note @ Note { version: VERSION, .. } => Self::assemble(note, fds, Overlays::default()),
            _ => Err(Error::failed("this sandbox was started by a newer errand").hint("run that version")),
        }
    }

    pub fn published(&self) -> Vec<Published> {
        self.0.note.published.clone()
    }

    /// Signals the program's process group, which is not the launch's.
    pub fn signal(&self, signal: i32) {
        // A sandbox that has ended needs no signal.
        let _ = wire::send(&self.0.lifeline, &Order::Signal(signal), &[]);
    }

    /// The signal that ended the program, for which the launch exits with 128 plus its number.
    pub fn signalled(&self) -> Option<i32> {
        self.0.ended()?.signal
    }

    /// Kills everything inside, and resolves when it is gone.
    pub async fn end(&self) {
        let _ = rustix::process::pidfd_send_signal(&self.0.stage, Signal::KILL);
        self.0.gone().await;
    }

    /// Serves the proxy, the routes and the published ports. It never resolves, and dropping it closes its connections.
    pub async fn serve(&self, egress: Arc<Egress>) {
        let (parts, mut loops) = (&self.0, JoinSet::new());
        let proxies = parts.listeners.len() - parts.note.published.len();
        for index in 0..parts.listeners.len() {
            let (parts, egress) = (parts.clone(), egress.clone());
            loops.spawn(async move {
                let listener = parts.listeners[index].as_fd();
                match index.checked_sub(proxies).map(|index| parts.note.published[index].port) {
                    None => accept(listener, |client| egress.clone().serve(client)).await,
                    Some(port) => accept(listener, |client| parts.clone().forward(client, port)).await,
                }
            });
        }
        std::future::pending().await
    }

    /// Resolves when a limit was hit and the sandbox has been ended for it. Otherwise it never does.
    pub async fn watch(&self) -> LimitHit {
        let mut meter = self.0.note.bounds.meter();
        while tokio::time::timeout(TICK, self.0.gone()).await.is_err() {
            let parts = self.0.clone();
            let Ok((limit, next)) = tokio::task::spawn_blocking(move || (parts.check(&mut meter), meter)).await else {
                continue;
            };
            meter = next;
            if let Some(limit) = limit {
                let hit = *self.0.hit.get_or_init(|| self.0.note.bounds.hit(limit));
                self.end().await;
                return hit;
            }
        }
        std::future::pending().await
    }

    /// Says, after the program's exit, whether a limit caused it, and removes the cgroup.
    pub fn finish(&self, exit_code: Option<i32>) -> Option<LimitHit> {
        let Parts { note: Note { bounds, cgroup, .. }, temp, hit, .. } = &*self.0;
        let cause = || {
            let left = self.0.ended().map_or(0, |ended| ended.tasks);
            (cgroup.as_ref().and_then(Cgroup::hit))
                .or((exit_code == Some(128 + libc::SIGXFSZ)).then_some(Limit::FileSize))
                .or((left > bounds.processes).then_some(Limit::Processes))
                .or_else(|| bounds.check_files(&mut bounds.meter(), temp.as_fd(), true))
        };
        if hit.get().is_none()
            && exit_code != Some(0)
            && let Some(limit) = cause()
        {
            hit.get_or_init(|| bounds.hit(limit));
        }
        cgroup.as_ref().map(Cgroup::remove);
        hit.get().copied()
    }
}

impl Parts {
    /// The packet stays where it is, for a server that starts later.
    fn ended(&self) -> Option<Ended> {
        wire::receive(&self.lifeline, RecvFlags::PEEK).ok().map(|(ended, _)| ended)
    }

    /// The kernel lets the first process of a namespace end only after all the others.
    async fn gone(&self) {
        match wire::register(self.stage.as_fd()) {
            Ok(stage) => drop(stage.readable().await),
            Err(_) => tokio::time::sleep(TICK * 4).await,
        }
    }

    fn check(&self, meter: &mut Meter) -> Option<Limit> {
        let Note { bounds, cgroup, .. } = &self.note;
        let processes = || bounds.check_processes(self.proc.as_fd(), self.shm.as_fd());
        cgroup
            .as_ref()
            .map_or_else(processes, Cgroup::hit)
            .or_else(|| bounds.check_files(meter, self.temp.as_fd(), false))
    }

    async fn forward(self: Arc<Self>, client: TcpStream, port: u16) {
        if let Ok(server) = self.dial(port).await {
            let _ = super::join(&client, &server).await;
        }
    }

    /// A socket belongs to the network in which it was made, so the stage makes them and they are connected here.
    async fn dial(&self, port: u16) -> io::Result<TcpStream> {
        let (reply, theirs) = wire::pair()?;
        while let Err(cause) = wire::send(&self.lifeline, &Order::Sockets, &[theirs.as_fd()]) {
            if cause.kind() != io::ErrorKind::WouldBlock {
                return Err(cause);
            }
            tokio::time::sleep(TICK).await;
        }
        drop(theirs);
        let ((), sockets) = wire::next(reply.as_fd()).await?;
        // A server that listens on `localhost` may have taken either address.
        for (socket, ip) in sockets.into_iter().zip([IpAddr::V4(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()]) {
            if let Ok(server) = TcpSocket::from_std_stream(socket.into()).connect((ip, port).into()).await {
                return Ok(server);
            }
        }
        Err(io::ErrorKind::ConnectionRefused.into())
    }
}
