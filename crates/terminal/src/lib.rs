//! Errand's terminal emulator: screen, history, status reports, keys and repaints.
//!
//! A [`Screen`] takes a program's output, a [`View`] draws it on a viewer's terminal, and [`Keyboard`], [`Typing`] and
//! [`Draft`] deal with what goes the other way. All of it is bytes in and bytes out: this crate knows nothing of
//! files, PTYs, clocks or the server. No input makes it panic or grow without bound.

/// Appends formatted text to a `Vec<u8>`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)+) => {{
        let _ = std::io::Write::write_fmt($out, format_args!($($format)+));
    }};
}

mod cell;
mod history;
mod input;
mod modes;
mod palette;
mod parser;
mod pen;
mod record;
mod reflow;
mod row;
mod screen;
mod status;
mod view;

pub use input::{Draft, Key, Keyboard, Typed, Typing};
pub use screen::Screen;
pub use view::View;
