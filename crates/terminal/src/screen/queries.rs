//! Answers a program's questions.
//!
//! An answer arrives as if typed, so none holds text that the program chose: a title is never reported, and a name
//! is repeated only from our own table.

use std::fmt::Arguments;

use super::State;
use crate::modes::Mode;
use crate::parser::Csi;

/// For one call of `feed`. Further answers are dropped whole.
const MAX_REPLIES: usize = 64 * 1024;
const CAPABILITIES: [(&str, &str); 8] = [
    ("TN", "xterm-256color"),
    ("name", "xterm-256color"),
    ("Co", "256"),
    ("colors", "256"),
    ("RGB", "8"),
    ("Smulx", "\x1b[4:%p1%dm"),
    ("Ss", "\x1b[%p1%d q"),
    ("Se", "\x1b[0 q"),
];

fn hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02X}")).collect()
}

impl State {
    pub(super) fn reply(&mut self, text: Arguments<'_>) {
        let before = self.replies.len();
        put!(&mut self.replies, "{text}");
        if self.replies.len() > MAX_REPLIES {
            self.replies.truncate(before);
        }
    }

    /// A VT220 with colour.
    pub(super) fn identify(&mut self) {
        self.reply(format_args!("\x1b[?62;22c"));
    }

    pub(super) fn answer(&mut self, csi: &Csi, last: u8) {
        let (row, col) = (self.head.row.saturating_sub(self.addressable().start) + 1, self.col() + 1);
        let (rows, cols, flags, level) = (self.rows, self.cols, self.kitty_flags(), self.modify_other_keys);
        let setting = |on: Option<bool>| on.map_or(0, |on| if on { 1 } else { 2 });
        match (csi.marker, csi.intermediate, last, csi.get(0)) {
            (0, 0, b'c', 0) => self.identify(),
            (b'>', 0, b'c', 0) => self.reply(format_args!("\x1b[>1;10;0c")),
            (b'=', 0, b'c', 0) => self.reply(format_args!("\x1bP!|00000000\x1b\\")),
            (0, 0, b'n', 5) => self.reply(format_args!("\x1b[0n")),
            (0, 0, b'n', 6) => self.reply(format_args!("\x1b[{row};{col}R")),
            (b'?', 0, b'n', 6) => self.reply(format_args!("\x1b[?{row};{col};1R")),
            (b'>', 0, b'q', 0) => self.reply(format_args!("\x1bP>|errand({})\x1b\\", env!("CARGO_PKG_VERSION"))),
            (b'?', 0, b'u', _) => self.reply(format_args!("\x1b[?{flags}u")),
            (b'?', 0, b'm', 4) => self.reply(format_args!("\x1b[>4;{level}m")),
            (0, 0, b't', 18) => self.reply(format_args!("\x1b[8;{rows};{cols}t")),
            (0, 0, b't', 19) => self.reply(format_args!("\x1b[9;{rows};{cols}t")),
            (0, b'$', b'p', number) => {
                let setting = setting(Mode::ansi(number).map(|mode| self.modes.has(mode)));
                self.reply(format_args!("\x1b[{number};{setting}$y"));
            }
            (b'?', b'$', b'p', number) => {
                let setting = setting(match number {
                    47 | 1047 | 1049 => Some(self.alternate),
                    _ => Mode::private(number).map(|mode| self.modes.has(mode)),
                });
                self.reply(format_args!("\x1b[?{number};{setting}$y"));
            }
            _ => {}
        }
    }

    /// DECRQSS.
    pub(super) fn report_setting(&mut self, setting: &[u8]) {
        let mut value = Vec::new();
        match setting {
            b"m" => {
                self.head.pen.write_params(&mut value);
                value.push(b'm');
            }
            b"r" => put!(&mut value, "{};{}r", self.top + 1, self.bottom),
            b" q" => put!(&mut value, "{} q", self.cursor_shape),
            _ => {}
        }
        self.reply(format_args!("\x1bP{}$r{}\x1b\\", u8::from(!value.is_empty()), value.escape_ascii()));
    }

    /// XTGETTCAP. As in xterm, the first unknown name ends the list.
    pub(super) fn report_capabilities(&mut self, names: &[u8]) {
        for asked in names.split(|&byte| byte == b';') {
            match CAPABILITIES.iter().find(|(name, _)| hex(name).as_bytes().eq_ignore_ascii_case(asked)) {
                Some((name, value)) => self.reply(format_args!("\x1bP1+r{}={}\x1b\\", hex(name), hex(value))),
                None => return self.reply(format_args!("\x1bP0+r\x1b\\")),
            }
        }
    }
}
