//! Picks the keys that are meant for errand out of what a viewer types.

use super::key::{ALT, CTRL, Code, Key, PAGE_DOWN, PAGE_UP, SHIFT};
use super::scanner::{Input, Scanner};
use crate::parser::ESC;

/// No key of ours is longer, so a longer sequence is not waited for.
const MAX_HELD: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Typed<'a> {
    /// For the program.
    Keys(&'a [u8]),
    /// Ctrl+\.
    Detach,
    /// Shift+PageUp.
    ScrollUp,
    /// Shift+PageDown.
    ScrollDown,
}

#[derive(Debug, Default)]
pub struct Typing {
    scanner: Scanner,
    /// The start of a sequence that the last read ended in.
    held: Vec<u8>,
}

fn command(key: Key) -> Option<Typed<'static>> {
    match (key.code, key.modifiers) {
        (Code::Char('\\'), CTRL) => Some(Typed::Detach),
        (PAGE_UP, SHIFT) => Some(Typed::ScrollUp),
        (PAGE_DOWN, SHIFT) => Some(Typed::ScrollDown),
        _ => None,
    }
}

impl Typing {
    /// Takes one read from the viewer's terminal. Only bytes that are no key by themselves wait for the next.
    pub fn split(&mut self, bytes: &[u8], mut each: impl FnMut(Typed<'_>)) {
        self.scanner.resume(bytes);
        let mut joined = std::mem::take(&mut self.held);
        let held = joined.len();
        let bytes = if held == 0 {
            bytes
        } else {
            joined.extend_from_slice(bytes);
            &joined
        };
        // `bytes[..sent]` are dealt with, and the latest sequence begins at `begun`.
        let (mut sent, mut begun) = (0, (held > 0).then_some(0));
        for (at, &byte) in bytes.iter().enumerate().skip(held) {
            if byte == ESC {
                begun = Some(at);
            }
            let Some(input) = self.scanner.step(byte) else { continue };
            let start = begun.take().unwrap_or(sent);
            let (start, key, pressed) = match input {
                // Just after an Esc, the single byte would pass for Ctrl+Alt+\.
                Input::Press(key) if byte < b' ' => (at, Key { modifiers: key.modifiers & !ALT, ..key }, true),
                Input::Press(key) => (start, key, true),
                Input::Release(key) => (start, key, false),
                Input::Pasted | Input::Other => continue,
            };
            let Some(command) = command(key) else { continue };
            if sent < start {
                each(Typed::Keys(&bytes[sent..start]));
            }
            if pressed {
                each(command);
            }
            sent = at + 1;
        }
        let unfinished = begun.filter(|start| self.scanner.is_unfinished() && bytes.len() - start <= MAX_HELD);
        let end = unfinished.unwrap_or(bytes.len());
        if sent < end {
            each(Typed::Keys(&bytes[sent..end]));
        }
        self.held = bytes[end..].to_vec();
    }
}
