//! A page of history, wrapped at the screen's present width.

use std::ops::Range;

use crate::Screen;
use crate::reflow::reflow;
use crate::row::Row;

pub struct Lookback {
    /// The page begins `skip` rows into the line that begins with this row of history.
    anchor: u64,
    skip: i64,
    cols: u16,
    height: usize,
    pub rows: Vec<Row>,
}

impl Lookback {
    /// The page `by` rows below `from`, or below the live screen. None if that is the live screen.
    pub fn moved(from: Option<Self>, screen: &Screen, by: i64, height: usize) -> Option<Self> {
        let (history, cols) = (&screen.state.history, screen.size().cols);
        let wrapped = |rows: Range<u64>| reflow(&history.unpack(rows), cols.into(), &mut []);
        let kept = history.rows();
        let (mut anchor, mut skip) = match from {
            Some(page) if page.anchor < kept.start => (kept.start, by.min(0)),
            Some(page) if page.anchor < kept.end => (page.anchor, page.skip + by),
            _ => (kept.end, by),
        };
        while skip < 0 && anchor > kept.start {
            let paragraph = history.paragraph_before(anchor);
            anchor = paragraph.start;
            skip += wrapped(paragraph).len() as i64;
        }
        skip = skip.max(0);

        let (mut rows, mut next) = (Vec::new(), anchor);
        while rows.len() < height && next < kept.end {
            let paragraph = history.paragraph_from(next);
            next = paragraph.end;
            let line = wrapped(paragraph);
            if !rows.is_empty() {
                rows.extend(line);
            } else if skip < line.len() as i64 {
                rows.extend(line.into_iter().skip(skip as usize));
            } else {
                (anchor, skip) = (next, skip - line.len() as i64);
            }
        }
        if rows.is_empty() {
            return None;
        }
        rows.truncate(height);
        rows.extend(screen.state.main_rows().iter().take(height - rows.len()).cloned());
        // These copies may outlive the screen that gave out their stamps.
        rows.iter_mut().for_each(|row| row.stamp = 0);
        Some(Self { anchor, skip, cols, height, rows })
    }

    pub fn suits(&self, screen: &Screen, height: usize) -> bool {
        (self.cols, self.height) == (screen.size().cols, height)
    }
}
