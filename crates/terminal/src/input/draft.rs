//! Whether a person has left unsent text in the program's input box, judged from their keys alone.
//!
//! When in doubt there is a draft: a message that waits does less harm than one glued to half a thought.

use serde::{Deserialize, Serialize};

use super::key::{BACKSPACE, CTRL, Code, ENTER, ESCAPE, Key, SHIFT, UP};
use super::scanner::{Input, Scanner};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Draft {
    scanner: Scanner,
    characters: u32,
    /// There is text that counting Backspaces cannot account for: it was recalled or completed, or the cursor moved.
    uncounted: bool,
    /// Shells and agents take Enter after a backslash as a new line.
    after_backslash: bool,
}

impl Draft {
    /// Takes the bytes that were sent to the program.
    pub fn typed(&mut self, keys: &[u8]) {
        self.scanner.resume(keys);
        for &byte in keys {
            match self.scanner.step(byte) {
                Some(Input::Press(key)) => self.press(key),
                Some(Input::Pasted) => self.add(false),
                _ => {}
            }
        }
    }

    pub fn is_open(self) -> bool {
        self.characters > 0 || self.uncounted
    }

    fn add(&mut self, backslash: bool) {
        self.characters = self.characters.saturating_add(1);
        self.after_backslash = backslash;
    }

    fn press(&mut self, key: Key) {
        let after_backslash = std::mem::take(&mut self.after_backslash);
        match (key.code, key.modifiers) {
            (ENTER, 0) if after_backslash => {}
            (ENTER, 0) | (Code::Char('c' | 'u'), CTRL) => (self.characters, self.uncounted) = (0, false),
            (ENTER, _) => self.add(false),
            (BACKSPACE, _) => self.characters = self.characters.saturating_sub(1),
            (ESCAPE, _) => {}
            // These bring in text from the program's history or clipboard.
            (UP, 0) | (Code::Char('p' | 'r' | 'v' | 'y'), CTRL) => self.uncounted = true,
            (Code::Char(c), 0 | SHIFT) if !c.is_control() => self.add(c == '\\'),
            _ => self.uncounted = self.is_open(),
        }
    }
}
