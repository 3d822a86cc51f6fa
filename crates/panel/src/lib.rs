//! The web panel: a page, the gate before it, and a bridge from the page to the API.
//!
//! It is a client like any other, and decides nothing about tasks. The page's source is in `web`, and its build in
//! `dist`, which is committed so that installing needs no Node.js.

mod bridge;
mod copy;
mod desktop;
mod gate;
mod linux;
mod site;

use std::cell::RefCell;
use std::io::{self, BufRead};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::time::Duration;

use errand_api::{Context, Error, Home, Origin, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::{LocalSet, spawn_local};

use crate::desktop::Desktop;
use crate::gate::Gate;
pub use crate::gate::LINK_LIFE;

pub struct Options {
    /// With 0, any free one.
    pub port: u16,
    /// A command line, which no shell reads.
    pub editor: Option<String>,
    /// Whether to give the first link to the browser.
    pub browse: bool,
    pub home: Home,
    /// Where the panel was started. The page never sees its environment.
    pub origin: Origin,
    pub connect: Box<dyn FnMut() -> Result<UnixStream>>,
}

struct Panel {
    gate: Gate,
    desktop: Desktop,
    home: Home,
    origin: Origin,
    connect: RefCell<Box<dyn FnMut() -> Result<UnixStream>>>,
}

impl Panel {
    fn connect(&self) -> Result<UnixStream> {
        self.connect.borrow_mut()()
    }
}

/// Serves until a signal ends it. `tell` gets the first link, and another for each line of standard input.
pub fn serve(options: Options, tell: impl Fn(&str) -> Result<()>, warn: impl Fn(Error) + 'static) -> Result<()> {
    let Options { port, editor, browse, home, origin, connect } = options;
    let desktop = Desktop::new(editor.as_deref(), &home, &origin.env)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on port {port}"))
        .map_err(|error| error.hint("choose another, or leave --port out"))?;
    let address = listener.set_nonblocking(true).and_then(|()| listener.local_addr()).context("cannot listen")?;
    let panel = Rc::new(Panel { gate: Gate::new(address)?, desktop, home, origin, connect: connect.into() });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;

    LocalSet::new().block_on(&runtime, async {
        let listener = tokio::net::TcpListener::from_std(listener).context("cannot listen")?;
        let watch = |kind| signal(kind).context("cannot watch for signals");
        let (mut interrupt, mut terminate, mut hangup) =
            (watch(SignalKind::interrupt())?, watch(SignalKind::terminate())?, watch(SignalKind::hangup())?);
        let mut lines = lines_of_input();
        let link = panel.gate.link()?;
        tell(&link)?;
        if browse {
            let panel = Rc::clone(&panel);
            spawn_local(async move { panel.desktop.browse(&link).await.map_err(warn) });
        }
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((socket, peer)) => drop(spawn_local(site::converse(Rc::clone(&panel), socket, peer))),
                    // Out of descriptors, until a connection closes.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                },
                Some(()) = lines.recv() => tell(&panel.gate.link()?)?,
                _ = interrupt.recv() => return Ok(()),
                _ = terminate.recv() => return Ok(()),
                _ = hangup.recv() => return Ok(()),
            }
        }
    })
}

fn lines_of_input() -> mpsc::Receiver<()> {
    // SAFETY: ignoring a signal installs no code. In a shell's background, the read then fails and nothing is stopped.
    unsafe { libc::signal(libc::SIGTTIN, libc::SIG_IGN) };
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        io::stdin().lock().lines().map_while(Result::ok).try_for_each(|_| sender.blocking_send(()))
    });
    lines
}
