//! The bytes for a key, in the encoding that the program asked for.

use super::key::{ALT, CTRL, Code, ESCAPE, Key, SHIFT, SUPER};
use crate::parser::ESC;

const DISAMBIGUATE: u8 = 1;
const ALTERNATE_KEYS: u8 = 4;
const ALL_KEYS: u8 = 8;
const WITH_TEXT: u8 = 16;

/// How a program wants its keys.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Keyboard {
    /// Application cursor keys (DECCKM).
    pub cursor_keys: bool,
    /// Application keypad (DECKPAM).
    pub keypad: bool,
    /// Enter sends a line feed too (LNM).
    pub new_line: bool,
    pub kitty_flags: u8,
    /// xterm's modifyOtherKeys, from 0 to 2.
    pub modify_other_keys: u8,
    pub bracketed_paste: bool,
}

impl Keyboard {
    /// Appends a press of `key`. No release follows: if the key ends the program, a shell would read that as text.
    pub fn encode(self, key: &Key, out: &mut Vec<u8>) {
        let kitty = self.kitty_flags & (DISAMBIGUATE | ALL_KEYS) != 0;
        let (plain, parameter) = (key.modifiers == 0, key.modifiers + 1);
        match key.code {
            Code::Char(c) if kitty => self.kitty(c, key.modifiers, out),
            Code::Char(c) => self.xterm(c, key.modifiers, out),
            // `CSI R` would pass for a cursor report.
            Code::Letter(b'R') if kitty => self.encode(&Key { code: Code::Tilde(13), ..*key }, out),
            Code::Letter(letter) if plain && !kitty && (self.cursor_keys || letter >= b'P') => {
                out.extend([ESC, b'O', letter])
            }
            Code::Letter(letter) if plain => out.extend([ESC, b'[', letter]),
            Code::Letter(letter) => put!(out, "\x1b[1;{parameter}{}", char::from(letter)),
            Code::Tilde(number) if plain => put!(out, "\x1b[{number}~"),
            Code::Tilde(number) => put!(out, "\x1b[{number};{parameter}~"),
        }
    }

    fn kitty(self, c: char, modifiers: u8, out: &mut Vec<u8>) {
        let text = shifted(c, modifiers);
        let is_text = !c.is_control() && modifiers & !SHIFT == 0;
        if self.kitty_flags & ALL_KEYS == 0 && (is_text || (modifiers == 0 && Code::Char(c) != ESCAPE)) {
            return self.legacy(c, modifiers, out);
        }
        put!(out, "\x1b[{}", u32::from(c));
        if self.kitty_flags & ALTERNATE_KEYS != 0 && text != c {
            put!(out, ":{}", u32::from(text));
        }
        if self.kitty_flags & WITH_TEXT != 0 && is_text {
            put!(out, ";{};{}", modifiers + 1, u32::from(text));
        } else if modifiers != 0 {
            put!(out, ";{}", modifiers + 1);
        }
        out.push(b'u');
    }

    fn xterm(self, c: char, modifiers: u8, out: &mut Vec<u8>) {
        let shift_is_enough = modifiers == SHIFT && (c == '\t' || !(c.is_control() || c == ' '));
        let legacy_loses_some = modifiers & SUPER != 0
            || (modifiers & CTRL != 0 && (control(c).is_none() || modifiers & SHIFT != 0))
            || (modifiers & SHIFT != 0 && c == '\r');
        let escaped = match self.modify_other_keys {
            0 => false,
            1 => legacy_loses_some,
            _ => modifiers != 0 && !shift_is_enough,
        };
        if escaped {
            put!(out, "\x1b[27;{};{}~", modifiers + 1, u32::from(shifted(c, modifiers)));
        } else {
            self.legacy(c, modifiers, out);
        }
    }

    fn legacy(self, c: char, modifiers: u8, out: &mut Vec<u8>) {
        if modifiers & ALT != 0 {
            out.push(ESC);
        }
        match (c, control(c)) {
            ('\t', _) if modifiers & SHIFT != 0 => out.extend_from_slice(b"\x1b[Z"),
            ('\r', _) if self.new_line => out.extend_from_slice(b"\r\n"),
            (_, Some(byte)) if modifiers & CTRL != 0 => out.push(byte),
            _ => put!(out, "{}", shifted(c, modifiers)),
        }
    }
}

/// Shift makes capitals. What it does to other keys depends on a layout, which there is none of here.
fn shifted(c: char, modifiers: u8) -> char {
    let mut upper = c.to_uppercase();
    if modifiers & SHIFT != 0 && upper.len() == 1 { upper.next().unwrap_or(c) } else { c }
}

/// The byte that a key sends with Ctrl, if it has one.
fn control(c: char) -> Option<u8> {
    match c {
        'a'..='z' | '@' | '['..='_' => Some(c as u8 & 0x1f),
        ' ' | '2' => Some(0),
        '3'..='7' => Some(c as u8 - b'3' + ESC),
        '8' | '?' => Some(0x7f),
        '/' => Some(0x1f),
        '~' => Some(0x1e),
        '\x7f' => Some(0x08),
        _ => None,
    }
}
