//! Which queued tasks may start. Slots are counted from the records each time, so none can leak. Nothing here acts.

use std::collections::BTreeSet;

use errand_api::TerminalId;

/// The tasks that are at work. One with a task at work beneath it shares that task's slot.
#[derive(Default)]
pub struct Slots {
    /// Those that have no task at work beneath them, each of which counts as one slot.
    taken: BTreeSet<TerminalId>,
    sharing: BTreeSet<TerminalId>,
}

impl Slots {
    /// `above` has the terminals that the task was started under.
    pub fn take(&mut self, id: TerminalId, above: &[TerminalId]) {
        for ancestor in above {
            self.taken.remove(ancestor);
            self.sharing.insert(*ancestor);
        }
        if !self.sharing.contains(&id) {
            self.taken.insert(id);
        }
    }

    pub fn has_free(&self, most: usize) -> bool {
        self.taken.len() < most
    }

    /// Whether a task can have the slot of one that started it, and that may be waiting for it.
    pub fn can_share(&self, above: &[TerminalId]) -> bool {
        above.iter().any(|ancestor| self.taken.contains(ancestor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_is_shared_down_one_line_of_descent() {
        let [parent, child, grandchild, second] = [1, 2, 3, 4].map(TerminalId);
        let mut slots = Slots::default();
        slots.take(parent, &[]);
        assert!(!slots.has_free(1) && slots.can_share(&[parent]) && !slots.can_share(&[]));
        // The order in which they are counted makes no difference.
        slots.take(grandchild, &[parent, child]);
        slots.take(child, &[parent]);
        assert!(slots.has_free(2) && !slots.can_share(&[parent]) && !slots.can_share(&[parent, child]));
        slots.take(second, &[parent]);
        assert!(!slots.has_free(2) && slots.can_share(&[parent, second]));
    }
}
