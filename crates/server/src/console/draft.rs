//! What a person has typed and not sent. A message must not join it.

use errand_api::Status;
use errand_keeper::Pty;

use crate::entry::Entry;
use crate::link::key;

/// Up recalls text of unknown length, and so does a new server.
const RECALL: &[u8] = b"\x1b[A";

#[derive(Default)]
pub struct Draft {
    keys: errand_terminal::Draft,
    /// The process group that got it. `None` while the kernel holds it, for whichever program reads next.
    group: Option<i32>,
}

impl Draft {
    fn is_for(&self, pty: &Pty) -> bool {
        self.keys.is_open() && self.group.is_none_or(|group| Some(group) == pty.foreground_group())
    }
}

impl Entry {
    pub fn has_draft(&self) -> bool {
        let console = self.console.borrow();
        console.pty.as_ref().is_some_and(|pty| console.draft.is_for(pty))
    }

    pub(super) fn add_to_draft(&self, keys: &[u8]) {
        let console = &mut *self.console.borrow_mut();
        // Keys that answer a dialog leave nothing in the input box.
        let Some(pty) = console.pty.as_ref().filter(|_| self.record().terminal.status != Status::Blocked) else {
            return;
        };
        let draft = &mut console.draft;
        let (was_open, group) = (draft.keys.is_open(), draft.group);
        if was_open && !draft.is_for(pty) {
            draft.keys = Default::default();
        }
        if !draft.keys.is_open() {
            draft.group = pty.foreground_group().filter(|_| !pty.is_line_mode());
        }
        draft.keys.typed(keys);
        // The keeper remembers that there is one, so that it outlasts this server.
        if !draft.keys.is_open() && was_open {
            self.server.link.release(&key(self.id, "draft"));
        } else if draft.keys.is_open() && (!was_open || draft.group != group) {
            let note = draft.group.map(|group| group.to_string()).unwrap_or_default();
            self.server.link.hold(&key(self.id, "draft"), note, Vec::new());
        }
    }

    pub(super) fn reclaim_draft(&self) {
        if let Some(note) = self.server.link.note(&key(self.id, "draft")) {
            let draft = &mut self.console.borrow_mut().draft;
            draft.keys.typed(RECALL);
            draft.group = note.parse().ok();
        }
    }
}
