use errand_api::{Interrupt, Result};

use crate::session::Session;

/// Stop a task's turn, or press Ctrl+C in a terminal
#[derive(clap::Args)]
pub struct Args {
    /// Its id or name
    terminal: String,
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    let done = session.call(&Interrupt { id: args.terminal })?;
    session.show(&done, |_| "")
}
