//! One position on the screen.

use unicode_width::UnicodeWidthChar;

use crate::pen::Pen;

/// How many cells a character takes, as `wcwidth` counts: 0 joins the character before it. Controls have no width.
#[inline]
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

    /// The character without its marks, if the text is inline.
    pub fn first(self) -> Option<char> {
        self.bytes().get(..self.len())?.utf8_chunks().next()?.valid().chars().next()
    }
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
