//! The modes of a viewer's terminal that follow the program's.

use crate::Screen;
use crate::modes::{Mode, Modes};

const DISPLAY: Modes = Modes::of(&[Mode::ReverseVideo, Mode::CursorVisible]);
const MIRRORED: Modes = Modes::of(&[Mode::CursorKeys, Mode::Keypad, Mode::Focus, Mode::BracketedPaste])
    .with(Modes::MOUSE)
    .with(Modes::MOUSE_ENCODINGS)
    .with(DISPLAY);

#[derive(Clone, Copy, PartialEq)]
pub struct Settings {
    modes: Modes,
    cursor_shape: u8,
    kitty_flags: u8,
    modify_other_keys: u8,
}

impl Settings {
    pub fn of(screen: &Screen, observer: bool, scrolled: bool) -> Self {
        let state = &screen.state;
        let mut modes = state.modes.only(if observer { DISPLAY } else { MIRRORED });
        if scrolled {
            // Neither the cursor nor a click has a place on a page of history.
            modes = modes.without(Modes::MOUSE).without(Modes::of(&[Mode::CursorVisible]));
        }
        let (kitty_flags, modify_other_keys) =
            if observer { (0, 0) } else { (state.kitty_flags(), state.modify_other_keys) };
        Self { modes, cursor_shape: state.cursor_shape, kitty_flags, modify_other_keys }
    }

    /// Sends what differs from `old`, or everything.
    pub fn write(self, old: Option<Self>, out: &mut Vec<u8>) {
        if old == Some(self) {
            return;
        }
        // Resetting one mouse mode ends them all, so those that go are sent first.
        for on in [false, true] {
            for (number, mode) in Mode::PRIVATE {
                if MIRRORED.has(mode) && self.modes.has(mode) == on && old.is_none_or(|old| old.modes.has(mode) != on) {
                    match mode {
                        Mode::Keypad => out.extend_from_slice(if on { b"\x1b=" } else { b"\x1b>" }),
                        _ => put!(out, "\x1b[?{number}{}", if on { 'h' } else { 'l' }),
                    }
                }
            }
        }
        if old.is_none_or(|old| old.cursor_shape != self.cursor_shape) {
            put!(out, "\x1b[{} q", self.cursor_shape);
        }
        if old.is_none_or(|old| old.kitty_flags != self.kitty_flags) {
            put!(out, "\x1b[={};1u", self.kitty_flags);
        }
        if old.is_none_or(|old| old.modify_other_keys != self.modify_other_keys) {
            match self.modify_other_keys {
                0 => out.extend_from_slice(b"\x1b[>4m"),
                level => put!(out, "\x1b[>4;{level}m"),
            }
        }
    }
}
