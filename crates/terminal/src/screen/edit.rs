//! Moves the cursor, scrolls, erases, and switches between the two pages.

use std::ops::Range;

use super::{Head, State};
use crate::cell::{Cell, Glyph};
use crate::history::History;
use crate::modes::{Mode, Modes};
use crate::pen::Pen;

impl State {
    /// The rows that absolute positions count from and stay within.
    pub(super) fn addressable(&self) -> Range<usize> {
        if self.modes.has(Mode::Origin) { self.top..self.bottom } else { 0..self.rows }
    }

    pub(super) fn go_to_row(&mut self, row: usize) {
        let rows = self.addressable();
        self.head.row = (rows.start + row).min(rows.end - 1);
        self.head.col = self.col();
    }

    pub(super) fn go_to_col(&mut self, col: usize) {
        self.head.col = col.min(self.cols - 1);
    }

    pub(super) fn go_to(&mut self, row: usize, col: usize) {
        self.go_to_row(row);
        self.go_to_col(col);
    }

    pub(super) fn up(&mut self, count: usize) {
        let limit = if self.head.row >= self.top { self.top } else { 0 };
        self.head.row = self.head.row.saturating_sub(count).max(limit);
        self.head.col = self.col();
    }

    pub(super) fn down(&mut self, count: usize) {
        let limit = if self.head.row < self.bottom { self.bottom } else { self.rows };
        self.head.row = (self.head.row + count).min(limit - 1);
        self.head.col = self.col();
    }

    fn is_tab_stop(&self, col: usize) -> bool {
        self.tabs[col / 64] >> (col % 64) & 1 == 1
    }

    pub(super) fn set_tab_stop(&mut self, on: bool) {
        let col = self.col();
        self.tabs[col / 64] = self.tabs[col / 64] & !(1 << (col % 64)) | u64::from(on) << (col % 64);
    }

    pub(super) fn tab(&mut self, count: usize) {
        let stop = (self.head.col + 1..self.cols).filter(|&col| self.is_tab_stop(col)).nth(count - 1);
        self.head.col = stop.unwrap_or(self.head.col.max(self.cols - 1));
    }

    pub(super) fn back_tab(&mut self, count: usize) {
        self.head.col = (0..self.col()).rev().filter(|&col| self.is_tab_stop(col)).nth(count - 1).unwrap_or(0);
    }

    #[inline]
    pub(super) fn index(&mut self) {
        if self.head.row + 1 == self.bottom {
            self.scroll_up(1);
            self.head.col = self.col();
        } else {
            self.down(1);
        }
    }

    pub(super) fn reverse_index(&mut self) {
        if self.head.row == self.top {
            self.insert_rows(self.top, 1);
        }
        self.up(1);
    }

    /// Rows that leave the top of the main screen go to history, even if the region ends above its foot.
    pub(super) fn scroll_up(&mut self, count: usize) {
        if self.top > 0 || self.alternate {
            return self.delete_rows(self.top, count);
        }
        for _ in 0..count.min(self.bottom) {
            self.history.push(&self.page.rows[0]);
            self.recycle(0, self.bottom - 1);
        }
    }

    pub(super) fn delete_rows(&mut self, at: usize, count: usize) {
        self.end_line_above(at);
        for _ in 0..count.min(self.bottom - at) {
            self.recycle(at, self.bottom - 1);
        }
    }

    pub(super) fn insert_rows(&mut self, at: usize, count: usize) {
        self.end_line_above(at);
        for _ in 0..count.min(self.bottom - at) {
            self.recycle(self.bottom - 1, at);
        }
        self.end_line_above(self.bottom);
    }

    /// Takes one row out, and puts it back blank somewhere else.
    #[inline]
    fn recycle(&mut self, from: usize, to: usize) {
        let rows = &mut self.page.rows;
        if (from, to) == (0, rows.len() - 1) {
            rows.rotate_left(1);
        } else if let Some(row) = rows.remove(from) {
            rows.insert(to, row);
        }
        self.erase_row(to);
    }

    /// The row `at` no longer continues the one above it.
    fn end_line_above(&mut self, at: usize) {
        match at.checked_sub(1) {
            Some(above) if self.page.rows[above].wrapped => self.row_mut(above).wrapped = false,
            None if !self.alternate => self.history.end_line(),
            _ => {}
        }
    }

    #[inline]
    fn erase_row(&mut self, row: usize) {
        let (blank, cols) = (Cell::erased(self.head.pen), self.cols);
        let row = self.row_mut(row);
        row.clear();
        if blank != Cell::BLANK {
            row.fill(0..cols, blank);
        }
    }

    pub(super) fn erase_cells(&mut self, range: Range<usize>) {
        let (blank, cols) = (Cell::erased(self.head.pen), self.cols);
        let row = self.row_mut(self.head.row);
        row.wrapped &= range.end < cols;
        row.fill(range.start..range.end.min(cols), blank);
    }

    /// A cursor that waits to wrap is past the last character, so erasing to the right spares that character.
    pub(super) fn erase_in_line(&mut self, how: u16) {
        match how {
            0 => self.erase_cells(self.head.col..self.cols),
            1 => self.erase_cells(0..self.col() + 1),
            2 => self.erase_row(self.head.row),
            _ => {}
        }
    }

    pub(super) fn erase_in_display(&mut self, how: u16) {
        let rows = match how {
            0 if self.head.col == 0 => self.head.row..self.rows,
            0 => self.head.row + 1..self.rows,
            1 => 0..self.head.row,
            2 => {
                self.retire_page();
                0..self.rows
            }
            3 => return self.history.clear(),
            _ => return,
        };
        if how < 2 {
            self.erase_in_line(how);
        }
        self.end_line_above(rows.start);
        rows.for_each(|row| self.erase_row(row));
    }

    /// Copies the main screen's text to history before it is cleared, so that a reader who comes later still finds it.
    fn retire_page(&mut self) {
        if !self.alternate {
            let used = self.page.rows.iter().rposition(|row| row.text_end() > 0).map_or(0, |last| last + 1);
            self.page.rows.range(..used).for_each(|row| self.history.push(row));
            self.history.end_line();
        }
    }

    pub(super) fn shift_cells(&mut self, count: usize, insert: bool) {
        let (col, cols, blank) = (self.col(), self.cols, Cell::erased(self.head.pen));
        self.head.col = col;
        let row = self.row_mut(self.head.row);
        if insert { row.insert(col, count, cols, blank) } else { row.delete(col, count, cols, blank) }
    }

    pub(super) fn set_region(&mut self, top: usize, bottom: usize) {
        let bottom = if bottom == 0 { self.rows } else { bottom.min(self.rows) };
        if top + 1 < bottom || (top, bottom) == (0, self.rows) {
            (self.top, self.bottom) = (top, bottom);
            self.go_to(0, 0);
        }
    }

    /// DECALN.
    pub(super) fn fill_with_e(&mut self) {
        self.set_region(0, 0);
        self.end_line_above(0);
        let cols = self.cols;
        for row in 0..self.rows {
            let row = self.row_mut(row);
            row.clear();
            row.fill(0..cols, Cell { glyph: Glyph::ascii(b'E'), pen: Pen::PLAIN });
        }
    }

    pub(super) fn save_cursor(&mut self) {
        (self.page.saved, self.page.saved_origin) = (self.head, self.modes.has(Mode::Origin));
    }

    pub(super) fn restore_cursor(&mut self) {
        self.head = self.page.saved;
        self.modes.set(Mode::Origin, self.page.saved_origin);
    }

    fn show_alternate(&mut self, on: bool) {
        if on != self.alternate {
            std::mem::swap(&mut self.page, &mut self.hidden);
            self.alternate = on;
        }
    }

    pub(super) fn set_private_mode(&mut self, number: u16, on: bool) {
        match (number, on) {
            (47, _) | (1047, true) => self.show_alternate(on),
            (1047, false) => {
                if self.alternate {
                    self.erase_in_display(2);
                }
                self.show_alternate(false);
            }
            (1048, true) => self.save_cursor(),
            (1048, false) => self.restore_cursor(),
            (1049, true) => {
                self.save_cursor();
                self.show_alternate(true);
                self.erase_in_display(2);
            }
            (1049, false) => {
                self.show_alternate(false);
                self.restore_cursor();
            }
            _ => {
                let Some(mode) = Mode::private(number) else { return };
                if mode == Mode::AutoWrap && !self.modes.has(mode) {
                    self.head.col = self.col();
                }
                self.modes.set(mode, on);
                if mode == Mode::Origin {
                    self.go_to(0, 0);
                }
            }
        }
    }

    /// DECSTR.
    pub(super) fn soft_reset(&mut self) {
        let reset = Modes::of(&[Mode::Insert, Mode::Origin, Mode::CursorKeys, Mode::Keypad]);
        self.modes = self.modes.without(reset).with(Modes::INITIAL);
        (self.top, self.bottom) = (0, self.rows);
        self.head = Head { row: self.head.row, col: self.head.col, ..Head::default() };
        (self.page.saved, self.page.saved_origin) = (Head::default(), false);
        (self.link, self.cursor_shape) = (None, 0);
    }

    /// RIS. History and the folder are facts about the past, and stay.
    pub(super) fn full_reset(&mut self) {
        self.show_alternate(false);
        self.retire_page();
        let old = std::mem::replace(self, Self::new(self.cols, self.rows, History::new(0)));
        let Self { history, folder, statuses, bells, clock, replies, .. } = old;
        (self.history, self.folder, self.statuses) = (history, folder, statuses);
        (self.bells, self.clock, self.replies) = (bells, clock, replies);
        self.statuses.reset();
        self.stamp_all();
    }
}
