//! Connections: requests in, the grant's check, replies out.

mod pipe;
mod streams;

use std::cell::RefCell;
use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::rc::Rc;
use std::time::Duration;

use errand_api::rpc::{self, Call, REQUEST_BYTES, Reply};
use errand_api::unix::Inbox;
use errand_api::{Assume, Context, Error, Method, Request, Result, TerminalId};
use errand_keeper::Mark;
pub use pipe::Pipe;
use rustix::net::{RecvFlags, Shutdown};
use rustix::process::Pid;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::io::Interest;
use tokio::sync::{Mutex, Semaphore, SetOnce};
use tokio::task::spawn_local;

use crate::Server;
use crate::clients::Client;
use crate::grant::{Allowance, Grant};
use crate::methods::Transfer;

/// The most calls under way on one connection.
const MOST_CALLS: usize = 256;
/// The most descriptors that wait on one connection for a call to claim them.
const MOST_PASSED: usize = 16;

/// One connection, and what its calls share.
pub struct Peer {
    pub server: &'static Server,
    pub grant: Grant,
    pub client: Option<Client>,
    allowance: Allowance,
    pid: Option<Pid>,
    socket: Pipe,
    inbox: RefCell<Inbox>,
    streams: RefCell<streams::Streams>,
    pub transfer: RefCell<Option<Transfer>>,
    /// The programs that it started with `exec`.
    pub execs: RefCell<Vec<TerminalId>>,
    writing: Mutex<()>,
    /// The caller will send nothing more, but may still wait for replies.
    pub finished: SetOnce<()>,
    /// Nobody is left to reply to.
    gone: SetOnce<()>,
}

impl Server {
    /// Serves each connection with `grant`.
    pub async fn accept(&'static self, listener: UnixListener, grant: Grant) -> Result<()> {
        let listener = (listener.set_nonblocking(true).and_then(|()| crate::register(listener, Interest::READABLE)))
            .context("cannot listen")?;
        let room = std::sync::Arc::new(Semaphore::new(grant.most_connections()));
        let allowance = Allowance::new(grant);
        loop {
            let permit = room.clone().acquire_owned().await;
            let accepted = listener.async_io(Interest::READABLE, UnixListener::accept).await;
            match accepted.and_then(|(socket, _)| Peer::new(self, socket, grant, allowance.clone())) {
                Ok(peer) => _ = spawn_local(async move { (Rc::new(peer).converse().await, permit) }),
                Err(cause) => {
                    tracing::warn!("cannot take a connection: {cause}");
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        }
    }
}

/// Counts a call that a planned restart waits for.
pub struct Busy(&'static Server);

impl Busy {
    pub fn new(server: &'static Server) -> Self {
        server.busy.update(|busy| busy + 1);
        Self(server)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.busy.update(|busy| busy - 1);
        self.0.changed.notify_waiters();
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.execs.take().into_iter().for_each(|id| _ = spawn_local(self.server.dispose_of_spent(id)));
    }
}

impl Peer {
    fn new(server: &'static Server, socket: UnixStream, grant: Grant, allowance: Allowance) -> io::Result<Self> {
        let pid = errand_keeper::caller(&socket)?;
        let (inbox, streams, transfer, execs, writing, finished, gone) = Default::default();
        Ok(Self {
            server,
            grant,
            client: None,
            allowance,
            pid,
            socket: Pipe::new(socket.into())?,
            inbox,
            streams,
            transfer,
            execs,
            writing,
            finished,
            gone,
        })
    }

    /// The terminal that the caller runs in.
    pub fn inside(&self) -> Option<TerminalId> {
        self.grant.holder().or_else(|| {
            let mark = Mark::of(self.pid?)?;
            self.server
                .entry(mark.terminal())
                .ok()
                .filter(|entry| entry.record().private.mark == mark)
                .map(|entry| entry.id)
        })
    }

    /// Runs `work` for as long as the caller is there.
    pub async fn while_here<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            done = work => done,
            _ = self.gone.wait() => Err(Error::failed("the caller left")),
        }
    }

    /// Never returns for the owner or a sandbox.
    async fn cut_off(&self) {
        match &self.client {
            Some(client) => client.cut_off().await,
            None => std::future::pending().await,
        }
    }

    /// Gives the connection a client's grant. Nothing that the owner's began may go on under it.
    fn narrow(self: &mut Rc<Self>, assume: Assume) -> Result<()> {
        let peer = Rc::get_mut(self).filter(|peer| peer.grant == Grant::Owner);
        let peer = peer.ok_or_else(|| Error::conflict("grant.assume must be a connection's first call"))?;
        let client = peer.server.admit_client(assume)?;
        peer.transfer.take();
        (peer.grant, peer.allowance, peer.client) = (Grant::Client(client.grant.id), client.allowance(), Some(client));
        Ok(())
    }

    async fn converse(mut self: Rc<Self>) {
        let _ = self.listen().await;
        let _ = self.finished.set(());
        let (server, gone) = (self.server, Pipe::hung_up(&self.socket));
        // A caller that has only closed its sending side still gets its replies.
        tokio::select! {
            _ = gone => (),
            () = self.cut_off() => rustix::net::shutdown(&self.socket, Shutdown::Both).unwrap_or_default(),
            () = server.until(|| (Rc::strong_count(&self) == 1).then_some(())) => (),
        };
        let _ = self.gone.set(());
    }

    async fn listen(self: &mut Rc<Self>) -> io::Result<()> {
        let (mut oversized, mut share) = (false, None);
        while self.fill().await? {
            while let Some(line) = { self.inbox.borrow_mut().line() } {
                if !std::mem::take(&mut oversized) && !line.trim_ascii().is_empty() {
                    self.take(&line).await?;
                }
                // Each call gets to run before the next is taken, and a caller that reads no replies gets no more.
                if self.inbox.borrow().pending() > 0 {
                    tokio::task::yield_now().await;
                }
                drop(self.writing.lock().await);
            }
            self.inbox.borrow_mut().fds.truncate(MOST_PASSED);
            let pending = self.inbox.borrow().pending();
            share = self.unless_hung_up(self.allowance.to_read(pending, share)).await?;
            if self.inbox.borrow().pending() > REQUEST_BYTES {
                self.inbox.borrow_mut().discard();
                if !std::mem::replace(&mut oversized, true) {
                    let error = Error::limit(format!("a request holds at most {} MiB", REQUEST_BYTES >> 20));
                    self.reply(Some(Value::Null), Err(error)).await?;
                }
            }
        }
        // The last request may lack its line feed.
        let rest = self.inbox.borrow_mut().rest();
        if oversized || rest.trim_ascii().is_empty() { Ok(()) } else { self.take(&rest).await }
    }

    async fn fill(&self) -> io::Result<bool> {
        tokio::select! {
            biased;
            () = self.cut_off() => Err(io::ErrorKind::PermissionDenied.into()),
            more = self.socket.reading(|socket| self.inbox.borrow_mut().fill(socket, RecvFlags::DONTWAIT)) => more,
        }
    }

    async fn unless_hung_up<T>(&self, wait: impl Future<Output = T>) -> io::Result<T> {
        tokio::select! {
            biased;
            ready = wait => Ok(ready),
            _ = Pipe::hung_up(&self.socket) => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    async fn take(self: &mut Rc<Self>, line: &[u8]) -> io::Result<()> {
        let call = match self.allowance.check_shape(line).and_then(|()| Call::parse(line)) {
            Ok(call) => call,
            Err(error) => return self.reply(Some(Value::Null), Err(error)).await,
        };
        if Rc::strong_count(self) > MOST_CALLS {
            let error = Error::limit(format!("a connection has at most {MOST_CALLS} calls under way"));
            return self.reply(call.id, Err(error)).await;
        }
        let narrows = call.method == Assume::NAME && self.grant.holder().is_none();
        let request =
            Request::parse(&call.method, call.params.map_or("{}", RawValue::get)).and_then(|request| match &request {
                Request::Assume(assume) if narrows => self.narrow(Assume::clone(assume)).map(|()| request),
                _ => Ok(request),
            });
        let request = match request {
            Ok(request) => request,
            // The calls behind it were not meant for the owner's grant.
            Err(error) if narrows => {
                return self.reply(call.id, Err(error)).await.and(Err(io::ErrorKind::Other.into()));
            }
            Err(error) => return self.reply(call.id, Err(error)).await,
        };
        let share = self.unless_hung_up(self.allowance.to_call(line.len(), &request)).await?;
        let lasting = request.is_repeatable() || matches!(request, Request::ReadStream(_) | Request::WriteStream(_));
        let (peer, id, busy) = (Rc::clone(self), call.id, (!lasting).then(|| Busy::new(self.server)));
        spawn_local(async move {
            let answer = peer.answer(request);
            let outcome = if lasting { peer.while_here(answer).await } else { answer.await };
            let _ = peer.reply(id, outcome).await;
            let (server, finished) = (peer.server, peer.finished.initialized());
            drop((peer, busy, share));
            if finished {
                server.changed.notify_waiters();
            }
        });
        Ok(())
    }

    async fn answer(&self, mut request: Request) -> Result<Box<RawValue>> {
        // What starts or lists terminals says that the settings are wrong. What is under way is not disturbed.
        if let Err(error) = self.server.settings.refresh()
            && matches!(
                request,
                Request::ServerStatus(_)
                    | Request::List(_)
                    | Request::Run(_)
                    | Request::Exec(_)
                    | Request::StartTask(_)
            )
        {
            return Err(error);
        }
        self.server.resolve_role(&mut request)?;
        self.authorize(&mut request)?;
        request.dispatch(self).await
    }

    async fn reply(&self, id: Option<Value>, outcome: Result<Box<RawValue>>) -> io::Result<()> {
        let Some(id) = id else { return Ok(()) };
        let line = rpc::line(&Reply::new(id, outcome.map_err(crate::credentials::redact_error)))?;
        let _writing = self.writing.lock().await;
        self.socket.write_all(&line).await
    }
}
