//! A row of cells. It owns all that its cells refer to, so it can be moved or copied alone.
//!
//! A wide character is always followed by its tail: whatever overwrites one half erases the other.

use std::ops::Range;
use std::sync::Arc;

use crate::cell::{Cell, Glyph};
use crate::pen::Pen;

/// The most bytes of one character with its marks. Further marks are dropped.
const MAX_GLYPH: usize = 32;
/// The most bytes of hyperlinks in a row. Text past that is drawn without its link.
const MAX_LINKS: usize = 16 * 1024;
const LINK_OVERHEAD: usize = 32;

/// The body of an OSC 8 sequence: `params;URI`.
pub type Link = Arc<str>;

#[derive(Debug, Clone, Default)]
pub struct Row {
    /// Only the first `len` count. The rest are kept so that clearing and writing cost no allocation.
    cells: Vec<Cell>,
    len: usize,
    long_glyphs: Vec<u8>,
    links: Vec<Link>,
    /// Whether the line goes on in the next row.
    pub wrapped: bool,
    /// Two rows of one screen with the same stamp look the same. 0 says nothing.
    pub stamp: u64,
}

impl Row {
    /// All cells past these are blank.
    #[inline]
    pub fn cells(&self) -> &[Cell] {
        &self.cells[..self.len]
    }

    #[inline]
    pub fn cell(&self, col: usize) -> Cell {
        self.cells().get(col).copied().unwrap_or(Cell::BLANK)
    }

    /// The cells up to the last that is not blank.
    #[inline]
    pub fn trimmed(&self) -> &[Cell] {
        let cells = self.cells();
        &cells[..cells.iter().rposition(|cell| *cell != Cell::BLANK).map_or(0, |last| last + 1)]
    }

    /// The column after the last that was written.
    pub fn text_end(&self) -> usize {
        self.cells().iter().rposition(|cell| cell.glyph != Glyph::EMPTY).map_or(0, |last| last + 1)
    }

    /// A glyph's UTF-8, which is a zero byte for an empty one.
    pub fn text<'a>(&'a self, glyph: Glyph, inline: &'a mut [u8; 8]) -> &'a [u8] {
        if glyph.len() > Glyph::INLINE {
            return &self.long_glyphs[glyph.payload() as usize..][..glyph.len()];
        }
        *inline = glyph.bytes();
        &inline[..glyph.len()]
    }

    pub fn link(&self, pen: Pen) -> Option<&Link> {
        self.links.get(usize::from(pen.link).checked_sub(1)?)
    }

    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
        self.long_glyphs.clear();
        self.links.clear();
        self.wrapped = false;
    }

    /// Starts a write of at least one cell at `col`, and gives the first `cols` cells. [`Self::close`] ends it.
    #[inline]
    pub fn open(&mut self, col: usize, cols: usize) -> &mut [Cell] {
        if self.cells.len() < cols {
            self.cells.resize(cols, Cell::BLANK);
        }
        if col < self.len {
            self.cut(col);
        } else {
            self.cells[self.len..col].fill(Cell::BLANK);
        }
        &mut self.cells[..cols]
    }

    #[inline]
    pub fn close(&mut self, end: usize) {
        if end >= self.len {
            self.len = end;
        } else if self.cells[end].glyph == Glyph::TAIL {
            self.cells[end] = Cell::erased(self.cells[end].pen);
        }
    }

    /// Erases the wide character, if any, that lies across the left edge of `col`.
    #[inline]
    fn cut(&mut self, col: usize) {
        if col < self.len && self.cells[col].glyph == Glyph::TAIL {
            let erased = Cell::erased(self.cells[col].pen);
            self.cells[col - 1..=col].fill(erased);
        }
    }

    pub fn write(&mut self, col: usize, cell: Cell) {
        let end = col + cell.glyph.width();
        let cells = self.open(col, end);
        cells[end - 1] = Cell { glyph: Glyph::TAIL, ..cell };
        cells[col] = cell;
        self.close(end);
    }

    pub fn push(&mut self, cell: Cell) {
        self.write(self.len, cell);
    }

    /// Appends a cell of another row, with what it refers to.
    pub fn push_from(&mut self, source: &Self, mut cell: Cell) {
        if cell.glyph.len() > Glyph::INLINE {
            cell.glyph = self.store(source.text(cell.glyph, &mut [0; 8]), cell.glyph.width());
        }
        cell.pen.link = source.link(cell.pen).and_then(|link| self.intern(link)).unwrap_or(0);
        self.push(cell);
    }

    pub fn fill(&mut self, range: Range<usize>, cell: Cell) {
        if cell == Cell::BLANK && range.end >= self.len {
            self.truncate(range.start);
        } else if !range.is_empty() {
            self.open(range.start, range.end)[range.clone()].fill(cell);
            self.close(range.end);
        }
    }

    pub fn truncate(&mut self, cols: usize) {
        self.cut(cols);
        self.len = self.len.min(cols);
    }

    /// Moves the cells from `col` on to the right, and drops those that pass `cols`.
    pub fn insert(&mut self, col: usize, count: usize, cols: usize, blank: Cell) {
        let count = count.min(cols - col);
        self.truncate(cols - count);
        let len = self.len.max(col);
        let cells = self.open(col, len + count);
        cells.copy_within(col..len, col + count);
        cells[col..col + count].fill(blank);
        self.len = len + count;
    }

    /// Moves the cells after the deleted ones to the left.
    pub fn delete(&mut self, col: usize, count: usize, cols: usize, blank: Cell) {
        let count = count.min(cols - col);
        self.fill(col..col + count, Cell::BLANK);
        if col + count < self.len {
            self.cells.copy_within(col + count..self.len, col);
            self.len -= count;
        }
        self.fill(cols - count..cols, blank);
    }

    /// Adds a combining mark to the character that ends just before `col`.
    pub fn combine(&mut self, col: usize, mark: char) {
        let Some(mut col) = col.checked_sub(1) else { return };
        if self.cell(col).glyph == Glyph::TAIL {
            col -= 1;
        }
        if self.cell(col).glyph == Glyph::EMPTY {
            self.write(col, Cell { glyph: Glyph::SPACE, ..self.cell(col) });
        }
        let glyph = self.cells[col].glyph;
        let len = glyph.len() + mark.len_utf8();
        if len <= Glyph::INLINE {
            let payload = glyph.payload() | Glyph::of(mark, 0).payload() << (8 * glyph.len());
            self.cells[col].glyph = Glyph::new(payload, len, glyph.width());
        } else if len <= MAX_GLYPH {
            let mut text = [0; MAX_GLYPH];
            text[..glyph.len()].copy_from_slice(self.text(glyph, &mut [0; 8]));
            mark.encode_utf8(&mut text[glyph.len()..]);
            self.cells[col].glyph = self.store(&text[..len], glyph.width());
            if self.long_glyphs.len() > 2 * MAX_GLYPH * self.len {
                self.sweep();
            }
        }
    }

    fn store(&mut self, text: &[u8], width: usize) -> Glyph {
        let glyph = Glyph::new(self.long_glyphs.len() as u64, text.len(), width);
        self.long_glyphs.extend_from_slice(text);
        glyph
    }

    /// The number that this row's cells know `link` by, unless the row has no room for it.
    pub fn intern(&mut self, link: &Link) -> Option<u16> {
        if let Some(index) = self.links.iter().rposition(|known| Arc::ptr_eq(known, link) || known == link) {
            return Some(index as u16 + 1);
        }
        let fits =
            |links: &[Link]| links.iter().chain([link]).map(|l| l.len() + LINK_OVERHEAD).sum::<usize>() <= MAX_LINKS;
        if !fits(&self.links) {
            self.sweep();
        }
        fits(&self.links).then(|| {
            self.links.push(link.clone());
            self.links.len() as u16
        })
    }

    /// Drops the text and links that no cell refers to any longer.
    #[cold]
    fn sweep(&mut self) {
        let (glyphs, links) = (std::mem::take(&mut self.long_glyphs), std::mem::take(&mut self.links));
        let mut renumbered = vec![0; links.len()];
        for col in 0..self.len {
            let Cell { glyph, pen } = self.cells[col];
            if glyph.len() > Glyph::INLINE {
                self.cells[col].glyph = self.store(&glyphs[glyph.payload() as usize..][..glyph.len()], glyph.width());
            }
            if let Some(old) = usize::from(pen.link).checked_sub(1) {
                if renumbered[old] == 0 {
                    self.links.push(links[old].clone());
                    renumbered[old] = self.links.len() as u16;
                }
                self.cells[col].pen.link = renumbered[old];
            }
        }
    }

    /// Like `clone_from`, but keeps this row's buffers and leaves out the unused cells.
    pub fn copy_from(&mut self, source: &Self) {
        self.cells.clear();
        self.cells.extend_from_slice(source.cells());
        self.long_glyphs.clone_from(&source.long_glyphs);
        self.links.clone_from(&source.links);
        (self.len, self.wrapped, self.stamp) = (source.len, source.wrapped, source.stamp);
    }
}
