//! The switches that a program sets with `CSI h` and `CSI l`, and the kitty keyboard flags.

use serde::{Deserialize, Serialize};

/// Checkpoints store these by position, so a new one goes at the end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Insert,
    NewLine,
    CursorKeys,
    ReverseVideo,
    Origin,
    AutoWrap,
    CursorBlink,
    CursorVisible,
    Keypad,
    MousePress,
    MouseClick,
    MouseDrag,
    MouseMotion,
    Focus,
    MouseUtf8,
    MouseSgr,
    MouseUrxvt,
    MousePixels,
    AlternateScroll,
    BracketedPaste,
    Synchronized,
}

impl Mode {
    /// The DEC private modes, by number.
    pub const PRIVATE: [(u16, Self); 19] = [
        (1, Self::CursorKeys),
        (5, Self::ReverseVideo),
        (6, Self::Origin),
        (7, Self::AutoWrap),
        (9, Self::MousePress),
        (12, Self::CursorBlink),
        (25, Self::CursorVisible),
        (66, Self::Keypad),
        (1000, Self::MouseClick),
        (1002, Self::MouseDrag),
        (1003, Self::MouseMotion),
        (1004, Self::Focus),
        (1005, Self::MouseUtf8),
        (1006, Self::MouseSgr),
        (1007, Self::AlternateScroll),
        (1015, Self::MouseUrxvt),
        (1016, Self::MousePixels),
        (2004, Self::BracketedPaste),
        (2026, Self::Synchronized),
    ];

    pub fn private(number: u16) -> Option<Self> {
        Self::PRIVATE.iter().find(|(known, _)| *known == number).map(|&(_, mode)| mode)
    }

    pub fn ansi(number: u16) -> Option<Self> {
        match number {
            4 => Some(Self::Insert),
            20 => Some(Self::NewLine),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Modes(u32);

impl Modes {
    pub const INITIAL: Self = Self::of(&[Mode::AutoWrap, Mode::CursorVisible]);
    /// At most one of these is set, and likewise of the encodings.
    pub const MOUSE: Self = Self::of(&[Mode::MousePress, Mode::MouseClick, Mode::MouseDrag, Mode::MouseMotion]);
    pub const MOUSE_ENCODINGS: Self = Self::of(&[Mode::MouseUtf8, Mode::MouseSgr, Mode::MouseUrxvt, Mode::MousePixels]);

    pub const fn of(modes: &[Mode]) -> Self {
        match modes {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32 | Self::of(rest).0),
        }
    }

    #[inline]
    pub fn has(self, mode: Mode) -> bool {
        self.0 & 1 << mode as u32 != 0
    }

    pub const fn with(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    pub const fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    pub const fn only(self, others: Self) -> Self {
        Self(self.0 & others.0)
    }

    /// Sets one bit, with no effect on its rivals.
    pub fn put(&mut self, mode: Mode, on: bool) {
        self.0 = self.0 & !(1 << mode as u32) | u32::from(on) << mode as u32;
    }

    pub fn set(&mut self, mode: Mode, on: bool) {
        if Self::MOUSE.has(mode) {
            *self = self.without(Self::MOUSE);
        } else if on && Self::MOUSE_ENCODINGS.has(mode) {
            *self = self.without(Self::MOUSE_ENCODINGS);
        }
        self.put(mode, on);
    }
}

/// The kitty keyboard protocol's flags, the current ones first. A push onto a full stack drops the oldest.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct KittyStack([u8; 16]);

impl KittyStack {
    const KNOWN: u16 = 0b1_1111;

    pub fn flags(&self) -> u8 {
        self.0[0]
    }

    pub fn push(&mut self, flags: u16) {
        self.0.rotate_right(1);
        self.set(flags, 1);
    }

    pub fn pop(&mut self, count: usize) {
        let count = count.min(self.0.len());
        self.0[..count].fill(0);
        self.0.rotate_left(count);
    }

    pub fn set(&mut self, flags: u16, how: usize) {
        let flags = (flags & Self::KNOWN) as u8;
        match how {
            1 => self.0[0] = flags,
            2 => self.0[0] |= flags,
            3 => self.0[0] &= !flags,
            _ => {}
        }
    }
}
