//! A terminal as its program sees it.

mod checkpoint;
mod dispatch;
mod edit;
mod print;
mod queries;
mod reading;
mod resize;
mod strings;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};

use errand_api::{Cursor, Report, Result, Size, Status};
use serde::{Deserialize, Serialize};

use crate::Keyboard;
use crate::history::History;
use crate::modes::{KittyStack, Mode, Modes};
use crate::palette::Palette;
use crate::parser::Parser;
use crate::pen::Pen;
use crate::row::{Link, Row};
use crate::status::Statuses;

/// The screen, history, modes and status of one terminal.
pub struct Screen {
    parser: Parser,
    pub(crate) state: State,
    /// Differs between any two screens of this process, whose row stamps have nothing to do with each other.
    pub(crate) instance: u64,
}

/// What DECSC saves.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Head {
    row: usize,
    /// One past the last column after a character was written there: the next one wraps.
    col: usize,
    pen: Pen,
    /// Which of G0 to G3 hold the DEC line-drawing set.
    line_drawing: [bool; 4],
    /// Which of them is in use.
    shift: u8,
}

/// What the main and the alternate screen each have their own of.
#[derive(Default, Serialize, Deserialize)]
struct Page {
    rows: VecDeque<Row>,
    saved: Head,
    saved_origin: bool,
    kitty: KittyStack,
}

impl Page {
    fn new(rows: usize) -> Self {
        Self { rows: std::iter::repeat_with(Row::default).take(rows).collect(), ..Self::default() }
    }
}

/// One bit for each column of the widest screen.
type TabStops = [u64; (Size::MAX.cols as usize).div_ceil(64)];
const EVERY_EIGHTH: TabStops = [0x0101_0101_0101_0101; _];

/// All that outlasts a sequence. Its layout is the checkpoint format.
#[derive(Serialize, Deserialize)]
pub(crate) struct State {
    cols: usize,
    rows: usize,
    /// The page on show.
    page: Page,
    hidden: Page,
    alternate: bool,
    head: Head,
    link: Option<Link>,
    /// The character that REP repeats.
    last_printed: Option<char>,
    /// The scroll region is the rows `top..bottom`.
    top: usize,
    bottom: usize,
    tabs: TabStops,
    pub modes: Modes,
    saved_modes: Modes,
    pub modify_other_keys: u8,
    /// As DECSCUSR numbers them.
    pub cursor_shape: u8,
    pub bells: u64,
    title: Option<String>,
    title_stack: Vec<Option<String>>,
    folder: Option<String>,
    palette: Palette,
    statuses: Statuses,
    pub history: History,
    /// The last row stamp given out.
    #[serde(skip)]
    clock: u64,
    /// The answers to queries in the bytes being fed.
    #[serde(skip)]
    replies: Vec<u8>,
}

impl State {
    fn new(cols: usize, rows: usize, history: History) -> Self {
        Self {
            cols,
            rows,
            page: Page::new(rows),
            hidden: Page::new(rows),
            alternate: false,
            head: Head::default(),
            link: None,
            last_printed: None,
            top: 0,
            bottom: rows,
            tabs: EVERY_EIGHTH,
            modes: Modes::INITIAL,
            saved_modes: Modes::INITIAL,
            modify_other_keys: 0,
            cursor_shape: 0,
            bells: 0,
            title: None,
            title_stack: Vec::new(),
            folder: None,
            palette: Palette::default(),
            statuses: Statuses::default(),
            history,
            clock: 0,
            replies: Vec::new(),
        }
    }

    pub fn shown_rows(&self) -> &VecDeque<Row> {
        &self.page.rows
    }

    pub fn main_rows(&self) -> &VecDeque<Row> {
        if self.alternate { &self.hidden.rows } else { &self.page.rows }
    }

    pub fn kitty_flags(&self) -> u8 {
        self.page.kitty.flags()
    }

    /// The only way to a row for changing it, so that views see the change.
    #[inline]
    fn row_mut(&mut self, row: usize) -> &mut Row {
        self.clock += 1;
        let row = &mut self.page.rows[row];
        row.stamp = self.clock;
        row
    }

    fn stamp_all(&mut self) {
        for row in self.page.rows.iter_mut().chain(&mut self.hidden.rows) {
            self.clock += 1;
            row.stamp = self.clock;
        }
    }

    /// The column that the cursor is seen in.
    #[inline]
    fn col(&self) -> usize {
        self.head.col.min(self.cols - 1)
    }
}

impl Screen {
    /// A blank screen of the nearest possible size, which keeps up to `history_lines` lines that scroll off it.
    pub fn new(size: Size, history_lines: usize) -> Self {
        let Size { cols, rows } = size.clamped();
        Self::assemble(Parser::default(), State::new(cols.into(), rows.into(), History::new(history_lines)))
    }

    fn assemble(parser: Parser, mut state: State) -> Self {
        static INSTANCES: AtomicU64 = AtomicU64::new(1);
        state.stamp_all();
        Self { parser, state, instance: INSTANCES.fetch_add(1, Ordering::Relaxed) }
    }

    /// Takes a program's output, split anywhere, and appends the answers to its queries: at most 64 KiB a call.
    pub fn feed(&mut self, bytes: &[u8], replies: &mut Vec<u8>) {
        self.parser.advance(bytes, &mut self.state);
        replies.extend(std::mem::take(&mut self.state.replies));
    }

    /// Wraps the main screen's lines anew, and moves rows to or from history as needed. The alternate screen is cut.
    pub fn resize(&mut self, size: Size) {
        let size = size.clamped();
        if size != self.size() {
            self.state.resize(size.cols.into(), size.rows.into());
        }
    }

    pub fn size(&self) -> Size {
        Size { cols: self.state.cols as u16, rows: self.state.rows as u16 }
    }

    pub fn cursor(&self) -> Cursor {
        let state = &self.state;
        Cursor { row: state.head.row as u16, col: state.col() as u16, visible: state.modes.has(Mode::CursorVisible) }
    }

    /// Whether the program is in the middle of a frame (mode 2026), and would rather it were not shown yet.
    pub fn synchronizing(&self) -> bool {
        self.state.modes.has(Mode::Synchronized)
    }

    pub fn keyboard(&self) -> Keyboard {
        let state = &self.state;
        Keyboard {
            cursor_keys: state.modes.has(Mode::CursorKeys),
            keypad: state.modes.has(Mode::Keypad),
            new_line: state.modes.has(Mode::NewLine),
            kitty_flags: state.kitty_flags(),
            modify_other_keys: state.modify_other_keys,
            bracketed_paste: state.modes.has(Mode::BracketedPaste),
        }
    }

    /// Never empty, and with no control characters.
    pub fn title(&self) -> Option<&str> {
        self.state.title.as_deref()
    }

    /// The working folder that the program last announced (OSC 7).
    pub fn folder(&self) -> Option<&str> {
        self.state.folder.as_deref()
    }

    /// Every OSC 7501 record in order of id, the root first, each with the app that it inherits.
    pub fn reports(&self) -> Vec<Report> {
        self.state.statuses.all()
    }

    /// The root record. Without one: idle at a shell's prompt, working while its command runs, and else unknown.
    pub fn status(&self) -> Report {
        self.state.statuses.root()
    }

    /// Moves whenever the reports, status, title or folder may have changed.
    pub fn status_changes(&self) -> u64 {
        self.state.statuses.changes
    }

    /// The status after each change of its state or kind since the last call: the latest 64, oldest first.
    pub fn take_transitions(&mut self) -> Vec<Report> {
        self.state.statuses.take_transitions()
    }

    /// Acts as if the program had sent this report. What the sequence would drop is an error here.
    pub fn report(&mut self, report: Report) -> Result<()> {
        self.state.statuses.report(report)
    }

    /// Removes a record and those beneath it, or all of them.
    pub fn clear_reports(&mut self, id: Option<&str>) -> Result<()> {
        self.state.statuses.clear(id)
    }

    /// The program has exited: only its `done` and `error` reports stay, and an unfinished frame is as good as it gets.
    pub fn exited(&mut self) {
        self.state.statuses.program_ended(Status::Unknown);
        self.state.modes.set(Mode::Synchronized, false);
    }
}
