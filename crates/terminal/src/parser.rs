//! Splits a program's output into text, controls and escape sequences.
//!
//! All its state is in [`Parser`], which is small, bounded and can be saved between any two bytes.

use serde::{Deserialize, Serialize};

pub const BEL: u8 = 0x07;
pub const ESC: u8 = 0x1b;
const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;
const MAX_PARAMS: usize = 32;
/// A longer OSC or DCS string is read to its end and ignored.
const MAX_STRING: usize = 8192;

/// What the parser drives.
pub trait Actions {
    /// Draws as much printable text from the start of `bytes` as is quick to, perhaps none, and says how much.
    fn text(&mut self, bytes: &[u8]) -> usize;
    fn character(&mut self, c: char);
    fn control(&mut self, byte: u8);
    fn escape(&mut self, intermediate: u8, last: u8);
    fn csi(&mut self, csi: &Csi, last: u8);
    fn osc(&mut self, body: &[u8], terminator: &'static str);
    fn dcs(&mut self, body: &[u8]);
}

#[derive(Default, Serialize, Deserialize)]
pub struct Csi {
    params: [u16; MAX_PARAMS],
    /// The index of the last parameter.
    last: usize,
    /// Bit `n` is set when a colon, not a semicolon, follows parameter `n`.
    colons: u32,
    /// One of `<=>?`, or 0.
    pub marker: u8,
    pub intermediate: u8,
    malformed: bool,
}

impl Csi {
    /// At least one. A missing number is 0.
    #[inline]
    pub fn params(&self) -> &[u16] {
        &self.params[..=self.last]
    }

    #[inline]
    pub fn get(&self, index: usize) -> u16 {
        self.params().get(index).copied().unwrap_or(0)
    }

    /// A parameter whose default is 1.
    #[inline]
    pub fn count(&self, index: usize) -> usize {
        self.get(index).max(1).into()
    }

    /// How many of the following parameters are joined to this one by colons.
    #[inline]
    pub fn parts_after(&self, index: usize) -> usize {
        (self.colons >> index).trailing_ones() as usize
    }

    #[inline]
    fn reset(&mut self) {
        (self.params[0], self.last, self.colons) = (0, 0, 0);
        (self.marker, self.intermediate, self.malformed) = (0, 0, false);
    }

    fn add_intermediate(&mut self, byte: u8) {
        self.malformed |= self.intermediate != 0;
        self.intermediate = byte;
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum StringKind {
    Osc,
    Dcs,
    Ignored,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum State {
    #[default]
    Ground,
    Utf8,
    Escape,
    Csi,
    String(StringKind),
    /// After an ESC in a string.
    StringEnd(StringKind),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Parser {
    state: State,
    csi: Csi,
    /// The unfinished string or character.
    #[serde(with = "serde_bytes")]
    held: Vec<u8>,
}

impl Parser {
    pub fn is_sound(&self) -> bool {
        self.csi.last < MAX_PARAMS && self.held.len() <= MAX_STRING + 1
    }

    pub fn advance(&mut self, mut bytes: &[u8], actions: &mut impl Actions) {
        while let Some(&byte) = bytes.first() {
            let used = match self.state {
                State::Ground => self.ground(bytes, actions),
                State::Utf8 => self.utf8(byte, actions),
                State::Escape => self.escape(byte, actions),
                State::Csi => self.csi(bytes, actions),
                State::String(kind) => self.string(kind, bytes, actions),
                State::StringEnd(kind) if byte == b'\\' => {
                    self.end_string(kind, "\x1b\\", actions);
                    1
                }
                State::StringEnd(_) => {
                    self.held.clear();
                    self.begin(State::Escape);
                    0
                }
            };
            bytes = &bytes[used..];
        }
    }

    #[inline]
    fn begin(&mut self, state: State) {
        self.csi.reset();
        self.state = state;
    }

    /// Stays here for as long as there are only text, controls and whole CSI sequences, which is nearly always.
    #[inline]
    fn ground(&mut self, bytes: &[u8], actions: &mut impl Actions) -> usize {
        let mut rest = bytes;
        while self.state == State::Ground {
            let used = match *rest {
                [] => break,
                // Half of all sequences in coloured output. A branch of its own is one that can be predicted.
                [ESC, b'[', b'0', b'm', ..] => {
                    self.csi.reset();
                    actions.csi(&self.csi, b'm');
                    4
                }
                [ESC, b'[', ..] => {
                    self.begin(State::Csi);
                    2 + self.csi(&rest[2..], actions)
                }
                [byte @ ..b' ', ..] => self.control(byte, actions),
                [byte, ..] => match actions.text(rest) {
                    0 => self.utf8(byte, actions),
                    used => used,
                },
            };
            rest = &rest[used..];
        }
        bytes.len() - rest.len()
    }

    /// A control acts even in the middle of a sequence.
    #[inline]
    fn control(&mut self, byte: u8, actions: &mut impl Actions) -> usize {
        match byte {
            ESC => self.begin(State::Escape),
            CAN | SUB => self.state = State::Ground,
            _ => actions.control(byte),
        }
        1
    }

    fn utf8(&mut self, byte: u8, actions: &mut impl Actions) -> usize {
        self.held.push(byte);
        let used = match str::from_utf8(&self.held) {
            Ok(text) => {
                text.chars().for_each(|c| actions.character(c));
                1
            }
            Err(error) if error.error_len().is_none() => {
                self.state = State::Utf8;
                return 1;
            }
            Err(_) => {
                actions.character(char::REPLACEMENT_CHARACTER);
                // The byte that broke a character off may itself begin something.
                usize::from(self.held.len() == 1)
            }
        };
        self.held.clear();
        self.state = State::Ground;
        used
    }

    fn escape(&mut self, byte: u8, actions: &mut impl Actions) -> usize {
        match (byte, self.csi.intermediate) {
            (..b' ', _) => return self.control(byte, actions),
            (b' '..=b'/', _) => self.csi.add_intermediate(byte),
            (b'[', 0) => self.state = State::Csi,
            (b']', 0) => self.state = State::String(StringKind::Osc),
            (b'P', 0) => self.state = State::String(StringKind::Dcs),
            (b'X' | b'^' | b'_', 0) => self.state = State::String(StringKind::Ignored),
            (0x7f.., _) => {}
            (_, intermediate) => {
                self.state = State::Ground;
                if !self.csi.malformed {
                    actions.escape(intermediate, byte);
                }
            }
        }
        1
    }

    #[inline(always)]
    fn csi(&mut self, bytes: &[u8], actions: &mut impl Actions) -> usize {
        let csi = &mut self.csi;
        let mut value = u32::from(csi.params[csi.last]);
        for (at, &byte) in bytes.iter().enumerate() {
            if byte.is_ascii_digit() {
                value = (value * 10 + u32::from(byte - b'0')).min(u16::MAX.into());
                continue;
            }
            csi.params[csi.last] = value as u16;
            if (b'@'..=b'~').contains(&byte) {
                self.state = State::Ground;
                if !csi.malformed {
                    actions.csi(csi, byte);
                }
                return at + 1;
            } else if matches!(byte, b';' | b':') && csi.last + 1 < MAX_PARAMS {
                csi.colons |= u32::from(byte == b':') << csi.last;
                csi.last += 1;
                value = 0;
            } else {
                match byte {
                    ..b' ' => return at + self.control(byte, actions),
                    b' '..=b'/' => csi.add_intermediate(byte),
                    b'<'..=b'?' if (csi.marker, csi.last, value) == (0, 0, 0) => csi.marker = byte,
                    0x7f.. => {}
                    _ => csi.malformed = true,
                }
            }
        }
        csi.params[csi.last] = value as u16;
        bytes.len()
    }

    fn string(&mut self, kind: StringKind, bytes: &[u8], actions: &mut impl Actions) -> usize {
        let ends = |&byte: &u8| matches!(byte, ESC | CAN | SUB) || (byte == BEL && kind == StringKind::Osc);
        let len = bytes.iter().position(ends).unwrap_or(bytes.len());
        if kind != StringKind::Ignored {
            self.held.extend_from_slice(&bytes[..len.min(MAX_STRING + 1 - self.held.len())]);
        }
        match bytes.get(len) {
            None => return len,
            Some(&ESC) => self.state = State::StringEnd(kind),
            Some(&BEL) => self.end_string(kind, "\x07", actions),
            Some(_) => self.end_string(StringKind::Ignored, "", actions),
        }
        len + 1
    }

    fn end_string(&mut self, kind: StringKind, terminator: &'static str, actions: &mut impl Actions) {
        match kind {
            StringKind::Osc if self.held.len() <= MAX_STRING => actions.osc(&self.held, terminator),
            StringKind::Dcs if self.held.len() <= MAX_STRING => actions.dcs(&self.held),
            _ => {}
        }
        self.held.clear();
        self.state = State::Ground;
    }
}
