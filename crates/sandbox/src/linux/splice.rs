//! Joins two connections, with no copy of their bytes in this process.

use std::io;
use std::os::fd::OwnedFd;

use rustix::net::Shutdown;
use rustix::pipe::{PipeFlags, SpliceFlags, splice};
use tokio::io::Interest;
use tokio::net::TcpStream;

const CHUNK: usize = 1 << 20;
const FAST: usize = 64 << 10;

/// Resolves when both have ended, or either has failed.
pub async fn join(one: &TcpStream, other: &TcpStream) -> io::Result<()> {
    one.set_nodelay(true)?;
    other.set_nodelay(true)?;
    tokio::try_join!(pump(one, other), pump(other, one)).map(drop)
}

async fn pump(from: &TcpStream, to: &TcpStream) -> io::Result<()> {
    let flags = SpliceFlags::NONBLOCK | SpliceFlags::MOVE;
    let (mut pipe, mut is_large) = (None, false);
    loop {
        // A quiet connection gives its pipe back: pipes count against the user's quota and the server's descriptors.
        if tokio::time::timeout(std::time::Duration::from_millis(100), from.readable()).await.is_err() {
            (pipe, is_large) = (None, false);
            from.readable().await?;
        }
        let (out, into): &(OwnedFd, OwnedFd) = match &pipe {
            Some(pipe) => pipe,
            None => pipe.insert(rustix::pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?),
        };
        let mut left = match from.try_io(Interest::READABLE, || Ok(splice(from, None, into, None, CHUNK, flags)?)) {
            Ok(0) => return Ok(rustix::net::shutdown(to, Shutdown::Write)?),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => continue,
            moved => moved?,
        };
        // Only a fast flow gets a large pipe. Past the user's quota, it keeps the one that it has.
        if left >= FAST && !std::mem::replace(&mut is_large, true) {
            let _ = rustix::pipe::fcntl_setpipe_size(into, CHUNK);
        }
        while left > 0 {
            left -= to.async_io(Interest::WRITABLE, || Ok(splice(out, None, to, None, left, flags)?)).await?;
        }
        // A fast download must not keep the server from its terminals.
        tokio::task::coop::consume_budget().await;
    }
}
