//! Clients: who they are, how often they may call, and when they are cut off.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;

use errand_api::{Assume, Claim, Env, Error, Granted, Result, Secret, TerminalId, Terms, Tier, Time};
use ring::digest::{Digest, SHA256, digest};
use tokio::sync::SetOnce;

use crate::grant::{Allowance, Grant};
use crate::{Server, sleep_until};

/// What the connections of each client share.
#[derive(Default)]
pub struct Clients(RefCell<HashMap<TerminalId, Rc<Standing>>>);

struct Standing {
    allowance: Allowance,
    /// How many requests it had used up, and when.
    spent: Cell<(f64, Instant)>,
    revoked: SetOnce<()>,
}

/// A connection's client.
pub struct Client {
    pub grant: Granted,
    /// The owner's, who started the program that speaks for it.
    pub env: Env,
    /// A token has exactly its own hosts. A folder's grant also has those that the settings give.
    pub is_token: bool,
    standing: Rc<Standing>,
}

/// A token is random and long, so a plain hash is enough.
pub fn hash(token: &Secret) -> Digest {
    digest(&SHA256, token.expose().as_bytes())
}

pub fn is_current(grant: &Granted) -> bool {
    grant.terms.expires.is_none_or(|expires| expires > Time::now())
}

impl Server {
    pub fn admit_client(&self, Assume { claim, env }: Assume) -> Result<Client> {
        self.settings.refresh()?;
        let grant = match &claim {
            Claim::Token(token) => self.store.token(hash(token).as_ref())?.filter(is_current).ok_or_else(|| {
                Error::denied("the token is unknown, expired or revoked").hint("`errand token add` makes one")
            })?,
            Claim::Folder { path, write, apply } => self.folder_grant(path, *write, *apply, &env)?,
        };
        let standing = Rc::clone(self.clients.0.borrow_mut().entry(grant.id).or_insert_with(|| {
            let allowance = Allowance::new(Grant::Client(grant.id));
            Rc::new(Standing { allowance, spent: Cell::new((0.0, Instant::now())), revoked: SetOnce::new() })
        }));
        grant.terms.rate.map(|rate| standing.spend(rate)).transpose()?;
        Ok(Client { grant, env, is_token: matches!(claim, Claim::Token(_)), standing })
    }

    /// It is named by its folder, so a client that is started again finds its tasks.
    fn folder_grant(&self, folder: &Path, write: bool, apply: bool, env: &Env) -> Result<Granted> {
        let host = self.host(env)?;
        let folder = self.admit_project(&host, folder)?;
        let (name, hosts) = (folder.to_string_lossy().into_owned(), self.default_hosts(&host, &folder));
        let (folders, tier) = (vec![folder], Tier::Workspace);
        let terms = Terms { folders, tier, hosts, write, apply, approver: false, rate: None, expires: None };
        match self.store.client_named(&name)? {
            Some(known) => Ok(Granted { terms, ..known }),
            None => self.store.add_client(|id| Granted { id, name, terms }, None),
        }
    }

    pub fn revoke(&self, id: TerminalId) -> Result<()> {
        self.store.remove_client(id)?;
        self.clients.0.borrow_mut().remove(&id).map(|standing| standing.revoked.set(()));
        self.changed.notify_waiters();
        Ok(())
    }
}

impl Standing {
    /// A minute's requests may come at once.
    fn spend(&self, rate: u32) -> Result<()> {
        let ((spent, then), now, rate) = (self.spent.get(), Instant::now(), f64::from(rate));
        let spent = (spent - (now - then).as_secs_f64() * rate / 60.0).max(0.0) + 1.0;
        if spent > rate {
            return Err(Error::limit(format!("the token may make {rate} requests in a minute"))
                .hint(format!("try again in {:.0} s", ((spent - rate) * 60.0 / rate).ceil())));
        }
        self.spent.set((spent, now));
        Ok(())
    }
}

impl Client {
    pub fn allowance(&self) -> Allowance {
        self.standing.allowance.clone()
    }

    pub fn is_cut_off(&self) -> bool {
        self.standing.revoked.initialized() || !is_current(&self.grant)
    }

    /// Returns when its token is revoked or expires.
    pub async fn cut_off(&self) {
        tokio::select! {
            _ = self.standing.revoked.wait() => (),
            () = sleep_until(self.grant.terms.expires) => (),
        }
    }

    /// A path that it gave, made absolute. One that reaches a granted folder by a link starts with that folder instead.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let folders = &self.grant.terms.folders;
        let path = folders.first().map_or(path.into(), |first| first.join(path));
        let granted = |start: &Path| {
            let real = start.canonicalize().ok().filter(|real| folders.contains(real))?;
            Some(real.iter().chain(path.strip_prefix(start).ok()?).collect())
        };
        if self.folder_of(&path).is_some() { path } else { path.ancestors().find_map(granted).unwrap_or(path.clone()) }
    }

    /// The granted folder that holds a real path.
    pub fn folder_of(&self, path: &Path) -> Option<&Path> {
        self.grant.terms.folders.iter().map(AsRef::as_ref).filter(|folder| path.starts_with(folder)).min()
    }
}
