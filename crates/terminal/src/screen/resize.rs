//! Changes the screen's size without losing text.

use super::{Head, Page, State};
use crate::history::History;
use crate::reflow::{Point, reflow};
use crate::row::Row;

impl State {
    pub(super) fn resize(&mut self, cols: usize, rows: usize) {
        let (main, alternate, on_main, on_alternate) = match self.alternate {
            true => (&mut self.hidden, &mut self.page, None, Some(&mut self.head)),
            false => (&mut self.page, &mut self.hidden, Some(&mut self.head), None),
        };
        resize_main(main, on_main, &mut self.history, cols, rows);

        // Its program draws the alternate screen again.
        alternate.rows.resize_with(rows, Row::default);
        for row in &mut alternate.rows {
            row.truncate(cols);
            row.wrapped &= cols == self.cols;
        }
        for head in on_alternate.into_iter().chain([&mut alternate.saved]) {
            (head.row, head.col) = (head.row.min(rows - 1), head.col.min(cols - 1));
        }

        (self.cols, self.rows, self.top, self.bottom) = (cols, rows, 0, rows);
        self.stamp_all();
    }
}

/// While the page is hidden it has no `cursor`, and the saved one stands for it.
fn resize_main(page: &mut Page, cursor: Option<&mut Head>, history: &mut History, cols: usize, rows: usize) {
    let mut old = Vec::from(std::mem::take(&mut page.rows));
    let cursor_row = cursor.as_ref().map_or(page.saved.row, |head| head.row);
    let used = old.iter().rposition(|row| row.text_end() > 0).unwrap_or(0).max(cursor_row) + 1;
    // Blank rows at the foot are the first to go, and history never takes their place.
    let wanted = rows.saturating_sub(old.len() - used);
    old.truncate(used);

    let start = if history.is_open() { history.pop_paragraph().unwrap_or_default() } else { Vec::new() };
    let mut heads: Vec<&mut Head> = cursor.into_iter().chain([&mut page.saved]).collect();
    let mut points: Vec<Point> = heads.iter().map(|head| (head.row.min(used - 1) + start.len(), head.col)).collect();
    old.splice(..0, start);
    page.rows = reflow(&old, cols, &mut points).into();

    let shown = wanted.max(page.rows.len().min(rows));
    let mut pulled = 0;
    while page.rows.len() < shown
        && let Some(paragraph) = history.pop_paragraph()
    {
        for row in reflow(&paragraph, cols, &mut []).into_iter().rev() {
            page.rows.push_front(row);
            pulled += 1;
        }
    }
    let pushed = page.rows.len().saturating_sub(shown);
    page.rows.drain(..pushed).for_each(|row| history.push(&row));
    page.rows.resize_with(rows, Row::default);

    for (head, (row, col)) in heads.iter_mut().zip(points) {
        (head.row, head.col) = ((row + pulled).saturating_sub(pushed), col);
    }
}
