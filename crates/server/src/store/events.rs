use errand_api::{Error, Event, Happened, Result, TerminalId, Time};
use rusqlite::params;

use super::{Json, Store};

/// How many of the newest events are always kept.
const KEPT: i64 = 100_000;
const PAGE: i64 = 1000;

impl Store {
    pub fn last_event(&self) -> Result<u64> {
        Ok(self.column::<i64>("SELECT seq FROM events ORDER BY seq DESC LIMIT 1", [])?.pop().unwrap_or(0) as u64)
    }

    /// The `since` that gives all that is kept.
    pub fn before_first_event(&self) -> Result<u64> {
        Ok(self.column::<i64>("SELECT seq - 1 FROM events ORDER BY seq LIMIT 1", [])?.pop().unwrap_or(0) as u64)
    }

    pub fn log(&self, id: TerminalId, what: Happened) -> Result<()> {
        let event = Event { seq: self.last_event()? + 1, time: Time::now(), id, what };
        let seq = event.seq as i64;
        if seq % PAGE == 0 {
            self.write("DELETE FROM events WHERE seq <= ?", [seq - KEPT])?;
        }
        self.write("INSERT INTO events VALUES (?, ?)", params![seq, Json(&event)])
    }

    /// A page of the events after `since`.
    pub fn events(&self, since: u64) -> Result<Vec<Event>> {
        let last = self.last_event()?;
        if since > last {
            return Err(Error::invalid(format!("there is no event {since} yet; the newest is {last}")));
        }
        let events: Vec<Event> =
            self.documents("SELECT event FROM events WHERE seq > ? ORDER BY seq LIMIT ?", [since as i64, PAGE])?;
        match events.first() {
            Some(Event { seq, .. }) if *seq > since + 1 => {
                Err(Error::not_found(format!("event {since} is too old; the oldest that is kept is {seq}"))
                    .hint(format!("list the terminals afresh, or go on with `--since {}`", seq - 1)))
            }
            _ => Ok(events),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_fell_too_far_behind_is_told() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("store.db")).unwrap();
        store.atomically(|| (0..KEPT + PAGE).try_for_each(|_| store.log(TerminalId(1), Happened::Started))).unwrap();
        assert_eq!(store.events(999).unwrap_err().message, "event 999 is too old; the oldest that is kept is 1001");
        assert_eq!(store.events(1000).unwrap()[0].seq, 1001);
    }
}
