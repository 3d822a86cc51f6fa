//! A key with its modifiers, and their names.

use std::str::FromStr;

use errand_api::{Error, Inert};

/// The bits are those of the xterm and kitty encodings.
pub const SHIFT: u8 = 1;
pub const ALT: u8 = 2;
pub const CTRL: u8 = 4;
pub const SUPER: u8 = 8;

pub const ENTER: Code = Code::Char('\r');
pub const TAB: Code = Code::Char('\t');
pub const ESCAPE: Code = Code::Char('\x1b');
pub const BACKSPACE: Code = Code::Char('\x7f');
pub const UP: Code = Code::Letter(b'A');
pub const PAGE_UP: Code = Code::Tilde(5);
pub const PAGE_DOWN: Code = Code::Tilde(6);

/// Keys that are not characters go by the sequence that xterm sends for them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Char(char),
    /// `CSI letter` or `SS3 letter`.
    Letter(u8),
    /// `CSI number ~`.
    Tilde(u32),
}

/// A key press, such as `x`, `Enter`, `ctrl+c` or `shift+Tab`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Key {
    pub(super) code: Code,
    pub(super) modifiers: u8,
}

fn named(name: &str) -> Option<Code> {
    Some(match name {
        "enter" | "return" => ENTER,
        "tab" => TAB,
        "esc" | "escape" => ESCAPE,
        "backspace" => BACKSPACE,
        "space" => Code::Char(' '),
        "up" => UP,
        "down" => Code::Letter(b'B'),
        "right" => Code::Letter(b'C'),
        "left" => Code::Letter(b'D'),
        "end" => Code::Letter(b'F'),
        "home" => Code::Letter(b'H'),
        "insert" | "ins" => Code::Tilde(2),
        "delete" | "del" => Code::Tilde(3),
        "pageup" | "pgup" => PAGE_UP,
        "pagedown" | "pgdn" => PAGE_DOWN,
        _ => match name.strip_prefix('f')?.parse::<u8>().ok()? {
            n @ 1..=4 => Code::Letter(b'P' + n - 1),
            n @ 5..=12 => Code::Tilde([15, 17, 18, 19, 20, 21, 23, 24][usize::from(n - 5)]),
            _ => return None,
        },
    })
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let unknown = || {
            Error::invalid(format_args!("`{}` is not a key", Inert::line(text))).hint(
                "a key is one character, or Enter, Tab, Esc, Space, Backspace, Delete, Insert, Up, Down, Left, Right, \
                 Home, End, PageUp, PageDown or F1 to F12, after any of ctrl+, alt+, shift+ and super+; \
                 `errand send` types text",
            )
        };
        let (mut name, mut modifiers) = (text, 0);
        while let Some((modifier, rest)) = name.split_once('+').filter(|_| name != "+") {
            modifiers |= match modifier.to_ascii_lowercase().as_str() {
                "shift" => SHIFT,
                "alt" | "meta" | "option" => ALT,
                "ctrl" | "control" => CTRL,
                "super" | "cmd" => SUPER,
                _ => return Err(unknown()),
            };
            name = rest;
        }
        let code = match name.parse::<char>() {
            Ok(c) if c.is_control() => return Err(unknown()),
            Ok(c @ 'A'..='Z') => {
                // Alone, a capital is meant as one. `Ctrl+C` is only how `ctrl+c` is often written.
                modifiers = if modifiers == 0 { SHIFT } else { modifiers };
                Code::Char(c.to_ascii_lowercase())
            }
            Ok(c) => Code::Char(c),
            Err(_) => named(&name.to_ascii_lowercase()).ok_or_else(unknown)?,
        };
        Ok(Self { code, modifiers })
    }
}
