//! One position on the screen.

use std::sync::atomic::{AtomicU64, Ordering};

use unicode_width::UnicodeWidthChar;

use crate::pen::Pen;

/// How many cells a character takes, as `wcwidth` counts: 0 joins the character before it. Controls have no width.
pub fn width(c: char) -> Option<usize> {
    match c {
        // The two where C libraries, and so the programs that draw, differ from the Unicode tables.
        '\u{ad}' | '\u{17d8}' => Some(1),
        _ => c.width(),
    }
}

/// A character with its combining marks: six bytes of UTF-8, their length, and the width in cells.
///
/// Text stays UTF-8 from the program to history, so neither step converts it. Longer text lies in the row, and the
/// six bytes then hold its offset.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Glyph(u64);

impl Glyph {
    pub const INLINE: usize = 6;
    /// Erased or never written. Unlike a space, it is not part of the line's text when nothing follows it.
    pub const EMPTY: Self = Self::new(0, 1, 1);
    pub const SPACE: Self = Self::ascii(b' ');
    /// The right half of a wide character.
    pub const TAIL: Self = Self::new(0, 0, 0);

    /// `payload` is the little-endian text, or the offset of text longer than [`Self::INLINE`].
    #[inline]
    pub const fn new(payload: u64, len: usize, width: usize) -> Self {
        Self(payload | (len as u64) << 48 | (width as u64) << 56)
    }

    #[inline]
    pub const fn ascii(byte: u8) -> Self {
        Self::new(byte as u64, 1, 1)
    }

    pub fn of(c: char, width: usize) -> Self {
        let mut bytes = [0; 8];
        let len = c.encode_utf8(&mut bytes).len();
        Self::new(u64::from_le_bytes(bytes), len, width)
    }

    #[inline]
    pub fn bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }

    #[inline]
    pub fn payload(self) -> u64 {
        self.0 & 0xffff_ffff_ffff
    }

    #[inline]
    pub fn len(self) -> usize {
        usize::from(self.bytes()[6])
    }

    #[inline]
    pub fn width(self) -> usize {
        usize::from(self.bytes()[7])
    }

    /// The first character of inline text.
    #[inline]
    pub fn base(self) -> char {
        let [first, rest @ ..] = self.bytes();
        if first.is_ascii() {
            return first.into();
        }
        let len = utf8_len(first);
        let add = |code: u32, byte: &u8| code << 6 | u32::from(byte & 0x3f);
        char::from_u32(rest[..len - 1].iter().fold(u32::from(first & 0x7f >> len), add)).unwrap_or_default()
    }

    /// The character that `bytes` starts with and its length, unless it is a control, invalid or cut short.
    ///
    /// Mixed scripts defeat the branch predictor in decoding and in the width tables, so characters are remembered by
    /// their bytes. A glyph holds its own key, which makes any entry from any thread either right or a miss.
    #[inline(always)]
    pub fn read(bytes: &[u8]) -> Option<(Self, usize)> {
        static RECENT: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; _];
        let Some(&next) = bytes.first_chunk::<4>() else { return Self::decode(bytes) };
        let len = utf8_len(next[0]);
        let key = u32::from_le_bytes(next) & u32::MAX >> (32 - 8 * len);
        let slot = &RECENT[(key.wrapping_mul(0x9e37_79b1) >> 20) as usize];
        let known = Self(slot.load(Ordering::Relaxed));
        if known.payload() == u64::from(key) && key != 0 {
            return Some((known, len));
        }
        if next[0] < b' ' {
            return None;
        }
        Self::decode(&next).inspect(|(glyph, _)| slot.store(glyph.0, Ordering::Relaxed))
    }

    #[inline(never)]
    fn decode(bytes: &[u8]) -> Option<(Self, usize)> {
        let c = str::from_utf8(bytes.get(..utf8_len(*bytes.first()?))?).ok()?.chars().next()?;
        Some((Self::of(c, width(c)?), c.len_utf8()))
    }
}

/// How long a character that starts with this byte is, without a branch: one digit for each value of its top four bits.
#[inline]
fn utf8_len(first: u8) -> usize {
    (0x4322_1111_1111_1111_u64 >> (first >> 4 << 2) & 0xf) as usize
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cell {
    pub glyph: Glyph,
    pub pen: Pen,
}

impl Cell {
    pub const BLANK: Self = Self { glyph: Glyph::EMPTY, pen: Pen::PLAIN };

    pub fn erased(pen: Pen) -> Self {
        Self { glyph: Glyph::EMPTY, pen: pen.eraser() }
    }
}
