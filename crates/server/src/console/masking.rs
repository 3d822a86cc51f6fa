//! The output of a program that can read a secret. It is masked before the journal or the screen has it (P5).
//!
//! So it passes through the server's memory, and a kill can lose the batch that is on its way.

use std::rc::Rc;
use std::time::Duration;

use errand_api::Report;
use errand_sandbox::Mask;

use crate::entry::Entry;

/// What may be the start of a secret waits this long for the rest.
const PATIENCE: Duration = Duration::from_millis(300);
/// A shorter start gives nothing away, and is most likely an echo.
const TELLING: usize = 5;

#[derive(Default)]
pub struct Masking {
    /// Looked up at the first output.
    mask: Option<Option<Box<Mask>>>,
    /// Counts the batches, so that a timer can tell that more has come.
    batches: u64,
    has_timer: bool,
}

impl Masking {
    /// A report's text comes in base64, which the mask on the stream does not see through.
    pub fn redact<'a>(&self, reports: impl Iterator<Item = &'a mut Report>) {
        if let Some(Some(mask)) = &self.mask {
            reports
                .flat_map(|report| report.msg.iter_mut().chain(&mut report.title))
                .for_each(|text| mask.redact(text));
        }
    }
}

impl Entry {
    /// Takes `count` bytes out of the siphon and gives what may be shown, unless the program has no secret.
    pub(super) fn masked(self: &Rc<Self>, count: usize) -> Option<Vec<u8>> {
        let masking = &mut self.console.borrow_mut().masking;
        let mask = masking.mask.get_or_insert_with(|| self.owner().keys.exposed().map(Box::new)).as_mut()?;
        let mut shown = mask.feed(self.server.siphon.borrow_mut().pour(count, &mut None).unwrap_or_default(), false);
        masking.batches += 1;
        if mask.holding() < TELLING {
            shown.extend(mask.release());
        } else if !std::mem::replace(&mut masking.has_timer, true) {
            tokio::task::spawn_local(Rc::clone(self).release_when_quiet());
        }
        Some(shown)
    }

    async fn release_when_quiet(self: Rc<Self>) {
        let (batches, mut seen) = (|| Some(self.console.borrow().masking.batches), None);
        while std::mem::replace(&mut seen, batches()) != seen {
            tokio::time::sleep(PATIENCE).await;
            // A busy server may not have read the rest yet.
            self.drain();
        }
        self.console.borrow_mut().masking.has_timer = false;
        self.release_held();
    }

    /// Shows what was held back.
    pub(super) fn release_held(self: &Rc<Self>) {
        let held = self.console.borrow_mut().masking.mask.iter_mut().flatten().next().map(|mask| mask.release());
        if let Some(held) = held.filter(|held| !held.is_empty()) {
            self.take_in(0, Some(held));
        }
    }
}
