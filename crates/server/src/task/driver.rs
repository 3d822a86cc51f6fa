//! Moves a task from phase to phase. All that it goes by is in the record, so a new server simply runs it again.

use std::rc::Rc;
use std::time::Duration;

use errand_api::{Outcome, Phase, Result, Status, Time};

use super::turn::{Ending, Facts};
use crate::entry::Entry;
use crate::sleep_until;

enum Step {
    /// Until the record changes, or this time.
    Wait(Option<Time>),
    Unblock,
    Settle(Ending),
    /// Start this turn, with this prompt, because the last one failed its check.
    Retry(u32, String),
    /// End an agent that has long been idle. Its conversation can be resumed.
    Park,
    Close,
}

impl Entry {
    pub async fn drive(self: Rc<Self>) {
        while self.task().is_ok_and(|task| !task.closed) && !self.is_removed() {
            if let Err(error) = self.step().await {
                // Most likely the disk is full. Whoever waits is told, and the work is kept until there is room.
                self.set_trouble(Some(error));
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
        }
    }

    async fn step(self: &Rc<Self>) -> Result<()> {
        if self.task()?.ticket.is_some() {
            return Box::pin(self.dequeue()).await;
        } else if self.task()?.pending.is_some() {
            return Box::pin(self.set_up_and_start()).await;
        }
        match self.next_step()? {
            Step::Wait(time) => {
                let revision = self.record().terminal.revision;
                let changed = || self.record().terminal.revision != revision || self.is_removed();
                tokio::select! {
                    () = self.server.until(|| changed().then_some(())) => Ok(()),
                    () = sleep_until(time) => Ok(()),
                }
            }
            Step::Unblock => self.unblock(),
            Step::Settle(ending) => self.settle(ending).await,
            Step::Retry(turn, prompt) => self.retry(turn, prompt).await,
            Step::Park => {
                self.end_processes().await?;
                self.server.until(|| self.record().terminal.has_ended().then_some(())).await;
                Ok(())
            }
            Step::Close => {
                // A title outlives its program.
                if matches!(self.record().terminal.status, Status::Working | Status::Blocked) {
                    self.jot(|record| (record.terminal.status, record.terminal.blocked_on) = (Status::Unknown, None));
                }
                self.close().await
            }
        }
    }

    fn next_step(&self) -> Result<Step> {
        let (record, task, now) = (self.record(), self.task()?, Time::now());
        if let Some((turn, prompt)) = task.retries.as_ref().and_then(|retries| retries.due.clone()) {
            return Ok(Step::Retry(turn, prompt));
        } else if self.is_resting() {
            let (idle, watched) =
                (self.server.settings.get().tasks.idle, self.console.borrow().viewers() > 0 || self.has_draft());
            let due = task.turn.ended.unwrap_or(now).after(idle);
            return Ok(match () {
                () if record.terminal.has_ended() => Step::Close,
                () if watched => Step::Wait(None),
                () if due <= now => Step::Park,
                () => Step::Wait(Some(due)),
            });
        }
        let limit = record.private.limits.time.map(Duration::from_secs);
        let facts =
            Facts { terminal: &record.terminal, agent: &task.agent, converses: self.agent()?.converses(), limit, now };
        // A new question needs a new receipt.
        let is_blocked = record.phase() == Some(Phase::Blocked)
            && record.terminal.task.as_ref().is_some_and(|summary| summary.questions == task.turn.questions);
        Ok(match task.turn.judge(&facts) {
            Ok(ending) if is_blocked && ending.outcome == Outcome::Blocked => {
                Step::Wait(limit.map(|limit| task.turn.started.after(limit)))
            }
            Ok(ending) => Step::Settle(ending),
            Err(_) if record.phase() != Some(Phase::Working) => Step::Unblock,
            Err(time) => Step::Wait(time),
        })
    }

    pub(super) fn unblock(&self) -> Result<()> {
        self.change_task(|_, summary| (summary.phase, summary.questions) = (Phase::Working, Vec::new()))
    }

    /// Has the driver stop the turn that is under way, if there is one.
    pub fn cancel_turn(&self) {
        if self.task().is_ok() && !self.is_resting() {
            let _ = self.change_task(|task, _| task.turn.cancelled = true);
        }
    }
}
