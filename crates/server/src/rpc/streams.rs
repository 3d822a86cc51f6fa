//! Streams: a descriptor that the caller passed, or a pipe whose bytes go by way of calls.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use errand_api::{
    Bytes, Chunk, Context, Done, Error, OpenStream, ReadStream, Result, Serve, Stream, StreamKind, WriteStream,
};
use tokio::sync::Mutex;

use super::{Peer, Pipe};

#[derive(Default)]
pub struct Streams {
    opened: u32,
    /// The ends that a call can take.
    unclaimed: BTreeMap<Stream, OwnedFd>,
    relayed: BTreeMap<Stream, Rc<Relay>>,
}

struct Relay {
    pipe: Pipe,
    /// Keeps writes in the order of their calls.
    writing: Mutex<()>,
}

fn no_such(Stream(number): Stream) -> Error {
    Error::not_found(format!("there is no open stream {number} on this connection"))
}

impl Peer {
    pub fn claim(&self, stream: Stream) -> Result<OwnedFd> {
        self.streams.borrow_mut().unclaimed.remove(&stream).ok_or_else(|| no_such(stream))
    }

    fn relay(&self, stream: Stream) -> Result<Rc<Relay>> {
        self.streams.borrow().relayed.get(&stream).cloned().ok_or_else(|| no_such(stream))
    }

    /// The end for a call, and the end that is relayed.
    fn ends(&self, kind: StreamKind) -> io::Result<(OwnedFd, Option<OwnedFd>)> {
        Ok(match kind {
            StreamKind::Passed => {
                let passed = self.inbox.borrow_mut().fds.pop_front();
                (passed.ok_or_else(|| io::Error::other("no descriptor came with the request"))?, None)
            }
            StreamKind::Input => io::pipe().map(|(reader, writer)| (reader.into(), Some(writer.into())))?,
            StreamKind::Output => io::pipe().map(|(reader, writer)| (writer.into(), Some(reader.into())))?,
            StreamKind::Duplex => UnixStream::pair().map(|(one, other)| (one.into(), Some(other.into())))?,
        })
    }
}

impl Serve<OpenStream> for Peer {
    async fn serve(&self, OpenStream { kind }: OpenStream) -> Result<Stream> {
        let (taken, relayed) = self.ends(kind).context("cannot open a stream")?;
        let (streams, most) = (&mut *self.streams.borrow_mut(), self.grant.most_streams());
        if streams.unclaimed.len().max(streams.relayed.len()) >= most {
            return Err(Error::limit(format!("a connection has at most {most} open streams")));
        }
        streams.opened += 1;
        let stream = Stream(streams.opened);
        if let Some(pipe) = relayed.map(Pipe::new).transpose().context("cannot open a stream")? {
            streams.relayed.insert(stream, Rc::new(Relay { pipe, writing: Mutex::default() }));
        }
        streams.unclaimed.insert(stream, taken);
        Ok(stream)
    }
}

impl Serve<ReadStream> for Peer {
    async fn serve(&self, ReadStream { stream }: ReadStream) -> Result<Chunk> {
        let mut data = vec![0; 64 << 10];
        let count = self.relay(stream)?.pipe.read(&mut data).await.context("cannot read the stream")?;
        data.truncate(count);
        if count == 0 {
            self.streams.borrow_mut().relayed.remove(&stream);
        }
        Ok(Chunk { data: Bytes(data), end: count == 0 })
    }
}

impl Serve<WriteStream> for Peer {
    async fn serve(&self, WriteStream { stream, data, end }: WriteStream) -> Result<Done> {
        let relay = self.relay(stream)?;
        if end {
            self.streams.borrow_mut().relayed.remove(&stream);
        }
        let _writing = relay.writing.lock().await;
        relay.pipe.write_all(&data.0).await.context("cannot write to the stream").map(|()| Done {})
    }
}
