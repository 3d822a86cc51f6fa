//! `--key`: a call that is repeated gets the task of the first.

use std::cell::RefCell;
use std::collections::BTreeSet;

use errand_api::{Context, Error, Inert, Life, Result, StartTask, Terminal, TerminalId};
use sha2::{Digest, Sha256};

use crate::Server;
use crate::entry::Entry;
use crate::rpc::Peer;

const KEY_BYTES: usize = 256;

/// Each grant has keys of its own.
type Name = (Option<TerminalId>, String);

/// The keys whose calls are under way.
#[derive(Default)]
pub struct Keys(RefCell<BTreeSet<Name>>);

/// The right to start the task of a key. Other calls with that key wait until this is dropped.
pub struct Key {
    server: &'static Server,
    name: Name,
    request: Vec<u8>,
}

impl Peer {
    pub(super) async fn take_key(&self, params: &StartTask) -> Result<Option<Key>> {
        let Some(key) = &params.key else { return Ok(None) };
        if !(1..=KEY_BYTES).contains(&key.len()) {
            return Err(Error::invalid(format!("a key has from 1 to {KEY_BYTES} bytes")).hint("nothing was started"));
        }
        // A retry may come from another shell.
        let mut asked = params.clone();
        (asked.origin.env, asked.origin.umask) = Default::default();
        let request = Sha256::digest(serde_json::to_vec(&asked).context("cannot encode the request")?).to_vec();
        let (server, name) = (self.server, (self.grant.id(), key.clone()));
        server.until(|| server.keys.0.borrow_mut().insert(name.clone()).then_some(())).await;
        Ok(Some(Key { server, name, request }))
    }
}

impl Key {
    /// The task that an earlier call started.
    pub(super) async fn task(&self) -> Result<Option<Terminal>> {
        let (server, (holder, key)) = (self.server, &self.name);
        let Some((id, request, is_whole)) = server.store.keyed(*holder, key)? else { return Ok(None) };
        let entry = server.entry(id)?;
        let race = entry.record().terminal.task.as_ref().map(|summary| summary.race.clone()).unwrap_or_default();
        if !is_whole && race.len() > 1 {
            // A server was killed as it started this race, so some entrants are missing, and nobody was told of it.
            for entrant in race.into_iter().filter_map(|id| server.entry(id).ok()) {
                entrant.remove(true).await?;
            }
        }
        // A start that a killed server left half made is being taken back.
        let is_unborn = || entry.record().terminal.life == Life::Queued && !entry.awaits_start();
        server.until(|| (entry.is_removed() || !is_unborn()).then_some(())).await;
        if entry.is_removed() {
            Ok(None)
        } else if request == self.request {
            Ok(Some(entry.describe()))
        } else {
            Err(Error::conflict(format!(
                "the key `{}` belongs to {id}, which was asked for something else",
                Inert::line(key)
            ))
            .hint(format!("choose another key, or free it with `errand rm {id}`")))
        }
    }

    /// This comes before the task's agent starts, and goes with its record.
    pub(super) fn give_to(&self, entry: &Entry) -> Result<()> {
        self.server.store.save_key(self.name.0, &self.name.1, &self.request, entry.id)
    }

    pub(super) fn confirm(&self, entry: &Entry) -> Result<()> {
        self.server.store.confirm_key(entry.id)
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        self.server.keys.0.borrow_mut().remove(&self.name);
        self.server.changed.notify_waiters();
    }
}
