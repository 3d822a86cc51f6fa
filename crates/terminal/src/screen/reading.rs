//! The screen and its history as lines of text.

use errand_api::{Markup, Reading};

use super::Screen;
use crate::pen::Pen;
use crate::record::{self, Piece};
use crate::row::Row;

/// Joins rows into lines, each ended by a line feed, and leaves off the spaces that cannot be seen at their ends.
struct Lines {
    markup: Markup,
    text: Vec<u8>,
    pen: Pen,
    /// Where the line's visible text ends, and the pen there.
    visible: (usize, Pen),
    open: bool,
}

impl Lines {
    fn new(markup: Markup) -> Self {
        Self { markup, text: Vec::new(), pen: Pen::PLAIN, visible: (0, Pen::PLAIN), open: false }
    }

    fn finish(mut self) -> String {
        self.end_line();
        String::from_utf8(self.text).expect("made of whole strings")
    }

    fn add_row(&mut self, row: &Row, wrapped: bool, keep_spaces: bool) {
        let mut record = Vec::with_capacity(2 * row.cells().len());
        record::pack(row, &mut record);
        self.add(&record, wrapped, keep_spaces);
    }

    fn add(&mut self, record: &[u8], wrapped: bool, keep_spaces: bool) {
        let mut pen = Pen::PLAIN;
        for piece in record::pieces(record) {
            let (text, written) = match piece {
                Piece::Text(text) => (text, true),
                Piece::Empty => (" ", false),
                Piece::Pen(next) if self.markup == Markup::Ansi => {
                    pen = next;
                    continue;
                }
                _ => continue,
            };
            if pen != self.pen {
                pen.write(&mut self.text);
                self.pen = pen;
            }
            let seen = if pen.marks_spaces() || (keep_spaces && written) { text } else { text.trim_end_matches(' ') };
            if !seen.is_empty() {
                self.visible = (self.text.len() + seen.len(), pen);
            }
            self.text.extend_from_slice(text.as_bytes());
        }
        self.open = true;
        if !wrapped {
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.open) {
            self.text.truncate(self.visible.0);
            if self.visible.1 != Pen::PLAIN {
                Pen::PLAIN.write(&mut self.text);
            }
            self.text.push(b'\n');
            (self.pen, self.visible) = (Pen::PLAIN, (self.text.len(), Pen::PLAIN));
        }
    }
}

impl Screen {
    /// The last `history_lines` of history, then the screen. Only the row `spaced` keeps the spaces at its end.
    fn text(&self, history_lines: usize, history_rows: usize, markup: Markup, spaced: Option<usize>) -> String {
        let state = &self.state;
        let mut lines = Lines::new(markup);
        let (records, cut) = state.history.last_lines(history_lines, history_rows);
        if cut {
            lines.text.extend_from_slice("…".as_bytes());
        }
        for (record, wrapped) in records {
            lines.add(record, wrapped, false);
        }
        if state.alternate {
            lines.end_line();
        }
        for (index, row) in state.page.rows.iter().enumerate() {
            lines.add_row(row, row.wrapped, spaced == Some(index));
        }
        lines.finish()
    }

    /// Every row of the screen by itself, as a person sees it: wrapped lines are not joined.
    pub fn rows(&self, markup: Markup) -> Vec<String> {
        let mut lines = Lines::new(markup);
        self.state.page.rows.iter().for_each(|row| lines.add_row(row, false, false));
        lines.finish().lines().map(String::from).collect()
    }

    /// Where the hyperlink (OSC 8) in a cell leads.
    pub fn link_at(&self, row: u16, col: u16) -> Option<&str> {
        let row = self.state.page.rows.get(row.into())?;
        Some(row.link(row.cell(col.into()).pen)?.split_once(';')?.1)
    }

    /// The screen, after up to `history_lines` lines of history. A line that begins in history counts as history.
    pub fn read(&self, history_lines: usize, markup: Markup) -> Reading {
        let kept = self.state.history.lines();
        let history = history_lines.min(kept);
        let mut lines: Vec<String> = self.text(history, usize::MAX, markup, None).lines().map(String::from).collect();
        while lines.len() > history && lines.pop_if(|line| line.is_empty()).is_some() {}
        Reading {
            lines,
            history,
            more: kept - history,
            dropped: self.state.history.dropped(),
            size: self.size(),
            cursor: self.cursor(),
            alternate: self.state.alternate,
            title: self.state.title.clone(),
        }
    }

    /// The number of the line that the cursor is on. Lines count up from the terminal's start, and a line keeps its
    /// number when it scrolls or is wrapped anew. On the alternate screen this is [`Self::top_position`].
    pub fn position(&self) -> u64 {
        let above = if self.state.alternate { 0 } else { self.state.head.row };
        self.top_position() + self.state.page.rows.range(..above).filter(|row| !row.wrapped).count() as u64
    }

    /// The number of the main screen's first line. No earlier line can change, wherever the program moves the cursor.
    pub fn top_position(&self) -> u64 {
        self.state.history.next_line()
    }

    /// The plain text of history from line `position` on, and of the whole screen, with no line feed at the end.
    ///
    /// The cursor's row keeps the spaces at its end, so that a prompt such as `Password: ` reads as it was written.
    pub fn text_since(&self, position: u64) -> String {
        self.recent_text(position, 0)
    }

    /// How many rows have scrolled into history since the terminal's start.
    pub fn scrolled_rows(&self) -> u64 {
        self.state.history.rows().end
    }

    /// How many lines can be printed before the first of them is neither on the screen nor in history.
    pub fn capacity(&self) -> usize {
        let state = &self.state;
        state.bottom - state.top + if state.alternate || state.top > 0 { 0 } else { state.history.max_lines() }
    }

    /// As [`Self::text_since`], less what had scrolled by `row`. A line that is cut there starts with `…`.
    pub fn recent_text(&self, position: u64, row: u64) -> String {
        let rows = usize::try_from(self.scrolled_rows().saturating_sub(row)).unwrap_or(usize::MAX);
        let history = &self.state.history;
        let ended = usize::try_from(history.next_line().saturating_sub(position)).unwrap_or(usize::MAX);
        let lines = ended.saturating_add(history.is_open().into());
        let mut text = self.text(lines, rows, Markup::Text, Some(self.state.head.row));
        text.truncate(text.trim_end_matches('\n').len());
        text
    }
}
