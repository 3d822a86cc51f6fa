//! Seeded output for the property tests: mostly real sequences in senseless order, and some garbage.

use errand_api::Size;
use fastrand::Rng;

const TEXT: &[&str] = &[
    "a",
    "word ",
    "  ",
    "a rather longer run of text",
    "日本語",
    "界",
    "🌍",
    "👍🏽",
    "é",
    "e\u{301}",
    "\u{301}",
    "\u{200d}\u{fe0f}\u{20d7}",
    "lqk",
    "│",
    "\r\n",
    "\r\n",
    "\n",
    "\r",
    "\t",
    "\x08",
    "\x07",
    "\x0e",
    "\x0f",
];
const ESCAPES: &[&str] = &[
    "7",
    "8",
    "D",
    "E",
    "H",
    "M",
    "M",
    "=",
    ">",
    "(0",
    "(B",
    ")0",
    "[!p",
    "[4h",
    "[4l",
    "[20h",
    "[20l",
    "[3 q",
    "[>4;2m",
    "[>4m",
    "[>5u",
    "[<u",
    "[=3;2u",
    "[22t",
    "[23t",
    "[6n",
    "[c",
    "[?u",
    "[?7$p",
    "P$qm\x1b\\",
    "P+q544e\x1b\\",
    "_ignored\x1b\\",
    "]0;title\x07",
    "]2;títle two\x1b\\",
    "]2;\x07",
    "]8;;http://a\x07",
    "]8;id=1;http://b\x1b\\",
    "]8;;\x07",
    "]8;;\x07",
    "]4;1;?\x07",
    "]11;#123456\x07",
    "]11;?\x07",
    "]7;file://h/a%20b\x07",
    "]133;A\x07",
    "]133;C\x07",
    "]7501;state=working:app=a\x07",
    "]7501;state=done:id=x/y\x07",
    "]7501;?\x07",
];
const PENS: &[&str] = &[
    "",
    "0",
    "0",
    "0",
    "1",
    "2;3",
    "4",
    "4:3",
    "5;7",
    "8",
    "9;53",
    "22;24;27",
    "31",
    "97",
    "42",
    "104",
    "39;49",
    "38;5;200",
    "48;2;1;2;3",
    "58:2::9:8:7",
    "58;5;3",
];
const MODES: &[u16] =
    &[1, 5, 6, 7, 7, 9, 25, 47, 66, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 1047, 1048, 1049, 2004, 2026];

pub fn size(rng: &mut Rng) -> Size {
    Size { cols: rng.u16(2..24), rows: rng.u16(1..10) }
}

pub fn output(rng: &mut Rng, pieces: usize) -> Vec<u8> {
    fn one<T: Copy>(rng: &mut Rng, of: &[T]) -> T {
        of[rng.usize(..of.len())]
    }
    let mut bytes = Vec::new();
    for _ in 0..pieces {
        let piece = match rng.u8(..100) {
            0..50 => one(rng, TEXT).into(),
            50..60 => format!("\x1b{}", one(rng, ESCAPES)),
            60..68 => format!("\x1b[{}m", one(rng, PENS)),
            68..73 => format!("\x1b[?{}{}", one(rng, MODES), one(rng, &['h', 'l', 'h', 'l', 's', 'r'])),
            73..81 => format!("\x1b[{};{}{}", rng.u8(..10), rng.u8(..24), one(rng, &['H', 'H', 'H', 'r'])),
            81..97 => {
                let count = one(rng, &[0, 1, 1, 2, 2, 3, 7, 99_999]);
                format!("\x1b[{count}{}", char::from(one(rng, b"@@ABCDEFGIJKKLMPPSTXXZbdg")))
            }
            97 if rng.u8(..8) == 0 => one(rng, &["\x1bc", "\x1b#8"]).into(),
            _ => {
                bytes.extend((0..rng.usize(..4)).map(|_| rng.u8(..)));
                continue;
            }
        };
        bytes.extend(piece.bytes());
    }
    bytes
}
