//! From the PTY to the journal, the screen, the record and whoever watches.

use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::io::Interest;

use super::watch;
use crate::entry::Entry;

/// The journal holds at most this much output after its checkpoint, and no more than replays in this time.
const BACKLOG: (u64, Duration) = (16 << 20, Duration::from_millis(200));
/// More than the kernel buffers, so that a child that goes on printing cannot hold up the end.
const DRAIN: usize = 256 << 10;
/// How long one terminal's output may take before the others have their turn.
const TURN: Duration = Duration::from_micros(100);
/// The most bytes that a screen is fed at once, times its cells.
const CELL_BYTES: usize = 64 << 20;

impl Entry {
    /// Reads the PTY until more than `limit` bytes have come.
    pub async fn pump(self: &Rc<Self>, limit: Option<u64>) -> io::Result<()> {
        let Some(pty) = self.console.borrow().pty.clone() else { return std::future::pending().await };
        let master = crate::register(Rc::clone(&pty.master), Interest::READABLE)?;
        while limit.is_none_or(|limit| self.console.borrow().printed <= limit) {
            let mut ready = master.readable().await?;
            if self.take_turn(TURN)?.1 {
                ready.clear_ready();
            } else {
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }

    /// Takes in what the program has printed so far, unless it prints without end.
    pub fn drain(self: &Rc<Self>) {
        let _ = self.take_turn(20 * TURN);
    }

    /// Takes in all that a program printed before it ended.
    pub async fn drain_to_the_end(self: &Rc<Self>) {
        let mut drained = 0;
        while drained < DRAIN
            && let Ok((count @ 1.., _)) = self.take_turn(TURN)
        {
            drained += count;
            tokio::task::yield_now().await;
        }
    }

    /// Returns how many bytes it took in, and whether the PTY is now empty.
    fn take_turn(self: &Rc<Self>, time: Duration) -> io::Result<(usize, bool)> {
        let Some(pty) = self.console.borrow().pty.clone() else { return Ok((0, true)) };
        // A few bytes can fill the whole screen, so a larger screen takes fewer at once.
        let cells = self.size().map_or(1, |size| usize::from(size.cols) * usize::from(size.rows));
        let (began, most, mut taken) = (Instant::now(), CELL_BYTES / cells, 0);
        loop {
            let (count, emptied) = self.server.siphon.borrow_mut().draw(self.id, &pty.master, most)?;
            self.absorb(count);
            taken += count;
            if emptied || began.elapsed() > time {
                return Ok((taken, emptied));
            }
        }
    }

    /// Takes `count` bytes of this terminal's output out of the siphon.
    pub fn absorb(self: &Rc<Self>, count: usize) {
        if count > 0 {
            self.take_in(count, self.masked(count));
        }
    }

    /// The output is what is `masked`, or else the `count` bytes that are still in the siphon.
    pub(super) fn take_in(self: &Rc<Self>, count: usize, masked: Option<Vec<u8>>) {
        let mut replies = Vec::new();
        {
            let (console, siphon) = (&mut *self.console.borrow_mut(), &mut *self.server.siphon.borrow_mut());
            let awake = self.wake(&mut console.awake);
            let output = match &masked {
                Some(output) => {
                    awake.journal.take_if(|journal| journal.append(output).is_err());
                    output
                }
                None => siphon.pour(count, &mut awake.journal).unwrap_or_default(),
            };
            let began = Instant::now();
            if watch::feed(&mut awake.screen, output, &mut replies, &mut console.watches) {
                self.server.changed.notify_waiters();
            }
            awake.replay += began.elapsed();
            if awake.journal.as_ref().is_some_and(|journal| journal.backlog() > BACKLOG.0 || awake.replay > BACKLOG.1) {
                self.checkpoint(awake);
            }
            console.printed += count as u64;
        }
        self.answer(&replies);
        self.publish();
    }

    /// Tells viewers that the screen has changed, and brings the record up to date with what the program says.
    pub fn publish(self: &Rc<Self>) {
        let console = &mut *self.console.borrow_mut();
        console.viewers.iter().for_each(|viewer| viewer.stale.notify_one());
        let awake = self.wake(&mut console.awake);
        let screen = &mut awake.screen;
        if awake.published.replace(screen.status_changes()) == Some(screen.status_changes()) {
            return;
        }
        let (mut transitions, now) =
            (screen.take_transitions(), self.titled(screen.title()).unwrap_or_else(|| screen.status()));
        let (mut reports, title) = (screen.reports(), screen.title().map(String::from));
        let record = self.record();
        let mut last = (record.terminal.status, record.terminal.blocked_on);
        // After a crash, the journal may be ahead of the record.
        transitions.push(now);
        console.masking.redact(reports.iter_mut().chain(&mut transitions));
        transitions.retain(|report| std::mem::replace(&mut last, (report.state, report.kind)) != last);
        if transitions.is_empty() && record.terminal.reports == reports && record.terminal.title == title {
            return;
        }
        drop(record);

        self.jot(|record| {
            let terminal = &mut record.terminal;
            (terminal.status, terminal.blocked_on, terminal.reports, terminal.title) = (last.0, last.1, reports, title);
            for report in &transitions {
                self.began(report.state);
                record.private.task.iter_mut().for_each(|task| task.turn.follow(report));
            }
        });
        self.log_statuses(&mut console.pace, &transitions);
    }
}
