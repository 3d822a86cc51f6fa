//! Starting up: take over from the last server, then serve.

use std::cell::RefCell;
use std::fs;
use std::os::unix::net::UnixListener;
use std::time::Duration;

use errand_api::{Context, Error, Result, rpc, unix};
use errand_keeper::{Daemon, LISTENER, Order, Siphon};
use errand_workspace::Git;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::runtime::{Builder, LocalOptions};
use tokio::task::spawn_local;

use crate::Server;
use crate::config::Settings;
use crate::grant::Grant;
use crate::link::Link;
use crate::store::Store;

const SIPHON: &str = "siphon";

/// Runs the server until it is told to stop or restart.
pub fn serve() -> Result<()> {
    tracing_subscriber::fmt().with_writer(|| crate::credentials::Log).log_internal_errors(false).init();
    errand_keeper::raise_file_limit();
    let (daemon, channel) = Daemon::inherited()?;
    let link = Link::open(daemon.clone(), channel)?;
    let listener = link.fds(LISTENER).first().ok_or_else(|| Error::failed("the keeper holds no socket"))?.try_clone();
    let listener = UnixListener::from(listener.context("cannot take the socket")?);

    let (store, siphon) = match open(&daemon, &link) {
        Ok(opened) => opened,
        Err(error) => {
            refuse_callers(&listener, &error);
            if !link.holds_programs() {
                let _ = fs::remove_file(daemon.home.socket());
                link.order(&Order::Stop, &[]);
            }
            return Err(error);
        }
    };
    let server: &'static Server = Box::leak(Box::new(Server {
        settings: Settings::new(daemon.home.config.clone()),
        daemon,
        store,
        link,
        siphon: RefCell::new(siphon),
        parking: Default::default(),
        clients: Default::default(),
        lanes: Default::default(),
        queue: Default::default(),
        keys: Default::default(),
        setups: Default::default(),
        identities: Default::default(),
        entries: Default::default(),
        changed: Default::default(),
        sweeping: Default::default(),
        busy: Default::default(),
    }));
    crate::SERVER.set(Some(server));
    let runtime = Builder::new_current_thread().enable_all().build_local(LocalOptions::default());
    runtime.context("cannot start the runtime")?.block_on(async {
        spawn_local(server.link.listen());
        spawn_local(server.park_idle_screens());
        spawn_local(server.run_queue());
        server.recover()?;
        server.accept(listener, Grant::Owner).await
    })
}

fn open(daemon: &Daemon, link: &Link) -> Result<(Store, Siphon)> {
    let state = daemon.home.state();
    for folder in ["journals", "terminals"].map(|name| state.join(name)) {
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    let store = Store::open(&state.join("store.db"))?;
    let siphon = link.fds(SIPHON).try_into().map_or_else(|_| Siphon::new(), Siphon::adopt);
    let siphon = siphon.context("cannot make a pipe")?;
    link.hold(SIPHON, String::new(), siphon.fds().into());
    Ok((store, siphon))
}

/// Tells whoever is waiting why there is no server.
fn refuse_callers(listener: &UnixListener, error: &Error) {
    let reply = rpc::line(&rpc::Reply::<()>::new(().into(), Err(error.clone()))).unwrap_or_default();
    let quiet = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
    while poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&quiet)) == Ok(1)
        && let Ok((caller, _)) = listener.accept()
    {
        let _ = caller.set_read_timeout(Some(Duration::from_secs(1)));
        let _ = unix::Inbox::default().next(&caller);
        let _ = unix::send(&caller, &reply, &[]);
    }
}

impl Server {
    /// Picks up every terminal and task where the last server left it.
    fn recover(&'static self) -> Result<()> {
        let open = self.store.unfinished()?.into_iter().map(|id| self.entry(id)).collect::<Result<Vec<_>>>()?;
        self.link.release_all_but(|id| open.iter().any(|entry| entry.id == id));
        for entry in &open {
            entry.reclaim_console();
        }
        // The stranded bytes come before anything else that is read from any terminal.
        let stranded = self.siphon.borrow().stranded();
        if let Some((id, count)) = stranded {
            match self.entry(id) {
                Ok(entry) => entry.absorb(count),
                Err(_) => drop(self.siphon.borrow_mut().pour(count, &mut None)),
            }
        }
        for entry in &open {
            entry.recover();
        }
        if let Err(error) = errand_workspace::Store::recover(&self.stores(), &Git::new(&Default::default())) {
            tracing::error!("cannot finish an interrupted apply: {error}");
        }
        self.dispatch(self.store.letters()?);
        spawn_local(self.sweep_for_ever());
        self.tidy_setups();
        Ok(())
    }
}
