//! The emulator from outside: bytes in, and what a reader or a viewer then sees.

mod bounds;
mod checkpoints;
mod emulation;
mod history;
mod input;
mod noise;
mod queries;
mod recordings;
mod status;
mod views;

use errand_api::{Markup, Size};
use errand_terminal::Screen;

fn size(cols: u16, rows: u16) -> Size {
    Size { cols, rows }
}

/// Gives the replies.
fn feed(screen: &mut Screen, bytes: impl AsRef<[u8]>) -> String {
    let mut replies = Vec::new();
    screen.feed(bytes.as_ref(), &mut replies);
    String::from_utf8(replies).unwrap()
}

fn after(cols: u16, rows: u16, bytes: impl AsRef<[u8]>) -> Screen {
    let mut screen = Screen::new(size(cols, rows), 1000);
    feed(&mut screen, bytes);
    screen
}

/// All of history, then the screen.
fn lines(screen: &Screen) -> Vec<String> {
    screen.read(usize::MAX, Markup::Text).lines
}

/// The row and the column.
fn cursor(screen: &Screen) -> (u16, u16) {
    (screen.cursor().row, screen.cursor().col)
}
