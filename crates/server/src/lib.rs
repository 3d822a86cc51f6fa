//! The server: terminals, tasks, grants, approvals and events, behind the method table.
//!
//! It runs on one thread, and hands git and other slow work to a pool. It may be killed at any instant: what it has
//! acknowledged is in the store, a journal or the keeper. It knows nothing of the command line.

mod approvals;
mod boot;
mod clients;
mod config;
mod confine;
mod console;
mod credentials;
mod ending;
mod entry;
mod grant;
mod link;
mod methods;
mod program;
mod record;
mod retention;
mod rpc;
mod scope;
mod setup;
mod store;
mod task;
mod webhooks;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::PathBuf;
use std::rc::Weak;

pub use boot::serve;
pub use credentials::locate_key;
use errand_api::{Context, Result, TerminalId, Time};
use errand_keeper::{Daemon, Siphon};
pub use task::{headline, notifies_terminal};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::Notify;

struct Server {
    daemon: Daemon,
    settings: config::Settings,
    store: store::Store,
    link: link::Link,
    siphon: RefCell<Siphon>,
    parking: console::Parking,
    clients: clients::Clients,
    lanes: webhooks::Lanes,
    queue: task::Queue,
    keys: task::Keys,
    setups: setup::Setups,
    identities: errand_workspace::Identities,
    /// Each terminal that something is using. The rest are in the store alone.
    entries: RefCell<BTreeMap<TerminalId, Weak<entry::Entry>>>,
    /// Wakes every wait, to look again.
    changed: Notify,
    /// Wakes the sweeper, when a terminal may have become disposable.
    sweeping: Notify,
    /// How many calls are under way that must not be cut short.
    busy: Cell<usize>,
}

thread_local! {
    /// For callbacks, which libraries want to be `Send` although they run on this one thread.
    static SERVER: Cell<Option<&'static Server>> = const { Cell::new(None) };
}

impl Server {
    /// Returns the first thing that `look` finds. It looks now and after every change, so no wake-up is missed.
    async fn until<T>(&self, mut look: impl FnMut() -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = look() {
                return found;
            }
            changed.await;
        }
    }

    fn journal(&self, id: TerminalId) -> PathBuf {
        self.daemon.home.state().join("journals").join(id.to_string())
    }

    /// Holds a terminal's sandbox, workspace and endpoint.
    fn folder(&self, id: TerminalId) -> PathBuf {
        self.daemon.home.state().join("terminals").join(id.to_string())
    }

    /// Holds one store for each project.
    fn stores(&self) -> PathBuf {
        self.daemon.home.stores()
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context("internal error")?
}

/// Hands a descriptor to the runtime, to wait on.
fn register<T: AsFd + AsRawFd>(owner: T, interest: Interest) -> io::Result<AsyncFd<T>> {
    // SAFETY: what is `AsFd` keeps its descriptor open, and no caller replaces the owner through the `AsyncFd`.
    Ok(unsafe { AsyncFd::register_with_interest(owner, interest) }?)
}

/// Never returns if there is no time to wait for.
async fn sleep_until(time: Option<Time>) {
    match time {
        Some(time) => tokio::time::sleep(time.since(Time::now())).await,
        None => std::future::pending().await,
    }
}
