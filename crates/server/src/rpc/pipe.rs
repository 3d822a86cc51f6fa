//! A socket, a pipe or a terminal that several tasks can read and write.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub struct Pipe(AsyncFd<OwnedFd>);

impl Pipe {
    pub fn new(fd: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&fd, true)?;
        crate::register(fd, Interest::READABLE).map(Self)
    }

    pub async fn reading<T>(&self, read: impl FnMut(&OwnedFd) -> io::Result<T>) -> io::Result<T> {
        self.0.async_io(Interest::READABLE, read).await
    }

    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reading(|fd| Ok(rustix::io::read(fd, &mut *buffer)?)).await
    }

    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        // Room is watched for only when there is none: otherwise each read at the far end would wake the server.
        let mut full = None;
        while !bytes.is_empty() {
            match rustix::io::write(&self.0, bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(rustix::io::Errno::AGAIN) => {
                    let watched = full.take().map_or_else(|| watch_room(self), Ok)?;
                    watched.writable().await?.clear_ready();
                    full = Some(watched);
                }
                Err(cause) => return Err(cause.into()),
            }
        }
        Ok(())
    }

    /// Returns when nothing that is written to `fd` can be read any more.
    pub async fn hung_up(fd: impl AsFd) -> io::Result<()> {
        let watched = watch_room(fd)?;
        loop {
            let mut ready = watched.writable().await?;
            if ready.ready().is_write_closed() {
                return Ok(());
            }
            ready.clear_ready();
        }
    }
}

impl AsFd for Pipe {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn watch_room(fd: impl AsFd) -> io::Result<AsyncFd<OwnedFd>> {
    crate::register(fd.as_fd().try_clone_to_owned()?, Interest::WRITABLE)
}
