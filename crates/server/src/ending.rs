//! Ending all that a program started.

use std::rc::Rc;
use std::time::Duration;

use errand_api::{Error, Life, Result, Tier};
use errand_keeper::{Mark, Process};
use rustix::process::Signal;
use tokio::io::Interest;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use crate::blocking;
use crate::entry::Entry;
use crate::link::key;

/// How long a program has after TERM before it gets HUP, and after HUP before it gets KILL.
const GRACE: Duration = Duration::from_millis(1500);
/// A process that KILL has not ended by now is stuck in the kernel, or belongs to another account.
const PATIENCE: Duration = Duration::from_secs(10);

impl Entry {
    /// Returns when the processes are gone and the record says so. A task then has its receipt.
    pub async fn kill(self: &Rc<Self>) -> Result<()> {
        let is_starting = || self.record().terminal.life == Life::Queued && !self.awaits_start();
        self.server.until(|| (!is_starting() || self.is_removed()).then_some(())).await;
        self.cancel_turn();
        self.end_processes().await?;
        let settled = || !self.record().is_unfinished() || self.is_removed() || self.trouble().is_some();
        self.server.until(|| settled().then_some(())).await;
        Ok(())
    }

    pub async fn end_processes(&self) -> Result<()> {
        let (mark, sandboxed) = (self.record().private.mark, self.record().terminal.sandbox != Tier::None);
        let leader = || self.server.link.live_pid(&key(self.id, "program"));
        // A shell at its prompt ignores TERM. Bubblewrap passes no signal on, and its end would cut the grace short.
        let polite = if self.is_at_a_prompt() { &[Signal::HUP][..] } else { &[Signal::TERM, Signal::HUP] };
        for signal in polite {
            let family = family(mark, leader()).await?;
            if family.is_empty() {
                return Ok(());
            }
            for process in family.iter().filter(|process| !sandboxed || Some(process.id()) != leader()) {
                let _ = process.signal(*signal).and_then(|()| process.signal(Signal::CONT));
            }
            if timeout(GRACE, all_ended(family)).await.is_ok() {
                break;
            }
        }
        by_force(mark, leader()).await
    }
}

/// Kills them side by side, so that their graces do not add up.
pub async fn kill_all(entries: &[Rc<Entry>]) -> Result<()> {
    let mut ending = JoinSet::new();
    for entry in entries {
        let entry = Rc::clone(entry);
        ending.spawn_local(async move { entry.kill().await });
    }
    ending.join_all().await.into_iter().collect()
}

/// Kills until no process has the mark, however fast they fork.
pub async fn by_force(mark: Mark, mut leader: Option<i32>) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let family = family(mark, leader.take()).await?;
        let Some(first) = family.first().map(Process::id) else { return Ok(()) };
        family.iter().for_each(|process| _ = process.signal(Signal::KILL));
        if timeout_at(deadline, all_ended(family)).await.is_err() || Instant::now() > deadline {
            return Err(
                Error::failed(format!("process {first} or one that it started will not end")).hint("try again later")
            );
        }
    }
}

async fn family(mark: Mark, leader: Option<i32>) -> Result<Vec<Process>> {
    blocking(move || Ok(mark.family(leader))).await
}

async fn all_ended(family: Vec<Process>) {
    for process in family.into_iter().filter_map(|process| crate::register(process, Interest::READABLE).ok()) {
        let _ = process.readable().await;
    }
}
