//! Waiting for output, so that text which is soon overwritten or scrolls away is still seen.

use std::cell::{Cell, OnceCell};
use std::rc::{Rc, Weak};
use std::sync::LazyLock;

use errand_api::Result;
use errand_terminal::Screen;
use regex::Regex;

use crate::entry::Entry;

/// Few enough bytes that their lines all fit in any history.
const PIECE: usize = 2048;

/// Where a program may be about to take text off the screen: a bare return, an erase, a jump or a switch of screens.
static UNDOES: LazyLock<regex::bytes::Regex> =
    LazyLock::new(|| regex::bytes::Regex::new(r"(?-u)\r[^\r\n]|\x1b\[[0-9;?]*[AGHJKl]|\x1bc").expect("it is valid"));

pub struct Watch {
    pattern: Regex,
    /// Lines before this one have been searched.
    position: Cell<u64>,
    found: OnceCell<String>,
}

impl Watch {
    pub fn found(&self) -> Option<&str> {
        self.found.get().map(String::as_str)
    }

    fn look(&self, screen: &Screen) -> bool {
        let text = screen.text_since(self.position.replace(screen.top_position()));
        self.pattern.find(&text).is_some_and(|found| self.found.set(found.as_str().into()).is_ok())
    }
}

impl Entry {
    /// Searches history and the screen now, and all further output for as long as the watch is held.
    pub fn watch(self: &Rc<Self>, pattern: Regex) -> Result<Rc<Watch>> {
        self.size()?;
        let watch = Rc::new(Watch { pattern, position: Cell::new(0), found: OnceCell::new() });
        self.with_screen(|screen| watch.look(screen));
        let watches = &mut self.console.borrow_mut().watches;
        watches.retain(is_searching);
        watches.push(Rc::downgrade(&watch));
        Ok(watch)
    }
}

fn is_searching(watch: &Weak<Watch>) -> bool {
    watch.upgrade().is_some_and(|watch| watch.found().is_none())
}

/// Feeds the screen, and says whether a watch found its text.
pub fn feed(screen: &mut Screen, output: &[u8], replies: &mut Vec<u8>, watches: &mut Vec<Weak<Watch>>) -> bool {
    watches.retain(is_searching);
    if watches.is_empty() {
        screen.feed(output, replies);
        return false;
    }
    let (mut start, mut found) = (0, false);
    for end in UNDOES.find_iter(output).map(|undo| undo.start()).chain([output.len()]) {
        for piece in output[start..end].chunks(PIECE) {
            screen.feed(piece, replies);
            watches.iter().filter_map(Weak::upgrade).for_each(|watch| found |= watch.look(screen));
        }
        start = end;
    }
    found
}
