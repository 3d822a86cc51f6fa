//! What a connection may do. One function checks every method before it runs.

use std::path::{Component, Path};

use errand_api::{Confinement, Env, Error, Inert, Limits, Origin, Place, Request, Result, TerminalId, Tier};

use crate::entry::no_such_terminal;
use crate::record::Record;
use crate::rpc::Peer;
use crate::scope::Scope;

/// How deep sandboxes can start sandboxes, and how many programs one can have running in all.
const MOST_DEPTH: usize = 3;
const MOST_RUNNING: usize = 16;
/// The longest request that a person is asked to read.
const REQUEST_BYTES: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grant {
    /// The account's own socket.
    Owner,
    /// A sandbox's endpoint. Its terminal's [`Scope`] says how wide the grant is.
    Inside(TerminalId),
}

impl Grant {
    pub fn holder(self) -> Option<TerminalId> {
        match self {
            Self::Owner => None,
            Self::Inside(id) => Some(id),
        }
    }

    /// Further connections wait until one closes.
    pub fn most_connections(self) -> usize {
        if self == Self::Owner { 4096 } else { 64 }
    }

    pub fn controls(self, record: &Record) -> bool {
        self.holder().is_none_or(|id| record.private.creators.contains(&id))
    }
}

/// What a request needs of a grant.
enum Need<'a> {
    /// It acts only on this connection, or its reply holds only what the grant controls.
    Nothing,
    Owner,
    Terminals(&'a [String]),
    /// It types into a terminal, which could answer a dialog that is a person's to answer.
    Keyboard(&'a String),
    Start {
        what: &'a [String],
        origin: &'a Origin,
        env: &'a Env,
        sandbox: &'a Confinement,
    },
    File {
        place: &'a Place,
        write: bool,
    },
}

/// This match names every method, so one that is added cannot be forgotten.
fn need(request: &Request) -> Need<'_> {
    use Request::*;
    let one = |id| Need::Terminals(std::slice::from_ref(id));
    match request {
        ServerStatus(_) | Restart(_) | Stop(_) | Decide(_) | ListApprovals(_) => Need::Owner,
        // These write to the user's own repository.
        Apply(_) => Need::Owner,
        List(_) | ReadEvents(_) | Hook(_) | OpenStream(_) | ReadStream(_) | WriteStream(_) => Need::Nothing,
        Run(run) => Need::Start { what: &run.command, origin: &run.origin, env: &run.env, sandbox: &run.sandbox },
        Exec(exec) => Need::Start { what: &exec.command, origin: &exec.origin, env: &exec.env, sandbox: &exec.sandbox },
        StartTask(_) => Need::Owner,
        Get(call) => one(&call.id),
        Read(call) => one(&call.id),
        Interrupt(call) => one(&call.id),
        Resize(call) => one(&call.id),
        Label(call) => one(&call.id),
        Rename(call) => one(&call.id),
        Kill(call) => one(&call.id),
        Remove(call) => one(&call.id),
        GetReceipt(call) => one(&call.id),
        Diff(call) => one(&call.id),
        Submit(call) => Need::Keyboard(&call.id),
        Answer(call) => Need::Keyboard(&call.id),
        Keys(call) => Need::Keyboard(&call.id),
        Attach(call) if call.observe => one(&call.id),
        Attach(_) => Need::Owner,
        SetReport(call) if call.id.is_none() => Need::Nothing,
        SetReport(_) => Need::Owner,
        Wait(call) => Need::Terminals(&call.ids),
        StatFile(call) => Need::File { place: &call.place, write: false },
        ListFiles(call) => Need::File { place: &call.place, write: false },
        ReadFile(call) => Need::File { place: &call.place, write: false },
        WriteFile(call) => Need::File { place: &call.place, write: true },
    }
}

impl Peer {
    pub async fn authorize(&self, request: &Request) -> Result<()> {
        let (server, Grant::Inside(id)) = (self.server, self.grant) else { return Ok(()) };
        let holder = server.entry(id)?;
        let refused = |why: &str| Error::denied(format!("{id} may not call {}: {why}", request.name()));
        // What it did not start is not there, for all that it can tell.
        let controlled = |target: &String| {
            server
                .find(target)
                .ok()
                .filter(|entry| self.grant.controls(&entry.record()))
                .ok_or_else(|| no_such_terminal(target))
        };
        let scope = holder.scope()?;
        match need(request) {
            Need::Nothing => Ok(()),
            Need::Owner => Err(refused("only the owner may")),
            Need::Terminals(targets) => {
                let looks = matches!(request, Request::Get(_) | Request::Wait(_));
                let is_itself = |target: &String| looks && target.parse() == Ok(id);
                targets.iter().filter(|target| !is_itself(target)).try_for_each(|target| controlled(target).map(drop))
            }
            Need::Keyboard(target) => {
                let entry = controlled(target)?;
                let record = entry.record();
                // An approval was for one request, not for whatever is typed into it afterwards.
                let is_within = record.private.scope.as_ref().is_some_and(|inner| scope.covers(inner));
                if is_within { Ok(()) } else { Err(refused("that terminal may do more than it may")) }
            }
            Need::File { place, write } => {
                let target = place.id.as_ref().map(controlled).transpose()?;
                match target.map_or(Ok(scope.clone()), |target| target.scope()) {
                    Ok(_) if write && scope.tier < Tier::Workspace => Err(refused("its project is read-only")),
                    Ok(inner) if inner.project == scope.project => Ok(()),
                    _ => Err(refused("that terminal's folder is outside its grant")),
                }
            }
            Need::Start { what, origin, env, sandbox } => {
                let (creators, limits) = (holder.record().private.creators.clone(), holder.record().private.limits);
                let outermost = creators.first().copied().unwrap_or(id);
                let running = server
                    .unfinished()
                    .iter()
                    .filter(|entry| entry.record().private.creators.contains(&outermost))
                    .count();
                if holder.record().terminal.has_ended() {
                    return Err(refused("it has ended"));
                } else if creators.len() >= MOST_DEPTH {
                    return Err(
                        Error::limit(format!("sandboxes nest at most {MOST_DEPTH} deep")).hint("do the work here")
                    );
                } else if running >= MOST_RUNNING {
                    return Err(Error::limit(format!("{outermost} has {MOST_RUNNING} programs running already"))
                        .hint("wait for one"));
                } else if !is_inside(&origin.cwd, &scope.project) {
                    return Err(refused(&format!("{} is outside its project", origin.cwd.display())));
                }
                let wider = wider(&scope, limits, sandbox)?.join(", ");
                if wider.is_empty() {
                    return Ok(());
                }
                let with = if env.is_empty() { String::new() } else { format!(" and the variables {env:?}") };
                let request =
                    format!("run {what:?} in {} with {wider}{with}", Inert::line(&origin.cwd.to_string_lossy()));
                if !(scope.ask || sandbox.ask) || request.len() > REQUEST_BYTES {
                    return Err(refused(&format!("{wider} would be past its grant"))
                        .hint("pass --ask to put a short request to a person"));
                }
                self.while_here(server.ask(id, request)).await
            }
        }
    }
}

fn is_inside(path: &Path, folder: &Path) -> bool {
    path.starts_with(folder) && path.components().all(|part| part != Component::ParentDir)
}

impl Scope {
    fn covers(&self, inner: &Self) -> bool {
        let asked = Confinement {
            tier: Some(inner.tier),
            allow: inner.allow.iter().map(ToString::to_string).collect(),
            mounts: inner.mounts.clone(),
            ..Confinement::default()
        };
        wider(self, Limits::default(), &asked).is_ok_and(|wider| wider.is_empty())
    }
}

/// Each way in which `asked` goes past a sandbox's own scope and limits.
fn wider(own: &Scope, mut limits: Limits, asked: &Confinement) -> Result<Vec<String>> {
    let mut wider: Vec<String> =
        asked.tier.filter(|tier| *tier > own.tier).map(|tier| format!("--sandbox {tier}")).into_iter().collect();
    let hosts = errand_sandbox::expand(&asked.allow)?.into_iter();
    wider.extend(
        hosts.filter(|host| !own.allow.iter().any(|own| own.covers(host))).map(|host| format!("--allow {host}")),
    );
    // Only the very same path: a sandbox could swap a folder beneath it for a link.
    for mount in &asked.mounts {
        if !own.mounts.iter().any(|own| own.path == mount.path && own.writable >= mount.writable) {
            wider.push(format!("--mount {:?}{}", mount.path, if mount.writable { ":rw" } else { "" }));
        }
    }
    wider.extend(asked.publish.iter().map(|port| format!("--publish {port}")));
    wider.extend(asked.credentials.iter().map(|name| format!("--credential {name:?}")));
    let mut wanted = asked.limits;
    for limit in Limits::ALL {
        if let (Some(wanted), Some(own)) = (*wanted.slot(limit), *limits.slot(limit))
            && wanted > own
        {
            wider.push(format!("--limit {limit}={wanted}"));
        }
    }
    Ok(wider)
}
