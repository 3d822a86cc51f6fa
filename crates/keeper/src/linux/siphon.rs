//! Moving output from a PTY to its journal, so that a kill at any instant loses none.
//!
//! Bytes that a process has read and not yet written die with it. Here they go by `splice` through a pipe that the
//! keeper holds too, and are read only from the journal. One pipe serves all terminals, as pipes count against a
//! limit that the user's other programs share; a small file in memory says whose bytes are in it.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use errand_api::TerminalId;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{Errno, pread, pwrite};
use rustix::pipe::{PipeFlags, SpliceFlags, pipe_with, splice};

use crate::Journal;

/// All that a PTY gives at once.
const BATCH: usize = 4096;
/// A read this short has emptied the PTY, and is more likely an echo than a flood.
const TRICKLE: usize = 64;

pub struct Siphon {
    out: Rc<OwnedFd>,
    into: Rc<OwnedFd>,
    label: Rc<OwnedFd>,
    owner: TerminalId,
    buffer: Vec<u8>,
}

impl Siphon {
    pub fn new() -> io::Result<Self> {
        let (out, into) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        Self::adopt([out, into, memfd_create("errand-siphon", MemfdFlags::CLOEXEC)?].map(Rc::new))
    }

    /// Takes over from an earlier server.
    pub fn adopt([out, into, label]: [Rc<OwnedFd>; 3]) -> io::Result<Self> {
        let mut owner = [0; 4];
        pread(&label, &mut owner, 0)?;
        Ok(Self { out, into, label, owner: TerminalId(u32::from_le_bytes(owner)), buffer: vec![0; BATCH] })
    }

    pub fn fds(&self) -> [Rc<OwnedFd>; 3] {
        [&self.out, &self.into, &self.label].map(Rc::clone)
    }

    /// The terminal whose bytes a killed server left in the pipe, and how many they are.
    pub fn stranded(&self) -> Option<(TerminalId, usize)> {
        rustix::io::ioctl_fionread(&self.out).ok().filter(|count| *count > 0).map(|count| (self.owner, count as usize))
    }

    /// Draws up to `most` bytes of output into the pipe. Returns how many, and whether the PTY is now empty.
    ///
    /// It reads once. The kernel refills the PTY on another core while the caller takes these bytes in, and a second
    /// read would only sleep until it has.
    pub fn draw(&mut self, id: TerminalId, master: impl AsFd, most: usize) -> io::Result<(usize, bool)> {
        if self.owner != id {
            pwrite(&self.label, &id.0.to_le_bytes(), 0)?;
            self.owner = id;
        }
        match splice(&master, None, &self.into, None, most.clamp(TRICKLE, BATCH), SpliceFlags::NONBLOCK) {
            Ok(count) => Ok((count, count < TRICKLE)),
            Err(cause @ (Errno::AGAIN | Errno::INTR)) => Ok((0, cause == Errno::AGAIN)),
            Err(cause) => Err(cause.into()),
        }
    }

    /// Empties `count` drawn bytes into the journal, and returns them. If the journal fails, as on a full disk, it
    /// is taken away, and the bytes are returned all the same.
    pub fn pour(&mut self, count: usize, journal: &mut Option<Journal>) -> io::Result<&[u8]> {
        let buffer = &mut self.buffer[..count.min(BATCH)];
        let mut stored = 0;
        if let Some(Journal { file, length, .. }) = journal {
            let start = *length;
            while stored < buffer.len() {
                match splice(&self.out, None, &*file, Some(length), buffer.len() - stored, SpliceFlags::empty()) {
                    Ok(0) | Err(_) => break,
                    Ok(moved) => stored += moved,
                }
            }
            file.read_exact_at(&mut buffer[..stored], start)?;
        }
        if stored < buffer.len() {
            *journal = None;
            rustix::io::read(&self.out, &mut buffer[stored..])?;
        }
        Ok(buffer)
    }
}
