//! A copy of the rows on a viewer's terminal, and the sequences that change them.

use errand_api::Size;

use crate::cell::{Cell, Glyph};
use crate::pen::Pen;
use crate::row::{Link, Row};

/// Up to this many unchanged cells are written again, as that is shorter than moving past them.
const SHORT_GAP: usize = 4;

pub struct Canvas {
    width: usize,
    height: usize,
    /// Whole rows of the screen, of which the columns from `left` on are shown. Empty until the terminal is cleared.
    shown: Vec<Row>,
    left: usize,
    /// Whether the screen is as wide as the terminal, so that lines can wrap there by themselves.
    wraps: bool,
    /// Where the next character goes, if that is certain.
    cursor: Option<(usize, usize)>,
    pen: Pen,
    link: Option<Link>,
}

impl Canvas {
    pub fn new(size: Size) -> Self {
        let (width, height) = (size.cols.max(1).into(), size.rows.clamp(1, Size::MAX.rows).into());
        Self { width, height, shown: Vec::new(), left: 0, wraps: false, cursor: None, pen: Pen::PLAIN, link: None }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn left(&self) -> usize {
        self.left
    }

    pub fn forget_stamps(&mut self) {
        self.shown.iter_mut().for_each(|row| row.stamp = 0);
    }

    /// Shows `rows` from column `left` on, and nothing beneath them. The screen that they are from is `cols` wide.
    pub fn draw(&mut self, rows: &[&Row], left: usize, cols: usize, out: &mut Vec<u8>) {
        if self.shown.is_empty() || (self.left, self.wraps) != (left, cols == self.width) {
            out.extend_from_slice(b"\x1b[0m\x1b[H\x1b[2J");
            self.pen = Pen::PLAIN;
            self.shown = vec![Row::default(); self.height];
            (self.left, self.wraps, self.cursor) = (left, cols == self.width, Some((0, 0)));
        }
        self.scroll_to_match(rows, out);
        let (blank, mut shown) = (Row::default(), std::mem::take(&mut self.shown));
        let mut continued = false;
        for (y, old) in shown.iter_mut().enumerate() {
            let new = rows.get(y).copied().unwrap_or(&blank);
            if continued || new.stamp == 0 || new.stamp != old.stamp {
                let wrapped = new.wrapped && self.wraps && y + 1 < rows.len();
                continued = self.draw_row(y, old, new, continued, wrapped, out);
                old.copy_from(new);
                old.wrapped = wrapped;
            }
        }
        self.shown = shown;
        self.set_link(None, out);
    }

    /// If a block of rows has moved up or down, has the terminal move it too.
    fn scroll_to_match(&mut self, rows: &[&Row], out: &mut Vec<u8>) {
        let moved = rows.iter().enumerate().filter(|&(y, row)| row.stamp != self.shown[y].stamp && row.stamp != 0);
        let mut moves =
            moved.filter_map(|(y, row)| Some((self.shown.iter().position(|old| old.stamp == row.stamp)?, y)));
        let Some((from, to)) = moves.next() else { return };
        let len = self.shown[from..].iter().zip(&rows[to..]).take_while(|(old, new)| old.stamp == new.stamp).count();
        if len < 2 {
            return;
        }
        let (region, by) = (from.min(to)..from.max(to) + len, from.abs_diff(to));
        self.set_pen(Pen::PLAIN, None, out);
        put!(out, "\x1b[{};{}r\x1b[{by}{}\x1b[r", region.start + 1, region.end, if from > to { 'S' } else { 'T' });
        self.cursor = None;
        let block = &mut self.shown[region];
        let vacated = if from > to {
            block.rotate_left(by);
            &mut block[len..]
        } else {
            block.rotate_right(by);
            &mut block[..by]
        };
        for row in vacated {
            row.clear();
            row.stamp = 0;
        }
    }

    /// The cell that is seen at `x`. Half a wide character is seen as a blank.
    fn seen(&self, row: &Row, x: usize) -> Cell {
        let cell = row.cell(self.left + x);
        if (x == 0 && cell.glyph == Glyph::TAIL) || x + cell.glyph.width() > self.width {
            Cell::erased(cell.pen)
        } else {
            cell
        }
    }

    fn differs(&self, old: &Row, new: &Row, x: usize) -> bool {
        let (a, b) = (self.seen(old, x), self.seen(new, x));
        if a.pen.link == 0 && a.glyph.len() <= Glyph::INLINE {
            return a != b;
        }
        a.pen.unlinked() != b.pen.unlinked()
            || old.link(a.pen) != new.link(b.pen)
            || old.text(a.glyph, &mut [0; 8]) != new.text(b.glyph, &mut [0; 8])
    }

    /// A terminal learns that a line wraps only by wrapping it. So the last cell of a `wrapped` row is followed at once
    /// by the first of the next, which is then `continued`. Says whether the next row must be.
    fn draw_row(
        &mut self,
        y: usize,
        old: &mut Row,
        new: &Row,
        continued: bool,
        wrapped: bool,
        out: &mut Vec<u8>,
    ) -> bool {
        let len = |row: &Row| row.trimmed().len().saturating_sub(self.left).min(self.width);
        let (end, mut old_end) = (if wrapped { self.width } else { len(new).max(continued.into()) }, len(old));
        let mut x = 0;
        if continued {
            self.cursor = Some((y, 0));
            x = self.put(new, y, 0, out);
        }
        if old.wrapped && !wrapped {
            self.erase_from(y, x, out);
            old.truncate(x);
            old_end = x;
        }
        let mut written = x;
        while x < end {
            let next = x + self.seen(new, x).glyph.width();
            if self.differs(old, new, x) || (wrapped && !old.wrapped && next == end) {
                if x - written > SHORT_GAP || self.cursor != Some((y, written)) {
                    written = x;
                }
                while written < next {
                    written = self.put(new, y, written, out);
                }
            }
            x = next;
        }
        if old_end > x {
            self.erase_from(y, x, out);
        }
        wrapped && written == self.width
    }

    fn erase_from(&mut self, y: usize, x: usize, out: &mut Vec<u8>) {
        if x < self.width {
            self.move_to(y, x, out);
            self.set_pen(Pen::PLAIN, None, out);
            out.extend_from_slice(b"\x1b[K");
        }
    }

    /// Writes one character, and gives the column after it.
    fn put(&mut self, row: &Row, y: usize, x: usize, out: &mut Vec<u8>) -> usize {
        let cell = self.seen(row, x);
        let glyph = if cell.glyph == Glyph::EMPTY { Glyph::SPACE } else { cell.glyph };
        self.move_to(y, x, out);
        self.set_pen(cell.pen, row.link(cell.pen), out);
        out.extend_from_slice(row.text(glyph, &mut [0; 8]));
        let next = x + glyph.width();
        // Terminals disagree on the width of emoji and of joined characters. One must not push the rest of its row.
        let certain = glyph.len() <= 3 && glyph.base().len_utf8() == glyph.len();
        self.cursor = (certain && next < self.width).then_some((y, next));
        next
    }

    pub fn move_to(&mut self, y: usize, x: usize, out: &mut Vec<u8>) {
        match self.cursor.replace((y, x)) {
            Some(at) if at == (y, x) => {}
            Some((row, _)) if row == y => put!(out, "\x1b[{}G", x + 1),
            _ => put!(out, "\x1b[{};{}H", y + 1, x + 1),
        }
    }

    fn set_pen(&mut self, pen: Pen, link: Option<&Link>, out: &mut Vec<u8>) {
        if pen.unlinked() != self.pen {
            self.pen = pen.unlinked();
            pen.write(out);
        }
        self.set_link(link, out);
    }

    fn set_link(&mut self, link: Option<&Link>, out: &mut Vec<u8>) {
        if link != self.link.as_ref() {
            put!(out, "\x1b]8;{}\x1b\\", link.map_or(";", |link| link));
            self.link = link.cloned();
        }
    }
}
