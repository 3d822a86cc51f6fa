//! Who holds the connections. Strangers cannot crowd out a token, and one token cannot crowd out the others.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use errand_api::{Error, Result};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

// Each connection can have a second one to the server, and all of them fit the usual limit of 1,024 descriptors.
const MOST_STRANGERS: usize = 128;
const MOST_KNOWN: usize = 320;
const MOST_FOR_A_TOKEN: usize = 160;
/// How long a stranger has to show a token, while others wait and otherwise.
const GRACE: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Seats {
    /// Oldest first.
    taken: Mutex<BTreeMap<u64, Holder>>,
    freed: Notify,
}

struct Holder {
    since: Instant,
    /// The name of the last token that it showed.
    token: Option<String>,
    evicted: Arc<Notify>,
}

pub struct Seat {
    seats: Arc<Seats>,
    number: u64,
    evicted: Arc<Notify>,
}

impl Seats {
    fn taken(&self) -> MutexGuard<'_, BTreeMap<u64, Holder>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// If there are too many strangers, the oldest has to go.
    pub async fn take(self: &Arc<Self>) -> Seat {
        while let Some((since, evicted)) = self.oldest_of_a_crowd() {
            if timeout_at(since + GRACE, self.freed.notified()).await.is_err() {
                evicted.notify_one();
                self.freed.notified().await;
            }
        }
        let (mut taken, evicted) = (self.taken(), Arc::<Notify>::default());
        let number = taken.last_key_value().map_or(0, |(last, _)| last + 1);
        taken.insert(number, Holder { since: Instant::now(), token: None, evicted: Arc::clone(&evicted) });
        Seat { seats: Arc::clone(self), number, evicted }
    }

    fn oldest_of_a_crowd(&self) -> Option<(Instant, Arc<Notify>)> {
        let taken = self.taken();
        let mut strangers = taken.values().filter(|holder| holder.token.is_none());
        let oldest = strangers.next()?;
        (strangers.count() + 1 >= MOST_STRANGERS).then(|| (oldest.since, Arc::clone(&oldest.evicted)))
    }
}

impl Seat {
    pub fn claim(&self, token: &str) -> Result<()> {
        let mut taken = self.seats.taken();
        let others =
            || taken.iter().filter(|(at, _)| **at != self.number).filter_map(|(_, other)| other.token.as_ref());
        if others().filter(|other| *other == token).count() >= MOST_FOR_A_TOKEN || others().count() >= MOST_KNOWN {
            let limits = format!("a token has at most {MOST_FOR_A_TOKEN} connections, and all have {MOST_KNOWN}");
            return Err(Error::limit(limits));
        }
        taken.entry(self.number).and_modify(|holder| holder.token = Some(token.into()));
        self.seats.freed.notify_one();
        Ok(())
    }

    /// Returns if the connection must close, because it has shown no token in time.
    pub async fn lost(&self) {
        let _ = tokio::time::timeout(PATIENCE, self.evicted.notified()).await;
        if self.seats.taken().get(&self.number).is_some_and(|holder| holder.token.is_some()) {
            std::future::pending().await
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.taken().remove(&self.number);
        self.seats.freed.notify_one();
    }
}
