//! Logging changes of status, at a pace that keeps one program from filling the log or wearing out the store.

use std::rc::Rc;
use std::time::Duration;

use errand_api::{Happened, Report};
use tokio::time::{Instant, sleep_until};

use crate::entry::Entry;

const PERIOD: Duration = Duration::from_secs(1);
/// Past this many in a period, only the status at its end is logged. Waits still see every one.
const MOST_LOGGED: usize = 100;

#[derive(Default)]
pub struct Pace {
    ends: Option<Instant>,
    seen: usize,
}

impl Entry {
    pub(super) fn log_statuses(self: &Rc<Self>, pace: &mut Pace, transitions: &[Report]) {
        if transitions.is_empty() {
            return;
        }
        let now = Instant::now();
        let ends = pace.ends.filter(|ends| now < *ends).unwrap_or_else(|| {
            pace.seen = 0;
            now + PERIOD
        });
        let room = MOST_LOGGED.checked_sub(pace.seen);
        *pace = Pace { ends: Some(ends), seen: pace.seen + transitions.len() };
        let Some(room) = room else { return };
        let events =
            transitions.iter().map(|report| Happened::Status { status: report.state, blocked_on: report.kind });
        let _ = self.update(events.take(room), |_| {});
        if transitions.len() > room {
            tokio::task::spawn_local(Rc::clone(self).log_status_at(ends));
        }
    }

    async fn log_status_at(self: Rc<Self>, time: Instant) {
        sleep_until(time).await;
        let (status, blocked_on) = (self.record().terminal.status, self.record().terminal.blocked_on);
        let _ = self.update(Some(Happened::Status { status, blocked_on }), |_| {});
    }
}
