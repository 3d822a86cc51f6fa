//! The limit on tasks that work at once, and the queue behind it. A task's place is in its record.

mod slots;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use errand_api::{Error, Happened, Life, Outcome, Phase, Result, TerminalId, Tier, Time};
use serde::{Deserialize, Serialize};
use slots::Slots;
use tokio::sync::{Notify, Semaphore, oneshot};

use super::turn::Ending;
use crate::Server;
use crate::entry::Entry;
use crate::link::key;
use crate::scope::Owner;

/// Each cancelled task is harvested in a sandbox, and a whole queue may be cancelled at once.
const MOST_LEAVING: usize = 4;

/// What a queued turn needs besides its prompt. A task has it until its agent has started.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    place: u64,
    /// What it depends on that is held in memory alone.
    volatile: Option<String>,
    /// Where its model is. After a reboot, its code must go to no other server.
    upstream: Option<String>,
    umask: Option<u32>,
}

pub struct Queue {
    /// By place. Their drivers sleep until they are called, so a long queue costs one look at each change.
    waiting: RefCell<BTreeMap<(u64, TerminalId), Waiter>>,
    joined: Notify,
    leaving: Semaphore,
}

struct Waiter {
    entry: Rc<Entry>,
    above: Vec<TerminalId>,
    call: oneshot::Sender<()>,
}

impl Default for Queue {
    fn default() -> Self {
        Self { waiting: RefCell::default(), joined: Notify::new(), leaving: Semaphore::new(MOST_LEAVING) }
    }
}

impl Server {
    pub async fn run_queue(&self) {
        loop {
            self.queue.joined.notified().await;
            while !self.queue.waiting.borrow().is_empty() {
                let changed = self.changed.notified();
                self.call_next();
                tokio::select! {
                    () = changed => {}
                    () = self.queue.joined.notified() => {}
                    () = self.settings.reloaded.notified() => {}
                }
            }
        }
    }

    fn call_next(&self) {
        let (mut slots, most) = (self.slots(None), self.settings.get().tasks.parallel.get());
        let mut waiting = self.queue.waiting.borrow_mut();
        let is_called = |_: &_, Waiter { entry, above, .. }: &mut Waiter| {
            if entry.is_removed() || entry.is_cancelled() {
                return true;
            }
            let has_slot = !self.link.stopping.get() && (slots.has_free(most) || slots.can_share(above));
            if has_slot {
                slots.take(entry.id, above);
                let _ = entry.change_task(|task, summary| {
                    (task.turn.started, summary.phase) = (Time::now(), Phase::Preparing);
                });
            }
            has_slot
        };
        waiting.extract_if(.., is_called).for_each(|(_, waiter)| _ = waiter.call.send(()));
    }

    fn slots(&self, except: Option<TerminalId>) -> Slots {
        let mut slots = Slots::default();
        for entry in self.unfinished().iter().filter(|entry| Some(entry.id) != except) {
            if matches!(entry.record().phase(), Some(Phase::Preparing | Phase::Working | Phase::Settling)) {
                slots.take(entry.id, &entry.above());
            }
        }
        slots
    }
}

impl Entry {
    fn above(&self) -> Vec<TerminalId> {
        let record = self.record();
        record.private.creators.iter().copied().chain(record.terminal.parent).collect()
    }

    fn is_cancelled(&self) -> bool {
        self.task().is_ok_and(|task| task.turn.cancelled)
    }

    fn ticket(&self) -> Option<Ticket> {
        self.task().ok()?.ticket.clone()
    }

    /// Whether it has yet to start, and that is left to its driver.
    pub fn awaits_start(&self) -> bool {
        self.awaits_setup()
            || self.record().terminal.life == Life::Queued && self.task().is_ok_and(|task| task.ticket.is_some())
    }

    /// The phase that a new turn begins in. The answer holds only until the next await.
    pub(super) fn first_phase(&self) -> Result<Phase> {
        let (server, slots) = (self.server, self.server.slots(Some(self.id)));
        let queued: Vec<_> = server.unfinished().into_iter().filter(|entry| entry.is_queued()).collect();
        let is_next_to_share = || !queued.iter().any(|other| other.above() == self.above());
        let tasks = &server.settings.get().tasks;
        // In the user's own folder, their edits during a wait would be taken for the task's.
        let cannot_wait = self.task()?.in_place;
        if cannot_wait
            || queued.is_empty() && slots.has_free(tasks.parallel.get())
            || slots.can_share(&self.above()) && is_next_to_share()
        {
            Ok(Phase::Preparing)
        } else if queued.len() < tasks.queued {
            Ok(Phase::Queued)
        } else {
            Err(Error::limit(format!("every slot is taken, and the queue holds at most {}", tasks.queued))
                .hint("wait for some, end some with `errand kill`, or raise `tasks.parallel` or `tasks.queued`"))
        }
    }

    /// Gives a new task a slot, or marks it as queued.
    pub(super) fn line_up(&self) -> Result<()> {
        let phase = self.first_phase()?;
        self.jot(|record| record.task_mut().map(|(_, summary)| summary.phase = phase));
        Ok(())
    }

    pub(super) async fn start_or_enqueue(self: &Rc<Self>, owner: &Owner, prompt: &str) -> Result<()> {
        if self.is_queued() { self.enqueue(owner, prompt) } else { self.start_now(owner, prompt).await }
    }

    pub(super) fn is_queued(&self) -> bool {
        self.record().phase() == Some(Phase::Queued)
    }

    /// Stores all that the driver needs to start this turn later. A secret stays in memory (P5).
    fn enqueue(&self, owner: &Owner, prompt: &str) -> Result<()> {
        let (server, has_secret) = (self.server, owner.redacted(prompt) != prompt);
        let needs = [
            (has_secret, "its prompt, which held a secret"),
            (!owner.extra.is_empty(), "the variables of its --env"),
            (self.scope()?.tier == Tier::None, "the environment that a task without a sandbox inherits"),
        ];
        let ticket = Ticket {
            place: server
                .unfinished()
                .iter()
                .filter_map(|entry| entry.ticket())
                .map(|last| last.place + 1)
                .max()
                .unwrap_or(0),
            volatile: needs.into_iter().find(|(is_needed, _)| *is_needed).map(|(_, what)| what.into()),
            upstream: owner.keys.route.as_ref().map(|route| owner.redacted(&route.upstream)),
            umask: owner.umask,
        };
        self.hold_owner(owner)?;
        if has_secret {
            server.link.hold(&key(self.id, "queued"), prompt.into(), Vec::new());
        }
        server.store.atomically(|| {
            server.store.save_prompt(self.id, (!has_secret).then_some(prompt))?;
            self.chronicle_prompt(owner, prompt)?;
            self.update(Some(Happened::Queued), |record| {
                record.task_mut().into_iter().for_each(|(task, _)| task.ticket = Some(ticket.clone()))
            })
        })
    }

    /// Waits for a slot, and starts the turn. A server that is killed at any point of this can run it again.
    pub(super) async fn dequeue(self: &Rc<Self>) -> Result<()> {
        let Some(ticket) = self.ticket() else { return Ok(()) };
        let queue = &self.server.queue;
        if self.is_queued() {
            let (call, called) = oneshot::channel();
            let waiter = Waiter { entry: Rc::clone(self), above: self.above(), call };
            queue.waiting.borrow_mut().insert((ticket.place, self.id), waiter);
            queue.joined.notify_one();
            let _ = called.await;
        } else if self.record().terminal.life == Life::Queued {
            // A server that was killed may have got as far as the agent.
            self.end_processes().await?;
        }
        if self.is_removed() {
            return Ok(());
        } else if self.record().terminal.life != Life::Queued {
            return self.leave_queue(None).await;
        } else if self.is_cancelled() {
            let _few = queue.leaving.acquire().await;
            let cause = Ending::halting(Outcome::Cancelled, "it was stopped on request, while it was queued");
            let ending = self.task()?.turn.ending.clone().unwrap_or(cause);
            self.leave_queue(Some(ending.clone())).await?;
            return self.settle(ending).await;
        }
        let started = async {
            let (owner, prompt) = self.redeem(ticket).await?;
            self.start_now(&owner, &prompt).await
        };
        let cause =
            |error: Error| [Some(error.message), error.hint].into_iter().flatten().collect::<Vec<_>>().join("; ");
        self.leave_queue(started.await.err().map(|error| Ending::halting(Outcome::Failed, cause(error)))).await
    }

    async fn redeem(&self, ticket: Ticket) -> Result<(Owner, String)> {
        let link = &self.server.link;
        let lost = |what: &str| {
            Error::failed(format!("a reboot took {what}, which errand holds only in memory"))
                .hint(format!("start it again; `errand log {}` has its prompt", self.id))
        };
        let owner = match (link.note(&key(self.id, "owner")), &ticket.volatile) {
            (Some(_), _) => self.owner(),
            (None, Some(what)) => return Err(lost(what)),
            (None, None) => {
                let owner = self.unlock_again(None).await.map_err(|error| lost(&format!("its key ({error})")))?;
                if owner.keys.route.as_ref().map(|route| owner.redacted(&route.upstream)) != ticket.upstream {
                    return Err(lost("the address and key of its model's server"));
                }
                Owner { umask: ticket.umask, ..owner }
            }
        };
        let prompt = self.server.store.prompt(self.id)?.or_else(|| link.note(&key(self.id, "queued")));
        Ok((owner, prompt.ok_or_else(|| lost("its prompt"))?))
    }

    /// With an ending, the turn is over before its agent has run.
    async fn leave_queue(&self, ending: Option<Ending>) -> Result<()> {
        // A task with a set-up has no clone yet, which the harvest would take for the deletion of every file.
        if ending.is_some() && self.awaits_setup() {
            self.check_out(&self.owner()).await?;
        }
        let (store, was_queued) = (&self.server.store, self.is_queued());
        store.atomically(|| {
            store.save_prompt(self.id, None)?;
            self.update(ending.as_ref().map(|_| Happened::Exited { exit: None }), |record| {
                if ending.is_some() {
                    (record.terminal.life, record.terminal.ended) = (Life::Exited, Some(Time::now()));
                }
                let Some((task, summary)) = record.task_mut() else { return };
                task.ticket = None;
                if was_queued {
                    task.turn.started = Time::now();
                }
                if ending.is_some() {
                    (task.pending, task.turn.ending, summary.phase) = (None, ending.clone(), Phase::Settling);
                }
            })
        })?;
        self.server.link.release(&key(self.id, "queued"));
        Ok(())
    }
}
