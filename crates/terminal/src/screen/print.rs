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

/// Writes text into `cells` until either ends. Gives the bytes used, the cells filled and the last glyph.
///
/// On its own, this loop has the registers to itself.
#[inline(never)]
fn fill(cells: &mut [Cell], bytes: &[u8], pen: Pen) -> (usize, usize, Glyph) {
    let (mut at, mut col, mut last) = (0, 0, Glyph::SPACE);
    loop {
        let mut ascii = 0;
        for (cell, &byte) in cells[col..].iter_mut().zip(&bytes[at..]) {
            if !(b' '..=b'~').contains(&byte) {
                break;
            }
            (last, ascii) = (Glyph::ascii(byte), ascii + 1);
            *cell = Cell { glyph: last, pen };
        }
        (at, col) = (at + ascii, col + ascii);
        if bytes.get(at).is_none_or(u8::is_ascii) {
            return (at, col, last);
        }
        // A space between words of another script is not worth going back to the loop above for.
        while bytes[at..].first_chunk().is_none_or(|&next| u32::from_le_bytes(next) & 0x8080_8080 != 0) {
            let Some((glyph, len)) = Glyph::read(&bytes[at..]).filter(|(glyph, _)| glyph.width() > 0) else {
                return (at, col, last);
            };
            let Some(end) = cells.get_mut(col + glyph.width() - 1) else { return (at, col, last) };
            *end = Cell { glyph: Glyph::TAIL, pen };
            cells[col] = Cell { glyph, pen };
            (last, at, col) = (glyph, at + len, col + glyph.width());
        }
    }
}

impl State {
    /// Draws the text that `bytes` starts with, up to the end of the row, and says how many bytes that was.
    ///
    /// Most output comes this way, so anything unusual is left to [`Self::print`].
    #[inline]
    pub(super) fn print_run(&mut self, bytes: &[u8]) -> usize {
        let first = match *bytes {
            [byte @ b' '..=b'~', ..] => Some((Glyph::ascii(byte), 1)),
            _ => Glyph::read(bytes),
        };
        let Some((first, len)) = first else { return 0 };
        let (col, cols, pen) = (self.head.col, self.cols, self.head.pen);
        let unusual = self.link.is_some() | self.modes.has(Mode::Insert) | self.draws_lines();
        if unusual || first.width() == 0 || col + first.width() > cols {
            self.print(first.base());
            return len;
        }
        let row = self.row_mut(self.head.row);
        let (used, filled, last) = fill(&mut row.open(col, cols)[col..], bytes, pen);
        let col = col + filled;
        row.close(col);
        row.wrapped &= col < cols;
        self.head.col = col;
        self.last_printed = Some(last.base());
        used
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
