//! Draws a screen on a viewer's own terminal, by sending what differs from what it shows.
//!
//! None of the program's bytes pass through, so the viewer's terminal never sees a query or a clipboard command.

mod canvas;
mod lookback;
mod settings;

use errand_api::Size;

use self::canvas::Canvas;
use self::lookback::Lookback;
use self::settings::Settings;
use crate::Screen;
use crate::row::Row;

/// A longer update may be drawn in pieces, unless the terminal is told to wait for its end.
const LARGE_UPDATE: usize = 256;

/// Ends whatever sequence a cut write left open, then undoes all that changes how text is drawn.
macro_rules! plain_drawing {
    () => {
        "\x18\x1b\\\x1b[0m\x1b]8;;\x1b\\\x1b(B\x0f\x1b[4l\x1b[?6l\x1b[?69l\x1b[?7h\x1b[r"
    };
}

/// The modes that a view may change, for terminals that can save and restore them.
macro_rules! saved_modes {
    () => {
        "\x1b[?1;5;7;9;25;66;1000;1002;1003;1004;1005;1006;1015;1016;2004"
    };
}

/// What one viewer's terminal shows.
pub struct View {
    observer: bool,
    canvas: Canvas,
    /// None until the first update.
    settings: Option<Settings>,
    title: Option<String>,
    bells: u64,
    /// The screen that the canvas's stamps come from.
    instance: u64,
    /// The first row on show, when the screen has more than the viewer.
    top: usize,
    lookback: Option<Lookback>,
}

impl View {
    /// Saves the terminal's title, modes, cursor and keyboard flags, and moves to its alternate screen.
    pub const ENTER: &[u8] = concat!("\x1b[22;0t", saved_modes!(), "s\x1b[?1049h\x1b[>0u").as_bytes();

    /// Undoes [`Self::ENTER`] and any updates, even one that was cut short.
    pub const LEAVE: &[u8] = concat!(
        plain_drawing!(),
        "\x1b[?2026l\x1b[?1;5;9;1000;1002;1003;1004;1005;1006;1015;1016;2004l\x1b>\x1b[?25h\x1b[0 q\x1b[>4m\x1b[<u",
        saved_modes!(),
        "r\x1b[?1049l\x1b[23;0t"
    )
    .as_bytes();

    /// The first update assumes nothing of the terminal. An observer's terminal gets no input modes.
    pub fn new(size: Size, observer: bool) -> Self {
        Self {
            observer,
            canvas: Canvas::new(size),
            settings: None,
            title: None,
            bells: 0,
            instance: 0,
            top: 0,
            lookback: None,
        }
    }

    /// Terminals differ in what a resize does to their content, so the next update draws everything.
    pub fn resize(&mut self, size: Size) {
        self.canvas = Canvas::new(size);
    }

    /// Looks back into history by whole pages; negative is older. The page then stays as it is while output arrives.
    pub fn scroll(&mut self, screen: &Screen, pages: i32) {
        let rows = i64::from(pages) * self.canvas.height() as i64;
        self.lookback = Lookback::moved(self.lookback.take(), screen, rows, self.canvas.height());
    }

    pub fn unscroll(&mut self) {
        self.lookback = None;
    }

    pub fn is_scrolled(&self) -> bool {
        self.lookback.is_some()
    }

    /// Appends what brings the terminal up to date, which is nothing if it is.
    pub fn update(&mut self, screen: &Screen, out: &mut Vec<u8>) {
        let first = self.settings.is_none();
        if first {
            out.extend_from_slice(plain_drawing!().as_bytes());
        }
        let start = out.len();
        if std::mem::replace(&mut self.instance, screen.instance) != screen.instance {
            self.canvas.forget_stamps();
        }
        if self.lookback.as_ref().is_some_and(|page| !page.suits(screen, self.canvas.height())) {
            self.scroll(screen, 0);
        }

        let cursor = self.draw(screen, out);
        let settings = Settings::of(screen, self.observer, self.is_scrolled());
        settings.write(self.settings.replace(settings), out);
        self.show_title(screen.title(), first, out);
        if std::mem::replace(&mut self.bells, screen.state.bells) < screen.state.bells && !first {
            out.push(0x07);
        }
        if let Some((row, col)) = cursor {
            self.canvas.move_to(row, col, out);
        }

        if first || out.len() - start > LARGE_UPDATE {
            out.splice(start..start, *b"\x1b[?2026h");
            out.extend_from_slice(b"\x1b[?2026l");
        }
    }

    /// Draws the rows in view, and says where among them the cursor is.
    fn draw(&mut self, screen: &Screen, out: &mut Vec<u8>) -> Option<(usize, usize)> {
        let (size, cursor) = (screen.size(), screen.cursor());
        let (cols, height) = (usize::from(size.cols), self.canvas.height());
        if let Some(page) = &self.lookback {
            self.canvas.draw(&page.rows.iter().collect::<Vec<_>>(), 0, cols, out);
            return None;
        }
        let (row, col) = (usize::from(cursor.row), usize::from(cursor.col));
        self.top = follow(self.top, height, row, size.rows.into());
        let left = follow(self.canvas.left(), self.canvas.width(), col, cols);
        let rows: Vec<&Row> = screen.state.shown_rows().range(self.top..).take(height).collect();
        self.canvas.draw(&rows, left, cols, out);
        Some((row - self.top, col - left))
    }

    fn show_title(&mut self, title: Option<&str>, first: bool, out: &mut Vec<u8>) {
        if title != self.title.as_deref() {
            put!(out, "\x1b]2;{}\x1b\\", title.unwrap_or_default());
            self.title = title.map(String::from);
        } else if !first {
            return;
        }
        if title.is_none() {
            // The viewer's own title comes back, and is saved again.
            out.extend_from_slice(b"\x1b[23;0t\x1b[22;0t");
        }
    }
}

/// Moves a window of `len` that begins at `start` as little as keeps `cursor` in it, and it within `total`.
fn follow(start: usize, len: usize, cursor: usize, total: usize) -> usize {
    start.clamp((cursor + 1).saturating_sub(len), cursor).min(total.saturating_sub(len))
}
