//! A client's grant: its folders, tier and hosts, and only what it started (P7).

use std::path::{Path, PathBuf};
use std::rc::Rc;

use errand_api::{Error, Request, Result, Terms, Tier};
use errand_workspace::Exposed;

use super::start::{Reach, Start};
use super::{Grant, Need, qualify};
use crate::Server;
use crate::clients::Client;
use crate::entry::Entry;
use crate::rpc::Peer;
use crate::scope::Scope;

/// The most programs that a client runs at once. Its tasks queue instead.
const MOST_TERMINALS: usize = 64;

impl Client {
    pub(super) fn authorize(&self, peer: &Peer, request: &mut Request) -> Result<()> {
        let (server, id, terms, method) = (peer.server, self.grant.id, &self.grant.terms, request.name());
        let refused = |why: &str| Error::denied(format!("this client may not call {method}: {why}"));
        let unless = |granted: bool, flag: &str| match granted {
            true => Ok(()),
            false => Err(refused(&format!("its grant has no {flag}")).hint("only the owner can add that")),
        };
        let resolve = |target: &mut String| peer.grant.resolve(server, target);
        // An approval was for one request, not for whatever is fed to it afterwards.
        let feedable = |target: &mut String| match resolve(target)? {
            entry if self.covers(&entry) => Ok(entry),
            entry => Err(refused(&format!("{} may do more than this client", entry.id))),
        };
        if self.is_cut_off() {
            return Err(refused("its token is expired or revoked"));
        }
        if let Request::Apply(apply) = request {
            apply.env.clone_from(&self.env);
        }
        match super::need(request) {
            Need::Nothing => Ok(()),
            Need::Owner | Need::Turn => Err(refused("only the owner may")),
            Need::Approver(approval) => {
                unless(terms.approver, "--approver")?;
                match server.approval(approval, None)?.within.contains(&id) {
                    true => Err(refused("nobody answers their own request")),
                    false => Ok(()),
                }
            }
            Need::Approval(approval) => server.approval(approval, Some(id)).map(drop),
            Need::Records(targets) => targets.iter_mut().try_for_each(|target| resolve(target).map(drop)),
            Need::Terminal(target) => resolve(target).map(drop),
            Need::History(target) => peer.grant.recall(server, target),
            Need::Message(target) => feedable(target)?.check_no_dialog(false),
            Need::Keyboard(target) => feedable(target)?.check_no_dialog(true),
            Need::Rename(target, name) => resolve(target).and_then(|_| qualify(id, name)),
            Need::Take(target) | Need::Branch(target) => {
                let project = resolve(target)?.scope()?.project;
                unless(terms.apply, "--apply")?;
                self.folder_of(&project).ok_or_else(|| refused("that task's project is outside its folders"))?;
                Exposed::open(&server.stores()).add(&project, true)
            }
            Need::Start => self.admit_start(server, request),
            Need::File { place, write } => {
                place.id.as_mut().map(feedable).transpose()?;
                unless(terms.write || !write, "--write")
            }
        }
    }

    /// What a sandbox of the client's has for its project, if the repository around `cwd` lies outside its folders.
    pub fn part_of(&self, root: &Path, cwd: &Path) -> Option<PathBuf> {
        self.folder_of(root).is_none().then(|| self.folder_of(cwd).unwrap_or(cwd).into())
    }

    /// Takes from the owner's defaults what the client does not have.
    pub fn narrow(&self, scope: &mut Scope, cwd: &Path) -> Result<()> {
        if let Some(part) = self.part_of(&scope.project, cwd) {
            (scope.project, scope.source) = (part.clone(), part);
        }
        if self.is_token {
            scope.allow = errand_sandbox::expand(&self.grant.terms.hosts)?;
        }
        Ok(())
    }

    /// A terminal works in the user's own folder, so it writes there only if the client may.
    fn highest_tier(&self, is_task: bool) -> Tier {
        let Terms { tier, write, .. } = self.grant.terms;
        if is_task || write { tier } else { tier.min(Tier::ReadOnly) }
    }

    fn covers(&self, entry: &Entry) -> bool {
        let private = &entry.record().private;
        let in_a_clone = private.task.is_some() || private.scope.as_ref().is_some_and(|own| own.source != own.project);
        let highest = self.highest_tier(in_a_clone);
        private.scope.as_ref().is_some_and(|own| !own.approved && own.tier <= highest)
    }

    fn admit_start(&self, server: &'static Server, request: &mut Request) -> Result<()> {
        let (id, is_task) = (self.grant.id, matches!(request, Request::StartTask(_)));
        let is_own_terminal = |entry: &&Rc<Entry>| {
            let private = &entry.record().private;
            private.task.is_none() && private.client == Some(id)
        };
        if !is_task && server.unfinished().iter().filter(is_own_terminal).count() >= MOST_TERMINALS {
            return Err(Error::limit(format!("this client has {MOST_TERMINALS} programs running already"))
                .hint("wait for one, or end one"));
        }
        let mut wider = match request {
            Request::StartTask(task) => {
                let from = task.from.as_mut().map(|from| Grant::Client(id).resolve(server, from)).transpose()?;
                let from = from.filter(|from| !self.covers(from)).map(|from| format!("--from {}", from.id));
                let base = task.base.iter().map(|base| format!("--base {base:?}"));
                task.carry.iter().map(|path| format!("--carry {path:?}")).chain(base).chain(from).collect()
            }
            Request::Exec(_) => return Err(Error::denied("a client runs programs only in terminals")),
            _ => Vec::new(),
        };
        let Start { origin, asked, name } = Start::of(request)?;
        name.map(|name| qualify(id, name)).transpose()?;
        (origin.env, origin.umask) = (self.env.clone(), None);
        let folder = self.locate(&origin.cwd).components().collect::<PathBuf>();
        origin.cwd = folder.canonicalize().unwrap_or(folder);
        if self.folder_of(&origin.cwd).is_none() {
            wider.push(format!("the folder {:?}", origin.cwd));
        }
        let (tier, settings) = (self.highest_tier(is_task), server.settings.get());
        let usual = server.default_limits(is_task).or(errand_sandbox::usual_limits(tier, &[server.stores()]));
        let limits = settings.sandbox.limits.or(usual);
        let allow = errand_sandbox::expand(&match self.is_token {
            true => self.grant.terms.hosts.clone(),
            false => server.default_hosts(&server.host(&self.env)?, &origin.cwd),
        })?;
        asked.tier = asked.tier.or(Some(tier));
        wider.extend(Reach { tier, allow: &allow, mounts: &[], credentials: &[], limits }.exceeded_by(asked)?);
        server.put_to_a_person(id, &wider, true, request)
    }
}
