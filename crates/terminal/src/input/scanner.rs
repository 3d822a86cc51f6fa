//! Reads keys back out of what a terminal sends, in the legacy, modifyOtherKeys and kitty encodings alike.

use serde::{Deserialize, Serialize};

use super::key::{ALT, CTRL, Code, ENTER, Key, PAGE_DOWN, PAGE_UP, SHIFT, UP};
use crate::parser::ESC;

const PASTE_END: &[u8] = b"\x1b[201~";
/// Caps Lock and Num Lock, which kitty counts among the modifiers.
const LOCKS: u8 = 64 | 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    /// Or a repeat. A character outside ASCII that came as text is U+FFFD, as it is only counted.
    Press(Key),
    Release(Key),
    /// One character of a bracketed paste.
    Pasted,
    /// The end of something else, such as a mouse or focus report.
    Other,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
enum State {
    #[default]
    Ground,
    Escape,
    Ss3,
    Csi(Fields),
    /// How many bytes of an X10 mouse report are still to come.
    Mouse(u8),
    /// How many bytes of the closing mark have come.
    Paste(u8),
}

/// Three parameters of three parts each are as many as any key needs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Fields {
    numbers: [[u32; 3]; 3],
    param: u8,
    part: u8,
    /// It has a marker, as reports do and keys do not.
    marked: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scanner(State);

impl Scanner {
    /// To be called before each read. A terminal sends a key in one piece, so an Esc at the end of the last read was
    /// the key itself, unless what follows goes on as a sequence.
    pub fn resume(&mut self, bytes: &[u8]) {
        let goes_on = match self.0 {
            State::Escape => matches!(bytes, [] | [b'[', ..]),
            State::Ss3 => false,
            State::Csi(fields) if fields == Fields::default() => {
                bytes.first().is_none_or(|byte| !byte.is_ascii_lowercase())
            }
            _ => true,
        };
        if !goes_on {
            self.0 = State::Ground;
        }
    }

    /// Whether the bytes since the last ESC cannot be a key by themselves, and may yet become one.
    pub fn is_unfinished(self) -> bool {
        matches!(self.0, State::Csi(fields) if fields != Fields::default() && !fields.marked)
    }

    pub fn step(&mut self, byte: u8) -> Option<Input> {
        let starts_character = !(0x80..0xc0).contains(&byte);
        let (next, input) = match (self.0, byte) {
            (State::Paste(seen), _) if PASTE_END.get(usize::from(seen)) == Some(&byte) => match byte {
                b'~' => (State::Ground, Some(Input::Other)),
                _ => (State::Paste(seen + 1), None),
            },
            (State::Paste(_), _) => (State::Paste((byte == ESC).into()), starts_character.then_some(Input::Pasted)),
            (_, ESC) => (State::Escape, None),
            (State::Escape, b'[') => (State::Csi(Fields::default()), None),
            (State::Escape, b'O') => (State::Ss3, None),
            (State::Escape, _) => (State::Ground, Some(legacy(byte, ALT))),
            (State::Ground, _) | (_, ..b' ') => (State::Ground, starts_character.then(|| legacy(byte, 0))),
            (State::Mouse(left @ 2..), _) => (State::Mouse(left - 1), None),
            (State::Mouse(_), _) => (State::Ground, Some(Input::Other)),
            (State::Ss3, _) => (State::Ground, Some(Input::Press(Key { code: ss3(byte), modifiers: 0 }))),
            (State::Csi(fields), b'M') if fields == Fields::default() => (State::Mouse(3), None),
            (State::Csi(fields), b'~') if fields.numbers[0][0] == 200 => (State::Paste(0), Some(Input::Other)),
            (State::Csi(fields), b'@'..) => (State::Ground, Some(fields.input(byte).unwrap_or(Input::Other))),
            (State::Csi(fields), _) => (State::Csi(fields.with(byte)), None),
        };
        self.0 = next;
        input
    }
}

fn legacy(byte: u8, modifiers: u8) -> Input {
    let (c, ctrl) = match byte {
        b'\r' | b'\t' | b' '..=0x7f => (byte.into(), 0),
        0x08 => ('\x7f', 0),
        ..b' ' => (char::from(byte | 0x40).to_ascii_lowercase(), CTRL),
        _ => (char::REPLACEMENT_CHARACTER, 0),
    };
    Input::Press(Key { code: Code::Char(c), modifiers: modifiers | ctrl })
}

/// The application keypad sends its characters 64 higher.
fn ss3(byte: u8) -> Code {
    if matches!(byte, b'M' | b'j'..=b'y') { Code::Char((byte - 64).into()) } else { Code::Letter(byte) }
}

impl Fields {
    fn with(mut self, byte: u8) -> Self {
        let number =
            self.numbers.get_mut(usize::from(self.param)).and_then(|parts| parts.get_mut(usize::from(self.part)));
        match (byte, number) {
            (b'0'..=b'9', Some(number)) => *number = number.saturating_mul(10).saturating_add((byte - b'0').into()),
            (b'0'..=b'9', None) => {}
            (b':', _) => self.part = self.part.saturating_add(1),
            (b';', _) => (self.param, self.part) = (self.param.saturating_add(1), 0),
            _ => self.marked = true,
        }
        self
    }

    fn input(self, last: u8) -> Option<Input> {
        let [[number, _, on_us_layout], [modifiers, event, _], [other_key, ..]] = self.numbers;
        let mut modifiers = modifiers.saturating_sub(1) as u8 & !LOCKS;
        let code = match (last, number) {
            _ if self.marked => return None,
            (b'~', 27) => Code::Char(char::from_u32(other_key)?),
            (b'~', _) => Code::Tilde(number),
            // kitty numbers the keypad, and keys such as Shift itself, in the private use area.
            (b'u', 57399..=57408) => Code::Char(char::from_digit(number - 57399, 10)?),
            (b'u', 57414) => ENTER,
            (b'u', 57419) => UP,
            (b'u', 57421) => PAGE_UP,
            (b'u', 57422) => PAGE_DOWN,
            (b'u', 57344..=63743) => return None,
            (b'u', 128..) if on_us_layout != 0 => Code::Char(char::from_u32(on_us_layout)?),
            (b'u', _) => Code::Char(char::from_u32(number)?),
            (b'Z', _) => {
                modifiers |= SHIFT;
                Code::Char('\t')
            }
            (b'A'..=b'H' | b'P'..=b'S', _) => Code::Letter(last),
            _ => return None,
        };
        let key = Key { code, modifiers };
        Some(if event == 3 { Input::Release(key) } else { Input::Press(key) })
    }
}
