//! The rows that have scrolled off the top, packed end to end, and bounded both in lines and in bytes.
//!
//! A row keeps the width it had, and is wrapped anew only when it is shown, so a resize costs nothing here. Rows and
//! lines are both numbered from the terminal's start. A line is the rows up to the first that did not wrap.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize, Serializer};

use crate::record;
use crate::row::Row;

const MAX_LINES: usize = 1_000_000;
const BYTES_PER_LINE: usize = 256;
const MIN_BYTES: usize = 1 << 20;
/// A longer line is rewrapped this many rows at a time.
const PARAGRAPH: usize = 256;

/// A record's length, and in the lowest bit whether its row wrapped.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry(u32);

impl Entry {
    fn len(self) -> usize {
        self.0 as usize >> 1
    }

    fn wrapped(self) -> bool {
        self.0 & 1 == 1
    }
}

/// A queue of bytes in one piece.
#[derive(Deserialize)]
#[serde(transparent)]
struct Records {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    #[serde(skip)]
    start: usize,
}

impl Records {
    fn live(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    fn drop_front(&mut self, len: usize) {
        self.start += len;
        if self.start > self.bytes.len() / 3 {
            self.bytes.drain(..self.start);
            self.start = 0;
        }
    }
}

impl Serialize for Records {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.live())
    }
}

#[derive(Serialize, Deserialize)]
pub struct History {
    max_lines: usize,
    entries: VecDeque<Entry>,
    records: Records,
    /// How many lines end here.
    ended: usize,
    first_row: u64,
    first_line: u64,
    /// Whether the first line has lost its beginning.
    beheaded: bool,
}

impl History {
    pub fn new(max_lines: usize) -> Self {
        Self {
            max_lines: max_lines.min(MAX_LINES),
            entries: VecDeque::new(),
            records: Records { bytes: Vec::new(), start: 0 },
            ended: 0,
            first_row: 0,
            first_line: 0,
            beheaded: false,
        }
    }

    pub fn is_sound(&self) -> bool {
        self.max_lines <= MAX_LINES
            && self.first_row.max(self.first_line) < 1 << 62
            && self.entries.iter().map(|entry| entry.len()).sum::<usize>() == self.records.live().len()
            && self.entries.iter().filter(|entry| !entry.wrapped()).count() == self.ended
    }

    pub fn max_lines(&self) -> usize {
        self.max_lines
    }

    pub fn bytes(&self) -> usize {
        self.records.live().len() + size_of::<Entry>() * self.entries.len()
    }

    pub fn push(&mut self, row: &Row) {
        let before = self.records.bytes.len();
        record::pack(row, &mut self.records.bytes);
        self.entries.push_back(Entry(((self.records.bytes.len() - before) as u32) << 1 | u32::from(row.wrapped)));
        self.ended += usize::from(!row.wrapped);
        self.trim();
    }

    fn trim(&mut self) {
        let max_bytes = if self.max_lines == 0 { 0 } else { MIN_BYTES.max(self.max_lines * BYTES_PER_LINE) };
        while (self.ended > self.max_lines || self.bytes() > max_bytes) && self.drop_oldest() {}
    }

    fn drop_oldest(&mut self) -> bool {
        let Some(entry) = self.entries.pop_front() else { return false };
        self.records.drop_front(entry.len());
        self.first_row += 1;
        self.beheaded = entry.wrapped();
        if !entry.wrapped() {
            self.ended -= 1;
            self.first_line += 1;
        }
        true
    }

    pub fn clear(&mut self) {
        while self.drop_oldest() {}
    }

    /// Whether the last line goes on in the screen's first row.
    pub fn is_open(&self) -> bool {
        self.entries.back().is_some_and(|entry| entry.wrapped())
    }

    /// Ends the last line, because the row that continued it is gone.
    pub fn end_line(&mut self) {
        if let Some(entry) = self.entries.back_mut().filter(|entry| entry.wrapped()) {
            entry.0 -= 1;
            self.ended += 1;
            self.trim();
        }
    }

    /// How many lines are here, whole or in part.
    pub fn lines(&self) -> usize {
        self.ended + usize::from(self.is_open())
    }

    /// How many lines have been lost, whole or in part.
    pub fn dropped(&self) -> u64 {
        self.first_line + u64::from(self.beheaded)
    }

    /// The number of the line that the screen's first row belongs to.
    pub fn next_line(&self) -> u64 {
        self.first_line + self.ended as u64
    }

    /// The numbers of the rows that are here.
    pub fn rows(&self) -> Range<u64> {
        self.first_row..self.first_row + self.entries.len() as u64
    }

    /// The records of the last `lines` lines, or of their last `rows` rows, oldest first, and whether each wrapped.
    /// The flag says whether the first of them starts in the middle of a line.
    pub fn last_lines(&self, lines: usize, rows: usize) -> (impl Iterator<Item = (&[u8], bool)>, bool) {
        let mut seen = usize::from(self.is_open());
        let newest_first = self.entries.iter().rev().take(rows).take_while(|entry| {
            seen += usize::from(!entry.wrapped());
            seen <= lines
        });
        let first = self.entries.len() - newest_first.count();
        (self.records_from(first), lines > 0 && first > 0 && self.entries[first - 1].wrapped())
    }

    fn records_from(&self, index: usize) -> impl Iterator<Item = (&[u8], bool)> {
        let live = self.records.live();
        let mut rest = &live[live.len() - self.entries.range(index..).map(|entry| entry.len()).sum::<usize>()..];
        self.entries.range(index..).map(move |entry| (rest.split_off(..entry.len()).unwrap_or(&[]), entry.wrapped()))
    }

    /// The rows of the line that row `end - 1` is in, as far as that row.
    pub fn paragraph_before(&self, end: u64) -> Range<u64> {
        let last = (end - 1 - self.first_row) as usize;
        let earlier = self.entries.range(..last).rev().take(PARAGRAPH - 1).take_while(|entry| entry.wrapped());
        end - 1 - earlier.count() as u64..end
    }

    /// The rows of the line that row `start` is in, from that row on.
    pub fn paragraph_from(&self, start: u64) -> Range<u64> {
        let entries = self.entries.range((start - self.first_row) as usize..);
        let wrapped = entries.take(PARAGRAPH - 1).take_while(|entry| entry.wrapped()).count();
        start..self.rows().end.min(start + wrapped as u64 + 1)
    }

    pub fn unpack(&self, rows: Range<u64>) -> Vec<Row> {
        let records = self.records_from((rows.start - self.first_row) as usize).take((rows.end - rows.start) as usize);
        records.map(|(record, wrapped)| record::unpack(record, wrapped)).collect()
    }

    /// Takes the last line back out.
    pub fn pop_paragraph(&mut self) -> Option<Vec<Row>> {
        self.entries.back()?;
        let rows = self.unpack(self.paragraph_before(self.rows().end));
        for entry in self.entries.drain(self.entries.len() - rows.len()..) {
            self.records.bytes.truncate(self.records.bytes.len() - entry.len());
            self.ended -= usize::from(!entry.wrapped());
        }
        Some(rows)
    }
}
