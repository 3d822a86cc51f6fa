//! Credentials (P5): a model's key or login, and what the owner opts in to.
//!
//! They are fetched on the host when a program starts, and then live only in its [`Keyring`].

mod cookies;
mod definition;
mod lock;
mod login;
mod provider;
mod redaction;
mod report;
mod route;
mod source;

use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::sync::Arc;

pub use definition::{Definitions, NONE, choose};
use errand_agents::Agent;
use errand_api::{Context, Env, Error, ErrorKind, Inert, Outcome, Result, Secret, TerminalId, unix};
use errand_sandbox::{Egress, MemoryFile, Mount, Policy, Route, Site};
pub use redaction::{Log, redact_error};
pub use report::locate_key;
pub use route::Routes;
use serde::{Deserialize, Serialize};
pub use source::{Fetcher, Source};

use crate::Server;
use crate::entry::Entry;
use crate::link::key;
use crate::scope::{Owner, Scope};

/// Where a sandbox has the socket that the GitHub CLI talks to.
const SOCKET_INSIDE: &str = "/run/errand/https";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Keyring {
    /// False for a program with no scope, and when a reboot has emptied it.
    unlocked: bool,
    pub route: Option<Route>,
    pub sites: Vec<Site>,
    env: Env,
    files: Vec<MemoryFile>,
    /// Whether a program reaches the sites through a Unix socket.
    socket: bool,
    /// The secrets that the program can read, and so can print.
    inside: Vec<Secret>,
    /// Those that errand keeps from it.
    outside: Vec<Secret>,
}

impl Server {
    /// Fetches all that a program with this scope is given. An agent comes with its model, and `creator` is the sandbox that asks, if one does.
    pub async fn unlock(
        &'static self,
        owner: Owner,
        scope: Option<&Scope>,
        agent: Option<(&dyn Agent, Option<&str>)>,
        creator: Option<TerminalId>,
    ) -> Result<Owner> {
        let Some(scope) = scope else { return Ok(owner) };
        let (settings, fetcher) = (self.settings.get(), Fetcher::new(&owner.env, scope, self));
        let mut keys = Keyring { unlocked: true, ..Keyring::default() };
        if let Some((agent, model)) = agent {
            keys.route = settings.routes.find(agent, model, &fetcher).await?;
        }
        for name in &scope.credentials {
            let provided = keys.provide(name, settings.credentials.find(name)?, &fetcher).await;
            provided.map_err(|error| Error {
                message: format!("cannot use the credential `{}`: {error}", Inert::line(name)),
                ..error
            })?;
        }
        // A sandbox can hand a child whatever it can read.
        keys.inside
            .extend(creator.map(|id| self.entry(id)).transpose()?.into_iter().flat_map(|by| by.owner().keys.inside));
        keys.take_stock(&owner, scope.tier);
        Ok(Owner { keys, ..owner })
    }
}

impl Entry {
    /// Fetches a task's credentials afresh, for another turn. It keeps the environment that it started with, unless
    /// that is lost, as at a reboot, or its last turn has failed and the one that is `offered` will do.
    pub async fn unlock_again(&self, offered: Option<Env>) -> Result<Owner> {
        let (agent, model) = (self.agent()?, self.model()?);
        let agent = (&*agent, model.as_deref());
        let (held, scope) = (self.owner(), self.scope()?);
        let creator = self.record().private.creators.last().copied().filter(|id| self.server.entry(*id).is_ok());
        let has_failed = self.record().terminal.task.as_ref().is_some_and(|task| task.outcome == Some(Outcome::Failed));
        let unlock = |env| self.server.unlock(Owner { env, ..held.clone() }, Some(&scope), Some(agent), creator);
        if !held.keys.unlocked {
            return unlock(offered.unwrap_or(held.env.clone())).await.map_err(|error| match error.kind {
                ErrorKind::Denied => Error {
                    kind: ErrorKind::Blocked,
                    message: format!("{} cannot go on, as errand keeps no secret through a reboot: {error}", self.id),
                    ..error
                },
                _ => error,
            });
        }
        if let Some(env) = offered.filter(|_| has_failed)
            && let Ok(owner) = unlock(env).await
        {
            return Ok(owner);
        }
        unlock(held.env.clone()).await
    }

    /// Gives a terminal's own program its credentials. A check or a harvest never gets here.
    pub fn equip(&self, policy: &mut Policy, keys: &Keyring) -> Result<()> {
        for (name, value) in &keys.env {
            policy.env.entry(name.clone()).or_insert_with(|| value.clone());
        }
        policy.files.clone_from(&keys.files);
        if keys.socket {
            let source = self.server.folder(self.id).join("https");
            let listener = OwnedFd::from(unix::listen(&source).context("cannot make the GitHub CLI's socket")?);
            self.server.link.hold(&key(self.id, "https"), String::new(), vec![Rc::new(listener)]);
            policy.mounts.push(Mount { source, target: SOCKET_INSIDE.into(), writable: true });
        }
        Ok(())
    }

    /// The way out of a terminal's own program.
    pub fn signing_egress(&self) -> Result<Arc<Egress>> {
        let keys = self.owner().keys;
        redaction::remember(keys.inside.iter().chain(&keys.outside));
        self.egress_with(keys.route.into_iter().collect(), keys.sites)
    }

    /// Serves the GitHub CLI's socket, if there is one, until this is dropped.
    pub async fn serve_https(&self, egress: Arc<Egress>) -> Result<()> {
        let Some(listener) = self.server.link.fds(&key(self.id, "https")).pop() else { return Ok(()) };
        egress.serve_socket(listener.try_clone().context("cannot take the GitHub CLI's socket")?).await
    }
}
