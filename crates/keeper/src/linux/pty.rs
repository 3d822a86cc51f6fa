//! A pseudo-terminal.

use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use errand_api::Size;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, QueueSelector, Winsize};

/// Both ends stay open, so the master never hangs up while the program lives, whatever the program closes.
#[derive(Clone)]
pub struct Pty {
    /// It never blocks.
    pub master: Rc<OwnedFd>,
    pub slave: Rc<OwnedFd>,
}

impl Pty {
    pub fn open(size: Size) -> io::Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = openpt(flags)?;
        unlockpt(&master)?;
        rustix::io::ioctl_fionbio(&master, true)?;
        let slave = ioctl_tiocgptpeer(&master, flags)?;
        let mut modes = termios::tcgetattr(&slave)?;
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
        let pty = Self { master: master.into(), slave: slave.into() };
        pty.resize(size)?;
        Ok(pty)
    }

    pub fn resize(&self, size: Size) -> io::Result<()> {
        let size = Winsize { ws_row: size.rows, ws_col: size.cols, ws_xpixel: 0, ws_ypixel: 0 };
        Ok(termios::tcsetwinsize(&self.master, size)?)
    }

    pub fn foreground_group(&self) -> Option<i32> {
        termios::tcgetpgrp(&self.master).ok().map(|group| group.as_raw_pid())
    }

    /// Whether the kernel gathers input into lines, where the program does not read each key.
    pub fn is_line_mode(&self) -> bool {
        termios::tcgetattr(&self.master).is_ok_and(|modes| modes.local_modes.contains(LocalModes::ICANON))
    }

    /// The bytes of input that the program has not read.
    pub fn unread(&self) -> u64 {
        // Polling moves along input that is still on its way through the kernel.
        let _ = poll(&mut [PollFd::new(&self.slave, PollFlags::IN)], Some(&Timespec::default()));
        rustix::io::ioctl_fionread(&self.slave).unwrap_or(0)
    }

    pub fn discard_input(&self) {
        let _ = termios::tcflush(&self.slave, QueueSelector::IFlush);
    }
}
