//! Waiting for output, so that text which is soon overwritten or scrolls away is still seen.

use std::cell::{Cell, OnceCell};
use std::rc::{Rc, Weak};
use std::sync::LazyLock;

use errand_api::Result;
use errand_terminal::Screen;
use regex::Regex;

use crate::entry::Entry;

/// The most output between two searches.
const PIECE: usize = 16 << 10;
/// Of a line that goes on and on, this many columns are searched again with each piece.
const OVERLAP: u64 = 4096;

/// Where a program may be about to take text off the screen: a step back, an erase, a jump or a switch of screens.
static UNDOES: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
    regex::bytes::Regex::new(r"(?-u)\r[^\r\n]|\x08+|\x1b\[[0-9;?]*[ADFGHJKMPXdflu]|\x1b[8c]").expect("it is valid")
});

pub struct Watch {
    pattern: Regex,
    /// What lies before this line, or before this row, has been searched.
    position: Cell<(u64, u64)>,
    found: OnceCell<String>,
}

impl Watch {
    pub fn found(&self) -> Option<&str> {
        self.found.get().map(String::as_str)
    }

    fn look(&self, screen: &Screen) -> bool {
        // A resize can take a screenful back out of history.
        let overlap = OVERLAP / u64::from(screen.size().cols) + u64::from(screen.size().rows);
        let (line, row) =
            self.position.replace((screen.top_position(), screen.scrolled_rows().saturating_sub(overlap)));
        let text = screen.recent_text(line, row);
        self.pattern.find(&text).is_some_and(|found| self.found.set(found.as_str().into()).is_ok())
    }
}

impl Entry {
    /// Searches history and the screen now, and all further output for as long as the watch is held.
    pub fn watch(self: &Rc<Self>, pattern: Regex) -> Result<Rc<Watch>> {
        self.size()?;
        let watch = Rc::new(Watch { pattern, position: Cell::new((0, 0)), found: OnceCell::new() });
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

/// As much of `output` as the screen and its history surely hold. It ends with a line if it can, so that `$` matches
/// no half of one.
fn piece_length(output: &[u8], screen: &Screen) -> usize {
    let lines = (screen.capacity() / 2).max(1);
    let most = PIECE.min(lines * usize::from(screen.size().cols));
    let ends = (1..).zip(output).take(most).filter(|(_, byte)| **byte == b'\n').map(|(end, _)| end);
    match ends.take(lines).enumerate().last() {
        Some((index, end)) if index + 1 == lines || output.len() > most => end,
        _ => output.len().min(most),
    }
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
        let mut rest = &output[start..end];
        while let Some(piece @ [_, ..]) = rest.split_off(..piece_length(rest, screen)) {
            screen.feed(piece, replies);
            watches.iter().filter_map(Weak::upgrade).for_each(|watch| found |= watch.look(screen));
        }
        start = end;
    }
    found
}
