//! What a connection may do. One function checks every method before it runs.

mod allowance;
mod client;
mod exposure;
mod family;
mod start;

use std::rc::Rc;

pub use allowance::Allowance;
use errand_api::{Error, Place, Request, Result, TerminalId, Tier};

use crate::Server;
use crate::entry::{Entry, no_such_terminal};
use crate::record::{Record, check_terminal_name};
use crate::rpc::Peer;

/// The most terminals that a sandbox names in one call.
const MOST_TARGETS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grant {
    /// The account's own socket.
    Owner,
    /// A sandbox's endpoint. Its terminal's [`Scope`](crate::scope::Scope) says how wide the grant is.
    Inside(TerminalId),
    /// A connection that has been narrowed. Its [`Client`](crate::clients::Client) says how far.
    Client(TerminalId),
}

impl Grant {
    /// The sandbox that has it. A client has none, and yet is not the owner.
    pub fn holder(self) -> Option<TerminalId> {
        match self {
            Self::Owner | Self::Client(_) => None,
            Self::Inside(id) => Some(id),
        }
    }

    /// The sandbox or client that has it. Only the owner's has none.
    pub fn id(self) -> Option<TerminalId> {
        match self {
            Self::Owner => None,
            Self::Inside(id) | Self::Client(id) => Some(id),
        }
    }

    /// Further connections wait until one closes.
    pub fn most_connections(self) -> usize {
        if self == Self::Owner { 4096 } else { 64 }
    }

    /// Each stream of a connection costs the server two descriptors.
    pub fn most_streams(self) -> usize {
        if self == Self::Owner { 256 } else { 8 }
    }

    pub fn controls(self, record: &Record) -> bool {
        self.id().is_none_or(|id| record.private.client == Some(id) || record.private.creators.contains(&id))
    }

    /// Finds a terminal that this grant controls, and leaves its id in `target`. For all that its holder can tell,
    /// there is no other.
    fn resolve(self, server: &'static Server, target: &mut String) -> Result<Rc<Entry>> {
        let find = |name: &str| server.find(name).ok().filter(|found| self.controls(&found.record()));
        let found = find(target).or_else(|| find(&format!("{}.{target}", self.id()?)));
        let found = found.ok_or_else(|| no_such_terminal(&target[..target.floor_char_boundary(200)]))?;
        *target = found.id.to_string();
        Ok(found)
    }

    /// The same for a task whose record may be gone.
    fn recall(self, server: &'static Server, target: &mut String) -> Result<()> {
        self.resolve(server, target).map(drop).or_else(|error| {
            server.store.remembered(self.id(), target)?.map(|found| *target = found.to_string()).ok_or(error)
        })
    }
}

/// What a request needs of a grant.
enum Need<'a> {
    /// It acts only on this connection, or its reply holds only what the grant controls.
    Nothing,
    Owner,
    /// It looks at the record of the caller, or of terminals that the caller started.
    Records(&'a mut [String]),
    /// It acts on a terminal that the caller started.
    Terminal(&'a mut String),
    /// It reads what is remembered of such a task, whose record may be gone.
    History(&'a mut String),
    /// It gives such a terminal a message or an answer, or starts its next turn.
    Message(&'a mut String),
    /// It presses keys there, which could answer a dialog that is a person's to answer.
    Keyboard(&'a mut String),
    Rename(&'a mut String, &'a mut String),
    /// It puts a task's changes in the caller's own tree.
    Take(&'a mut String),
    /// It makes a branch of them in the user's own repository.
    Branch(&'a mut String),
    /// It may start a turn of the caller's own.
    Turn,
    Approval(&'a str),
    /// It answers a request, which must be someone else's.
    Approver(&'a str),
    Start,
    File {
        place: &'a mut Place,
        write: bool,
    },
}

/// This match names every method, so one that is added cannot be forgotten.
fn need(request: &mut Request) -> Need<'_> {
    use Request::*;
    match request {
        ServerStatus(_) | Restart(_) | Stop(_) | Examine(_) => Need::Owner,
        AddToken(_) | ListTokens(_) | RemoveToken(_) => Need::Owner,
        Assume(_) | GetOverview(_) => Need::Nothing,
        Decide(call) => Need::Approver(&call.approval),
        ListApprovals(call) => Need::Records(&mut call.of),
        List(_) | ReadEvents(_) | OpenStream(_) | ReadStream(_) | WriteStream(_) => Need::Nothing,
        Run(_) | Exec(_) | StartTask(_) => Need::Start,
        Search(_) | Stats(_) => Need::Nothing,
        ReadLog(call) => Need::History(&mut call.id),
        ListAgents(_) => Need::Nothing,
        Hook(_) => Need::Turn,
        AwaitApproval(call) => Need::Approval(&call.approval),
        Get(call) => Need::Records(std::slice::from_mut(&mut call.id)),
        Wait(call) => Need::Records(&mut call.ids),
        Read(call) => Need::Terminal(&mut call.id),
        Interrupt(call) => Need::Terminal(&mut call.id),
        Resize(call) => Need::Terminal(&mut call.id),
        Label(call) => Need::Terminal(&mut call.id),
        Kill(call) => Need::Terminal(&mut call.id),
        Remove(call) => Need::Terminal(&mut call.id),
        GetReceipt(call) => Need::Terminal(&mut call.id),
        Diff(call) => Need::Terminal(&mut call.id),
        Rename(call) => Need::Rename(&mut call.id, &mut call.name),
        Apply(call) => (if call.branch.is_some() { Need::Branch } else { Need::Take })(&mut call.id),
        Submit(call) => Need::Message(&mut call.id),
        Answer(call) => Need::Message(&mut call.id),
        Keys(call) => Need::Keyboard(&mut call.id),
        Attach(call) if !call.observe => Need::Owner,
        Attach(call) => Need::Terminal(&mut call.id),
        SetReport(call) if call.id.is_none() => Need::Nothing,
        SetReport(_) => Need::Owner,
        StatFile(call) => Need::File { place: &mut call.place, write: false },
        ListFiles(call) => Need::File { place: &mut call.place, write: false },
        ReadFile(call) => Need::File { place: &mut call.place, write: false },
        WriteFile(call) => Need::File { place: &mut call.place, write: true },
    }
}

impl Peer {
    /// Refuses what is past the grant. It also puts the request in the owner's terms, with ids for its names,
    /// so that the method acts on exactly what was checked.
    pub fn authorize(&self, request: &mut Request) -> Result<()> {
        let (server, id) = match (self.grant, &self.client) {
            (Grant::Owner, _) => return Ok(()),
            (Grant::Client(_), Some(client)) => return client.authorize(self, request),
            (Grant::Inside(id) | Grant::Client(id), _) => (self.server, id),
        };
        let (holder, method) = (server.entry(id)?, request.name());
        let refused = |why: &str| Error::denied(format!("{id} may not call {method}: {why}"));
        // An approval was for one request, not for whatever is fed to it afterwards.
        let feedable = |target: &mut String| match holder.resolve(target)? {
            entry if holder.covers(&entry) => Ok(entry),
            entry => Err(refused(&format!("{} may do more than it may", entry.id))),
        };
        let check_writable = || match holder.scope()?.tier {
            Tier::Strict | Tier::ReadOnly => Err(refused("its project is read-only")),
            Tier::Workspace | Tier::None => Ok(()),
        };
        match need(request) {
            Need::Nothing => Ok(()),
            Need::Owner | Need::Approver(_) | Need::Branch(_) => Err(refused("only the owner may")),
            Need::Records(targets) if targets.len() > MOST_TARGETS => {
                Err(Error::limit(format!("a sandbox names at most {MOST_TARGETS} terminals in a call")))
            }
            Need::Records(targets) => targets
                .iter_mut()
                .filter(|target| target.parse() != Ok(id))
                .try_for_each(|target| holder.resolve(target).map(drop)),
            Need::Terminal(target) => holder.resolve(target).map(drop),
            Need::History(target) => self.grant.recall(server, target),
            Need::Message(target) => {
                let entry = feedable(target)?;
                if !entry.record().is_unfinished() {
                    holder.check_running()?;
                }
                entry.check_turns().and_then(|()| entry.check_no_dialog(false))
            }
            Need::Keyboard(target) => feedable(target)?.check_no_dialog(true),
            Need::Rename(target, name) => holder.resolve(target).and_then(|_| qualify(id, name)),
            Need::Take(target) => holder.resolve(target).and_then(|_| check_writable()),
            Need::Turn if holder.console.borrow().viewers() > 0 => Ok(()),
            Need::Turn => holder.check_turns(),
            Need::Approval(approval) => server.approval(approval, Some(id)).map(drop),
            Need::Start => holder.admit_start(request),
            Need::File { place, write } => {
                let reach = |target| if write { feedable(target) } else { holder.resolve(target) };
                let target = place.id.as_mut().map(reach).transpose()?.unwrap_or(Rc::clone(&holder));
                match target.scope() {
                    Ok(inner) if inner.project == holder.scope()?.project => {
                        write.then(check_writable).unwrap_or(Ok(()))
                    }
                    _ => Err(refused("that terminal's folder is outside its grant")),
                }
            }
        }
    }
}

impl Entry {
    fn resolve(&self, target: &mut String) -> Result<Rc<Self>> {
        Grant::Inside(self.id).resolve(self.server, target)
    }
}

/// The names that a sandbox or client gives start with its id, so that it can neither take nor probe for anyone else's.
fn qualify(id: TerminalId, name: &mut String) -> Result<()> {
    let prefix = format!("{id}.");
    check_terminal_name(name)?;
    if !name.starts_with(&prefix) {
        name.insert_str(0, &prefix);
    }
    Ok(())
}
