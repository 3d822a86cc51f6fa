use errand_api::{Markup, Read, Result};

use crate::output;
use crate::session::Session;

/// Print a terminal's screen, also after its program has ended
///
/// Standard error says when there are earlier lines.
#[derive(clap::Args)]
pub struct Args {
    /// Its id or name
    terminal: String,
    /// Put this many lines of history first
    #[arg(short = 'n', long, value_name = "N", default_value_t = 0)]
    lines: usize,
    /// Put all of its history first
    #[arg(long, conflicts_with = "lines")]
    all: bool,
    /// Keep colours and other attributes
    #[arg(long, visible_alias = "color", alias = "colour")]
    ansi: bool,
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    let markup = if args.ansi { Markup::Ansi } else { Markup::Text };
    let lines = if args.all { u32::MAX as usize } else { args.lines };
    let reading = session.call(&Read { id: args.terminal, lines, markup })?;
    if !session.json && reading.more > 0 {
        output::note(format!(
            "errand: left out {}; see them with --lines N or --all",
            output::count(reading.more, "earlier line")
        ));
    }
    if !session.json && reading.dropped > 0 {
        output::note(format!(
            "errand: history no longer holds {}",
            output::count(reading.dropped as usize, "older line")
        ));
    }
    session.show(&reading, |reading| reading.lines.join("\n"))
}
