//! Puts characters on the screen.

use super::State;
use crate::cell::{self, Cell, Glyph};
use crate::modes::Mode;
use crate::pen::Pen;

/// The DEC special graphics set, from `_` to `~`.
const LINE_DRAWING: [char; 32] = [
    ' ', '◆', '▒', '␉', '␌', '␍', '␊', '°', '±', '␤', '␋', '┘', '┐', '┌', '└', '┼', '⎺', '⎻', '─', '⎼', '⎽', '├', '┤',
    '┴', '┬', '│', '≤', '≥', 'π', '≠', '£', '·',
];

/// The printable character that `bytes` starts with, if it is all there.
#[inline(always)]
fn decode(bytes: &[u8]) -> Option<(char, Glyph)> {
    let low = |byte: u8| u32::from(byte & 0x3f);
    let (code, least, utf8, len) = match *bytes {
        [a @ b' '..=b'~', ..] => return Some((a.into(), Glyph::ascii(a))),
        [a @ 0xe0..=0xef, b @ 0x80..=0xbf, c @ 0x80..=0xbf, ..] => {
            (u32::from(a & 0xf) << 12 | low(b) << 6 | low(c), 0x800, [a, b, c, 0], 3)
        }
        [a @ 0xc2..=0xdf, b @ 0x80..=0xbf, ..] => (u32::from(a & 0x1f) << 6 | low(b), 0x80, [a, b, 0, 0], 2),
        [a @ 0xf0..=0xf4, b @ 0x80..=0xbf, c @ 0x80..=0xbf, d @ 0x80..=0xbf, ..] => {
            (u32::from(a & 7) << 18 | low(b) << 12 | low(c) << 6 | low(d), 0x1_0000, [a, b, c, d], 4)
        }
        _ => return None,
    };
    let c = char::from_u32(code).filter(|_| code >= least)?;
    Some((c, Glyph::new(u32::from_le_bytes(utf8).into(), len, cell::width(c)?)))
}

impl State {
    /// Draws the text that `bytes` starts with, up to the end of the row, and says how many bytes that was.
    ///
    /// Most output goes through this loop, so anything unusual is left to [`Self::print`].
    #[inline]
    pub(super) fn print_run(&mut self, bytes: &[u8]) -> usize {
        let Some((mut last, first)) = decode(bytes) else { return 0 };
        let (mut col, cols, pen) = (self.head.col, self.cols, self.head.pen);
        let unusual = self.link.is_some() | self.modes.has(Mode::Insert) | self.draws_lines();
        if unusual || first.width() == 0 || col + first.width() > cols {
            self.print(last);
            return first.len();
        }
        let row = self.row_mut(self.head.row);
        let cells = row.open(col, cols);
        let mut at = 0;
        while let (Some(&byte), Some(cell)) = (bytes.get(at), cells.get_mut(col)) {
            if (b' '..=b'~').contains(&byte) {
                *cell = Cell { glyph: Glyph::ascii(byte), pen };
                (last, at, col) = (byte.into(), at + 1, col + 1);
            } else if byte >= 0x80
                && let Some((c, glyph)) = decode(&bytes[at..])
                && glyph.width() > 0
                && let Some(end) = cells.get_mut(col + glyph.width() - 1)
            {
                *end = Cell { glyph: Glyph::TAIL, pen };
                cells[col] = Cell { glyph, pen };
                (last, at, col) = (c, at + glyph.len(), col + glyph.width());
            } else {
                break;
            }
        }
        row.close(col);
        row.wrapped &= col < cols;
        self.head.col = col;
        self.last_printed = Some(last);
        at
    }

    #[inline]
    fn draws_lines(&self) -> bool {
        self.head.line_drawing[usize::from(self.head.shift & 3)]
    }

    pub(super) fn print(&mut self, typed: char) {
        let c = match typed {
            '_'..='~' if self.draws_lines() => LINE_DRAWING[typed as usize - '_' as usize],
            _ => typed,
        };
        let (col, cols) = (self.head.col, self.cols);
        let width = match cell::width(c) {
            None => return,
            Some(0) => return self.row_mut(self.head.row).combine(col, c),
            Some(width) => width,
        };
        if col + width > cols {
            if self.modes.has(Mode::AutoWrap) {
                self.wrap();
            } else {
                self.head.col = cols - width;
            }
        }
        let (col, pen, insert, link) = (self.head.col, self.head.pen, self.modes.has(Mode::Insert), self.link.take());
        let row = self.row_mut(self.head.row);
        if insert {
            row.insert(col, width, cols, Cell::BLANK);
        }
        let number = link.as_ref().and_then(|link| row.intern(link));
        row.write(col, Cell { glyph: Glyph::of(c, width), pen: Pen { link: number.unwrap_or(0), ..pen } });
        row.wrapped &= col + width < cols;
        // A link that found no room ends here, so that the search for room is not repeated for every character.
        self.link = link.filter(|_| number.is_some());
        self.head.col += width;
        self.last_printed = Some(typed);
    }

    fn wrap(&mut self) {
        let (col, stuck) = (self.head.col, self.head.row + 1 == self.rows && self.bottom < self.rows);
        let row = self.row_mut(self.head.row);
        // This blanks the last column when a wide character does not fit in it.
        row.truncate(col);
        row.wrapped = !stuck;
        self.head.col = 0;
        self.index();
    }

    /// Programs repeat within a row. More would let a few bytes cost a great deal of time.
    pub(super) fn repeat(&mut self, count: usize) {
        if let Some(c) = self.last_printed {
            (0..count.min(self.cols)).for_each(|_| self.print(c));
        }
    }
}
