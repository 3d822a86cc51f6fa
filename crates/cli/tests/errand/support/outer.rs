//! A person's own terminal: a real PTY, with errand's emulator for a window.

use std::process::Child;

use errand_api::{Markup, Size};
use errand_keeper::Pty;
use errand_terminal::Screen;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{World, binary};

pub struct Outer {
    pub pty: Pty,
    pub screen: Screen,
    /// Every byte that the window was sent.
    pub received: Vec<u8>,
    client: Option<Child>,
}

impl Outer {
    pub fn new(cols: u16, rows: u16) -> Self {
        let size = Size { cols, rows };
        Self { pty: Pty::open(size).unwrap(), screen: Screen::new(size, 100), received: Vec::new(), client: None }
    }

    /// Starts `errand` with this as its controlling terminal.
    pub fn start(&mut self, world: &World, args: &[&str]) {
        let mut command = world.program("setsid", &[&["--ctty", binary().to_str().unwrap()], args].concat()).command;
        let tty = || self.pty.slave.try_clone().unwrap();
        self.client = Some(command.stdin(tty()).stdout(tty()).stderr(tty()).spawn().unwrap());
    }

    pub fn pid(&self) -> i64 {
        self.client.as_ref().unwrap().id().into()
    }

    pub fn type_in(&self, keys: &str) {
        assert_eq!(rustix::io::write(&self.pty.master, keys.as_bytes()), Ok(keys.len()));
    }

    pub fn resize(&mut self, cols: u16, rows: u16) {
        self.screen.resize(Size { cols, rows });
        self.pty.resize(Size { cols, rows }).unwrap();
    }

    pub fn text(&self) -> String {
        self.screen.rows(Markup::Text).join("\n")
    }

    /// Draws what has arrived, and answers queries as any terminal would.
    fn take_in(&mut self) {
        let (mut buffer, mut replies) = ([0; 4096], Vec::new());
        while let Ok(count) = rustix::io::read(&self.pty.master, &mut buffer) {
            self.screen.feed(&buffer[..count], &mut replies);
            self.received.extend(&buffer[..count]);
        }
        self.type_in(str::from_utf8(&replies).unwrap());
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        let began = std::time::Instant::now();
        while !holds(self) {
            assert!(began.elapsed().as_secs() < 60, "gave up waiting for {what}:\n{}", self.text());
            let moment = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
            let _ = poll(&mut [PollFd::new(&self.pty.master, PollFlags::IN)], Some(&moment));
            self.take_in();
        }
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) {
        self.until(text, |outer| outer.text().contains(text));
    }

    /// Waits for the client to end, and gives its code.
    #[track_caller]
    pub fn exit(&mut self) -> Option<i32> {
        self.until("the client's end", |outer| outer.client.as_mut().unwrap().try_wait().unwrap().is_some());
        self.take_in();
        self.client.take().unwrap().wait().unwrap().code()
    }
}

impl Drop for Outer {
    fn drop(&mut self) {
        if let Some(mut client) = self.client.take() {
            let _ = client.kill().and_then(|()| client.wait());
        }
    }
}
