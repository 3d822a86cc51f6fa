//! Removing terminals: on request, and when they have been kept long enough.

use std::path::PathBuf;
use std::rc::Rc;
use std::{fs, io};

use errand_api::{Context, Error, Result, Time};
use tokio::task::spawn_local;

use crate::entry::Entry;
use crate::{Server, blocking};

impl Server {
    /// Runs when a server starts and when a program ends, so an idle server never wakes for it.
    pub fn sweep(&'static self) {
        let cutoff = Time(Time::now().0 - self.settings.get().terminals.retention);
        let Some(expired) = self.store.disposable(cutoff).ok().filter(|expired| !expired.is_empty()) else { return };
        spawn_local(async move {
            for entry in expired.into_iter().filter_map(|id| self.entry(id).ok()) {
                let Ok(_bench) = entry.bench.try_lock() else { continue };
                if entry.record().disposable_since().is_some()
                    && let Err(error) = entry.erase(true).await
                {
                    tracing::warn!("{error}");
                }
            }
        });
    }
}

/// Removes a folder that holds what a sandbox wrote.
pub async fn discard(folder: PathBuf) -> Result<()> {
    blocking(move || errand_workspace::remove_tree(&folder)).await
}

impl Entry {
    pub async fn remove(self: &Rc<Self>, force: bool) -> Result<()> {
        let id = self.id;
        if !force && !self.record().terminal.has_ended() && !self.is_resting() {
            return Err(Error::conflict(format!("{id} is still running"))
                .hint(format!("end it with `errand kill {id}`, or pass --force")));
        }
        let check_applied = || match !force && self.record().has_unapplied_work() {
            true => Err(Error::conflict(format!(
                "{id} holds work that was not applied, in {}",
                self.server.folder(id).display()
            ))
            .hint(format!("take it with `errand apply {id}` or `errand apply {id} --branch NAME`, or pass --force"))),
            false => Ok(()),
        };
        check_applied()?;
        self.kill().await?;
        // Ending an agent harvests once more, which may find work that its last receipt did not have.
        let _bench = self.bench.lock().await;
        check_applied()?;
        self.erase(true).await
    }

    /// Takes back a terminal whose program never started.
    pub async fn abandon(&self) {
        let _ = self.end_processes().await;
        if let Err(error) = self.erase(false).await {
            tracing::warn!("{error}");
        }
    }

    /// The record goes last, so that a removal that fails stays listed and can be tried again.
    async fn erase(&self, announce: bool) -> Result<()> {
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
