//! Wraps rows anew at another width.

use crate::cell::{Cell, Glyph};
use crate::row::Row;

/// A row and a column. The column may be one past the last, where a cursor waits to wrap.
pub type Point = (usize, usize);

/// Gives the same lines in rows of `cols` cells, and moves each of `points` with the text that it is on.
pub fn reflow(source: &[Row], cols: usize, points: &mut [Point]) -> Vec<Row> {
    let mut rows = Vec::with_capacity(source.len());
    let mut row = Row::default();
    let before = points.to_vec();
    for (y, old) in source.iter().enumerate() {
        let end = old.text_end();
        for (x, &cell) in old.cells()[..end].iter().enumerate() {
            if row.cells().len() + cell.glyph.width() > cols {
                row.wrapped = true;
                rows.push(std::mem::take(&mut row));
            }
            for (point, _) in points.iter_mut().zip(&before).filter(|(_, at)| **at == (y, x)) {
                *point = (rows.len(), row.cells().len() - usize::from(cell.glyph == Glyph::TAIL));
            }
            match cell.glyph {
                Glyph::TAIL => {}
                // A gap that lands at the end of a row must still count as text.
                Glyph::EMPTY => row.push(Cell { glyph: Glyph::SPACE, ..cell }),
                _ => row.push_from(old, cell),
            }
        }
        let len = row.cells().len();
        for (point, (_, x)) in points.iter_mut().zip(&before).filter(|(_, at)| at.0 == y && at.1 >= end) {
            *point = (rows.len(), (len + x - end).min(len.max(cols - 1)));
        }
        if !old.wrapped || y + 1 == source.len() {
            // A coloured margin is kept as far as it fits, and never makes a row of its own.
            old.trimmed()[end..].iter().take(cols - len).for_each(|&cell| row.push(cell));
            row.wrapped = old.wrapped;
            rows.push(std::mem::take(&mut row));
        }
    }
    rows
}
