//! What the server and the keeper say to each other: lines of JSON, with descriptors.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use errand_api::unix::{self, Inbox};
use errand_api::{Env, rpc};
use rustix::net::RecvFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Mark;

/// A keeper outlives many servers, so a server speaks every version that was released.
pub const PROTOCOL: u32 = 1;

/// The key under which the session's socket and lock are held.
pub const LISTENER: &str = "listener";

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Holds a note and the descriptors. With `pid`, the one descriptor is that process, and its exit is told.
    Hold {
        key: String,
        note: String,
        pid: Option<i32>,
    },
    /// Starts a program with the descriptors as its 0, 1, 2 and so on, and holds it.
    ///
    /// One more descriptor comes last, the witness. The new process says [`News::Spawned`] on it before the program
    /// runs, so whenever the keeper dies, the server knows whether it ran.
    Spawn {
        key: String,
        program: Program,
    },
    Release {
        key: String,
    },
    /// Names the program that the next server runs.
    Binary {
        path: PathBuf,
    },
    /// When this server has gone, the keeper goes too.
    Stop,
}

#[derive(Serialize, Deserialize)]
pub enum News {
    /// Tells a new server of one thing that is held.
    Holding {
        key: String,
        note: String,
        pid: Option<i32>,
    },
    /// All that is held has been told.
    Ready {
        protocol: u32,
        pid: i32,
    },
    /// Comes with the process's descriptor.
    Spawned {
        key: String,
        pid: i32,
    },
    Refused {
        key: String,
        errno: Option<i32>,
        cause: String,
    },
    /// Is told to every new server until the key is released.
    Exited {
        key: String,
        exit: Option<i32>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    pub argv: Vec<String>,
    pub env: Env,
    pub cwd: PathBuf,
    pub umask: Option<u32>,
    /// Whether descriptor 0 becomes its controlling terminal.
    pub controlling: bool,
    pub mark: Mark,
}

/// One end of the link.
pub struct Channel {
    socket: UnixStream,
    inbox: Inbox,
}

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, inbox: Inbox::default() }
    }

    pub fn send(&self, message: &impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        unix::send(&self.socket, &rpc::line(&(fds.len(), message))?, fds)
    }

    /// Reads what has arrived, without waiting. The other end's death is `UnexpectedEof`.
    pub fn receive<M: DeserializeOwned>(&mut self) -> io::Result<(M, Vec<OwnedFd>)> {
        loop {
            if let Some(line) = self.inbox.line() {
                let (count, message) = serde_json::from_slice(&line)?;
                return Ok((message, self.inbox.take_fds(count)?));
            }
            if !self.inbox.fill(&self.socket, RecvFlags::DONTWAIT)? {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
