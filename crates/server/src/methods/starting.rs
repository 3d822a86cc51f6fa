//! `run` and `exec`.

use std::fs::File;
use std::rc::Rc;

use errand_api::{Context, Error, Exec, Result, Run, Serve, Terminal};
use errand_workspace::{Exposed, Git};

use crate::blocking;
use crate::entry::Entry;
use crate::program::Launch;
use crate::record::{Ancestry, Draft, check_size};
use crate::rpc::Peer;
use crate::scope::{Owner, Plan};

/// The most programs that one session runs at once.
const MOST_RUNNING: usize = 4000;

impl Peer {
    pub fn create(&self, draft: Draft) -> Result<Rc<Entry>> {
        if self.server.entries.borrow().len() >= MOST_RUNNING && self.server.unfinished().len() >= MOST_RUNNING {
            return Err(Error::limit(format!("{MOST_RUNNING} programs are running already"))
                .hint("end some, or use another --session"));
        }
        let holder = self.grant.holder().map(|id| self.server.entry(id)).transpose()?;
        // Other calls have run since the grant's check, so this is the one that holds the limits.
        let creators = holder.as_ref().map(|holder| holder.check_room().map(|()| holder.lineage())).transpose()?;
        let client = holder.map_or(self.grant.id(), |holder| holder.record().private.client);
        self.server.create(draft, Ancestry { parent: self.inside(), creators: creators.unwrap_or_default(), client })
    }

    async fn start(&self, mut draft: Draft, owner: Owner, launch: Launch) -> Result<Terminal> {
        let owner = self.server.unlock(owner, draft.scope.as_ref(), None, self.grant.holder()).await?;
        draft.command = owner.redacted_command(draft.command);
        if let Some(scope) = draft.scope.as_mut().filter(|_| self.grant.holder().is_none()) {
            let (git, folder, known) = (Git::new(&owner.env), scope.project.clone(), self.server.identities.clone());
            let exposed = Exposed::open(&self.server.stores());
            scope.git_identity = match known.recall(&git, &folder) {
                Some(identity) => identity,
                None => blocking(move || Ok(known.ask(&exposed, &git, &folder))).await?,
            };
        }
        let entry = self.create(draft)?;
        // A program that is given by its path, or found outside the system's folders, must be there inside too.
        let host = entry.scope().and_then(|_| self.server.host(&owner.env)).ok().filter(|_| self.grant.id().is_none());
        let programs = host.and_then(|host| host.find(launch.argv.first()?)).into_iter().collect();
        let started = async {
            if self.client.is_some() {
                entry.mask_secrets().await?;
            }
            entry.warm_up(&owner, None).await?;
            entry.launch(&owner, Launch { programs, ..launch }).await
        };
        match started.await {
            Ok(()) => Ok(entry.describe()),
            Err(error) => {
                entry.abandon().await;
                Err(error)
            }
        }
    }
}

impl Serve<Run> for Peer {
    async fn serve(&self, Run { command, origin, env, name, labels, size, keep, sandbox }: Run) -> Result<Terminal> {
        let size = Some(check_size(size.unwrap_or_default())?);
        let Plan { cwd, owner, limits, scope } = self.plan(origin, env, sandbox, false)?;
        let launch = Launch { argv: command.clone(), ..Launch::default() };
        self.start(Draft { command, cwd, name, labels, size, keep, limits, scope }, owner, launch).await
    }
}

impl Serve<Exec> for Peer {
    async fn serve(&self, Exec { command, origin, env, stdin, stdout, stderr, sandbox }: Exec) -> Result<Terminal> {
        let mut stdio = [self.claim(stdin)?, self.claim(stdout)?, self.claim(stderr)?];
        let Plan { cwd, owner, limits, scope } = self.plan(origin, env, sandbox, false)?;
        // A person approved the command, and not what would be piped to it.
        if let Some(holder) = self.grant.holder()
            && !self.server.entry(holder)?.covers_scope(scope.as_ref(), limits)
        {
            stdio[0] = File::open("/dev/null").context("cannot open /dev/null")?.into();
        }
        let stdio = Some(stdio);
        let (launch, labels) = (Launch { argv: command.clone(), stdio, ..Launch::default() }, Default::default());
        self.start(Draft { command, cwd, name: None, labels, size: None, keep: false, limits, scope }, owner, launch)
            .await
            .inspect(|started| self.execs.borrow_mut().push(started.id))
    }
}
