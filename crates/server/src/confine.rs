//! A running sandbox's ties to the server: its policy, its endpoint, and what its proxy sees.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use errand_api::{Context, Error, Limits, Result, Secret, TerminalId, unix};
use errand_sandbox::{Access, Egress, Mount, Observer, Policy, Route, Rules, Sandbox, Site, Traffic};
use tokio::task::JoinSet;

use crate::SERVER;
use crate::entry::Entry;
use crate::grant::Grant;
use crate::link::{key, shared};
use crate::scope::Scope;

/// Where a sandbox has errand and its own endpoint.
pub const BINARY_INSIDE: &str = "/run/errand/bin/errand";
pub const SOCKET_INSIDE: &str = "/run/errand/socket";

/// The most hosts that a record names, of each kind.
const MOST_HOSTS: usize = 256;

impl Scope {
    /// `dir` holds the sandbox's private home and temp.
    pub fn policy(&self, dir: PathBuf, cwd: PathBuf, limits: Limits) -> Policy {
        let project = Mount { source: self.source.clone(), target: self.project.clone(), writable: true };
        let named = self.mounts.iter().map(|folder| Mount {
            source: folder.path.clone(),
            target: folder.path.clone(),
            writable: folder.writable,
        });
        let mounts = named.chain(self.borrowed.clone()).collect();
        let policy = self.warmth.apply(Policy::new(self.tier, project, dir));
        Policy { cwd, mounts, covers: self.covers(), limits, git_identity: self.git_identity.clone(), ..policy }
    }
}

impl Entry {
    pub fn endpoint(&self) -> PathBuf {
        self.server.folder(self.id).join("socket")
    }

    pub fn open_endpoint(&self) -> Result<()> {
        let listener = fs::create_dir_all(self.server.folder(self.id)).and_then(|()| unix::listen(&self.endpoint()));
        let listener = OwnedFd::from(listener.context("cannot make the sandbox's endpoint")?);
        self.server.link.hold(&key(self.id, "endpoint"), String::new(), vec![Rc::new(listener)]);
        Ok(())
    }

    /// Serves the endpoint, if there is one, until this is dropped.
    pub async fn serve_endpoint(&self) -> Result<()> {
        let Some(listener) = self.server.link.fds(&key(self.id, "endpoint")).pop() else { return Ok(()) };
        let listener = UnixListener::from(listener.try_clone().context("cannot take the endpoint")?);
        self.server.accept(listener, Grant::Inside(self.id)).await
    }

    /// Gives the keeper a copy of the sandbox's descriptors, so that it outlives this server.
    pub fn hold_sandbox(&self, sandbox: &Sandbox) -> Result<()> {
        let (note, fds) = sandbox.save();
        let fds = fds
            .iter()
            .map(|fd| fd.try_clone_to_owned())
            .collect::<Result<_, _>>()
            .context("cannot hold the sandbox")?;
        self.server.link.hold(&key(self.id, "sandbox"), note, shared(fds));
        Ok(())
    }

    pub fn held_sandbox(&self) -> Result<Option<Sandbox>> {
        let (link, key) = (&self.server.link, key(self.id, "sandbox"));
        let Some(note) = link.note(&key) else { return Ok(None) };
        let fds = link.fds(&key).iter().map(|fd| fd.try_clone()).collect::<Result<_, _>>();
        Sandbox::restore(&note, fds.context("cannot take the sandbox")?).map(Some)
    }

    pub fn make_egress(&self, routes: Vec<Route>) -> Result<Arc<Egress>> {
        self.egress_with(routes, Vec::new())
    }

    pub fn egress_with(&self, routes: Vec<Route>, sites: Vec<Site>) -> Result<Arc<Egress>> {
        let rules =
            Rules { allow: self.scope()?.allow, routes, sites, ..Rules::new(&self.server.host(&self.owner().env)?) };
        Ok(Egress::new(rules, Arc::new(Witness(self.id))))
    }

    fn note_traffic(&self, traffic: Traffic) {
        let (host, allowed) = match traffic {
            Traffic::Allowed(host) => (host, true),
            Traffic::Denied(host) => (host, false),
            model => return self.note_model(model),
        };
        let is_new = self.jot(|record| {
            let network = &mut record.terminal.confined.as_mut()?.network;
            let hosts = if allowed { &mut network.allowed } else { &mut network.denied };
            let host = if hosts.len() < MOST_HOSTS || hosts.contains(&host) { host } else { "… and others".into() };
            (!hosts.contains(&host)).then(|| hosts.push(host))
        });
        if is_new.is_some() {
            let _ = self.update(None, |_| {});
        }
    }
}

struct Witness(TerminalId);

impl Witness {
    fn entry(&self) -> Option<Rc<Entry>> {
        SERVER.get()?.loaded(self.0)
    }
}

impl Observer for Witness {
    fn saw(&self, traffic: Traffic) {
        self.entry().inspect(|entry| entry.note_traffic(traffic));
    }

    fn access(&self, refused: Option<Secret>) -> Pin<Box<dyn Future<Output = Result<Access>> + Send>> {
        // This goes on when the connection gives up: a renewal that is cut short would cost the owner their login.
        let signing = self.entry().map(|entry| tokio::task::spawn_local(async move { entry.sign_in(refused).await }));
        Box::pin(async { signing.ok_or_else(|| Error::failed("the task has ended"))?.await.context("internal error")? })
    }

    fn ask(&self, host: &str, port: u16) -> Pin<Box<dyn Future<Output = bool> + Send>> {
        // The set withdraws the wait when the connection gives up.
        let mut asking = JoinSet::new();
        if let Some(entry) = self.entry().filter(|entry| entry.scope().is_ok_and(|scope| scope.ask)) {
            let request = format!("connect to {host}:{port}");
            asking.spawn_local(async move { entry.server.ask(entry.id, request).await.is_ok() });
        }
        Box::pin(async move { asking.join_next().await.is_some_and(|approved| approved.unwrap_or(false)) })
    }
}
