//! How much one sandbox of the owner's, with all that it starts, may have the server run and keep.

use errand_api::{Error, Phase, Result, TerminalId};

use crate::entry::Entry;

/// The record of an `exec` goes by itself soon after its end, so these are counted apart.
const MOST_EXECS: usize = 1000;

impl Entry {
    /// This sandbox's creators, then itself.
    pub fn lineage(&self) -> Vec<TerminalId> {
        [&self.record().private.creators[..], &[self.id]].concat()
    }

    /// Whether this sandbox may start one more. The answer holds only until the next await.
    pub fn check_room(&self) -> Result<()> {
        let (store, lineage) = (&self.server.store, self.lineage());
        let (most, outermost) = (&self.server.settings.get().delegation, lineage[0]);
        if lineage.len() > most.depth {
            return Err(past(format!("delegation goes at most {} deep", most.depth), "depth", "do the work here"));
        }
        self.check_running()?;
        let (kept, execs) = store.count_family(outermost)?;
        if kept >= most.kept {
            let what = format!("{outermost} has {} tasks and terminals already", most.kept);
            Err(past(what, "kept", "remove some with `errand rm`"))
        } else if execs >= MOST_EXECS {
            Err(Error::limit(format!("{outermost} has just called exec {MOST_EXECS} times")).hint("try again later"))
        } else {
            Ok(())
        }
    }

    pub(super) fn check_running(&self) -> Result<()> {
        let (most, outermost) = (self.server.settings.get().delegation.running, self.lineage()[0]);
        let mut running = self.server.unfinished();
        running.retain(|entry| entry.record().private.creators.first() == Some(&outermost));
        if self.record().terminal.has_ended() {
            Err(Error::conflict(format!("{} has ended, so it starts nothing more", self.id)))
        } else if running.len() >= most {
            let what = format!("{outermost} has {most} programs running already");
            Err(past(what, "running", "wait for one, or end one with `errand kill`"))
        } else {
            Ok(())
        }
    }

    /// Each turn has a fresh time limit and leaves a receipt, so a sandbox cannot start them without end.
    pub(super) fn check_turns(&self) -> Result<()> {
        let most = self.server.settings.get().delegation.turns;
        // A prompt that comes while a turn settles waits, and then starts the next.
        let is_over = matches!(self.record().phase(), Some(Phase::Settling | Phase::Resting));
        match self.record().terminal.task.as_ref().filter(|task| is_over && task.turn >= most) {
            Some(_) => Err(past(format!("{} has had {most} turns already", self.id), "turns", "start a new task")),
            None => Ok(()),
        }
    }
}

fn past(what: String, key: &str, cure: &str) -> Error {
    Error::limit(what).hint(format!("{cure}; the owner can raise `delegation.{key}`"))
}
