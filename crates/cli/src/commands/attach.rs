use std::fs::File;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use errand_api::{Attach, Client, Context, Error, Get, Parting, Result, Size};
use errand_terminal::View;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, OptionalActions, Termios};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};

use super::ls;
use crate::output;
use crate::session::Session;

const TAKEN_OVER: &str = " Taken over by another viewer; now watching. Ctrl+\\ detaches.";

/// Take over a terminal, or watch it
///
/// Ctrl+\ detaches, and the program goes on. Shift+PageUp and Shift+PageDown look through history.
#[derive(clap::Args)]
pub struct Args {
    /// Its id or name
    terminal: String,
    /// Only watch: no keys, and no resizing
    #[arg(long)]
    observe: bool,
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    attach(args.terminal, args.observe, session)
}

pub fn own_size() -> Result<Size> {
    let size = termios::tcgetwinsize(io::stdin()).map_err(|_| {
        Error::failed("attaching needs a terminal on standard input").hint("`errand read` prints the screen")
    })?;
    Ok(if size.ws_col == 0 || size.ws_row == 0 {
        Size::default()
    } else {
        Size { cols: size.ws_col, rows: size.ws_row }.clamped()
    })
}

/// The server paints our terminal and reads its keys directly. This process only sets it up and puts it back.
/// The inner error is a signal that is to end this process.
pub fn visit(
    id: &str,
    mut observe: bool,
    mut notice: Option<String>,
    session: &mut Session,
) -> Result<Result<Parting, u8>> {
    let signals = Signals::watch().context("cannot watch for signals")?;
    let outer = Outer::enter().context("cannot set up this terminal")?;
    loop {
        let parting = session.connected(true, |client| {
            let stream = client.pass(outer.tty.as_fd())?;
            client.begin(&Attach { id: id.into(), stream, size: own_size()?, observe, notice: notice.clone() }, &[])?;
            signals.until_reply(client)
        })?;
        match parting {
            Some(Parting::TakenOver) => (observe, notice) = (true, Some(TAKEN_OVER.to_string())),
            Some(parting) => return Ok(Ok(parting)),
            None if signals.fatal() != 0 => return Ok(Err(signals.fatal())),
            // The window has a new size. Attaching again resizes and repaints.
            None => {}
        }
        session.disconnect();
    }
}

pub fn attach(target: String, observe: bool, session: &mut Session) -> Result<u8> {
    own_size()?;
    let id = session.call(&Get { id: target })?.id.to_string();
    let parting = match visit(&id, observe, None, session)? {
        Ok(parting) => parting,
        Err(signal) => return Ok(128 + signal),
    };
    if parting == Parting::Detached {
        output::note(format!("detached from {id}"));
        return Ok(0);
    }
    // The alternate screen took the program's last words with it. They are gone if it was removed, or the server stopped.
    if let Ok(last) = session.call(&errand_api::Read { id: id.clone(), lines: 0, markup: errand_api::Markup::Ansi }) {
        output::print(&last.lines.join("\n"))?;
    }
    let state = session.call(&Get { id: id.clone() }).map_or("has ended".into(), |terminal| ls::state(&terminal));
    output::note(format!("{id} {state}"));
    Ok(0)
}

/// Our own terminal, which is as it was once this is dropped.
struct Outer {
    tty: OwnedFd,
    modes: Termios,
}

impl Outer {
    fn enter() -> io::Result<Self> {
        // The server makes it non-blocking, which must not reach the shell's descriptor. After `su`, there is no other.
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let reopened = termios::ttyname(io::stdin(), []).and_then(|name| rustix::fs::open(&name, flags, Mode::empty()));
        let tty = reopened.or_else(|_| io::stdin().as_fd().try_clone_to_owned())?;
        let outer = Self { modes: termios::tcgetattr(&tty)?, tty };
        let mut raw = outer.modes.clone();
        raw.make_raw();
        termios::tcsetattr(&outer.tty, OptionalActions::Now, &raw)?;
        outer.write(View::ENTER).map(|()| outer)
    }

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        rustix::io::ioctl_fionbio(&self.tty, false)?;
        io::Write::write_all(&mut File::from(self.tty.try_clone()?), bytes)
    }
}

impl Drop for Outer {
    fn drop(&mut self) {
        let _ = self.write(View::LEAVE);
        let _ = termios::tcsetattr(&self.tty, OptionalActions::Now, &self.modes);
    }
}

struct Signals {
    bell: UnixStream,
    fatal: Arc<AtomicUsize>,
    handlers: Vec<signal_hook::SigId>,
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.handlers.drain(..).for_each(|handler| _ = signal_hook::low_level::unregister(handler));
    }
}

impl Signals {
    fn watch() -> io::Result<Self> {
        let ((bell, ring), fatal, mut handlers) = (UnixStream::pair()?, Arc::default(), Vec::new());
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH] {
            if signal != SIGWINCH {
                handlers.push(signal_hook::flag::register_usize(signal, Arc::clone(&fatal), signal as usize)?);
            }
            handlers.push(signal_hook::low_level::pipe::register(signal, ring.try_clone()?)?);
        }
        Ok(Self { bell, fatal, handlers })
    }

    fn fatal(&self) -> u8 {
        self.fatal.load(Ordering::SeqCst) as u8
    }

    /// Gives `None` after a signal, once the server has stopped painting.
    fn until_reply(&self, client: &mut Client) -> Result<Option<Parting>> {
        let mut polled = [PollFd::new(client.socket(), PollFlags::IN), PollFd::new(&self.bell, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut polled, None)).context("cannot wait")?;
        if !polled[0].revents().is_empty() {
            return client.finish::<Attach>().map(Some);
        }
        let _ = (&self.bell).read(&mut [0; 64]);
        let _ = client.socket().shutdown(Shutdown::Write);
        let _ = client.socket().set_read_timeout(Some(Duration::from_secs(2)));
        // A takeover that came at the same moment must not be undone by attaching again.
        Ok(client.finish::<Attach>().ok().filter(|parting| *parting == Parting::TakenOver && self.fatal() == 0))
    }
}
