//! A blocking client.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;

use crate::rpc::{self, Call, Reply};
use crate::unix::{self, Inbox};
use crate::{Context, Error, ErrorKind, Method, OpenStream, Result, Stream, StreamKind};

/// One connection, with one call at a time.
pub struct Client {
    socket: UnixStream,
    inbox: Inbox,
    calls: u64,
    unread: bool,
}

impl Client {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, inbox: Inbox::default(), calls: 0, unread: false }
    }

    pub fn socket(&self) -> &UnixStream {
        &self.socket
    }

    pub fn call<M: Method>(&mut self, params: &M) -> Result<M::Output> {
        self.begin(params, &[])?;
        self.finish::<M>()
    }

    /// Hands a descriptor to the server, as a stream for a later call.
    pub fn pass(&mut self, fd: BorrowedFd<'_>) -> Result<Stream> {
        self.begin(&OpenStream { kind: StreamKind::Passed }, &[fd])?;
        self.finish::<OpenStream>()
    }

    pub fn begin<M: Method>(&mut self, params: &M, fds: &[BorrowedFd<'_>]) -> Result<()> {
        self.calls += 1;
        let line = rpc::line(&Call::new(self.calls, M::NAME, params)).context("cannot encode the request")?;
        unix::send(&self.socket, &line, fds).map_err(|_| self.disconnected(true))
    }

    pub fn finish<M: Method>(&mut self) -> Result<M::Output> {
        match self.inbox.next(&self.socket) {
            Ok(Some(line)) => serde_json::from_slice::<Reply<M::Output>>(&line)
                .context("cannot read the server's reply")
                .map_err(|error| error.hint("if errand was updated, run `errand server restart`"))?
                .into_result(),
            Ok(None) => Err(self.disconnected(false)),
            Err(cause) => Err(self.disconnected(cause.kind() == io::ErrorKind::ConnectionReset)),
        }
    }

    /// After a lost connection: whether the server surely never read the last call, so that it did not run.
    /// The kernel resets a connection only when it is closed with bytes unread.
    pub fn was_unread(&self) -> bool {
        self.unread
    }

    fn disconnected(&mut self, unread: bool) -> Error {
        self.unread = unread;
        Error::new(ErrorKind::Disconnected, "the server went away before it replied")
            .hint("`errand ls` shows whether the request took effect")
    }
}
