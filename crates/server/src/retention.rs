//! Removing terminals: on request, and when they have been kept long enough.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;
use std::{fs, io};

use errand_api::{Context, Error, Result, TerminalId, Time};
use tokio::time::{sleep, timeout};

use crate::entry::Entry;
use crate::{Server, blocking};

/// The store has whole seconds, and a command that waits for a program needs a moment to ask.
const MARGIN: Duration = Duration::from_secs(2);
/// How long the record of an `exec` stays, once its program has ended and its caller has left.
const SPENT: Duration = Duration::from_secs(10);

impl Server {
    /// Has the sweeper look again.
    pub fn sweep(&self) {
        self.sweeping.notify_one();
    }

    /// Removes what has been kept long enough, and sleeps until the next is due.
    pub async fn sweep_for_ever(&'static self) {
        loop {
            let kept = self.settings.get().terminals.retention + MARGIN;
            let cutoff = Time(Time::now().0 - kept);
            for id in self.store.disposable(cutoff).unwrap_or_default() {
                self.dispose(id).await;
            }
            if let Err(error) = self.sweep_history().await {
                tracing::warn!("{error}");
            }
            let next = self.store.next_disposable(cutoff).ok().flatten();
            let due = next.map_or(kept, |next| Duration::from_secs(next.abs_diff(cutoff.0.as_second())));
            if timeout(due, self.sweeping.notified()).await.is_err() {
                self.tidy_setups();
            }
        }
    }

    /// Removes the record of an `exec` whose caller has left. It only served to pass on the exit status.
    pub async fn dispose_of_spent(&'static self, id: TerminalId) {
        if let Some(entry) = self.loaded(id) {
            self.until(|| (entry.record().terminal.has_ended() || entry.is_removed()).then_some(())).await;
        }
        sleep(SPENT).await;
        self.dispose(id).await;
    }

    async fn dispose(&'static self, id: TerminalId) {
        let Ok(entry) = self.entry(id) else { return };
        let _bench = entry.bench.lock().await;
        if entry.record().disposable_since().is_some()
            && let Err(error) = entry.erase(true).await
        {
            tracing::warn!("{error}");
        }
        // Thousands may be due at once.
        tokio::task::yield_now().await;
    }
}

/// Removes a folder that holds what a sandbox wrote.
pub async fn discard(folder: PathBuf) -> Result<()> {
    blocking(move || errand_workspace::remove_tree(&folder)).await
}

impl Entry {
    pub async fn remove(self: &Rc<Self>, force: bool) -> Result<()> {
        let id = self.id;
        if !force && self.record().is_unfinished() && !self.is_resting() && self.trouble().is_none() {
            return Err(Error::conflict(format!("{id} is still running"))
                .hint(format!("end it with `errand kill {id}`, or pass --force")));
        }
        // A task that cannot be settled, as on a full disk, has its only copy of the work in its clone.
        let is_unharvested = || self.record().phase().is_some() && self.trouble().is_some();
        let check_applied = || match !force && (self.record().has_unapplied_work() || is_unharvested()) {
            true => Err(Error::conflict(format!(
                "{id} holds work that was not applied, in {}",
                self.server.folder(id).display()
            ))
            .hint(format!(
                "`errand result {id}` says what it holds; take that with `errand apply {id}`, or pass --force"
            ))),
            false => Ok(()),
        };
        check_applied()?;
        self.kill().await?;
        // Ending an agent harvests once more, which may find work that its last receipt did not have.
        let _bench = self.bench.lock().await;
        if !self.record().terminal.has_ended() && !self.is_removed() {
            return Err(Error::conflict(format!("{id} was started again meanwhile")).hint("nothing was removed"));
        }
        check_applied()?;
        self.erase(true).await
    }

    /// Takes back a terminal whose program never started.
    pub async fn abandon(&self) {
        let _ = self.end_processes().await;
        if let Err(error) = self.server.erase_history(self.id).await.and(self.erase(false).await) {
            tracing::warn!("{error}");
        }
    }

    /// The record goes last, so that a removal that fails stays listed and can be tried again.
    async fn erase(&self, announce: bool) -> Result<()> {
        if self.is_removed() {
            return Ok(());
        }
        let (id, server) = (self.id, self.server);
        server.link.release_all_but(|other| other != id);
        let (folder, journal) = (server.folder(id), server.journal(id));
        if folder.exists() {
            discard(folder).await?;
        }
        for file in [journal.with_extension("new"), journal.with_extension("damaged"), journal] {
            match fs::remove_file(&file) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                removed => removed.with_context(|| format!("cannot remove {}", file.display()))?,
            }
        }
        self.forget(announce)
    }
}
